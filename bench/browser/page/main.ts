// Runs the benchmark that the URL's fragment names, and logs its rows for `run.js`.

import { cpu } from "./cpu.js";
import { features } from "./features.js";
import { rate } from "./rate.js";

const benchmark = { "#browser-cpu": cpu, "#browser-features": features }[location.hash] ?? rate;
const outcome = await benchmark().catch((error) => ({ error: String(error) }));
console.log(`outcome ${JSON.stringify(outcome)} end`);
