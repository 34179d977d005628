// Builds values from a tape, in the form that `src/tape.rs` describes.

import { Tag } from "../pkg/engine.js";
import { RespletError } from "./errors.js";

const MAX_DEPTH = 512;
/** The length of a list or a map that runs to an `End`. */
const STREAMED = 0xffff_ffff;
/** V8 copies a shorter slice of a string. A longer one keeps the whole string alive. */
const SHORTEST_SHARING_SLICE = 13;

const decoder = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Takes the values of a tape, each under the id of its call or subscription. */
export interface Receiver {
  resolve(id: number, value: unknown): void;
  reject(id: number, error: RespletError): void;
}

export function playTape(
  entries: Uint32Array,
  text: Uint8Array,
  bytes: Uint8Array,
  to: Receiver,
): void {
  new Tape(entries, text.length > 0 ? decoder.decode(text) : "", bytes).play(to);
}

class Tape {
  readonly #entries: Uint32Array;
  readonly #text: string;
  readonly #bytes: Uint8Array;
  #at = 0;
  #textAt = 0;
  #bytesAt = 0;

  constructor(entries: Uint32Array, text: string, bytes: Uint8Array) {
    this.#entries = entries;
    this.#text = text;
    this.#bytes = bytes;
  }

  play(to: Receiver): void {
    const entries = this.#entries;
    while (this.#at < entries.length) {
      const id = entries[this.#at + 1] as number;
      const failed = entries[this.#at + 2] === Tag.Error;
      this.#at += 2;
      try {
        const value = this.#value(0);
        if (failed) throw value;
        to.resolve(id, value);
      } catch (error) {
        this.#skipValue();
        to.reject(id, error as RespletError);
      }
    }
  }

  #value(depth: number): unknown {
    const tag = this.#entries[this.#at] as Tag;
    const payload = this.#entries[this.#at + 1] as number;
    this.#at += 2;
    switch (tag) {
      case Tag.Text:
        return this.#ownText(payload);
      case Tag.Integer:
        return payload | 0;
      case Tag.Null:
        return null;
      case Tag.Boolean:
        return payload !== 0;
      case Tag.List:
        return this.#list(payload, deeper(depth));
      case Tag.Map:
        return this.#map(payload, deeper(depth));
      case Tag.Bytes:
        this.#bytesAt += payload;
        return this.#bytes.slice(this.#bytesAt - payload, this.#bytesAt);
      default:
        return this.#rareValue(tag, payload);
    }
  }

  #rareValue(tag: Tag, payload: number): unknown {
    if (tag === Tag.NotText) throw notText("read it through `bytes`");
    if (tag === Tag.TooLarge) {
      const message = `the reply has ${payload} bytes, which is over maxReplyBytes`;
      throw new RespletError("TOO_LARGE", message, { size: payload });
    }
    const text = this.#ownText(payload);
    if (tag === Tag.Error) return new RespletError(text.split(" ", 1)[0] as string, text);
    if (tag === Tag.Number) return Number(text.replace("inf", "Infinity"));
    if (!/^[+-]?\d+$/.test(text)) throw new RespletError("PROTOCOL", "a big number is malformed");
    return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  }

  #list(length: number, depth: number): unknown[] {
    if (length === STREAMED) {
      const list = [];
      while (!this.#takeEnd()) list.push(this.#value(depth));
      return list;
    }
    const list = new Array(length);
    for (let i = 0; i < length; i++) list[i] = this.#value(depth);
    return list;
  }

  #map(length: number, depth: number): object {
    const map: Record<string, unknown> = {};
    for (let i = 0; length === STREAMED ? !this.#takeEnd() : i < length; i++) {
      const field = this.#field(depth);
      const value = this.#value(depth);
      if (field === "__proto__") {
        Object.defineProperty(map, field, {
          value,
          enumerable: true,
          writable: true,
          configurable: true,
        });
      } else {
        map[field] = value;
      }
    }
    return map;
  }

  #field(depth: number): string {
    if (this.#entries[this.#at] === Tag.Text) {
      // A property's name is always a copy.
      this.#at += 2;
      return this.#sharedText(this.#entries[this.#at - 1] as number);
    }
    const field = this.#value(depth);
    if (!(field instanceof Uint8Array)) return String(field);
    try {
      return decoder.decode(field);
    } catch {
      throw notText("it is the name of a field, which an object cannot hold");
    }
  }

  #sharedText(length: number): string {
    const start = this.#textAt;
    this.#textAt = start + length;
    return this.#text.substring(start, start + length);
  }

  /** A string that does not keep the rest of its message in memory. */
  #ownText(length: number): string {
    const slice = this.#sharedText(length);
    if (length < SHORTEST_SHARING_SLICE || 2 * length > this.#text.length) return slice;
    // Slicing a concatenation makes the engine flatten it into a new string first.
    return ` ${slice}`.substring(1);
  }

  #takeEnd(): boolean {
    const ends = this.#entries[this.#at] === Tag.End;
    if (ends) this.#at += 2;
    return ends;
  }

  #skipValue(): void {
    const entries = this.#entries;
    for (; this.#at < entries.length && entries[this.#at] !== Tag.Start; this.#at += 2) {
      const tag = entries[this.#at] as Tag;
      const payload = entries[this.#at + 1] as number;
      if (tag <= Tag.Error) this.#textAt += payload;
      else if (tag === Tag.Bytes) this.#bytesAt += payload;
    }
  }
}

function deeper(depth: number): number {
  if (depth === MAX_DEPTH)
    throw new RespletError("PROTOCOL", `the reply is nested over ${MAX_DEPTH} deep`);
  return depth + 1;
}

function notText(advice: string): RespletError {
  return new RespletError("NOT_TEXT", `a string in the reply is not UTF-8 text: ${advice}`);
}
