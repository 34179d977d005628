// A WebSocket-to-TCP relay that misbehaves on request. Bytes are passed to it as Latin-1 text.

import { once } from "node:events";
import { connect } from "node:net";
import { WebSocketServer } from "ws";

export async function startRelay(backendPort) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  /**
   * `split`: passes bytes on in pieces of 1 to this many. `dropRequests`: loses them.
   * `cutOnReply`: hangs up in place of a reply. `refuse`: closes new sockets as a bridge with no backend does.
   */
  let faults = {};
  let requests = [];
  let connections = 0;

  const pass = (bytes, send) => {
    const most = faults.split;
    for (let at = 0, size; at < bytes.length; at += size) {
      size = most ? 1 + (at % most) : bytes.length;
      send(bytes.subarray(at, at + size));
    }
  };

  server.on("connection", (page) => {
    connections++;
    page.on("error", () => page.terminate());
    if (faults.refuse) return page.close(4001, "the backend is down");
    const backend = connect({ host: "127.0.0.1", port: backendPort, noDelay: true });
    backend.on("error", () => page.terminate());
    backend.on("end", () => page.close());
    page.on("close", () => backend.destroy());
    page.on("message", (bytes) => {
      requests.push(bytes);
      if (!faults.dropRequests) pass(bytes, (piece) => backend.write(piece));
    });
    backend.on("data", (bytes) => {
      if (faults.cutOnReply) page.terminate();
      else pass(bytes, (piece) => page.send(piece));
    });
  });

  const eachPage = (action) => {
    for (const page of server.clients) action(page);
  };
  const controls = {
    set(next) {
      faults = next;
    },
    /** With a close code, or else as a failing network would. */
    cut: (code, reason) => eachPage((page) => (code ? page.close(code, reason) : page.terminate())),
    pause: () => eachPage((page) => page.pause()),
    resume: () => eachPage((page) => page.resume()),
    inject: (text) =>
      eachPage((page) => pass(Buffer.from(text, "latin1"), (piece) => page.send(piece))),
    injectTextMessage: (text) => eachPage((page) => page.send(text)),
    /** What pages have sent since this was last asked: the words, without their framing. */
    takeRequests() {
      const text = Buffer.concat(requests).toString("latin1");
      requests = [];
      return text
        .replace(/[*$]\d+\r\n/g, "")
        .replaceAll("\r\n", " ")
        .trim();
    },
    connections: () => connections,
    openSockets: () => server.clients.size,
  };
  const stop = async () => {
    controls.cut();
    server.close();
    await once(server, "close");
  };
  return { url: `ws://127.0.0.1:${server.address().port}`, controls, stop };
}
