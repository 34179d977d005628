// Builds `dist/`: for each entry point, one script with its wasm module inside it, and its types.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
rmSync("dist", { recursive: true, force: true });

/** Gives what it prints. */
function run(command) {
  const [program, ...args] = command.split(" ");
  return execFileSync(program, args, { stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" });
}

/**
 * Functions that are alike compress well, so they are left whole and put side by side. The names of
 * imports end in hashes, which do not compress, so the module and its glue get short ones.
 */
function optimise(module, glue) {
  const flags = [
    "--low-memory-unused --zero-filled-memory --one-caller-inline-max-function-size=30",
    "-O3 --shrink-level=1 --reorder-functions-by-name --strip-producers",
    "--minify-imports-and-exports-and-modules",
  ];
  const printed = run(`wasm-opt ${flags.join(" ")} ${module} -o ${module}`);
  const renamed = new Map(Array.from(printed.matchAll(/^(\S+) => (\S+)$/gm), (it) => it.slice(1)));
  const rename = (whole, before, name) => (renamed.has(name) ? before + renamed.get(name) : whole);
  const source = readFileSync(glue, "utf8").replace('"./engine_bg.js":', "a:");
  writeFileSync(glue, source.replace(/(\bwasm\.|^ +(?=__wb\w+:))(\w+)/gm, rename));
}

/** Builds one wasm module into `folder`, and writes it there as text too. */
function buildModule(folder, cargoArgs = "") {
  const flags = "--target web --mode no-install --no-pack --no-opt --out-name engine";
  run(`wasm-pack --quiet build ${flags} --out-dir ${folder}${cargoArgs}`);
  optimise(`${folder}/engine_bg.wasm`, `${folder}/engine.js`);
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
// Standard output is kept for the figures of the scripts that follow a build.
execFileSync("tsc", ["--project", "tsconfig.json"], { stdio: ["ignore", 2, 2] });
for (const license of ["LICENSE-APACHE", "LICENSE-MIT"])
  copyFileSync(`../${license}`, `dist/${license}`);
