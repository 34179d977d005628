import { initSync } from "../pkg/engine.js";
import { type Packed, unpack } from "./unpack.js";

/** The module, and `commands.txt`. `build.js` puts it at the end of the script. */
declare const PACKED: Packed;

/** The two parts of `commands.txt`, once the engine has loaded. */
export let methodLines: [commands: string, groups: string];

let loading: Promise<void> | undefined;

/** Compiles the engine on first use. It is part of this script, so no bundler has to find it. */
export function loadEngine(): Promise<void> {
  loading ??= unpack(PACKED).then(([module, text]) => {
    methodLines = text.split("\n\n") as typeof methodLines;
    initSync({ module });
  });
  return loading;
}
