// Runs the benchmark that the URL's fragment names, and logs its rows for `run.js`.

import { cpu } from "./cpu.js";
import { rate } from "./rate.js";

const benchmark = location.hash === "#browser-cpu" ? cpu : rate;
const outcome = await benchmark().catch((error) => ({ error: String(error) }));
console.log(`outcome ${JSON.stringify(outcome)} end`);
