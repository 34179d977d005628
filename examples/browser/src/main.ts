import { type Client, connect } from "resplet";
import { parseReading } from "./reading.js";
import { enableSwitch, showLink, showProblem, showReading, showWanted } from "./view.js";

const READINGS = "greenhouse:readings";
/** The key is for a device that connects later, and the channel for one that is listening. */
const FAN_WANTED = "greenhouse:fan:wanted";
const RETRY_MS = 2000;

async function follow(db: Client): Promise<void> {
  await db.subscribe(READINGS, (message) => {
    const reading = parseReading(message);
    if (reading) showReading(reading);
  });

  // Another page may flip the switch, even while this one is disconnected.
  const readWanted = async () => showWanted((await db.get(FAN_WANTED)) === "on");
  await db.subscribe(FAN_WANTED, readWanted, { onGap: readWanted, onError: showProblem });
  await readWanted();

  enableSwitch((on) => {
    const word = on ? "on" : "off";
    // Calls that are made together travel together, and run in order.
    Promise.all([db.set(FAN_WANTED, word), db.publish(FAN_WANTED, word)]).then(
      () => showProblem(),
      showProblem,
    );
  });
}

/** The client reconnects by itself, but only once it has connected. */
async function start(): Promise<void> {
  let db: Client | undefined;
  try {
    db = await connect(location.origin.replace("http", "ws"), { onLink: showLink });
    await follow(db);
  } catch (error) {
    showProblem(error);
    await db?.close();
    setTimeout(start, RETRY_MS);
  }
}

await start();
