// The state of the page's own link, and its gaps in the last minute.

import type { Client, LinkEvent } from "resplet";
import { bands, type Span, WINDOW_MS } from "./chart.js";
import { find, repeat, show, showProblem } from "./page.js";

const LABELS = {
  connecting: "Connecting",
  ready: "Connected",
  waiting: "Reconnecting",
  idle: "Not connected",
};

let gaps: Span[] = [];
let downSince: number | undefined;

export function showLink({ link, state, error }: LinkEvent): void {
  if (link !== 0) return;
  show(find("#link"), LABELS[state]);
  find("#link").toggleAttribute("data-good", state === "ready");
  if (error) {
    showProblem(error);
    show(find("#round-trip"), "");
    downSince ??= performance.now();
  } else if (state === "ready" && downSince !== undefined) {
    gaps.push([downSince, performance.now()]);
    downSince = undefined;
  }
}

export function timeRoundTrips(db: Client): void {
  repeat(1000, async () => {
    if (downSince !== undefined) return;
    const start = performance.now();
    await db.ping();
    show(find("#round-trip"), `${(performance.now() - start).toFixed(1)} ms round trip`);
  });
}

repeat(500, () => {
  const now = performance.now();
  gaps = gaps.filter(([, to]) => now - to < WINDOW_MS);
  const open: Span[] = downSince === undefined ? [] : [[downSince, now]];
  find("#uptime .gaps").setAttribute("d", bands([...gaps, ...open]));
});
