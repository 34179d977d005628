// Prints the rows of every browser benchmark, or of the ids given, as lines of JSON.
// `--tuned-shim` races a faster peer than users can install: see `page/peer.ts`.
// `--ceiling` puts a client that does no work in our place in `browser-rate`: see `page/bare.ts`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { program, startBridge, startServer } from "../../tests/browser/support/programs.js";

const UNITS = { "browser-cpu": "ns", "browser-rate": "ops/s", "browser-features": "us" };
const TIME_LIMIT_MS = 120_000;

/** Chromium runs with no debugger attached, which would be sent a copy of every message. */
async function runPage(url, profile) {
  const flags = [
    "--headless",
    "--no-sandbox",
    "--enable-logging=stderr",
    "--disable-background-networking",
    "--disable-component-update",
    `--user-data-dir=${profile}`,
  ];
  const chromium = spawn(program("RESPLET_CHROMIUM"), [...flags, url], {
    stdio: ["ignore", "ignore", "pipe"],
    timeout: TIME_LIMIT_MS,
  });
  const closed = once(chromium, "close");
  let outcome = { error: "the page reported nothing" };
  for await (const line of createInterface({ input: chromium.stderr })) {
    const match = /outcome (.*) end/.exec(line);
    if (match || line.includes("Uncaught")) {
      outcome = match ? JSON.parse(match[1]) : { error: line };
      chromium.kill();
    }
  }
  await closed;
  if (outcome.error) throw new Error(outcome.error);
  return outcome;
}

const { values, positionals } = parseArgs({
  options: { "tuned-shim": { type: "boolean" }, ceiling: { type: "boolean" } },
  allowPositionals: true,
});
const query = `?${new URLSearchParams(values)}`;
const ids = positionals.length > 0 ? positionals : Object.keys(UNITS);
const unknown = ids.find((id) => !Object.hasOwn(UNITS, id));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(UNITS).join(", ")}`);

const folder = mkdtempSync(join(tmpdir(), "resplet-bench-"));
const server = await startServer("redis");
const bridge = await startBridge(server.port, [
  "--static",
  folder,
  ...["EVAL", "EVALSHA", "SCRIPT"].flatMap((command) => ["--allow", command]),
]);
try {
  writeFileSync(join(folder, "index.html"), '<script type="module" src="main.js"></script>');
  await build({
    entryPoints: ["bench/browser/page/main.ts"],
    outdir: folder,
    bundle: true,
    format: "esm",
    inject: ["bench/browser/page/globals.ts"],
  });
  for (const id of ids) {
    for (const row of await runPage(`${bridge.pageUrl}/${query}#${id}`, join(folder, `.${id}`))) {
      console.log(JSON.stringify({ id, ...row, peer_name: "node-redis codec", unit: UNITS[id] }));
    }
  }
} finally {
  await Promise.all([bridge.stop(), server.stop()]);
  rmSync(folder, { recursive: true });
}
