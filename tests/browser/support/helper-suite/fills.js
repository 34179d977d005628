// Runs in the page: the checks of cache fills and idempotent actions.

const broken = () => Promise.reject("the origin is down");
const crowd = (size, call) => Promise.all(Array.from({ length: size }, call));
const brief = ({ status, value }) => `${status} ${value}`;

/** Has another client `call` with a function that never ends, and closes that client in it. */
async function dieIn(open, call) {
  const dying = await open();
  await new Promise((started, failed) => call(dying, () => new Promise(started)).catch(failed));
  await dying.close();
}

export async function oneFactoryServesACrowd({ db, same, within, sleep, LONG, SHORT, RENEWED }) {
  const value = "v".repeat(1000);
  let calls = 0;
  const slow = () => {
    calls++;
    return sleep(RENEWED + SHORT).then(() => value);
  };
  const times = { claimMs: RENEWED, waitMs: LONG };
  same(await crowd(10, () => db.getOrCreate("crowded", LONG, slow, times)), Array(10).fill(value));
  same([calls, await db.get("crowded")], [1, value]);
  within(await db.pttl("crowded"), 600_000, LONG);

  for (const made of ["", "other"]) same(await db.getOrCreate("empty", LONG, () => made), "");
}

export async function aFailedFactoryHandsOver({ db, same, code, forbidden, LONG }) {
  const fill = (factory, waitMs) =>
    db.getOrCreate("failed", LONG, factory, { claimMs: LONG, waitMs });
  let second;
  const first = fill(async () => {
    second = fill(() => "second");
    same(await code(fill(forbidden, 0)), "TAKEN");
    return broken();
  });
  same([await first.catch(String), await second], ["the origin is down", "second"]);
}

export async function aDeadFillerIsReplaced({ db, open, same, LONG, SHORT }) {
  await dieIn(open, (it, factory) => it.getOrCreate("orphan", LONG, factory, { claimMs: SHORT }));
  same(await db.getOrCreate("orphan", LONG, () => "heir"), "heir");
}

export async function aStaleValueServesInItsRefresh({ db, same, sleep, forbidden, LONG, SHORT }) {
  const get = (factory, ttl = LONG) =>
    db.getOrCreate("aging", ttl, factory, { staleMs: LONG, claimMs: LONG });
  same(await get(() => "old", SHORT), "old");
  await sleep(2 * SHORT);

  same(await get(broken).catch(String), "the origin is down");
  same(await get(async () => `${await get(forbidden)} and new`), "old and new");
  same(await get(forbidden), "old and new");
}

export async function anActionIsReplayed(kit) {
  const { db, same, within, code, sleep, forbidden, LONG, SHORT } = kit;
  const other = () => code(db.idempotent("order", "milk", LONG, forbidden));
  const action = async () => {
    same(await other(), "CONFLICT");
    await sleep(SHORT);
    return 42;
  };
  const outcomes = await crowd(5, () => db.idempotent("order", "tea", LONG, action).then(brief));
  same(outcomes.sort(), ["ran 42", ...Array(4).fill("replayed 42")]);
  same(await other(), "CONFLICT");
  within(await db.pttl("order"), 600_000, LONG);

  same(brief(await db.idempotent("silent", "f", LONG, () => "")), "ran ");
  same(brief(await db.idempotent("silent", "f", LONG, forbidden)), "replayed ");
}

export async function anActionCanFailOrBeLeftInDoubt(kit) {
  const { db, open, same, code, forbidden, LONG, SHORT } = kit;
  same(await db.idempotent("doubt", "f", LONG, broken).catch(String), "the origin is down");
  await dieIn(open, (it, action) => it.idempotent("doubt", "f", LONG, action));
  same(await code(db.idempotent("doubt", "f", LONG, forbidden, { waitMs: SHORT })), "TAKEN");

  const act = (ttl, action) => db.idempotent("slow", "f", ttl, action).then(brief);
  const outlasted = async () => `late, after it ${await act(LONG, () => "next")}`;
  same(await act(SHORT, outlasted), "unrecorded late, after it ran next");
  same(await act(LONG, forbidden), "replayed next");
}
