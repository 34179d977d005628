// Runs in the page: the checks of the helpers that take a single step.

const admitted = (remaining) => ({ allowed: true, remaining, retryAfterMs: 0 });

/** A refusal's wait must be enough. */
async function isAllowedAfterItsWait(call, sleep) {
  const { allowed, retryAfterMs } = await call();
  await sleep(retryAfterMs + 1);
  return allowed || (await call()).allowed;
}

export async function aWindowAdmitsItsLimit({ db, same, within, sleep, LONG, SHORT }) {
  for (const left of [2, 1, 0]) same(await db.rateLimit("window", 3, LONG), admitted(left));
  const { allowed, remaining, retryAfterMs } = await db.rateLimit("window", 3, LONG);
  same([allowed, remaining], [false, 0]);
  within(retryAfterMs, LONG / 2, LONG + 1);
  // The refusal was not counted.
  same(await db.rateLimit("window", 4, LONG), admitted(0));
  within(await db.pttl("window"), 1, LONG);

  const call = () => db.rateLimit("brief", 1, SHORT);
  same([await call(), await isAllowedAfterItsWait(call, sleep)], [admitted(0), true]);
}

export async function aBucketRefills({ db, same, within, sleep, until, LONG, SHORT }) {
  const take = (cost) => db.tokenBucket("bucket", 10, LONG, cost);
  same(await take(7), admitted(3));
  const { allowed, remaining, retryAfterMs } = await take(5);
  same([allowed, remaining, await take(3)], [false, 3, admitted(0)]);
  within(retryAfterMs, LONG / 10, LONG / 5);
  within(await db.pttl("bucket"), 1, LONG);

  // Each refusal renews the key, so only the refill can end this.
  const drip = () => db.tokenBucket("drip", 4, SHORT, 4);
  same(await drip(), admitted(0));
  await until(async () => (await drip()).allowed);
  same(await isAllowedAfterItsWait(drip, sleep), true);
}

export async function onceIsOnce({ db, same, within, until, LONG, SHORT }) {
  same([await db.claimOnce("greeted", LONG), await db.claimOnce("greeted", SHORT)], [true, false]);
  within(await db.pttl("greeted"), 600_000, LONG);
  same(await db.claimOnce("blinked", SHORT), true);
  await until(() => db.claimOnce("blinked", SHORT));
}

export async function countersAreExactAndBounded({ db, same, within, code, LONG }) {
  same([await db.incrUpTo("seats", 3, 2), await db.takeFrom("seats", 1)], [null, null]);
  same([await db.get("seats"), await db.incrUpTo("seats", 2, 2)], [null, 2]);

  const [big, top] = [2n ** 60n, 2n ** 63n - 1n];
  const edges = [-top - 1n, -big - 1n, -big, 0n, 1n, big + 1n, top - 1n, top];
  const fromEach = async (start) => {
    const key = `seats:${start}`;
    const expect = async (step, result) => {
      await db.set(key, start, { px: LONG });
      same([`${await step()}`, await db.get(key)], [`${result}`, `${result ?? start}`]);
    };
    for (const bound of edges) {
      await expect(() => db.incrUpTo(key, 1, bound), start < bound ? start + 1n : null);
      if (bound <= 0) continue;
      await expect(() => db.takeFrom(key, bound), start >= bound ? start - bound : null);
    }
    within(await db.pttl(key), 1, LONG);
  };
  await Promise.all(edges.map(fromEach));

  await db.set("seats", "many");
  same(
    [await code(db.incrUpTo("seats", 1, 5)), await code(db.takeFrom("seats", 1))],
    ["ERR", "ERR"],
  );
}

export async function aSwapNeedsTheExpectedValue({ db, same, within, LONG }) {
  const swap = (expected, value) => db.compareAndSet("mode", expected, value);
  same([await swap("", "a"), await swap(null, ""), await swap(null, "a")], [false, true, false]);
  same([await swap("", "a"), await db.pttl("mode")], [true, -1]);

  await db.set("mode", "b", { px: LONG });
  same([await swap("a", "c"), await swap("b", "c"), await db.get("mode")], [false, true, "c"]);
  within(await db.pttl("mode"), 1, LONG);
}

export async function silentMembersExpire({ db, same, within, until, LONG, SHORT }) {
  same([await db.present("room"), await db.join("room", "sleepér", 24 * LONG)], [[], true]);
  same([await db.join("room", "tab", LONG), await db.join("room", "tab", LONG)], [true, false]);
  same(await db.present("room"), ["tab", "sleepér"]);

  same(await db.heartbeat("room", "tab", SHORT), true);
  await until(async () => `${await db.present("room")}` === "sleepér");
  same(await db.heartbeat("room", "tab", LONG), false);
  within(await db.pttl("room"), 23 * LONG, 24 * LONG);

  const leave = () => db.leave("room", "sleepér");
  same([await leave(), await leave(), await db.pttl("room")], [true, false, -2]);
}

export async function recentItemsAreCapped({ db, same }) {
  for (const item of [1, 2, 3, 4, 5]) same(await db.pushRecent("log", 3, item), Math.min(item, 3));
  const listed = await Promise.all([9, 2, 0].map((count) => db.recent("log", count)));
  same(listed, [["5", "4", "3"], ["5", "4"], []]);
  same(await db.bytes.recent("log", 1), [Uint8Array.of(53)]);
}

export async function aFilterKeepsItsErrorRate({ db, same, within }) {
  const filter = { capacity: 500, oneErrorIn: 64 };
  same([await db.mightContain("seen", 0), await db.pttl("seen")], [false, -2]);
  same(await db.seenBefore("seen", filter, 0), false);

  const count = async (ask) =>
    (await Promise.all(Array.from({ length: 500 }, (_, item) => ask(item)))).filter(Boolean).length;
  // A caller with another size in mind uses the filter as it is.
  await count((item) => db.seenBefore("seen", { capacity: 7, oneErrorIn: 2 }, item));
  same(await count((item) => db.seenBefore("seen", filter, item)), 500);
  same(await count((item) => db.mightContain("seen", item)), 500);
  // Eight are expected.
  within(await count((item) => db.mightContain("seen", item + 500)), 0, 24);
}

export async function jsonNeedsNoModule({ db, same }) {
  const limits = { low: -5, high: [1] };
  await db.setJson("{json}a", limits);
  same(await db.getJson("{json}a"), limits);
  same(await db.mgetJson(["{json}b", "{json}a"]), [undefined, limits]);
}

export async function aForeignKeyIsLeftAlone({ db, same, code, forbidden, LONG }) {
  const key = "foreign";
  await db.sadd(key, "member");
  const calls = [
    db.tryLock(key, LONG),
    db.tryLease(key, LONG),
    db.tryPermit(key, 1, LONG),
    db.rateLimit(key, 1, LONG),
    db.tokenBucket(key, 1, LONG),
    db.getOrCreate(key, LONG, forbidden),
    db.incrUpTo(key, 1, 1),
    db.takeFrom(key, 1),
    db.compareAndSet(key, null, 1),
    db.join(key, "a", LONG),
    db.present(key),
    db.pushRecent(key, 1, "a"),
    db.seenBefore(key, { capacity: 9, oneErrorIn: 9 }, "a"),
  ];
  same(await Promise.all(calls.map(code)), Array(13).fill("WRONGTYPE"));
  await code(db.idempotent(key, "f", LONG, forbidden));
  same([await db.smembers(key), await db.pttl(key)], [["member"], -1]);
}
