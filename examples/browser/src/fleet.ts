// Readings come by pub/sub, and a setting is a key with a channel of the same name.

import type { Client } from "resplet";
import { Card } from "./card.js";
import { find, repeat, showProblem } from "./page.js";
import { parseReading } from "./reading.js";

const READINGS = "greenhouse:readings";
/** `cargo xtask demo` lists its emulators in the one set, and stops those in the other. */
const PLUGS = "demo:plugs";
const UNPLUGGED = "demo:unplugged";
const MAX_DEVICES = 48;
const NAME = /^[a-z\d-]{1,32}$/i;

const cards = new Map<string, Card>();
const fanKey = (name: string) => `greenhouse:${name}:fan`;

export function deviceNames(): string[] {
  return [...cards.keys()].sort();
}

export async function startFleet(db: Client): Promise<void> {
  await db.subscribe(READINGS, (message) => {
    const reading = parseReading(message);
    if (reading) cardOf(db, reading.device)?.add(reading);
  });
  repeat(250, () => {
    for (const card of cards.values()) card.draw();
  });
  // Another tab may flip a switch, even while this one is disconnected.
  repeat(1000, () => readSwitches(db));
}

async function readSwitches(db: Client): Promise<void> {
  for (const name of await db.smembers(PLUGS)) {
    const card = cardOf(db, name);
    if (card) find(".plug", card.element).hidden = false;
  }
  // Calls that are made together travel together.
  const read = async ([name, card]: [string, Card]) => {
    const [fan, unplugged] = await Promise.all([
      db.get(fanKey(name)),
      db.sismember(UNPLUGGED, name),
    ]);
    card.fan.checked = fan === "on";
    card.power.checked = !unplugged;
  };
  await Promise.all(Array.from(cards, read));
}

function cardOf(db: Client, name: string): Card | undefined {
  if (!cards.has(name) && cards.size < MAX_DEVICES && NAME.test(name)) {
    const card = new Card(name);
    cards.set(name, card);
    connectSwitches(db, name, card);
    // In order, and without moving the other cards, which would take the focus from them.
    const place = deviceNames().indexOf(name);
    find("#no-devices")?.remove();
    find("#fleet").insertBefore(card.element, find("#fleet").children.item(place));
    find<HTMLSelectElement>("#job-device").add(new Option(name), place);
  }
  return cards.get(name);
}

function connectSwitches(db: Client, name: string, { fan, power }: Card): void {
  fan.onchange = () => {
    // The key is for a device that connects later, and the channel for one that is listening.
    const [key, word] = [fanKey(name), fan.checked ? "on" : "off"];
    Promise.all([db.set(key, word), db.publish(key, word)]).catch(showProblem);
  };
  power.onchange = () => {
    (power.checked ? db.srem(UNPLUGGED, name) : db.sadd(UNPLUGGED, name)).catch(showProblem);
  };
}
