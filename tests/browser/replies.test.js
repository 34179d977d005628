// Replies that a real server does not send on request.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useStack } from "./support/stack.js";

describe("scripted replies", () => {
  const inPage = useStack();

  it("builds every type, however its bytes are cut", async () => {
    const cases = [
      ["$0 ", ""],
      ["$-1", null],
      ["_", null],
      ["#t", true],
      [",1.5", 1.5],
      ["*6 ,-0.25 ,-0 ,007.5 ,1. ,1e3 ,0.30000000000000004", [-0.25, -0, 7.5, 1, 1000, 0.1 + 0.2]],
      ["*4 (0 (-12 (+012 (9007199254740993", [0, -12, 12, 2n ** 53n + 1n]],
      [",-inf", Number.NEGATIVE_INFINITY],
      [",nan", Number.NaN],
      ["(18446744073709551616", 2n ** 64n],
      [":-9007199254740991", 1 - 2 ** 53],
      ["=6 txt:hi", "hi"],
      ["|1 +a +b :7", 7],
      ["*4 _ #f ,2 :9007199254740992", [null, false, 2, 2n ** 53n]],
      ["*3 *? . %0 *1 *0", [[], {}, [[]]]],
      ["~2 +a :1", ["a", 1]],
      ["%2 :1 +a +b *0", { 1: "a", b: [] }],
      ["*? :1 %? +a $? ;1 \xc3 ;1 \xa9 ;0 . .", [1, { a: "é" }]],
      [`${"*1 ".repeat(12)}:1`, JSON.parse(`${"[".repeat(12)}1${"]".repeat(12)}`)],
    ];
    for (const split of [0, 1]) {
      const results = await inPage(
        async ({ openRelayed, scripted, input: { replies, split } }) => {
          const db = await openRelayed();
          return scripted(replies.join(" "), () => Promise.all(replies.map(() => db.call("ANY"))), {
            split,
          });
        },
        { replies: cases.map(([reply]) => reply), split },
      );
      assert.deepEqual(
        results,
        cases.map(([, value]) => value),
      );
    }
  });

  it("keeps an error inside a list as one of its values", async () => {
    const results = await inPage(async ({ openRelayed, scripted, RespletError }) => {
      const db = await openRelayed();
      const [error, next] = await scripted("*2 -OOPS :1", () => db.call("ANY"));
      return [error instanceof RespletError, error.code, next];
    });
    assert.deepEqual(results, [true, "OOPS", 1]);
  });

  it("refuses endless nesting, a field named by a list and a fraction for an integer", async () => {
    const results = await inPage(async ({ openRelayed, scripted, code }) => {
      const db = await openRelayed();
      const replies = `${"*1 ".repeat(10_000)}+deep %1 *0 +a *2 +1.5 *0 +next`;
      const refused = () => [db.call("ANY"), db.call("ANY"), db.sscan("set", 0)].map(code);
      return scripted(replies, () => Promise.all([...refused(), db.call("ANY")]));
    });
    assert.deepEqual(results, ["PROTOCOL", "PROTOCOL", "PROTOCOL", "next"]);
  });

  it("sorts a message from the replies around it", async () => {
    const results = await inPage(async ({ openRelayed, scripted, until }) => {
      const db = await openRelayed();
      const messages = [];
      await db.subscribe("c", (...received) => messages.push(received));
      const replies = "$1 1 >3 $7 message $1 c $1 m $1 2";
      const values = await scripted(replies, () => Promise.all([db.get("a"), db.get("b")]));
      return [values, await until(() => messages[0])];
    });
    assert.deepEqual(results, [
      ["1", "2"],
      ["m", "c"],
    ]);
  });

  it("replaces a link on which the protocol is broken", async () => {
    const results = await inPage(async ({ openRelayed, intercept, scripted, code, relay }) => {
      const db = await openRelayed();
      const overflow = await scripted(":9223372036854775808", () => code(db.incr("n")));
      await db.ping();
      const text = await intercept(
        () => code(db.ping()),
        () => relay.injectTextMessage("+PONG\r\n"),
      );
      return [overflow, text, await db.ping(), await relay.connections()];
    });
    assert.deepEqual(results, ["PROTOCOL", "PROTOCOL", "PONG", 3]);
  });
});
