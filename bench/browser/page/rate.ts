// GETs a second through the bridge, with a fixed number in flight.

import { connect } from "resplet";
import { connectBare } from "./bare.js";
import { BRIDGE, type Contender, MEDIAN, type Row, race, SETTINGS } from "./race.js";

const KEY = "user:session:1000";
const VALUE = "x".repeat(256);
const ROUNDS = 24;
const ROUND_MS = 150;
const IN_FLIGHT = { "in-flight-1000": 1000, "in-flight-100": 100, serial: 1 };
const IS_CEILING = SETTINGS.has("ceiling");

export async function rate(): Promise<Row[]> {
  const setup = await connect(BRIDGE);
  await setup.set(KEY, VALUE);
  await setup.close();

  const open = IS_CEILING ? () => connectBare(BRIDGE, KEY, VALUE) : connect;
  const rows = [];
  for (const [row, callers] of Object.entries(IN_FLIGHT)) {
    const figures = await race(ROUNDS, MEDIAN, (client) => round(client, callers), open);
    rows.push({ row, ...figures });
  }
  return rows;
}

async function round(client: Contender, callers: number): Promise<number> {
  let [done, running] = [0, true];
  const caller = async () => {
    while (running) {
      if (((await client.get(KEY)) as string).length !== VALUE.length)
        throw new Error("wrong value");
      done++;
    }
  };
  setTimeout(() => {
    running = false;
  }, ROUND_MS);
  const start = performance.now();
  await Promise.all(Array.from({ length: callers }, caller));
  return (1000 * done) / (performance.now() - start);
}
