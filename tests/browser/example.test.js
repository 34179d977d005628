// The dashboard, with a client in Node in place of a device.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { connect } from "resplet";
import { WebSocket } from "ws";
import * as user from "./support/greenhouse.js";
import { startBridge, startChromium, startServer } from "./support/programs.js";

const STATIC = ["--static", "examples/browser/dist"];
const MARKUP = "<img src=x><b>bold</b>";

/** Runs in the page: the luminance of its ground, and of each visible text and what is behind it. */
function luminances() {
  for (const transition of document.getAnimations()) transition.cancel();
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  /** Paints over what is there, as colours can be translucent. */
  const paint = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => {
    if (element.parentElement) behind(element.parentElement);
    return paint(getComputedStyle(element).backgroundColor);
  };
  const isText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
  const texts = [...document.body.querySelectorAll("*")]
    .filter((it) => it.checkVisibility() && [...it.childNodes].some(isText))
    .map((it) => ({ text: it.textContent, pair: [behind(it), paint(getComputedStyle(it).color)] }));
  return { ground: behind(document.body), texts };
}

describe("the dashboard", () => {
  let server, bridge, browser, context, device, page;

  const publish = (text) => device.publish("greenhouse:readings", text);
  const report = (sequence, rest) =>
    publish(JSON.stringify({ device: "north", sequence, celsius: 21.5, fan: false, ...rest }));

  async function open(url = bridge.pageUrl) {
    const tab = await context.newPage();
    await tab.goto(url);
    await tab.locator("#panels:not([inert])").waitFor();
    return tab;
  }

  before(async () => {
    server = await startServer("redis");
    bridge = await startBridge(server.port, STATIC);
    browser = await startChromium();
    device = await connect(bridge.url, { WebSocket, timeoutMs: 60_000 });
  });
  after(() => Promise.all([device?.close(), browser?.close(), bridge?.stop(), server?.stop()]));

  beforeEach(async () => {
    context = await browser.newContext({ viewport: { width: 360, height: 740 } });
    context.setDefaultTimeout(60_000);
    page = await open();
  });
  afterEach(() => context.close());

  it("draws readings, marks those it missed, and ignores malformed ones", async () => {
    await Promise.all([
      ...[1, 2, 5].map((sequence) => report(sequence)),
      ...["{", "null", Uint8Array.of(0xff)].map(publish),
      ...[{ sequence: MARKUP }, { device: MARKUP }, { celsius: "1" }].map((it) => report(9, it)),
      report(6),
    ]);
    await user.shows(page, "north", "reading 6");
    assert.equal(await page.getByRole("article").count(), 1);
    const line = await user.card(page, "north").locator(".line").getAttribute("d");
    assert.equal(line.replace(/[^ML]/g, ""), "MLML");
    await user.shows(page, "north", "Silent");
    assert.equal((await page.locator(".device .gaps").getAttribute("d")).match(/M/g).length, 2);
  });

  it("switches a fan by keyboard, for every tab", async () => {
    const other = await open();
    const changes = await device.subscribe("greenhouse:north:fan");
    await report(1);
    await user.press(page, "north", "Fan", true);
    for await (const { message } of changes) {
      assert.equal(message, "on");
      break;
    }
    await other.getByRole("switch", { name: "Fan", checked: true }).waitFor();
  });

  it("shows stored text as text, and fits a phone", async () => {
    const long = MARKUP + "x".repeat(200);
    await report(1, { device: "w".repeat(32) });
    await (await device.queues("greenhouse:jobs")).enqueue("w".repeat(32), long);
    await device.publish("greenhouse:reports", long);
    await device.pushRecent("greenhouse:valve:turns", 4, MARKUP);
    assert.equal(await user.type(page, `ECHO '${long}'`), `"${long}"`);
    for (const list of [user.waitingJobs(page), user.reports(page), page.locator("#turns")]) {
      await list.getByText(MARKUP).waitFor();
    }
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  it("follows the colour scheme, with readable text in both", async () => {
    await report(1);
    await user.shows(page, "north", "reading 1");
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const { ground, texts } = await page.evaluate(luminances);
      assert.equal(ground < 0.5 ? "dark" : "light", colorScheme);
      assert.ok(texts.length > 10);
      // WCAG's least contrast for ordinary text.
      const isFaint = ({ pair }) => (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05) < 4.5;
      assert.deepEqual(texts.filter(isFaint), [], colorScheme);
    }
  });

  it("runs commands, says why one fails, and recalls them", async () => {
    assert.equal(await user.type(page, 'SET "a b" 9007199254740992'), '"OK"');
    assert.match(await user.type(page, "INCR 'a b'"), /9007199254740993/);
    assert.match(await user.type(page, "FLUSHALL"), /NOPERM/);
    assert.equal(await user.type(page, 'GET "a b'), "a quote is not closed");
    for (const key of ["ArrowUp", "ArrowUp"]) await page.keyboard.press(key);
    assert.equal(await page.getByRole("textbox").inputValue(), "FLUSHALL");
  });

  it("hands the valve from tab to tab", async () => {
    const rival = await open(`${bridge.pageUrl}/?compete`);
    await page.getByRole("switch", { name: "Compete" }).check();
    for (const [holder, other] of [
      [page, rival],
      [rival, page],
    ]) {
      const name = await holder.locator("#tab-name").textContent();
      await Promise.all([
        holder.getByText("This tab has it").waitFor(),
        other.getByText(`${name} has it`).waitFor(),
      ]);
    }
  });

  it("marks a gap in its link", async (test) => {
    const first = await startBridge(server.port, STATIC);
    test.after(first.stop);
    const tab = await open(first.pageUrl);
    assert.ok(!(await tab.locator("#uptime .gaps").getAttribute("d")));
    await first.stop();
    await tab.getByRole("status").getByText("Reconnecting").waitFor();
    await tab.locator("#uptime .gaps[d^=M]").waitFor({ state: "attached" });
  });
});
