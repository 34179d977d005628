// @generated from commands/table by `cargo xtask generate`. Do not edit.

import { Form } from "../pkg/engine.js";
import * as write from "./command.js";
import type { Integer, OneOf, Pairs, Value } from "./types.js";

export interface PexpireFields {
  /** Only if the key has no expiry. */
  nx?: boolean | undefined;
  /** Only if the key has an expiry. */
  xx?: boolean | undefined;
  /** Only if that lengthens the key's life. */
  gt?: boolean | undefined;
  /** Only if that shortens the key's life. */
  lt?: boolean | undefined;
}

export type PexpireOptions = PexpireFields & OneOf<PexpireFields, "nx" | "xx"> & OneOf<PexpireFields, "nx" | "gt" | "lt">;

const PEXPIRE_OPTIONS = {
  nx: { token: "NX", groups: 3 },
  xx: { token: "XX", groups: 1 },
  gt: { token: "GT", groups: 2 },
  lt: { token: "LT", groups: 2 },
};

export interface PexpireatFields {
  /** Only if the key has no expiry. */
  nx?: boolean | undefined;
  /** Only if the key has an expiry. */
  xx?: boolean | undefined;
  /** Only if that lengthens the key's life. */
  gt?: boolean | undefined;
  /** Only if that shortens the key's life. */
  lt?: boolean | undefined;
}

export type PexpireatOptions = PexpireatFields & OneOf<PexpireatFields, "nx" | "xx"> & OneOf<PexpireatFields, "nx" | "gt" | "lt">;

const PEXPIREAT_OPTIONS = {
  nx: { token: "NX", groups: 3 },
  xx: { token: "XX", groups: 1 },
  gt: { token: "GT", groups: 2 },
  lt: { token: "LT", groups: 2 },
};

export interface SetFields {
  /** Only if the key does not exist. */
  nx?: boolean | undefined;
  /** Only if the key exists. */
  xx?: boolean | undefined;
  /** Gives the value that the key held before. */
  get?: boolean | undefined;
  /** The key expires after this long. In milliseconds. */
  px?: number | undefined;
  /** The key expires after this long. In seconds. */
  ex?: number | undefined;
  /** The key expires at this time. A date, or milliseconds since 1970. */
  pxat?: number | Date | undefined;
  /** The key expires at this time. A date, or seconds since 1970. */
  exat?: number | Date | undefined;
  /** The key keeps the expiry that it has. */
  keepTtl?: boolean | undefined;
}

export type SetOptions = SetFields & OneOf<SetFields, "nx" | "xx"> & OneOf<SetFields, "px" | "ex" | "pxat" | "exat" | "keepTtl">;

const SET_OPTIONS = {
  nx: { token: "NX", groups: 1 },
  xx: { token: "XX", groups: 1 },
  get: { token: "GET", groups: 2, form: Form.Plain | Form.Binary },
  px: { token: "PX", groups: 4, value: write.millis },
  ex: { token: "PX", groups: 4, value: write.seconds },
  pxat: { token: "PXAT", groups: 4, value: write.unixMillis },
  exat: { token: "PXAT", groups: 4, value: write.unixSeconds },
  keepTtl: { token: "KEEPTTL", groups: 4 },
};

const PING: write.Command = { words: ["PING"], parameters: [], form: Form.Plain };
const HSET: write.Command = { words: ["HSET"], parameters: [write.value, write.pairs], form: Form.Plain };
const HGETALL: write.Command = { words: ["HGETALL"], parameters: [write.value], form: Form.Pairs | Form.Binary };
const DEL: write.Command = { words: ["DEL"], parameters: [write.values], form: Form.Plain };
const PEXPIRE: write.Command = { words: ["PEXPIRE"], parameters: [write.value, write.millis], form: Form.Boolean, options: PEXPIRE_OPTIONS };
const EXPIRE: write.Command = { words: ["PEXPIRE"], parameters: [write.value, write.seconds], form: Form.Boolean, options: PEXPIRE_OPTIONS };
const PEXPIREAT: write.Command = { words: ["PEXPIREAT"], parameters: [write.value, write.unixMillis], form: Form.Boolean, options: PEXPIREAT_OPTIONS };
const EXPIREAT: write.Command = { words: ["PEXPIREAT"], parameters: [write.value, write.unixSeconds], form: Form.Boolean, options: PEXPIREAT_OPTIONS };
const PERSIST: write.Command = { words: ["PERSIST"], parameters: [write.value], form: Form.Boolean };
const PTTL: write.Command = { words: ["PTTL"], parameters: [write.value], form: Form.Plain };
const TTL: write.Command = { words: ["TTL"], parameters: [write.value], form: Form.Plain };
const PEXPIRETIME: write.Command = { words: ["PEXPIRETIME"], parameters: [write.value], form: Form.Plain };
const EXPIRETIME: write.Command = { words: ["EXPIRETIME"], parameters: [write.value], form: Form.Plain };
const OBJECT_ENCODING: write.Command = { words: ["OBJECT", "ENCODING"], parameters: [write.value], form: Form.Plain | Form.Binary };
const LRANGE: write.Command = { words: ["LRANGE"], parameters: [write.value, write.integer, write.integer], form: Form.Plain | Form.Binary };
const PUBLISH: write.Command = { words: ["PUBLISH"], parameters: [write.value, write.value], form: Form.Plain };
const GET: write.Command = { words: ["GET"], parameters: [write.value], form: Form.Plain | Form.Binary };
const SET: write.Command = { words: ["SET"], parameters: [write.value, write.value], form: Form.Boolean, options: SET_OPTIONS };
const INCR: write.Command = { words: ["INCR"], parameters: [write.value], form: Form.Plain };
const INCRBY: write.Command = { words: ["INCRBY"], parameters: [write.value, write.integer], form: Form.Plain };

