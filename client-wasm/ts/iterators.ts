// Scans and stream groups, for `for await`.

import { Job, scanCount } from "../pkg/engine.js";
import type { ScanPage } from "./commands.js";
import { RespletError } from "./error.js";
import type { Task } from "./tasks.js";
import type { Integer, Value } from "./types.js";

export interface GroupOptions {
  /** Creates the stream and the group if they are missing, at the stream's start or its end. */
  create?: "start" | "end" | undefined;
}

/** An entry that stays pending for its consumer until it is acknowledged. */
export interface Delivery<S = string> {
  id: string;
  /** Its fields and values, or why they cannot be read, such as `NOT_TEXT`. */
  fields: Record<string, S> | RespletError;
  /** Marks it as done, and says whether it was still pending. */
  ack(): Promise<boolean>;
}

type Fields<S> = Delivery<S>["fields"];

/**
 * The core routes each step: in a cluster or a fleet, its cursor leads through every primary.
 * @internal
 */
export async function* walk<T, O extends { count?: Integer | undefined }>(
  step: (cursor: Integer, options: O) => Promise<ScanPage<T[]>>,
  options?: O,
): AsyncGenerator<T, void> {
  const counted = { ...options, count: options?.count ?? scanCount() } as O;
  let cursor: Integer = 0;
  do {
    const page = await step(cursor, counted);
    // Not `yield*`, which wraps each element of an array in further promises.
    for (const item of page.items) yield item;
    cursor = page.cursor;
  } while (cursor !== 0);
}

/** @internal */
export async function* readGroup<S>(
  start: () => Task,
  args: Value[],
  binary: number,
  ack: (id: string) => Promise<boolean>,
): AsyncGenerator<Delivery<S>, void> {
  const task = start();
  const fieldsOf = (from: number, to: number): Promise<Fields<S>[]> =>
    task.ask<Fields<S>[]>(Job.Resume, [from, to], binary).catch(async (error) => {
      if (!(error instanceof RespletError && error.code === "NOT_TEXT")) throw error;
      if (to - from === 1) return [error];
      // An entry that is not text must spoil no other.
      const half = (from + to) >> 1;
      return [...(await fieldsOf(from, half)), ...(await fieldsOf(half, to))];
    });
  try {
    for (let job = Job.ReadGroup; ; job = Job.Resume) {
      const ids = await task.ask<string[]>(job, job === Job.Resume ? [] : args);
      const fields = await fieldsOf(0, ids.length);
      for (const [index, id] of ids.entries()) {
        // The next question says why.
        if (task.hasEnded) break;
        yield { id, fields: fields[index] as Fields<S>, ack: () => ack(id) };
      }
    }
  } finally {
    task.end();
  }
}
