// Builds `dist/`: one script with the wasm module inside it, and its types.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** Moves the commonest bytes of wasm, the low ones, past the characters that need an escape. */
const FIRST_CHARACTER = "(".charCodeAt(0);

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
rmSync("dist", { recursive: true, force: true });

// Standard output is kept for the figures of the scripts that follow a build.
const run = (command) => {
  const [program, ...args] = command.split(" ");
  execFileSync(program, args, { stdio: ["ignore", process.stderr, process.stderr] });
};

run("wasm-pack --quiet build --target web --mode no-install --no-pack --out-name engine");

// Base64 would break up the byte patterns that gzip finds. A module's first byte is 0, which gives
// `ts/wasm.ts` the offset.
const characters = Array.from(readFileSync("pkg/engine_bg.wasm"), (byte) =>
  String.fromCharCode(byte + FIRST_CHARACTER),
);
writeFileSync("pkg/embedded.js", `export default ${JSON.stringify(characters.join(""))};\n`);
writeFileSync("pkg/embedded.d.ts", "declare const embedded: string;\nexport default embedded;\n");

await build({
  absWorkingDir: process.cwd(),
  entryPoints: ["ts/index.ts"],
  outfile: "dist/index.js",
  bundle: true,
  format: "esm",
  target: "es2022",
  charset: "utf8",
});
run("tsc --project tsconfig.json");
for (const license of ["LICENSE-APACHE", "LICENSE-MIT"])
  copyFileSync(`../${license}`, `dist/${license}`);
