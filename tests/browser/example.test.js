import assert from "node:assert/strict";
import { it } from "node:test";
import { connect } from "resplet";
import { WebSocket } from "ws";
import { flipFan } from "./support/greenhouse.js";
import { startBridge, startChromium, startServer } from "./support/programs.js";

it("the example page shows readings, ignores malformed ones, and switches the fan", async (test) => {
  const server = await startServer("redis");
  const bridge = await startBridge(server.port, ["--static", "examples/browser/dist"]);
  const browser = await startChromium();
  const device = await connect(bridge.url, { WebSocket });
  test.after(() => Promise.all([device.close(), browser.close(), bridge.stop(), server.stop()]));
  const publish = (text) => device.publish("greenhouse:readings", text);
  const report = (sequence, fan) => publish(JSON.stringify({ sequence, celsius: 21.5, fan }));
  await device.set("greenhouse:fan:wanted", "on");
  await device.subscribe("greenhouse:fan:wanted", (word) => report(2, word === "on"));

  const page = await browser.newPage();
  await page.goto(bridge.pageUrl);
  await page.getByRole("switch", { checked: true, disabled: false }).waitFor();
  await report(1, true);
  await page.getByText(/reading 1$/i).waitFor();

  const malformed = ["{", "null", '{"sequence":"<b>","celsius":1,"fan":true}', Uint8Array.of(0xff)];
  await Promise.all(malformed.map(publish));
  assert.equal(await flipFan(page), "off");
  assert.equal(await device.get("greenhouse:fan:wanted"), "off");
  assert.equal(await page.locator("#celsius").textContent(), "21.5");
  assert.equal((await page.locator("#trend").getAttribute("points")).split(" ").length, 2);

  await bridge.stop();
  await page.getByRole("status").getByText("Reconnecting").waitFor();
});
