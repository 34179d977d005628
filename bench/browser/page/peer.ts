// node-redis's own encoder and decoder, with the least around them that makes a client: no
// deadlines, no reconnects, no checks. It sends one message for each microtask.

import { Decoder } from "@redis/client/dist/lib/RESP/decoder.js";
import encoderModule from "@redis/client/dist/lib/RESP/encoder.js";
import { Buffer } from "buffer";

const encodeCommand = encoderModule.default;
const textEncoder = new TextEncoder();
const textDecoder = new TextDecoder();
const NO_TYPE_MAPPING = {};

/**
 * The peer runs on the `buffer` shim, given the browser's `TextDecoder`. With `?tuned-shim`, the
 * shim's other slow parts are rewritten too, which shows the best that this codec could do.
 */
const TUNED = new URLSearchParams(location.search).has("tuned-shim");

/** A `Buffer` that is made without the shim's call of `setPrototypeOf` for each one. */
class FastBuffer extends Uint8Array<ArrayBuffer> {
  override subarray(start = 0, end = this.length): FastBuffer {
    return new FastBuffer(this.buffer, this.byteOffset + start, end - start);
  }
}

function tuneShim(): void {
  const scratch = new Uint8Array(1 << 16);
  Object.setPrototypeOf(FastBuffer.prototype, Buffer.prototype);
  Buffer.byteLength = (text: string) => {
    for (let i = 0; i < text.length; i++) {
      if (text.charCodeAt(i) > 0x7f) return textEncoder.encodeInto(text, scratch).written;
    }
    return text.length;
  };
}

Buffer.prototype.toString = function (this: Uint8Array) {
  return textDecoder.decode(this);
};
if (TUNED) tuneShim();

export async function openSocket(url: string): Promise<WebSocket> {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  await new Promise((resolve) => {
    socket.onopen = resolve;
  });
  return socket;
}

export async function connectPeer(url: string) {
  const socket = await openSocket(url);
  let resolvers: ((value: unknown) => void)[] = [];
  let answered = 0;
  const onReply = (value: unknown) => {
    resolvers[answered++]?.(value);
    if (answered === resolvers.length || answered > 4096) {
      resolvers = resolvers.slice(answered);
      answered = 0;
    }
  };
  let onPush = (_: string[]) => {};
  const decoder = new Decoder({
    onReply,
    onErrorReply: (error) => onReply(Promise.reject(error)),
    onPush: (push) => onPush(push.map(String)),
    getTypeMapping: () => NO_TYPE_MAPPING,
  });
  socket.onmessage = ({ data }) => decoder.write(TUNED ? new FastBuffer(data) : Buffer.from(data));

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
    send,
    subscribe: (channel: string, onMessage: (message: string) => void) => {
      onPush = ([kind, , message]) =>
        kind === "message" ? onMessage(message as string) : onReply(null);
      return send(["SUBSCRIBE", channel]);
    },
    get: (key: string) => send(["GET", key]),
    incr: (key: string) => send(["INCR", key]),
    lrange: (key: string, start: number, stop: number) =>
      send(["LRANGE", key, `${start}`, `${stop}`]),
    hgetall: (key: string) => send(["HGETALL", key]),
    close: async () => socket.close(),
  };
}
