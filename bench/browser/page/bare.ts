// The ceiling of `browser-rate`: a client that neither encodes nor parses. It sends bytes that it
// made beforehand, counts those that come back, and resolves each promise with one ready string.

import { openSocket } from "./peer.js";

/** Like ours, it lets the server start on a long run of calls. */
const MOST_PER_MESSAGE = 512;

export async function connectBare(url: string, key: string, value: string) {
  const socket = await openSocket(url);
  const request = `*2\r\n$3\r\nGET\r\n$${key.length}\r\n${key}\r\n`;
  const requests = new TextEncoder().encode(request.repeat(MOST_PER_MESSAGE));
  const replyLength = `$${value.length}\r\n${value}\r\n`.length;
  const resolvers: ((value: string) => void)[] = [];
  let [unsent, unread] = [0, 0];

  socket.onmessage = ({ data }) => {
    unread += data.byteLength;
    for (const resolve of resolvers.splice(0, unread / replyLength)) resolve(value);
    unread %= replyLength;
  };
  const flush = () => {
    if (unsent > 0) socket.send(requests.subarray(0, unsent * request.length));
    unsent = 0;
  };
  return {
    get() {
      if (++unsent === 1) Promise.resolve().then(flush);
      else if (unsent === MOST_PER_MESSAGE) flush();
      return new Promise((resolve) => resolvers.push(resolve));
    },
    close: async () => socket.close(),
  };
}
