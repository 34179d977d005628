import type { LinkEvent } from "resplet";
import type { Reading } from "./reading.js";

const TREND_LENGTH = 60;
const STALE_AFTER_MS = 3000;
const LINK_LABELS = {
  connecting: "Connecting",
  ready: "Connected",
  waiting: "Reconnecting",
  idle: "Not connected",
};

const element = (id: string) => document.getElementById(id) as HTMLElement;
const fanSwitch = element("switch") as HTMLButtonElement;
const trend: number[] = [];
let staleTimer: number | undefined;

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
function show(id: string, text: string): void {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function showLink({ state, error }: LinkEvent): void {
  show("link", LINK_LABELS[state]);
  element("link").toggleAttribute("data-ready", state === "ready");
  if (error || state === "ready") showProblem(error);
}

export function showProblem(error?: unknown): void {
  show("problem", error instanceof Error ? error.message : "");
}

export function showReading({ sequence, celsius, fan }: Reading): void {
  show("celsius", celsius.toFixed(1));
  show("sequence", `Reading ${sequence}`);
  show("reported", fan ? "on" : "off");
  drawTrend(celsius);

  document.body.classList.remove("stale");
  clearTimeout(staleTimer);
  staleTimer = setTimeout(() => {
    document.body.classList.add("stale");
    show("sequence", `Nothing has come since reading ${sequence}`);
    show("reported", "unknown");
  }, STALE_AFTER_MS);
}

function drawTrend(celsius: number): void {
  if (trend.push(celsius) > TREND_LENGTH) trend.shift();
  const [low, high] = [Math.min(...trend) - 0.25, Math.max(...trend) + 0.25];
  const step = 100 / Math.max(trend.length - 1, 1);
  const points = trend.map((value, i) => `${i * step},${(100 * (high - value)) / (high - low)}`);
  element("trend").setAttribute("points", points.join(" "));
}

export function showWanted(on: boolean): void {
  show("wanted", on ? "on" : "off");
  fanSwitch.ariaChecked = String(on);
}

export function enableSwitch(onFlip: (on: boolean) => void): void {
  fanSwitch.disabled = false;
  fanSwitch.onclick = () => onFlip(fanSwitch.ariaChecked !== "true");
}
