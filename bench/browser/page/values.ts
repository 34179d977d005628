// One value of so many bytes, and one reply of so many elements.

import { Buffer } from "buffer";
import { KEY, type Ladder, leaves, names, times } from "./ladder.js";

const BYTES = [1, 1 << 10, 64 << 10, 1 << 20, 16 << 20];
const ELEMENTS = [1, 100, 10_000, 100_000];
const UP_TO_A_MILLION = [...ELEMENTS, 1_000_000];

/** Flat, as a string that comes from the network or a file is. */
const repeat = (phrase: string, size: number) => {
  const count = Math.floor(size / new Blob([phrase]).size);
  const text = phrase.repeat(count) + "x".repeat(size - count * new Blob([phrase]).size);
  return new TextDecoder().decode(new TextEncoder().encode(text));
};

const KINDS = {
  text: (size: number) => repeat('{"room":"greenhouse","celsius":21.5}\n', size),
  accents: (size: number) => repeat("Température de la serre, 温室の温度 🌱 ", size),
  bytes: (size: number) => Buffer.from(new Uint8Array(size).map((_, i) => 255 - (i % 251))),
};

export const VALUES: Record<string, Ladder> = {};
for (const [kind, make] of Object.entries(KINDS)) {
  const isBinary = kind === "bytes";
  VALUES[`get-${kind}`] = [
    BYTES,
    async (size, setup) => {
      const expected = make(size);
      await setup.set(KEY, expected);
      return {
        ours: (db) => (isBinary ? db.bytes : db).get(KEY),
        peer: (peer) => (isBinary ? peer.bytes : peer.send)(["GET", KEY]),
        expected,
      };
    },
  ];
  VALUES[`set-${kind}`] = [
    BYTES,
    (size, setup) => {
      const expected = make(size);
      return {
        ours: (db) => db.set(KEY, expected),
        peer: ({ send }) => send(["SET", KEY, expected]),
        read: () => (isBinary ? setup.bytes : setup).getdel(KEY),
        expected,
      };
    },
  ];
}

/** In parts, since a request has at most 2^20 arguments. */
async function fill<T>(items: T[], add: (part: T[]) => Promise<unknown>): Promise<T[]> {
  for (let at = 0; at < items.length; at += 10_000) await add(items.slice(at, at + 10_000));
  return items;
}

const list = (sizes: number[], stem: string, isBinary = false): Ladder => [
  sizes,
  async (size, setup) => ({
    ours: (db) => (isBinary ? db.bytes : db).lrange(KEY, 0, -1),
    peer: (peer) => (isBinary ? peer.bytes : peer.send)(["LRANGE", KEY, "0", "-1"]),
    read: (items: Uint8Array[]) =>
      isBinary ? items.map((it) => String.fromCharCode(...it)) : items,
    expected: await fill(names(size, stem), (part) => setup.rpush(KEY, part)),
  }),
];

const stream = (read: "XRANGE" | "XREAD"): Ladder => [
  [1, 100, 10_000],
  async (size, setup) => ({
    ours: (db) => (read === "XREAD" ? db.xread({ [KEY]: "0" }) : db.xrange(KEY, "-", "+")),
    peer: ({ send }) =>
      send(read === "XREAD" ? [read, "STREAMS", KEY, "0"] : [read, KEY, "-", "+"]),
    read: (entries) => leaves(entries).filter((leaf) => leaf !== "name" && leaf !== KEY),
    expected: await Promise.all(
      names(size).map(async (name) => [await setup.xadd(KEY, "*", { name }), name]),
    ),
  }),
];

export const REPLIES: Record<string, Ladder> = {
  list: list(UP_TO_A_MILLION, "name"),
  "list-accents": list(ELEMENTS, "température"),
  "list-bytes": list(ELEMENTS, "name", true),
  hash: [
    ELEMENTS,
    async (size, setup) => {
      const pairs = names(size).map((name, i): [string, string] => [name, `value:${i}`]);
      return {
        ours: (db) => db.hgetall(KEY),
        peer: (peer) => peer.hgetall(KEY),
        read: (hash: Record<string, string>) => pairs.map(([name]) => [name, hash[name]]),
        expected: await fill(pairs, (part) => setup.hset(KEY, part)),
      };
    },
  ],
  floats: [
    ELEMENTS,
    async (size, setup) => ({
      ours: (db) => db.zrange(KEY, 0, -1, { withScores: true }),
      peer: ({ send }) => send(["ZRANGE", KEY, "0", "-1", "WITHSCORES"]),
      expected: await fill(
        times(size, (i) => ({ member: `name:${i}`, score: (i + 1) / 7 })),
        (part) => setup.zadd(KEY, part),
      ),
    }),
  ],
  xrange: stream("XRANGE"),
  xread: stream("XREAD"),
};
