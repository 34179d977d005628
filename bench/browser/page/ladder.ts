// Wall time for one use of a feature, at several sizes, through the bridge to a real server. The
// peer sends the same commands by hand, and leaves replies as they come.

import { type Client, type ConnectOptions, connect } from "resplet";
import { connectPeer, type Peer } from "./peer.js";
import { alternate, BRIDGE, MEDIAN, type Row, SETTINGS } from "./race.js";

/** Turns are short, since a round trip's time drifts by more than the clients differ. */
const TURN_MS = 1;
const ROW_MS = Number(SETTINGS.get("row-ms") ?? 600);
const LEAST_ROUNDS = 4;
const CHOSEN = new RegExp(SETTINGS.get("rows") ?? "");

export interface Work {
  options?: ConnectOptions;
  ours(db: Client): Promise<unknown>;
  peer(peer: Peer): Promise<unknown>;
  /** What both sides must come to, however it is nested. */
  expected: unknown;
  /** Finds that from a result, while the clock is stopped. */
  read?(result: never): unknown;
}

/** Sizes, and what prepares the work of one. The server is empty, and `db` is for the set-up. */
export type Ladder = [sizes: number[], make: (size: number, db: Client) => Work | Promise<Work>];

export const KEY = "bench:key";

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

export const names = (count: number, stem = "name") => times(count, (i) => `${stem}:${i}`);

export async function climb(ladders: Record<string, Ladder>): Promise<Row[]> {
  const [rows, db] = [[] as Row[], await connect(BRIDGE)];
  for (const [feature, [sizes, make]] of Object.entries(ladders)) {
    for (const size of sizes) {
      const row = `${feature}-${size}`;
      if (!CHOSEN.test(row)) continue;
      await db.flushall();
      rows.push({ row, ...(await time(row, await make(size, db))) });
    }
  }
  await db.close();
  return rows;
}

async function time(row: string, work: Work): Promise<Omit<Row, "row">> {
  const twin = SETTINGS.has("mirror") ? await connectPeer(BRIDGE) : undefined;
  const [db, peer] = [await connect(BRIDGE, work.options), await connectPeer(BRIDGE)];
  const sides = [
    twin ? () => work.peer(twin) : () => work.ours(db),
    () => work.peer(peer),
  ] as const;
  const unchecked = new Set([0, 1]);
  let spent = 0;
  const isOver = (rounds: number) => rounds >= LEAST_ROUNDS && spent >= ROW_MS;
  const figures = await alternate(isOver, MEDIAN, async (side) => {
    let [uses, elapsed, result] = [0, 0, undefined as unknown];
    for (const start = performance.now(); elapsed < TURN_MS; uses++) {
      result = await sides[side]();
      elapsed = performance.now() - start;
    }
    spent += elapsed;
    if (unchecked.delete(side)) {
      const found = work.read ? await work.read(result as never) : result;
      if (!isSame(found, work.expected)) throw new Error(`${row} is wrong for side ${side}`);
    }
    return (elapsed * 1e3) / uses;
  });
  await Promise.all([db.close(), peer.close(), twin?.close()]);
  return figures;
}

/** The values in arrays and objects, at any depth. */
export function leaves(value: unknown, found: unknown[] = []): unknown[] {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) found.push(value);
  else for (const part of Object.values(value)) leaves(part, found);
  return found;
}

function isSame(found: unknown, expected: unknown): boolean {
  const fit = (a: unknown, b: unknown): boolean =>
    a instanceof Uint8Array && b instanceof Uint8Array
      ? a.length === b.length && a.every((byte, i) => byte === b[i])
      : a === b;
  const [these, those] = [leaves(found), leaves(expected)];
  return these.length === those.length && these.every((leaf, i) => fit(leaf, those[i]));
}
