import embedded from "../pkg/embedded.js";
import { initSync } from "../pkg/engine.js";

let loaded = false;

/**
 * Compiles the wasm module on first use. It is part of this script, so that `keySlot` need not wait
 * for it and no bundler has to be told where it is. `build.js` packs it, one byte to a character.
 */
export function loadEngine(): void {
  if (!loaded) {
    const module = new Uint8Array(embedded.length);
    for (let i = 0; i < module.length; i++)
      module[i] = embedded.charCodeAt(i) - embedded.charCodeAt(0);
    initSync({ module });
    loaded = true;
  }
}
