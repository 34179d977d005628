import { initSync } from "../pkg/engine.js";
import packed from "../pkg/packed.js";
import { unpack } from "./unpack.js";

let loading: Promise<unknown> | undefined;

/** Compiles the engine on first use. It is part of this script, so no bundler has to find it. */
export function loadEngine(): Promise<unknown> {
  loading ??= unpack(...packed).then((module) => initSync({ module }));
  return loading;
}
