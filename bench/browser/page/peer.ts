// node-redis's own encoder and decoder, with the least around them that makes a client: no
// deadlines, no reconnects, no checks. It sends one message for each microtask.

import { Decoder, RESP_TYPES } from "@redis/client/dist/lib/RESP/decoder.js";
import encoderModule from "@redis/client/dist/lib/RESP/encoder.js";
import { Buffer } from "buffer";

const encodeCommand = encoderModule.default;
const textEncoder = new TextEncoder();
const textDecoder = new TextDecoder();
const AS_TEXT = {};
const AS_BYTES = { [RESP_TYPES.BLOB_STRING]: Buffer };
const LONG_TEXT = 256;

/**
 * The peer runs on the `buffer` shim, given the browser's `TextDecoder`, and its `TextEncoder` to
 * measure long text. With `?tuned-shim`, the shim's other slow parts are rewritten too, which shows
 * the best that this codec could do.
 */
const TUNED = new URLSearchParams(location.search).has("tuned-shim");

/** A `Buffer` that is made without the shim's call of `setPrototypeOf` for each one. */
class FastBuffer extends Uint8Array<ArrayBuffer> {
  override subarray(start = 0, end = this.length): FastBuffer {
    return new FastBuffer(this.buffer, this.byteOffset + start, end - start);
  }
}

let measureShort: (text: string) => number = Buffer.byteLength;

function tuneShim(): void {
  const scratch = new Uint8Array(3 * LONG_TEXT);
  Object.setPrototypeOf(FastBuffer.prototype, Buffer.prototype);
  measureShort = (text: string) => {
    for (let i = 0; i < text.length; i++) {
      if (text.charCodeAt(i) > 0x7f) return textEncoder.encodeInto(text, scratch).written;
    }
    return text.length;
  };
}

Buffer.prototype.toString = function (this: Uint8Array, _?: string, start = 0, end?: number) {
  if (end === undefined) return textDecoder.decode(this);
  return textDecoder.decode(new Uint8Array(this.buffer, this.byteOffset + start, end - start));
};
Buffer.byteLength = (text: string) =>
  text.length > LONG_TEXT ? textEncoder.encode(text).length : measureShort(text);
if (TUNED) tuneShim();

export async function openSocket(url: string): Promise<WebSocket> {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  await new Promise((resolve) => {
    socket.onopen = resolve;
  });
  return socket;
}

export type Command = (string | Buffer)[];

export type Peer = Awaited<ReturnType<typeof connectPeer>>;

export async function connectPeer(url: string) {
  const socket = await openSocket(url);
  let resolvers: ((value: unknown) => void)[] = [];
  let answered = 0;
  const onReply = (value: unknown) => {
    resolvers[answered++]?.(value);
    if (answered === resolvers.length || (answered > 4096 && 2 * answered > resolvers.length)) {
      resolvers = resolvers.slice(answered);
      answered = 0;
    }
  };
  const listeners = new Map<string, (message: string) => void>();
  let typeMapping = AS_TEXT;
  const decoder = new Decoder({
    onReply,
    onErrorReply: (error) => onReply(Promise.reject(error)),
    onPush: ([kind, channel, message]) =>
      kind.toString() === "message"
        ? listeners.get(channel.toString())?.(message.toString())
        : onReply(null),
    getTypeMapping: () => typeMapping,
  });
  socket.onmessage = ({ data }) => decoder.write(TUNED ? new FastBuffer(data) : Buffer.from(data));

  let unsent = "";
  /** What goes before `unsent`, if an argument was bytes. */
  const parts: Uint8Array[] = [];
  const flush = () => {
    const last = textEncoder.encode(unsent);
    socket.send(parts.length > 0 ? Buffer.concat([...parts.splice(0), last]) : last);
    unsent = "";
  };
  const send = (args: Command) => {
    if (unsent === "") Promise.resolve().then(flush);
    for (const piece of encodeCommand(args)) {
      if (typeof piece === "string") unsent += piece;
      else {
        parts.push(textEncoder.encode(unsent), piece);
        unsent = "";
      }
    }
    return new Promise((resolve) => resolvers.push(resolve));
  };

  await send(["HELLO", "3"]);
  return {
    send,
    /** From now on, all strings come as bytes. */
    bytes: (args: Command) => {
      typeMapping = AS_BYTES;
      return send(args);
    },
    async subscribe(channel: string, onMessage: (message: string) => void) {
      listeners.set(channel, onMessage);
      await send(["SUBSCRIBE", channel]);
      return { unsubscribe: () => send(["UNSUBSCRIBE", channel]) };
    },
    get: (key: string) => send(["GET", key]),
    incr: (key: string) => send(["INCR", key]),
    lrange: (key: string, start: number, stop: number) =>
      send(["LRANGE", key, `${start}`, `${stop}`]),
    hgetall: (key: string) => send(["HGETALL", key]),
    close: async () => socket.close(),
  };
}

/** Reads requests back from the messages that hold them. */
export function commandsIn(messages: Uint8Array[]): Command[] {
  const commands: Command[] = [];
  const onReply = (command: Command) => commands.push(command);
  const decoder = new Decoder({
    onReply,
    onErrorReply() {},
    onPush() {},
    getTypeMapping: () => AS_TEXT,
  });
  decoder.write(Buffer.concat(messages));
  return commands;
}
