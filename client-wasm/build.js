// Builds `dist/`: for each entry point, one script with its wasm module inside it, and its types.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
rmSync("dist", { recursive: true, force: true });

// Standard output is kept for the figures of the scripts that follow a build.
const run = (command) => {
  const [program, ...args] = command.split(" ");
  execFileSync(program, args, { stdio: ["ignore", process.stderr, process.stderr] });
};

/** Builds one wasm module into `folder`, and writes it there as text too. */
function buildModule(folder, cargoArgs = "") {
  const flags = `--target web --mode no-install --no-pack --out-name engine --out-dir ${folder}`;
  run(`wasm-pack --quiet build ${flags}${cargoArgs}`);
  const embedded = JSON.stringify(embed(readFileSync(`${folder}/engine_bg.wasm`)));
  writeFileSync(`${folder}/embedded.js`, `export default ${embedded};\n`);
  const type = "declare const embedded: [string, string];\nexport default embedded;\n";
  writeFileSync(`${folder}/embedded.d.ts`, type);
}

/**
 * Base64 would break up the byte patterns that gzip finds. Here each byte is one character, and the
 * commonest get those that take one byte of UTF-8. None needs an escape, or can end a script.
 */
function embed(bytes) {
  const counts = new Uint32Array(256);
  for (const byte of bytes) counts[byte]++;
  const usable = Array.from({ length: 0x180 }, (_, code) => String.fromCharCode(code)).filter(
    (character) => !/[\p{C}"<\\]/u.test(character),
  );
  const ranked = [...counts.keys()].sort((a, b) => counts[b] - counts[a]);
  const alphabet = Array.from(counts.keys(), (byte) => usable[ranked.indexOf(byte)]);
  return [Array.from(bytes, (byte) => alphabet[byte]).join(""), alphabet.join("")];
}

function bundle(name, plugins) {
  return build({
    absWorkingDir: process.cwd(),
    entryPoints: [`ts/${name}.ts`],
    outfile: `dist/${name}.js`,
    bundle: true,
    format: "esm",
    target: "es2022",
    charset: "utf8",
    plugins,
  });
}

/** Both entry points must throw errors of one class. */
const sharedErrors = {
  name: "shared-errors",
  setup: (build) =>
    build.onResolve({ filter: /\/error\.js$/ }, () => ({ path: "./index.js", external: true })),
};

buildModule("pkg");
// In one folder, each build would make the other stale.
buildModule(
  "pkg/sharding",
  " -- --no-default-features --features sharding --target-dir ../target/sharding",
);
await bundle("index", []);
await bundle("sharding", [sharedErrors]);
run("tsc --project tsconfig.json");
for (const license of ["LICENSE-APACHE", "LICENSE-MIT"])
  copyFileSync(`../${license}`, `dist/${license}`);
