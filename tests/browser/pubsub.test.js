import assert from "node:assert/strict";
import { it } from "node:test";
import { underBothProtocols } from "./support/stack.js";

underBothProtocols(["redis", "valkey"], (inPage, protocol) => {
  it("delivers to each subscriber of a channel until it leaves", async () => {
    const [heard, counts, sockets] = await inPage(async ({ openRelayed, relay, until }) => {
      const db = await openRelayed();
      const heard = [];
      const listen = (name) =>
        db.subscribe("c", (message, channel) => heard.push(`${name} ${channel} ${message}`));
      const [first, second] = await Promise.all([listen("first"), listen("second")]);
      const sockets = await relay.openSockets();
      const counts = [await db.publish("c", 1)];
      await until(() => heard.length === 2);
      await Promise.all([first.unsubscribe(), first.unsubscribe()]);
      counts.push(await db.publish("c", 2));
      await until(() => heard.length === 3);
      await second.unsubscribe();
      counts.push(await db.publish("c", 3));
      return [heard, counts, sockets];
    });
    assert.deepEqual(heard, ["first c 1", "second c 1", "second c 2"]);
    assert.deepEqual(counts, [1, 1, 0]);
    assert.equal(sockets, protocol === 2 ? 2 : 1);
  });

  it("asks for the subscriptions of one microtask in one message", async () => {
    const counts = await inPage(async ({ open }) => {
      let sent = 0;
      class Counted extends WebSocket {
        send(bytes) {
          sent++;
          super.send(bytes);
        }
      }
      const db = await open({ WebSocket: Counted });
      // Under RESP2 the first subscription opens a link.
      await db.subscribe("first");
      sent = 0;
      const joined = await Promise.all(["a", "b", "c"].map((name) => db.subscribe(name)));
      const joining = sent;
      await Promise.all(joined.map((subscription) => subscription.unsubscribe()));
      return [joining, sent - joining];
    });
    assert.deepEqual(counts, [1, 1]);
  });

  it("delivers a message once and whole when it comes a byte at a time", async () => {
    const heard = await inPage(async ({ db, openRelayed, relay, until }) => {
      await relay.set({ split: 1 });
      const heard = [];
      await (await openRelayed()).subscribe("c", (message) => heard.push(message));
      await Promise.all([db.publish("c", "é\r\n😀"), db.publish("c", "end")]);
      await until(() => heard.includes("end"));
      return heard;
    });
    assert.deepEqual(heard, ["é\r\n😀", "end"]);
  });

  it("reports a message that it cannot deliver, in its place", async () => {
    const heard = await inPage(async ({ db, open, until }) => {
      const heard = [];
      const onGap = ({ code, size }) => heard.push(`${code} ${size}`);
      const small = await open({ maxReplyBytes: 1_000_000 });
      await small.subscribe("c", (message) => heard.push(message.length), { onGap });
      const messages = ["a", "x".repeat(1_000_001), "é".repeat(500_000), Uint8Array.of(0xff), ""];
      await Promise.all(messages.map((message) => db.publish("c", message)));
      await until(() => heard.length === messages.length);
      return heard;
    });
    assert.deepEqual(heard, [1, "TOO_LARGE 1000001", 500_000, "NOT_TEXT undefined", 0]);
  });

  it("restores only the subscriptions that are held, and reports the gap", async () => {
    const [heard, channels] = await inPage(async ({ db, openRelayed, relay, until }) => {
      const subscriber = await openRelayed();
      const heard = [];
      const listen = (channel) =>
        subscriber.subscribe(channel, (message) => heard.push(message), {
          onGap: () => heard.push(`gap ${channel}`),
        });
      await listen("held");
      await (await listen("left")).unsubscribe();
      await relay.cut();
      await until(() => heard.length > 0);
      await db.publish("held", "again");
      await until(() => heard.length > 1);
      return [heard, await db.call("PUBSUB", "CHANNELS")];
    });
    assert.deepEqual(heard, ["gap held", "again"]);
    assert.deepEqual(channels, ["held"]);
  });

  it("lets no callback's failure harm the others", async () => {
    const [heard, errors] = await inPage(async ({ db, until }) => {
      const [heard, errors] = [[], []];
      const onError = (error) => errors.push(error.message);
      const raise = (message) => {
        throw new Error(message);
      };
      await db.subscribe("c", raise);
      await db.subscribe("c", raise, { onError });
      await db.subscribe("c", async (message) => raise(`async ${message}`), { onError });
      await db.subscribe("c", (message) => heard.push(message));
      await Promise.all([db.publish("c", 1), db.publish("c", 2)]);
      await until(() => heard.length === 2 && errors.length === 4);
      return [heard, errors.sort()];
    });
    assert.deepEqual(heard, ["1", "2"]);
    assert.deepEqual(errors, ["1", "2", "async 1", "async 2"]);
  });

  it("lets a callback publish, subscribe and close, and settles every call", async () => {
    const [sums, inner] = await inPage(async ({ open, until, code }) => {
      const db = await open();
      let sums, inner;
      const subscription = await db.subscribe("c", () => {
        sums = Promise.all(Array.from({ length: 100 }, () => db.incr("n")));
        const joined = db.subscribe("d", () => {}).then((other) => other.unsubscribe());
        inner = Promise.all([db.publish("e", "m"), joined, db.close(), code(db.ping())]);
      });
      await db.publish("c", "go");
      await until(() => inner);
      const results = [await sums, await inner];
      await subscription.unsubscribe();
      return results;
    });
    assert.deepEqual(
      sums,
      Array.from({ length: 100 }, (_, i) => i + 1),
    );
    assert.deepEqual(inner, [0, undefined, undefined, "NOT_SENT"]);
  });

  it("rejects a subscription that the server refuses", async () => {
    const results = await inPage(async ({ db, open, code }) => {
      await db.call(
        "ACL",
        "SETUSER",
        "narrow",
        "on",
        ">secret",
        "+subscribe",
        "+get",
        "~*",
        "&allowed",
      );
      const narrow = await open({ username: "narrow", password: "secret" });
      const allowed = narrow.subscribe("allowed", () => {}).then(() => "subscribed");
      return Promise.all([code(narrow.subscribe("other", () => {})), allowed, narrow.get("k")]);
    });
    assert.deepEqual(results, ["NOPERM", "subscribed", null]);
  });
});
