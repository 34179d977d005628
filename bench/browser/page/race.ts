import { connect } from "resplet";
import { connectPeer } from "./peer.js";

/** The calls that both sides have. */
export type Contender = Omit<Peer, "send" | "subscribe">;

export type Peer = Awaited<ReturnType<typeof connectPeer>>;

export interface Row {
  row: string;
  ours: number;
  peer: number;
}

/**
 * Measures both clients in turns, so that a busy machine slows both, and gives a quantile of each. The
 * first third of the rounds warms the compilers up.
 */
export async function race(
  url: string,
  rounds: number,
  quantile: number,
  measure: (client: Contender) => Promise<number>,
  connectOurs: (url: string) => Promise<Pick<Contender, "close">> = connect,
): Promise<Omit<Row, "row">> {
  const clients = [await connectOurs(url), await connectPeer(url)];
  const figures: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 ? ([0, 1] as const) : ([1, 0] as const)) {
      const figure = await measure(clients[side] as Contender);
      if (3 * round >= rounds) figures[side].push(figure);
    }
  }
  await Promise.all(clients.map((client) => client.close()));
  return { ours: at(quantile, figures[0]), peer: at(quantile, figures[1]) };
}

function at(quantile: number, figures: number[]): number {
  return Math.round(figures.sort((a, b) => a - b)[Math.floor(quantile * figures.length)] as number);
}
