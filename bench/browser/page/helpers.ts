// Each helper, uncontended, and a queue's items from end to end. The peer gets the very commands
// that they send, ready made, with one owner token for all uses.

import { type Client, connect, type Queues } from "resplet";
import { KEY, type Ladder, names } from "./ladder.js";
import { type Command, commandsIn } from "./peer.js";
import { BRIDGE } from "./race.js";

const HOUR = 3_600_000;
const FILTER = { capacity: 10_000, oneErrorIn: 100 };

/** It says whether it got what it expected. */
type Use = (db: Client) => Promise<boolean>;

const fill: Use = async (db) => (await db.getOrCreate(KEY, HOUR, () => "7")) === "7";
const act: Use = async (db) => (await db.idempotent(KEY, "f", HOUR, () => "7")).value === "7";
const once: Use = (db) => db.claimOnce(KEY, HOUR);
const afresh =
  (use: Use): Use =>
  async (db) =>
    (await use(db)) && (await db.unlink(KEY)) === 1;

const USES: Record<string, Use> = {
  lock: async (db) => (await db.lock(KEY, HOUR, HOUR)).release(),
  lease: async (db) => (await db.acquireLease(KEY, HOUR, HOUR)).release(),
  permit: async (db) => (await db.permit(KEY, 3, HOUR, HOUR)).release(),
  "fixed-window": async (db) => (await db.rateLimit(KEY, 1 << 20, HOUR)).allowed,
  "token-bucket": async (db) => (await db.tokenBucket(KEY, 1 << 20, HOUR)).allowed,
  "cache-hit": fill,
  "cache-miss": afresh(fill),
  "action-replay": act,
  "action-run": afresh(act),
  once: afresh(once),
  "incr-take": async (db) => (await db.incrUpTo(KEY, 1, 1)) === 1 && !(await db.takeFrom(KEY, 1)),
  "compare-and-set": afresh((db) => db.compareAndSet(KEY, null, "7")),
  presence: async (db) =>
    (await db.join(KEY, "7", HOUR)) && (await db.present(KEY))[0] === "7" && db.leave(KEY, "7"),
  recent: async (db) =>
    (await db.pushRecent(KEY, 10, "7")) > 0 && (await db.recent(KEY, 10))[0] === "7",
  seen: (db) => db.seenBefore(KEY, FILTER, "7").then(() => db.mightContain(KEY, "7")),
};

const opened = new WeakMap<Client, Queues>();

function queue(size: number): Use {
  const items = names(size);
  return async (db) => {
    if (!opened.has(db)) opened.set(db, await db.queues("bench"));
    const [queues, handled] = [opened.get(db) as Queues, [] as string[]];
    await Promise.all(items.map((item) => queues.enqueue("jobs", item)));
    await queues.drain("jobs", ({ item }) => handled.push(item));
    return items.every((item, i) => handled[i] === item);
  };
}

function limits(size: number): Use {
  const keys = names(size);
  return async (db) =>
    (await Promise.all(keys.map((key) => db.rateLimit(key, 1 << 20, HOUR)))).every(
      (it) => it.allowed,
    );
}

/** The commands of one use, in runs that were sent with no reply between them. */
async function record(use: Use): Promise<Command[][]> {
  let runs: Uint8Array[][] = [[]];
  class Recorder extends WebSocket {
    constructor(url: string) {
      super(url);
      this.addEventListener("message", () => runs.push([]));
    }

    override send(bytes: Uint8Array<ArrayBuffer>) {
      runs.at(-1)?.push(bytes);
      super.send(bytes);
    }
  }
  const db = await connect(BRIDGE, { WebSocket: Recorder, ringSize: 65_535 });
  // The first use loads the scripts.
  await use(db);
  runs = [[]];
  await use(db);
  await db.close();
  return runs.filter((run) => run.length > 0).map(commandsIn);
}

const replayed = (sizes: number[], make: (size: number) => Use): Ladder => [
  sizes,
  async (size, setup) => {
    const ours = make(size);
    const runs = await record(ours);
    const keys = await setup.dbsize();
    return {
      ours,
      async peer({ send }) {
        for (const run of runs)
          await (run.length > 1 ? Promise.all(run.map(send)) : send(run[0] ?? []));
        return true;
      },
      // A lock that is not released, or an item that is not consumed, would leave a key behind.
      read: async (isRight) => [isRight, await setup.dbsize()],
      expected: [true, keys],
    };
  },
];

export const HELPERS: Record<string, Ladder> = {
  ...Object.fromEntries(
    Object.entries(USES).map(([name, use]) => [name, replayed([1], () => use)]),
  ),
  "fixed-windows": replayed([100, 1000, 10_000], limits),
  queue: replayed([1, 10, 100], queue),
};
