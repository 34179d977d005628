import assert from "node:assert/strict";
import { it } from "node:test";
import { underBothProtocols } from "./support/stack.js";

underBothProtocols(["redis", "valkey"], (inPage, protocol) => {
  it("speaks the protocol asked for, in the database and under the name given", async () => {
    const [info, elsewhere] = await inPage(async ({ db, open }) => {
      const other = await open({ database: 3, name: "dashboard" });
      await other.set("k", "v");
      return [await other.call("CLIENT", "INFO"), await db.get("k")];
    });
    assert.match(info, new RegExp(`name=dashboard .* db=3 .* resp=${protocol}`));
    assert.equal(elsewhere, null);
  });

  it("reads and writes strings", async () => {
    const results = await inPage(({ db }) =>
      Promise.all([
        db.ping(),
        db.get("k"),
        db.set("k", "a", { xx: true }),
        db.set("k", "", { nx: true, xx: false, px: undefined }),
        db.set("k", "b", { nx: true }),
        db.set("k", 21.5, { get: true }),
        db.set("new", 1n, { get: true }),
        db.get("k"),
        db.objectEncoding("new"),
        db.del(["k", "missing"]),
        db.del("new"),
      ]),
    );
    assert.deepEqual(results, ["PONG", null, false, true, false, "", null, "21.5", "int", 1, 1]);
  });

  it("gives a number where it is exact, and a bigint elsewhere", async () => {
    const starts = [
      "-2",
      "2147483647",
      "9007199254740990",
      "9007199254740992",
      "9223372036854775806",
    ];
    const results = await inPage(async ({ db, input, code }) => {
      await Promise.all(input.map((start) => db.set(start, start)));
      const sums = await Promise.all(input.map((start) => db.incr(start)));
      return [...sums, await db.incrby("low", -(2n ** 63n)), await code(db.incr(input.at(-1)))];
    }, starts);
    assert.deepEqual(results, [
      -1,
      2 ** 31,
      2 ** 53 - 1,
      2n ** 53n + 1n,
      2n ** 63n - 1n,
      -(2n ** 63n),
      "ERR",
    ]);
  });

  it("sets and reads expiries", async () => {
    const time = Date.UTC(2200, 0, 1);
    const [results, left] = await inPage(async ({ db, input: time }) => {
      const results = await Promise.all([
        db.ttl("k"),
        db.expire("k", 100),
        db.set("k", "v"),
        db.pttl("k"),
        db.pexpire("k", 100_000, { xx: true }),
        db.pexpireat("k", time + 1, { nx: true }),
        db.expireat("k", time / 1000, { xx: true, gt: true }),
        db.set("k", "w", { keepTtl: true }),
        db.pexpiretime("k"),
        db.expireat("k", new Date(time), { lt: true }),
        db.expiretime("k"),
        db.persist("k"),
        db.persist("k"),
        db.set("k", "v", { ex: 1000 }),
      ]);
      return [results, [await db.ttl("k"), (await db.pttl("k")) / 1000]];
    }, time);
    const expected = [
      -2,
      false,
      true,
      -1,
      false,
      true,
      false,
      true,
      time + 1,
      true,
      time / 1000,
      true,
      false,
      true,
    ];
    assert.deepEqual(results, expected);
    for (const seconds of left) assert.ok(seconds > 900 && seconds <= 1000, `${seconds}`);
  });

  it("reads and writes hashes and lists", async () => {
    const results = await inPage(({ db }) =>
      Promise.all([
        db.hgetall("h"),
        db.hset("h", { a: 1, é: "ü" }),
        db.hset("h", new Map([["b", "2"]])),
        db.hset("h", [["a", "3"]]),
        db.hgetall("h"),
        db.call("hgetall", "h"),
        db.lrange("l", 0, -1),
        db.call("RPUSH", "l", "x", "😀", ""),
        db.lrange("l", 0, -1),
        db.call("EVAL", "return {1, {'a', false}, {}}", 0),
      ]),
    );
    const hash = { a: "3", é: "ü", b: "2" };
    assert.deepEqual(results, [
      {},
      2,
      1,
      0,
      hash,
      hash,
      [],
      3,
      ["x", "😀", ""],
      [1, ["a", null], []],
    ]);
  });

  it("treats the names that JavaScript reserves as data", async () => {
    const result = await inPage(async ({ db }) => {
      await db.hset("h", JSON.parse('{"__proto__": "a", "constructor": "b", "then": "c"}'));
      const [text, bytes] = [await db.hgetall("h"), await db.bytes.hgetall("h")];
      return [
        JSON.stringify(text),
        Object.keys(bytes),
        Object.getPrototypeOf(bytes) === Object.prototype,
      ];
    });
    const names = ["__proto__", "constructor", "then"];
    assert.deepEqual(result, ['{"__proto__":"a","constructor":"b","then":"c"}', names, true]);
  });

  it("leaves every byte unchanged in keys, values and channels", async () => {
    const results = await inPage(async ({ db, until }) => {
      const all = Uint8Array.from({ length: 256 }, (_, byte) => byte);
      let message;
      await db.bytes.subscribe(all, (bytes) => {
        message = bytes;
      });
      await db.set(all, all.buffer);
      await db.publish(all, all);
      const stored = await db.bytes.call("EVAL", "return redis.call('KEYS', '*')[1]", 0);
      return [await db.bytes.get(all), stored, await until(() => message)].map((bytes) => [
        ...bytes,
      ]);
    });
    assert.deepEqual(results, Array(3).fill([...Array(256).keys()]));
  });

  it("keeps text exact, and never makes text of other bytes", async () => {
    const texts = [
      "\ufeffmarked",
      "a\r\nb\0",
      "é",
      "日本語".repeat(30),
      "😀".repeat(40_000),
      "\ufffd",
      "plain",
    ];
    const [read, refused, after] = await inPage(async ({ db, input, code }) => {
      await Promise.all(input.map((text, i) => db.set(i, text)));
      await db.set("bad", Uint8Array.of(0x61, 0xc3));
      await db.call("RPUSH", "list", "é", Uint8Array.of(0xed, 0xa0, 0x80), "z");
      await db.hset("hash", [
        [Uint8Array.of(0xff), "v"],
        ["f", "w"],
      ]);
      return Promise.all([
        Promise.all(input.map((_, i) => db.get(i))),
        Promise.all([db.get("bad"), db.lrange("list", 0, -1), db.bytes.hgetall("hash")].map(code)),
        Promise.all([db.get(2), db.bytes.get("bad").then((bytes) => [...bytes])]),
      ]);
    }, texts);
    assert.deepEqual(read, texts);
    assert.deepEqual(refused, Array(3).fill("NOT_TEXT"));
    assert.deepEqual(after, ["é", [0x61, 0xc3]]);
  });

  it("finds each character that needs care at each place in a string", async () => {
    const [sent, read] = await inPage(async ({ db }) => {
      const texts = ['"', "\\", "\0", "\x1f", "\x7f", "\u2028", "\\udc02"].flatMap((special) =>
        [0, 1, 2, 3, 6, 7, 14, 15, 16, 31, 32, 40, 1022, 1023].flatMap((length) =>
          Array.from(
            { length: Math.min(length, 40) + 1 },
            (_, at) => "x".repeat(length - at) + special + "y".repeat(at),
          ),
        ),
      );
      await db.call("RPUSH", "l", ...texts);
      await db.hset(
        "h",
        texts.map((text) => [text, text]),
      );
      const hash = await db.hgetall("h");
      return [texts, [await db.lrange("l", 0, -1), texts.map((text) => hash[text])]];
    });
    assert.deepEqual(read, [sent, sent]);
  });

  it("gives each call of a batch its own result", async () => {
    const results = await inPage(({ db, code }) =>
      Promise.all([
        db.set("k", "v"),
        code(db.hgetall("k")),
        code(db.call("SHUTDOWN")),
        db.get("k"),
      ]),
    );
    assert.deepEqual(results, [true, "WRONGTYPE", "NOPERM", "v"]);
  });

  it("skips a reply that is too large, and keeps the link", async () => {
    const [results, sameLink] = await inPage(async ({ db, open, failure }) => {
      const small = await open({ maxReplyBytes: 256 });
      const id = await small.call("CLIENT", "ID");
      const sizes = [255, 257, 256, 10_240, 3_000_000];
      await Promise.all(sizes.map((size) => db.set(size, "x".repeat(size))));
      await db.call("RPUSH", "list", ...Array(100).fill("xx"));
      const tooLarge = async (call) => Object.values(await failure(call)).slice(0, 2);
      const read = (size) =>
        size > 256 ? tooLarge(small.get(size)) : small.get(size).then((text) => text.length);
      const results = await Promise.all([
        ...sizes.map(read),
        tooLarge(small.lrange("list", 0, -1)),
        small.ping(),
      ]);
      return [results, id === (await small.call("CLIENT", "ID"))];
    });
    const large = (size) => ["TOO_LARGE", size];
    assert.deepEqual(results, [
      255,
      large(257),
      256,
      large(10_240),
      large(3_000_000),
      large(1000),
      "PONG",
    ]);
    assert.ok(sameLink);
  });

  it("carries values and lists far larger than its buffers", async () => {
    const results = await inPage(async ({ db }) => {
      const text = "0123456é😀".repeat(400_000);
      const keys = Array.from({ length: 100_000 }, (_, i) => `key:${i}`);
      const [, read, added, hash, deleted] = await Promise.all([
        db.set("key:99999", text),
        db.get("key:99999"),
        db.hset(
          "h",
          keys.map((key) => [key, key]),
        ),
        db.hgetall("h"),
        db.del(keys),
      ]);
      return [read === text, added, keys.every((key) => hash[key] === key), deleted];
    });
    assert.deepEqual(results, [true, 100_000, true, 1]);
  });

  it("runs calls beyond the ring in order", async () => {
    const sums = await inPage(async ({ open }) => {
      const db = await open({ ringSize: 16 });
      return Promise.all(Array.from({ length: 1000 }, () => db.incr("n")));
    });
    assert.deepEqual(
      sums,
      Array.from({ length: 1000 }, (_, i) => i + 1),
    );
  });
});
