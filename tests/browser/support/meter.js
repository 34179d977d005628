/**
 * Runs in the page, before the package is imported. It defines `wasmExports`, and `used()`, which
 * gives the bytes of the page's `heap` and of its `wasm` memory.
 */
export function meter() {
  WebAssembly.Instance = class extends WebAssembly.Instance {
    constructor(...args) {
      super(...args);
      globalThis.wasmExports = Object.values(this.exports);
    }
  };
  globalThis.used = async () => {
    // Buffers and decoded strings are freed some time after the collection that finds them.
    for (let i = 0; i < 3; i++, await new Promise((go) => setTimeout(go, 20))) globalThis.gc();
    const { buffer } = wasmExports.find((item) => item instanceof WebAssembly.Memory);
    return { heap: performance.memory.usedJSHeapSize, wasm: buffer.byteLength };
  };
}
