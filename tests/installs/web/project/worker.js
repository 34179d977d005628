import { job } from "./job.js";

self.onmessage = async ({ data: url }) => postMessage(await job(url).catch(String));