/** The typed commands, with strings of type `S` in their results. */
export abstract class Commands<S> {
  /** @internal */
  protected abstract send<T>(command: write.Command, args: readonly unknown[]): Promise<T>;

  /** Asks the server for a sign of life. */
  ping(...args: []): Promise<string> { return this.send(PING, args); }

  /** Sets fields of the hash at `key`. Gives how many of them are new. */
  hset(...args: [key: Value, fields: Pairs]): Promise<number> { return this.send(HSET, args); }

  /** Reads every field of the hash at `key`, with its value. */
  hgetall(...args: [key: Value]): Promise<Record<string, S>> { return this.send(HGETALL, args); }

  /** Deletes keys. Gives how many of them existed. */
  del(...args: [keys: Value | readonly Value[]]): Promise<number> { return this.send(DEL, args); }

  /** Makes `key` expire after `ttl`. Gives false when it is missing or a condition was not met. In milliseconds. */
  pexpire(...args: [key: Value, ttl: number, options?: PexpireOptions]): Promise<boolean> { return this.send(PEXPIRE, args); }

  /** Makes `key` expire after `ttl`. Gives false when it is missing or a condition was not met. In seconds. */
  expire(...args: [key: Value, ttl: number, options?: PexpireOptions]): Promise<boolean> { return this.send(EXPIRE, args); }

  /** Makes `key` expire at `time`. Gives false when it is missing or a condition was not met. A date, or milliseconds since 1970. */
  pexpireat(...args: [key: Value, time: number | Date, options?: PexpireatOptions]): Promise<boolean> { return this.send(PEXPIREAT, args); }

  /** Makes `key` expire at `time`. Gives false when it is missing or a condition was not met. A date, or seconds since 1970. */
  expireat(...args: [key: Value, time: number | Date, options?: PexpireatOptions]): Promise<boolean> { return this.send(EXPIREAT, args); }

  /** Removes the expiry of `key`. Gives false when it had none. */
  persist(...args: [key: Value]): Promise<boolean> { return this.send(PERSIST, args); }

  /** Tells how long `key` has left to live. In milliseconds. Gives -1 if it has no expiry, and -2 if it is missing. */
  pttl(...args: [key: Value]): Promise<Integer> { return this.send(PTTL, args); }

  /** Tells how long `key` has left to live. In seconds. Gives -1 if it has no expiry, and -2 if it is missing. */
  ttl(...args: [key: Value]): Promise<Integer> { return this.send(TTL, args); }

  /** Tells when `key` expires. In milliseconds. Gives -1 if it has no expiry, and -2 if it is missing. */
  pexpiretime(...args: [key: Value]): Promise<Integer> { return this.send(PEXPIRETIME, args); }

  /** Tells when `key` expires. In seconds. Gives -1 if it has no expiry, and -2 if it is missing. */
  expiretime(...args: [key: Value]): Promise<Integer> { return this.send(EXPIRETIME, args); }

  /** Tells how the server stores the value at `key`, if there is one. */
  objectEncoding(...args: [key: Value]): Promise<S | null> { return this.send(OBJECT_ENCODING, args); }

  /** Reads the list at `key` from `start` to `stop`, both included; -1 is its last element. */
  lrange(...args: [key: Value, start: Integer, stop: Integer]): Promise<S[]> { return this.send(LRANGE, args); }

  /** Sends `message` to the subscribers of `channel`. Gives how many the server reached. */
  publish(...args: [channel: Value, message: Value]): Promise<number> { return this.send(PUBLISH, args); }

  /** Reads the string at `key`, if there is one. */
  get(...args: [key: Value]): Promise<S | null> { return this.send(GET, args); }

  /** Stores `value` at `key`. Gives false when a condition kept it from doing so. */
  set(...args: [key: Value, value: Value, options?: SetOptions & { get?: false }]): Promise<boolean>;
  /** Stores `value` at `key`. Gives false when a condition kept it from doing so. */
  set(...args: [key: Value, value: Value, options: SetOptions & { get: true }]): Promise<S | null>;
  /** Stores `value` at `key`. Gives false when a condition kept it from doing so. */
  set(...args: [key: Value, value: Value, options?: SetOptions]): Promise<boolean | S | null>;
  set(...args: [key: Value, value: Value, options?: SetOptions]): Promise<boolean | S | null> { return this.send(SET, args); }

  /** Adds one to the integer at `key`, which starts from 0. Gives the sum. */
  incr(...args: [key: Value]): Promise<Integer> { return this.send(INCR, args); }

  /** Adds `increment` to the integer at `key`, which starts from 0. Gives the sum. */
  incrby(...args: [key: Value, increment: Integer]): Promise<Integer> { return this.send(INCRBY, args); }
}
