import { connect } from "resplet";

/** Stores, reads and publishes, and says what came back. */
export async function job(url) {
  // React's strict mode starts the second before it has closed the first.
  const first = connect(url, { timeoutMs: 60_000 }).then((db) => db.close());
  const db = await connect(url, { timeoutMs: 60_000 });
  await first;
  try {
    const key = `key:${Math.random()}`;
    const messages = await db.subscribe(key);
    await db.set(key, "grüße", { px: 600_000 });
    await db.publish(key, await db.get(key));
    for await (const { message } of messages) return `${message} ${await db.incr(`${key}:n`)}`;
  } finally {
    await db.close();
  }
}
