// Real servers, the bridge and Chromium, each of the caller's own and on a loopback port.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export function program(variable) {
  const path = process.env[variable];
  if (!path) throw new Error(`${variable} must name a program; cargo xtask sets it`);
  return path;
}

/** Starts a program, and waits for the line of its output that matches `ready`. */
async function start(path, args, ready) {
  const child = spawn(path, args, { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await exited;
  };
  for await (const line of createInterface({ input: child.stdout })) {
    const match = ready.exec(line);
    if (match) {
      child.stdout.resume();
      return { match, stop };
    }
  }
  await stop();
  throw new Error(`${path} ${args.join(" ")} ended before it was ready`);
}

export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** `kind` is `redis` or `valkey`. */
export async function startServer(kind, args = []) {
  const port = await freePort();
  const path = program(`RESPLET_${kind.toUpperCase()}_SERVER`);
  const settings = ["--bind", "127.0.0.1", "--port", `${port}`, "--save", "", "--dir", tmpdir()];
  const { stop } = await start(path, [...settings, ...args], /Ready to accept connections/);
  return { port, stop };
}

export async function startBridge(backendPort, args = []) {
  const settings = ["--listen", "127.0.0.1:0", "--backend", `redis://127.0.0.1:${backendPort}`];
  const path = program("RESPLET_BRIDGE");
  const { match, stop } = await start(path, [...settings, ...args], /listening on (ws:\S+)/);
  return { url: match[1], pageUrl: match[1].replace("ws", "http"), stop };
}

export function startChromium(args = []) {
  return chromium.launch({ executablePath: program("RESPLET_CHROMIUM"), args });
}
