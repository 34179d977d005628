import type { RespletError } from "./errors.js";

/** A key, a field or a value. Text is sent as UTF-8, and a number in decimal. */
export type Value = string | number | bigint | Uint8Array | ArrayBuffer;

/** A number, or a bigint where a number would not be exact. */
export type Integer = number | bigint;

/** Fields with their values. */
export type Pairs = Readonly<Record<string, Value>> | Iterable<readonly [Value, Value]>;

/** Any reply, with strings of type `S`. An error inside a list or a map is one of its values. */
export type Reply<S = string> =
  | S
  | Integer
  | boolean
  | null
  | (Reply<S> | RespletError)[]
  | { [field: string]: Reply<S> | RespletError };

/** Allows at most one of the options `K` of `T`. */
export type OneOf<T, K extends keyof T> = {
  [Given in K]: { [Other in Exclude<K, Given>]?: Extract<T[Other], false | undefined> };
}[K];
