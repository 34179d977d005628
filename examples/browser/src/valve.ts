// Tabs take turns at one lock.

import type { Client } from "resplet";
import { find, make, repeat, show, showAll, sleep } from "./page.js";

const VALVE = "greenhouse:valve";
const TURNS = "greenhouse:valve:turns";
const TURNS_KEPT = 4;
/** A tab that is closed in its turn keeps the others out for this long at most. */
const LOCK_MS = 5000;
const TURN_MS = 3000;
/** Enough for a rival in a hidden tab, whose timers run once a second. */
const REST_MS = 1200;

const tab = `Tab ${Math.random().toString(36).slice(2, 5).toUpperCase()}`;

export function startValve(db: Client): void {
  const compete = find<HTMLInputElement>("#compete");
  compete.checked = new URLSearchParams(location.search).has("compete");
  show(find("#tab-name"), tab);
  repeat(200, () => compete.checked && takeTurn(db));
  repeat(250, () => showTurns(db));
}

async function takeTurn(db: Client): Promise<void> {
  const lock = await db.tryLock(VALVE, LOCK_MS);
  if (!lock) return;
  // A scope renews the lock while its body runs, and then releases it.
  await lock.scope(async () => {
    await db.pushRecent(TURNS, TURNS_KEPT, tab);
    await sleep(TURN_MS);
  });
  await sleep(REST_MS);
}

async function showTurns(db: Client): Promise<void> {
  const [isTaken, turns] = await Promise.all([db.exists(VALVE), db.recent(TURNS, TURNS_KEPT)]);
  const holder = isTaken ? turns[0] : undefined;
  const side = (name: string) => (name === tab ? "ours" : "theirs");
  show(find("#holder"), `${holder === tab ? "This tab" : (holder ?? "Nobody")} has it`);
  find("#valve").className = holder === undefined ? "" : side(holder);
  showAll(
    find("#turns"),
    turns.map((name) => make("li", name, side(name))),
  );
}
