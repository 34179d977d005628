// Runs the job again and again, and prints what is left. Node ends only if no timer or socket is.

import { setTimeout as sleep } from "node:timers/promises";
import { job } from "./job.js";

const ROUNDS = 50;

// Node's own `WebSocket` has a wasm module too, which it does not make in this way.
let memory;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    memory = Object.values(this.exports).find((item) => item instanceof WebAssembly.Memory);
  }
};

let made = 0;
let collected = 0;
const registry = new FinalizationRegistry(() => collected++);
globalThis.WebSocket = class extends WebSocket {
  constructor(...args) {
    super(...args);
    registry.register(this, made++);
  }
};

async function memoryAfterRounds() {
  for (let round = 0; round < ROUNDS; round++) await job(process.argv[2]);
  return memory.buffer.byteLength;
}

const settled = await memoryAfterRounds();
const growth = (await memoryAfterRounds()) - settled;
for (let tries = 0; collected < made && tries < 200; tries++) {
  globalThis.gc();
  await sleep(100);
}
console.log(JSON.stringify({ growth, made, kept: made - collected }));
