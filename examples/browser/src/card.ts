// How one device looks.

import { bands, curves, type Sample, type Span, WINDOW_MS } from "./chart.js";
import { find, show } from "./page.js";
import type { Reading } from "./reading.js";

const SILENT_AFTER_MS = 2000;
const MAX_SAMPLES = 600;

export class Card {
  readonly element = find<HTMLTemplateElement>("#device").content.firstElementChild?.cloneNode(
    true,
  ) as HTMLElement;
  readonly fan = find<HTMLInputElement>(".fan", this.element);
  readonly power = find<HTMLInputElement>(".power", this.element);
  #samples: (Sample & { followsGap: boolean })[] = [];
  #latest: (Reading & { time: number }) | undefined;

  constructor(name: string) {
    this.element.ariaLabel = name;
    this.#show("h2", name);
  }

  add(reading: Reading): void {
    const time = performance.now();
    // The numbers tell of any reading that was missed, whichever link was down.
    const followsGap = !this.#isLive() || reading.sequence - 1 !== this.#latest?.sequence;
    this.#samples.push({ time, value: reading.celsius, followsGap });
    if (this.#samples.length > MAX_SAMPLES) this.#samples.shift();
    this.#latest = { ...reading, time };
  }

  draw(): void {
    const [latest, isLive] = [this.#latest, this.#isLive()];
    this.#show(".state", isLive ? "Live" : "Silent");
    find(".state", this.element).toggleAttribute("data-good", isLive);
    this.#show(".reported", isLive ? (latest?.fan ? "running" : "stopped") : "unknown");
    if (!latest) return;
    this.#show(".celsius", latest.celsius.toFixed(1));
    this.#show(".sequence", `reading ${latest.sequence}`);
    this.#drawChart(isLive);
  }

  #drawChart(isLive: boolean): void {
    const now = performance.now();
    // One sample stays beyond the left edge, so that a line or a gap reaches it.
    while (now - (this.#samples[1]?.time ?? now) > WINDOW_MS) this.#samples.shift();
    const runs: Sample[][] = [];
    const gaps: Span[] = [];
    let last: number | undefined;
    for (const sample of this.#samples) {
      if (sample.followsGap && last !== undefined) gaps.push([last, sample.time]);
      if (sample.followsGap || last === undefined) runs.push([]);
      runs.at(-1)?.push(sample);
      last = sample.time;
    }
    if (!isLive && last !== undefined) gaps.push([last, now]);

    const values = this.#samples.map(({ value }) => value);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    this.#show(".range", `${low.toFixed(1)} to ${high.toFixed(1)}`);
    const paths = { ...curves(runs, low - 1.5, high + 1), gaps: bands(gaps) };
    for (const [name, path] of Object.entries(paths)) {
      find(`.${name}`, this.element).setAttribute("d", path);
    }
  }

  #isLive(): boolean {
    return performance.now() - (this.#latest?.time ?? -Infinity) < SILENT_AFTER_MS;
  }

  #show(selector: string, text: string): void {
    show(find(selector, this.element), text);
  }
}
