// What the helpers must do on every kind of server. Each test has keys of its own.

import assert from "node:assert/strict";
import { it } from "node:test";

export function helperSuite(inPage) {
  it("gives locks, leases and permits to no more than their owners", async () => {
    const results = await inPage(async ({ db, code, until }) => {
      const LONG = 3_600_000;
      const lock = await db.tryLock("lock", LONG);
      const held = [await db.tryLock("lock", LONG), await code(db.lock("lock", LONG, 20))];
      const waiter = db.lock("lock", LONG, LONG);
      const steps = [await lock.isHeld(), await lock.renew(), lock.remainingMs > LONG / 2];
      steps.push(
        ...(await Promise.all([lock.release(), lock.release(), lock.renew()])),
        lock.remainingMs,
      );

      const usurped = await waiter;
      await db.set("lock", "another's");
      const foreign = [await usurped.renew(), await usurped.release(), await db.get("lock")];

      const first = await db.tryLease("lease", LONG);
      const leased = [
        await db.tryLease("lease", LONG),
        await first.renew().catch(({ code }) => code),
      ];
      await first.release();
      leased.push((await db.acquireLease("lease", LONG, 0)).fence > first.fence);

      const permits = await Promise.all([1, 2, 3].map(() => db.tryPermit("pool", 2, 1500)));
      await until(() => db.tryPermit("pool", 2, LONG));
      return { held, steps, foreign, leased, permits: permits.filter(Boolean).length };
    });
    assert.deepEqual(results, {
      held: [null, "TAKEN"],
      steps: [true, true, true, true, false, false, 0],
      foreign: [false, false, "another's"],
      leased: [null, true, true],
      permits: 2,
    });
  });

  it("limits rates, counts, swaps, lists and filters", async () => {
    const results = await inPage(async ({ db, until }) => {
      const [LONG, big] = [3_600_000, 2n ** 60n];
      const inTurn = async (...steps) => {
        const results = [];
        for (const step of steps) results.push(await step());
        return results;
      };
      const thrice = (step) => inTurn(step, step, step);
      const brief = (it) => [it.allowed, it.remaining, it.retryAfterMs > 0];
      await db.set("big", big);
      await db.join("room", "brief", 50);
      await until(async () => (await db.present("room")).length === 0);
      await db.setJson("{j}1", { a: [1] });
      const filter = { capacity: 1000, oneErrorIn: 1000 };
      return {
        window: (await thrice(() => db.rateLimit("window", 2, LONG))).map(brief),
        bucket: (await thrice(() => db.tokenBucket("bucket", 5, LONG, 2))).map(brief),
        once: await thrice(() => db.claimOnce("once", LONG)),
        added: await thrice(() => db.incrUpTo("sum", 2, 5)),
        taken: await thrice(() => db.takeFrom("sum", 2)),
        isExact: (await db.incrUpTo("big", 1, big + 1n)) === big + 1n,
        swapped: await inTurn(
          ...[null, null, "v"].map((old) => () => db.compareAndSet("cas", old, "v")),
        ),
        room: await inTurn(
          () => db.heartbeat("room", "brief", LONG),
          () => db.join("room", "é", LONG),
          () => db.heartbeat("room", "é", LONG),
          () => db.present("room"),
          () => db.leave("room", "é"),
        ),
        pushed: await inTurn(...["a", "b", "c"].map((item) => () => db.pushRecent("log", 2, item))),
        recent: [await db.recent("log", 5), [...(await db.bytes.recent("log", 1))[0]]],
        seen: await thrice(() => db.seenBefore("filter", filter, "x")),
        contained: [await db.mightContain("filter", "x"), await db.mightContain("filter", "y")],
        json: await db.mgetJson(["{j}1", "{j}2"]),
      };
    });
    assert.deepEqual(results, {
      window: [
        [true, 1, false],
        [true, 0, false],
        [false, 0, true],
      ],
      bucket: [
        [true, 3, false],
        [true, 1, false],
        [false, 1, true],
      ],
      once: [true, false, false],
      added: [2, 4, null],
      taken: [2, 0, null],
      isExact: true,
      swapped: [true, false, true],
      room: [false, true, true, ["é"], true],
      pushed: [1, 2, 2],
      recent: [["c", "b"], [99]],
      seen: [false, true, true],
      contained: [true, false],
      json: [{ a: [1] }, undefined],
    });
  });

  it("fills a cache and runs an action once for all callers", async () => {
    const results = await inPage(async ({ db, code, sleep, until }) => {
      const LONG = 3_600_000;
      let runs = 0;
      const make = async () => {
        if (++runs === 1) throw "broken";
        await sleep(20);
        return `run ${runs}`;
      };
      const all = async (call) => {
        runs = 0;
        return (await Promise.all([1, 2, 3, 4].map(() => call().catch(String)))).sort();
      };
      const filled = await all(() => db.getOrCreate("page", LONG, make, { claimMs: LONG }));
      const act = () => db.idempotent("order", "print", LONG, make);
      const acted = await all(() => act().then(({ status, value }) => `${status} ${value}`));
      const conflict = await code(db.idempotent("order", "other", LONG, make));

      const get = (factory) => db.getOrCreate("stale", 1, factory, { staleMs: LONG });
      await get(() => "old");
      let during;
      const refresh = async () => {
        during = await get(() => "never");
        return "new";
      };
      await until(async () => (await get(refresh)) === "new");
      return { filled, stored: await db.get("page"), acted, conflict, during };
    });
    assert.deepEqual(results, {
      filled: ["broken", "run 2", "run 2", "run 2"],
      stored: "run 2",
      acted: ["broken", "ran run 2", "replayed run 2", "replayed run 2"],
      conflict: "CONFLICT",
      during: "old",
    });
  });
}
