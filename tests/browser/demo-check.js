// Succeeds when the example page at the given URL gets readings and its switch reaches the device.

import { flipFan } from "./support/greenhouse.js";
import { startChromium } from "./support/programs.js";

const [url] = process.argv.slice(2);
if (!url) throw new Error("usage: npm run demo-check -- URL");

const browser = await startChromium();
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  await page.goto(url);
  console.log(`Device to page: ${await page.getByText(/^Reading \d+$/).textContent()}`);
  // Twice, so that a device that was in the wanted state already cannot pass.
  for (let flips = 0; flips < 2; flips++) {
    console.log(`Page to device and back: the fan is ${await flipFan(page)}`);
  }
} finally {
  await browser.close();
}
