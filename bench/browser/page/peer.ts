// node-redis's own encoder and decoder, with the least around them that makes a client: no
// deadlines, no reconnects, no checks. Like ours, it sends one message for each microtask.

import { Decoder } from "@redis/client/dist/lib/RESP/decoder.js";
import encoderModule from "@redis/client/dist/lib/RESP/encoder.js";
import { Buffer } from "buffer";

export type SocketClass = new (url: string) => WebSocket;

const encodeCommand = encoderModule.default;
const textEncoder = new TextEncoder();
const textDecoder = new TextDecoder();
const NO_TYPE_MAPPING = {};

/** The shim does these in JavaScript, several times slower than the browser can. */
function speedUpShim(): void {
  const scratch = new Uint8Array(1 << 16);
  Buffer.prototype.toString = function (this: Uint8Array) {
    return textDecoder.decode(this);
  };
  Object.assign(Buffer.prototype, {
    subarray(this: Uint8Array, start: number, end = this.length) {
      return new Slice(this.buffer as ArrayBuffer, this.byteOffset + start, end - start);
    },
  });
  Buffer.byteLength = (text: string) => {
    for (let i = 0; i < text.length; i++) {
      if (text.charCodeAt(i) > 0x7f) return textEncoder.encodeInto(text, scratch).written;
    }
    return text.length;
  };
}

/** A `Buffer` that is made without the shim's `setPrototypeOf`. */
class Slice extends Uint8Array {}

export async function connectPeer(url: string, Socket: SocketClass) {
  speedUpShim();
  Object.setPrototypeOf(Slice.prototype, Buffer.prototype);

  const socket = new Socket(url);
  socket.binaryType = "arraybuffer";
  await new Promise((resolve) => {
    socket.onopen = resolve;
  });

  let resolvers: ((value: unknown) => void)[] = [];
  let answered = 0;
  const onReply = (value: unknown) => {
    resolvers[answered++]?.(value);
    if (answered === resolvers.length || answered > 4096) {
      resolvers = resolvers.slice(answered);
      answered = 0;
    }
  };
  const decoder = new Decoder({
    onReply,
    onErrorReply: (error) => onReply(Promise.reject(error)),
    onPush() {},
    getTypeMapping: () => NO_TYPE_MAPPING,
  });
  socket.onmessage = (event) => decoder.write(new Slice(event.data));

  let unsent = "";
  const flush = () => {
    socket.send(textEncoder.encode(unsent));
    unsent = "";
  };
  const send = (args: string[]) => {
    if (unsent === "") Promise.resolve().then(flush);
    unsent += encodeCommand(args)[0];
    return new Promise((resolve) => resolvers.push(resolve));
  };

  await send(["HELLO", "3"]);
  return {
    get: (key: string) => send(["GET", key]),
    incr: (key: string) => send(["INCR", key]),
    lrange: (key: string, start: number, stop: number) =>
      send(["LRANGE", key, `${start}`, `${stop}`]),
    hgetall: (key: string) => send(["HGETALL", key]),
    close: async () => socket.close(),
  };
}
