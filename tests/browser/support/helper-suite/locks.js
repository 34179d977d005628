// Runs in the page: the checks of locks, leases and semaphores.

export async function aLockHasOneOwner({ db, same, within, LONG }) {
  const lock = await db.tryLock("owned", LONG);
  same([await db.tryLock("owned", LONG), await lock.isHeld()], [null, true]);
  within(lock.remainingMs, LONG / 2, LONG);

  await db.pexpire("owned", 600_000);
  same(await lock.renew(), true);
  within(await db.pttl("owned"), 600_001, LONG);

  same(await Promise.all([lock.release(), lock.release(), lock.renew()]), [true, false, false]);
  same([lock.remainingMs, await db.get("owned")], [0, null]);
}

export async function anOldOwnerCannotTouchTheNext({ db, same, within, LONG, SHORT }) {
  const old = await db.lock("passed", SHORT, LONG);
  const next = await db.lock("passed", LONG, LONG);
  same([old.remainingMs, await old.renew(), await old.release()], [0, false, false]);
  same(await next.isHeld(), true);
  within(await db.pttl("passed"), 600_000, LONG);
}

export async function aWaitEndsWithAReleaseOrAsTaken({ db, same, code, sleep, LONG, SHORT }) {
  const first = await db.lock("awaited", LONG, LONG);
  same(await code(db.lock("awaited", LONG, SHORT)), "TAKEN");

  const second = db.lock("awaited", LONG, LONG);
  await sleep(SHORT);
  same([await first.release(), await (await second).isHeld()], [true, true]);
}

export async function aScopeRenewsAndReleases({ db, same, sleep, LONG, SHORT, RENEWED }) {
  const scoped = await db.withLock("scoped", RENEWED, LONG, async ({ isLost }) => {
    await sleep(RENEWED + SHORT);
    return [isLost(), await db.tryLock("scoped", LONG)];
  });
  same([scoped.value, scoped.lost, await db.get("scoped")], [[false, null], false, null]);

  const thrown = db.withLock("scoped", LONG, 0, () => Promise.reject("broken"));
  same([await thrown.catch(String), await db.get("scoped")], ["broken", null]);
}

export async function aScopeTellsItsBodyOfALoss({ db, same, until, LONG, RENEWED }) {
  const scoped = await db.withLock("stolen", RENEWED, LONG, async ({ signal, isLost }) => {
    await db.set("stolen", "thief");
    await until(() => signal.aborted);
    return isLost();
  });
  same([scoped.value, scoped.lost], [true, true]);
  same([await db.get("stolen"), await db.pttl("stolen")], ["thief", -1]);
}

export async function fencesGrow({ db, same, LONG, SHORT }) {
  const expired = await db.acquireLease("fenced", SHORT, LONG);
  const lease = await db.acquireLease("fenced", LONG, LONG);
  same([lease.fence > expired.fence, await expired.release()], [true, false]);
  same([await db.tryLease("fenced", LONG), await lease.renew()], [null, true]);
}

export async function fencesOutliveTheirKeysAndStayExact({ db, same, sleep, until, LONG }) {
  // A proxy leads to a derived key only where it happens to share a server with the caller's.
  let count = 0;
  const [key, counter, first] = await until(async () => {
    const key = `lease:${count++}`;
    const [counter, { fence }] = [`${key}{${key}}:fence`, await db.tryLease(key, LONG)];
    return (await db.del(counter)) && [key, counter, fence];
  });
  const next = () => db.del(key).then(async () => (await db.tryLease(key, LONG)).fence);
  await sleep(2);
  same((await next()) > first, true);
  for (const fence of [2n ** 53n, 2n ** 62n + 2n]) {
    await db.set(counter, fence);
    same(await next(), fence + 1n);
  }
}

export async function aSemaphoreCountsItsHolders({ db, same, LONG, SHORT }) {
  const permit = (ttl) => db.permit("pumps", 3, ttl, LONG);
  const [first, second] = [await permit(LONG), await permit(LONG)];
  const [crashed, third] = [await permit(SHORT), await permit(LONG)];
  same([crashed.remainingMs, await crashed.release()], [0, false]);
  same(await db.tryPermit("pumps", 3, LONG), null);

  same([await first.renew(), await first.release(), await first.release()], [true, true, false]);
  const fourth = await db.tryPermit("pumps", 3, LONG);
  same((await fourth.scope(() => {})).lost, false);
  same([await second.release(), await third.release(), await db.pttl("pumps")], [true, true, -2]);

  const lost = await db.tryPermit("valves", 1, LONG);
  same([await db.del("valves"), await lost.release()], [1, false]);
}
