import embedded from "../pkg/embedded.js";
import { initSync } from "../pkg/engine.js";
import { loader } from "./wasm.js";

export const loadEngine = /* @__PURE__ */ loader(embedded, initSync);
