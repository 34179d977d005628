// Prints the `package` rows: what a page downloads, minified and gzipped, beside node-redis.

import { gzipSync } from "node:zlib";
import { build } from "esbuild";

async function size(names, options) {
  const { outputFiles } = await build({
    stdin: { contents: names.map((name) => `export * from "${name}";`).join(""), resolveDir: "." },
    bundle: true,
    minify: true,
    format: "esm",
    charset: "utf8",
    write: false,
    ...options,
  });
  return gzipSync(outputFiles[0].contents, { level: 9 }).length;
}

// The shims of Node's modules that it would need in a page are left out, in its favour.
const peer = await size(["@redis/client"], {
  platform: "node",
  external: ["@node-rs/xxhash", "@opentelemetry/api"],
});
// Only a page with a sharded fleet downloads the second entry point.
const rows = { gzipped: ["resplet"], "with-sharding": ["resplet", "resplet/sharding"] };
for (const [row, names] of Object.entries(rows)) {
  const ours = await size(names);
  console.log(
    JSON.stringify({ id: "package", row, ours, peer, peer_name: "node-redis", unit: "B" }),
  );
}
