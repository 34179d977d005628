// Prints what importing the package has done: the globals that it added or read, and what it started.

const traces = [];
for (const name of ["WebAssembly", "WebSocket", "window", "self", "document", "fetch"]) {
  Object.defineProperty(globalThis, name, { get: () => void traces.push(name) });
}
const before = Reflect.ownKeys(globalThis);

const { job } = await import("./job.js");

traces.push(...Reflect.ownKeys(globalThis).filter((name) => !before.includes(name)));
traces.push(...process.getActiveResourcesInfo().filter((kind) => /Timeout|TCP/.test(kind)));
console.log(JSON.stringify({ job: typeof job, traces }));
