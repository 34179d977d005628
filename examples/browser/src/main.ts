import { connect } from "resplet";
import { startConsole } from "./console.js";
import { startFleet } from "./fleet.js";
import { startJobs } from "./jobs.js";
import { showLink, timeRoundTrips } from "./link.js";
import { find, showProblem, sleep } from "./page.js";
import { startValve } from "./valve.js";

const RETRY_MS = 2000;

/** The client reconnects by itself, but only once it has connected. */
async function insist<T>(attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      showProblem(error);
      await sleep(RETRY_MS);
    }
  }
}

const url = location.origin.replace("http", "ws");
const db = await insist(() => connect(url, { onLink: showLink }));
timeRoundTrips(db);
startConsole(db);
startValve(db);
await Promise.all([insist(() => startFleet(db)), insist(() => startJobs(db))]);
find("#panels").inert = false;
