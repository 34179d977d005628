// Sends any command. The bridge decides which ones pass.

import type { Client } from "resplet";
import { find, make } from "./page.js";

const MAX_LINES = 100;
const MAX_REPLY_LENGTH = 2000;

export function startConsole(db: Client): void {
  const input = find<HTMLInputElement>("#command");
  const history: string[] = [];
  let recalled = 0;

  find("#console-form").onsubmit = (event) => {
    event.preventDefault();
    const line = input.value.trim();
    if (!line) return;
    recalled = history.push(line);
    input.value = "";
    print(line, "asked");
    // Its place is kept, since a later command may be answered first.
    const answer = print("…", "");
    run(db, line)
      .then(
        (reply) => (answer.textContent = format(reply)),
        (error) => Object.assign(answer, { textContent: error.message, className: "failed" }),
      )
      .then(scrollDown);
  };

  input.onkeydown = (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    const wanted = recalled + (event.key === "ArrowUp" ? -1 : 1);
    recalled = Math.min(Math.max(wanted, 0), history.length);
    input.value = history[recalled] ?? "";
  };
}

/** Words are split at spaces, except within single or double quotes. */
async function run(db: Client, line: string): Promise<unknown> {
  const words = Array.from(line.matchAll(/(["'])(.*?)\1|\S+/g), ([word, , quoted]) => {
    if (quoted === undefined && /^["']/.test(word)) throw new Error("a quote is not closed");
    return quoted ?? word;
  });
  const [name = "", ...args] = words;
  return db.call(name, ...args);
}

function format(reply: unknown): string {
  const plain = (_: string, value: unknown) =>
    typeof value === "bigint" || value instanceof Error || value === Infinity || value === -Infinity
      ? String(value)
      : value;
  const text = JSON.stringify(reply, plain, 1).replace(/\n */g, " ");
  return text.length > MAX_REPLY_LENGTH ? `${text.slice(0, MAX_REPLY_LENGTH)}…` : text;
}

function print(text: string, className: string): HTMLElement {
  const output = find("#output");
  if (output.children.length >= MAX_LINES) output.firstElementChild?.remove();
  const line = output.appendChild(make("p", text, className));
  scrollDown();
  return line;
}

function scrollDown(): void {
  find("#output").scrollTop = find("#output").scrollHeight;
}
