// Prints the `package` row: what a page downloads, minified and gzipped, beside node-redis.

import { gzipSync } from "node:zlib";
import { build } from "esbuild";

async function size(name, options) {
  const { outputFiles } = await build({
    stdin: { contents: `export * from "${name}";`, resolveDir: "." },
    bundle: true,
    minify: true,
    format: "esm",
    charset: "utf8",
    write: false,
    ...options,
  });
  return gzipSync(outputFiles[0].contents, { level: 9 }).length;
}

const ours = await size("resplet");
// The shims of Node's modules that it would need in a page are left out, in its favour.
const peer = await size("@redis/client", {
  platform: "node",
  external: ["@node-rs/xxhash", "@opentelemetry/api"],
});
console.log(
  JSON.stringify({ id: "package", row: "gzipped", ours, peer, peer_name: "node-redis", unit: "B" }),
);
