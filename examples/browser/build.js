// Builds the page into `dist/`, for `resplet-bridge --static`.

import { fileURLToPath } from "node:url";
import { build } from "esbuild";

await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: ["src/index.html", "src/style.css", "src/main.ts"],
  loader: { ".html": "copy" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  charset: "utf8",
});
