// Each device has a durable queue of jobs, and reports on a channel.

import type { Client } from "resplet";
import { deviceNames } from "./fleet.js";
import { find, make, repeat, showAll, showProblem } from "./page.js";

const JOBS = "greenhouse:jobs";
const REPORTS = "greenhouse:reports";
const MAX_WAITING = 10;
const MAX_REPORTS = 30;

export async function startJobs(db: Client): Promise<void> {
  const queues = await db.queues(JOBS, { maxLength: MAX_WAITING });

  const waitingAt = async (name: string) =>
    (await queues.items(name, MAX_WAITING)).map((job) => make("li", `${name}: ${job}`, "waiting"));
  const showWaiting = async () => {
    showAll(find("#waiting"), (await Promise.all(deviceNames().map(waitingAt))).flat());
  };

  await db.subscribe(REPORTS, (report) => addReport(report, "done"), {
    onGap: () => addReport("Some reports may be missing here", "gap"),
  });
  repeat(500, showWaiting);

  find("#job-form").onsubmit = (event) => {
    event.preventDefault();
    const chosen = (id: string) => find<HTMLSelectElement>(id).value;
    queues.enqueue(chosen("#job-device"), chosen("#job-kind")).then(showWaiting).catch(showProblem);
  };
}

function addReport(text: string, kind: "done" | "gap"): void {
  const reports = find("#reports");
  reports.prepend(make("li", text, kind));
  reports.children[MAX_REPORTS]?.remove();
}
