export interface Reading {
  device: string;
  sequence: number;
  celsius: number;
  fan: boolean;
}

/** Anyone who reaches the server can publish, so a message is a reading only if it looks like one. */
export function parseReading(message: string): Reading | undefined {
  try {
    const { device, sequence, celsius, fan } = JSON.parse(message);
    const valid =
      typeof device === "string" &&
      Number.isSafeInteger(sequence) &&
      typeof celsius === "number" &&
      Math.abs(celsius) < 1000 &&
      typeof fan === "boolean";
    return valid ? { device, sequence, celsius, fan } : undefined;
  } catch {
    return undefined;
  }
}
