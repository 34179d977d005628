// The time from a new page's first script to its first reply: it fetches a minified and gzipped
// bundle, connects and sends a `GET`. Each page has a process of its own, so nothing is cached.

import { connect } from "resplet";
import { KEY } from "./ladder.js";
import { alternate, BRIDGE, MEDIAN, type Row } from "./race.js";

const ROUNDS = 15;

export async function load(): Promise<Row[]> {
  const db = await connect(BRIDGE);
  await db.set(KEY, "first");
  await db.close();
  const reports = new BroadcastChannel("load");
  const visit = async (side: 0 | 1) => {
    const query = new URLSearchParams({ bridge: BRIDGE, key: KEY, side: side ? "peer" : "ours" });
    open(`/load.html?${query}`, "_blank", "noopener");
    const { data } = await new Promise<MessageEvent>((resolve) => {
      reports.onmessage = resolve;
    });
    if (data.value !== "first") throw new Error(`the first reply is ${data.value}`);
    return data.elapsed * 1e3;
  };
  return [{ row: "first-reply", ...(await alternate((n) => n === ROUNDS, MEDIAN, visit)) }];
}
