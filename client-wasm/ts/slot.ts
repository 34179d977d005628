// The other side of `slot/src/lib.rs`.

import base64 from "../pkg/slot.js";
import { toBytes } from "./stage.js";
import type { Value } from "./types.js";
import { fromBase64 } from "./unpack.js";

type Exports = { memory: WebAssembly.Memory; key_slot(start: number, length: number): number };

const PAGE_BYTES = 65_536;

let wasm: Exports | undefined;
/** Where the module's own memory ends. */
let start = 0;

/** The cluster slot of `key`, from 0 to 16383. Only its hash tag counts, if it has one. */
export function keySlot(key: Value): number {
  const bytes = toBytes(key);
  wasm ??= new WebAssembly.Instance(new WebAssembly.Module(fromBase64(base64))).exports as Exports;
  const { memory } = wasm;
  start ||= memory.buffer.byteLength;
  const lacking = start + bytes.length - memory.buffer.byteLength;
  if (lacking > 0) memory.grow(Math.ceil(lacking / PAGE_BYTES));
  new Uint8Array(memory.buffer).set(bytes, start);
  return wasm.key_slot(start, bytes.length);
}
