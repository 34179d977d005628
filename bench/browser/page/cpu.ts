// Main-thread time for a command, from the call to its result, with canned replies and no network.

import { type Contender, type Row, race } from "./race.js";

const PER_MESSAGE = 100;
/** A page has no clock of CPU time, so the rounds in which another program ran are left out. */
const QUANTILE = 0.1;
const ROUNDS = 120;
const ROUND_MS = 5;

const encoder = new TextEncoder();
const keys = Array.from({ length: PER_MESSAGE }, (_, i) => `user:session:${1000 + i}`);
const bulk = (text: string) => `$${encoder.encode(text).length}\r\n${text}\r\n`;

interface Work {
  call(client: Contender, key: string): Promise<unknown>;
  /** The result of the call at this place in a message. */
  result(index: number): number | string | string[] | Record<string, string>;
}

const list = (stem: string): Work => ({
  call: (client, key) => client.lrange(key, 0, 9),
  result: (index) => Array.from({ length: 10 }, (_, i) => `${stem}-${1000 + 10 * index + i}`),
});

const WORK: Record<string, Work> = {
  "bulk-256": {
    call: (client, key) => client.get(key),
    result: (index) => `${index}`.padEnd(256, "x"),
  },
  integer: { call: (client, key) => client.incr(key), result: (index) => 1_000_000 + index },
  "array-10": list("temperature"),
  "map-100": {
    call: (client, key) => client.hgetall(key),
    result: (index) =>
      Object.fromEntries(
        Array.from({ length: 100 }, (_, i) => [`field:${i}`, `value:${10_000 + 100 * index + i}`]),
      ),
  },
  "array-10-accents": list("température"),
};

function toResp(value: ReturnType<Work["result"]>): string {
  if (typeof value === "number") return `:${value}\r\n`;
  if (typeof value === "string") return bulk(value);
  if (Array.isArray(value)) return `*${value.length}\r\n${value.map(bulk).join("")}`;
  return `%${Object.keys(value).length}\r\n${Object.entries(value).flat().map(bulk).join("")}`;
}

/** A socket that answers its first message as a handshake, and every other with `replies`. */
function cannedSocket(replies: string): typeof WebSocket {
  const [hello, data] = ["%1\r\n+mode\r\n+standalone\r\n", replies].map(
    (text) => encoder.encode(text).buffer,
  );
  return class {
    bufferedAmount = 0;
    onopen?: (event: object) => void;
    onmessage?: (event: object) => void;
    #next = hello;

    constructor() {
      setTimeout(() => this.onopen?.({}));
    }

    send() {
      const event = { data: this.#next };
      this.#next = data;
      Promise.resolve().then(() => this.onmessage?.(event));
    }

    close() {}
  } as unknown as typeof WebSocket;
}

export async function cpu(): Promise<Row[]> {
  const rows = [];
  for (const [row, { call, result }] of Object.entries(WORK)) {
    const expected = keys.map((_, index) => result(index));
    globalThis.WebSocket = cannedSocket(expected.map(toResp).join(""));
    const figures = await race(ROUNDS, QUANTILE, async (client) => {
      let [messages, elapsed] = [0, 0];
      const promises = new Array<Promise<unknown>>(PER_MESSAGE);
      for (
        const start = performance.now();
        elapsed < ROUND_MS;
        elapsed = performance.now() - start
      ) {
        for (let i = 0; i < PER_MESSAGE; i++) promises[i] = call(client, keys[i] as string);
        // Replies come in order, so every result has been built by then.
        await promises[PER_MESSAGE - 1];
        messages++;
      }
      if (JSON.stringify(await Promise.all(promises)) !== JSON.stringify(expected)) {
        throw new Error(`wrong results for ${row}`);
      }
      await new Promise((resolve) => setTimeout(resolve));
      return (elapsed * 1e6) / (messages * PER_MESSAGE);
    });
    rows.push({ row, ...figures });
  }
  return rows;
}
