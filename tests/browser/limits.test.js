// The stated limits: what is at one is taken, and what is past it is refused in little memory.
// No deadline is near, so a refusal that waited for one would give another error.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { meter } from "./support/meter.js";
import { useStack } from "./support/stack.js";

const MIB = 1 << 20;

describe("limits", () => {
  const inPage = useStack();

  /** Fails if the page has grown by more than `cap` when `test` ends, with its clients open. */
  async function capped(test, cap = 4 * MIB) {
    const measured = `async (kit) => {
      const before = await used();
      const result = await (${test})(kit);
      const after = await used();
      return [result, after.heap + after.wasm - before.heap - before.wasm];
    }`;
    const [result, growth] = await inPage(measured, undefined, { beforeImport: meter });
    assert.ok(growth < cap, `the page grew by ${growth} bytes`);
    return result;
  }

  it("takes the largest sizes as options, and names them past that", async () => {
    const results = await capped(async ({ open, failure }) => {
      const most = { ringSize: 65_535, maxLinks: 255, maxReplyBytes: 256 << 20 };
      const past = ([name, value]) => failure(open({ [name]: value + 1 }));
      const errors = await Promise.all(Object.entries(most).map(past));
      return [await (await open(most)).ping(), ...errors.map(({ message }) => message)];
    }, 16 * MIB);
    assert.deepEqual(results, [
      "PONG",
      "the option ringSize must be an integer from 1 to 65535",
      "the option maxLinks must be an integer from 1 to 255",
      "the option maxReplyBytes must be an integer from 1 to 268435456",
    ]);
  });

  it("refuses over 512 MiB of arguments and a channel over 32 KiB, and nothing else", async () => {
    const [errors, others] = await capped(async ({ db, failure }) => {
      const subscribe = (length) => db.subscribe("c".repeat(length), () => {}).then(() => "in");
      const before = db.incr("n");
      // Its pages are never touched, so the system does not have to find them.
      const refused = [db.set("k", new Uint8Array((512 << 20) + 1)), subscribe((32 << 10) + 1)];
      const others = [before, subscribe(32 << 10), db.incr("n"), db.exists("k")];
      return [await Promise.all(refused.map(failure)), await Promise.all(others)];
    });
    for (const { code } of errors) assert.equal(code, "INVALID_ARGUMENT");
    assert.match(errors[0].message, /512 MiB/);
    assert.match(errors[1].message, /too long/);
    assert.deepEqual(others, [1, "in", 2, 0]);
  });

  it("refuses calls while a GiB of arguments waits, and takes them afterwards", async () => {
    const test = async ({ db, openRelayed, relay, failure }) => {
      const stuck = await openRelayed({ timeoutMs: 120_000, retry: { maxTries: 1 } });
      const [value, waiting] = [new Uint8Array(64 << 20), []];
      await relay.pause();
      while (waiting.length < 15) {
        waiting.push(failure(stuck.set("k", value)));
        await db.ping();
      }
      const { code, reason } = await failure(db.set("k", value));
      const small = await db.ping();
      await relay.set({ refuse: true });
      await relay.cut();
      await Promise.all(waiting);
      return [code, reason, small, await db.set("k", value)];
    };
    assert.deepEqual(await capped(test, 1400 * MIB), ["NOT_SENT", "RingFull", "PONG", true]);
  });

  it("keeps nothing of a reply over maxReplyBytes", async () => {
    const results = await capped(async ({ db, open, failure }) => {
      const small = await open({ maxReplyBytes: 1000 });
      await db.call("SETRANGE", "k", (12 << 20) - 1, "v");
      const { code, size } = await failure(small.get("k"));
      return [code, size, await small.ping()];
    });
    assert.deepEqual(results, ["TOO_LARGE", 12 * MIB, "PONG"]);
  });

  it("spends nothing on a length that is only announced, and takes none over 31 bits", async () => {
    const results = await capped(async ({ openRelayed, intercept, relay, code }) => {
      const db = await openRelayed({ maxReplyBytes: 256 << 20 });
      const codes = [];
      for (const header of ["$200000000", "*20000000", "$2147483648", "*2147483648"]) {
        const announce = async () => {
          await relay.inject(`${header}\r\n:1\r\n`);
          // Past the limit the client hangs up by itself, and a cut could hit its next socket.
          if (header.slice(1) < 2 ** 31) await relay.cut(1001);
        };
        codes.push(await intercept(() => code(db.call("ANY")), announce));
        await db.ping();
      }
      return codes;
    });
    assert.deepEqual(results, ["OUTCOME_UNKNOWN", "OUTCOME_UNKNOWN", "PROTOCOL", "PROTOCOL"]);
  });

  it("builds replies 512 levels deep, and streamed ones 4", async () => {
    const results = await capped(async ({ openRelayed, scripted }) => {
      const db = await openRelayed();
      const depthOf = (value) => (Array.isArray(value) ? 1 + depthOf(value[0]) : 0);
      const read = (reply) => scripted(reply, () => db.call("ANY").then(depthOf, (it) => it.code));
      const counted = (depth) => read(`${"*1 ".repeat(depth)}:1`);
      const streamed = (depth) => read(`${"*? ".repeat(depth)}:1${" .".repeat(depth)}`);
      return [await counted(513), await counted(512), await streamed(4), await streamed(5)];
    });
    assert.deepEqual(results, ["PROTOCOL", 512, 4, "PROTOCOL"]);
  });

  it("runs a watch 100 times at most", async () => {
    const results = await capped(async ({ db, code }) => {
      const spoilt = db.watch("n", async (link) => {
        await db.incr("n");
        return link.transaction((tx) => [tx.set("n", 0)]);
      });
      return [await code(spoilt), await db.get("n")];
    });
    assert.deepEqual(results, ["CONFLICT", "100"]);
  });

  it("has room for 1,024 nodes, and says when a command needs more", async () => {
    const results = await capped(async ({ open, scriptedCluster, failure }) => {
      const range = (_, slot) => `*3\r\n:${slot}\r\n:${slot}\r\n*2\r\n+n\r\n:${slot + 1}\r\n`;
      const table = `*5000\r\n${Array.from({ length: 5000 }, range).join("")}`;
      const db = await open({ WebSocket: scriptedCluster(() => "+v", "one", table).WebSocket });
      return [(await db.nodes()).length, (await failure(db.dbsize())).reason, await db.get("b")];
    });
    assert.deepEqual(results, [1024, "UnlistedNodes", "v"]);
  });

  it("holds only the newest 10,000 of 100,000 messages that nobody takes", async () => {
    // They come to 20 MB.
    const results = await capped(async ({ db, until }) => {
      globalThis.untaken = await db.subscribe("c");
      let heard = 0;
      await db.subscribe("c", () => heard++);
      const script = "for _ = 1, 10000 do redis.call('PUBLISH', 'c', ARGV[1]) end";
      for (let round = 1; round <= 10; round++) {
        await db.runScript(script, [], "m".repeat(200));
        await until(() => heard === round * 10_000);
      }
      return (await globalThis.untaken[Symbol.asyncIterator]().next()).value;
    }, 8 * MIB);
    assert.deepEqual(results, { type: "gap", dropped: 90_000 });
  });
});
