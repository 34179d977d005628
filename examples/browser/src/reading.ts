export interface Reading {
  sequence: number;
  celsius: number;
  fan: boolean;
}

/** Anyone who reaches the server can publish, so a message is a reading only if it looks like one. */
export function parseReading(message: string): Reading | undefined {
  try {
    const { sequence, celsius, fan } = JSON.parse(message);
    const valid =
      Number.isSafeInteger(sequence) && Number.isFinite(celsius) && typeof fan === "boolean";
    return valid ? { sequence, celsius, fan } : undefined;
  } catch {
    return undefined;
  }
}
