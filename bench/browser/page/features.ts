// Wall time for one use of each feature, small and large, through the bridge to a real server. The
// peer sends the same commands by hand, on its one socket, and leaves replies as they come.

import { type Client, connect } from "resplet";
import { type Peer, type Row, race } from "./race.js";

/** The first third warms up, and for single round trips fewer leave both sides in the interpreter. */
const ROUNDS = 45;
const ROUND_MS = 10;
const URL = `ws://${location.host}`;
const SOURCE = "return #ARGV";

interface Work {
  prepare?(db: Client): Promise<unknown>;
  ours(db: Client): Promise<unknown>;
  peer(peer: Peer): Promise<unknown>;
}

const names = (count: number) => Array.from({ length: count }, (_, i) => `name:${i}`);

/** Each gives its work for a size. Both sides must come to that size as their result. */
const FEATURES: Record<string, (size: number, key: string, list: string[]) => Work> = {
  pipeline: (_, __, list) => ({
    ours: async (db) => (await db.pipeline((batch) => list.map((it) => batch.incr(it)))).length,
    peer: async ({ incr }) => (await Promise.all(list.map(incr))).length,
  }),
  transaction: (_, __, list) => ({
    ours: async (db) => (await db.transaction((tx) => list.map((it) => tx.incr(it)))).length,
    peer: (peer) => transact(peer, list),
  }),
  watch: (_, key, list) => ({
    ours: async (db) =>
      (await db.watch(key, (link) => link.transaction((tx) => list.map((it) => tx.incr(it)))))
        .length,
    peer: (peer) => peer.send(["WATCH", key]).then(() => transact(peer, list)),
  }),
  blocking: (size, key, list) => ({
    async ours(db) {
      await db.rpush(key, list);
      return (await db.blmpop(1, key, "left", { count: size }))?.value.length;
    },
    async peer({ send }) {
      await send(["RPUSH", key, ...list]);
      return ((await send(["BLMPOP", "1", "1", key, "LEFT", "COUNT", `${size}`])) as string[][])[1]
        ?.length;
    },
  }),
  script: (_, __, list) => {
    let sha1 = "";
    return {
      prepare: async (db) => {
        sha1 = await db.scriptLoad(SOURCE);
      },
      ours: (db) => db.runScript(SOURCE, [], list),
      peer: ({ send }) => send(["EVALSHA", sha1, "0", ...list]),
    };
  },
  scan: (_, key, list) => ({
    prepare: (db) => db.sadd(key, list),
    ours: (db) => count(db.sscanIterator(key)),
    peer: (peer) => count(scan(peer, key)),
  }),
  json: (_, key, list) => ({
    ours: async (db) =>
      (await Promise.all([db.setJson(key, list), db.getJson<string[]>(key)]))[1]?.length,
    async peer({ send, get }) {
      const [, text] = await Promise.all([send(["SET", key, JSON.stringify(list)]), get(key)]);
      return JSON.parse(text as string).length;
    },
  }),
  pubsub: (size, _, list) => ({
    ours: (db) => hear(db, size, (key) => list.map((it) => db.publish(key, it))),
    peer: (peer) => hear(peer, size, (key) => list.map((it) => peer.send(["PUBLISH", key, it]))),
  }),
  group: (size, key, list) => {
    const add = (send: (...command: [string, ...string[]]) => Promise<unknown>) =>
      Promise.all(list.map((it) => send("XADD", key, "*", "name", it)));
    let reader: AsyncIterator<unknown> | undefined;
    return {
      prepare: (db) => db.call("XGROUP", "CREATE", key, "g", "$", "MKSTREAM"),
      async ours(db) {
        await add((...command) => db.call(...command));
        reader ??= db.readGroup(key, "g", "ours");
        let read = 0;
        while (read < size && !(await reader.next()).done) read++;
        return read;
      },
      async peer({ send }) {
        await add((...command) => send(command));
        const command = `XREADGROUP GROUP g peer COUNT 64 BLOCK 1000 STREAMS ${key} >`.split(" ");
        let read = 0;
        while (read < size) read += ((await send(command)) as Record<string, []>)[key]?.length ?? 0;
        return read;
      },
    };
  },
};

async function transact({ send, incr }: Peer, keys: string[]): Promise<number> {
  const replies = await Promise.all([send(["MULTI"]), ...keys.map(incr), send(["EXEC"])]);
  return (replies.at(-1) as unknown[]).length;
}

async function* scan({ send }: Peer, key: string): AsyncGenerator<string> {
  let [cursor, members] = ["0", [""]];
  do {
    [cursor, members] = (await send(["SSCAN", key, cursor, "COUNT", "250"])) as [string, string[]];
    for (const member of members) yield member;
  } while (cursor !== "0");
}

async function count(items: AsyncIterable<unknown>): Promise<number> {
  let count = 0;
  for await (const _ of items) count++;
  return count;
}

const listeners = new WeakMap<object, () => void>();

/** Publishes, and waits until `size` messages have come. Each side has a channel of its own. */
async function hear(
  client: Pick<Peer, "subscribe">,
  size: number,
  publish: (channel: string) => Promise<unknown>[],
) {
  const channel = "pipeline" in client ? "ours" : "peer";
  if (!listeners.has(client)) await client.subscribe(channel, () => listeners.get(client)?.());
  let heard = 0;
  const all = new Promise((resolve) =>
    listeners.set(client, () => ++heard === size && resolve(size)),
  );
  await Promise.all([all, ...publish(channel)]);
  return heard;
}

export async function features(): Promise<Row[]> {
  const [rows, db] = [[] as Row[], await connect(URL)];
  for (const [feature, make] of Object.entries(FEATURES)) {
    for (const size of [2, 2000]) {
      const row = `${feature}-${size}`;
      const work = make(size, row, names(size));
      await work.prepare?.(db);
      const figures = await race(URL, ROUNDS, 0.25, async (client) => {
        let [uses, elapsed] = [0, 0];
        for (const start = performance.now(); elapsed < ROUND_MS; uses++) {
          const result = await ("pipeline" in client
            ? work.ours(client as Client)
            : work.peer(client as Peer));
          if (result !== size) throw new Error(`${row} gave ${result}`);
          elapsed = performance.now() - start;
        }
        return (elapsed * 1e3) / uses;
      });
      rows.push({ row, ...figures });
    }
  }
  await db.close();
  return rows;
}
