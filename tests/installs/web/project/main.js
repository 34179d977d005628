// Runs the job here and in a worker. It reports by a request, which any browser can make.

import { job } from "./job.js";

const url = new URLSearchParams(location.search).get("bridge");

const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
const inWorker = new Promise((resolve) => {
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = ({ message }) => resolve(`the worker failed: ${message}`);
});
worker.postMessage(url);

function tryEval() {
  try {
    return new Function("return 'allowed'")();
  } catch {
    return "refused";
  }
}

const report = { page: await job(url).catch(String), worker: await inWorker, eval: tryEval() };
await fetch(`/report?${new URLSearchParams(report)}`);
