import { connect } from "resplet";
import { connectPeer, type Peer } from "./peer.js";

/** What `run.js` has been asked for, and the address of its `bridge`. */
export const SETTINGS = new URLSearchParams(location.search);
export const BRIDGE = SETTINGS.get("bridge") as string;
export const MEDIAN = 0.5;

/** The calls that both sides have. */
export type Contender = Pick<Peer, "get" | "incr" | "lrange" | "hgetall" | "close">;

export interface Row {
  row: string;
  ours: number;
  peer: number;
}

/**
 * Measures both sides in turns, so that a busy machine slows both, and gives a quantile of each. The
 * first third of the rounds warms the compilers up.
 */
export async function alternate(
  isOver: (rounds: number) => boolean,
  quantile: number,
  measure: (side: 0 | 1) => Promise<number>,
): Promise<Omit<Row, "row">> {
  const figures: [number[], number[]] = [[], []];
  for (let round = 0; !isOver(round); round++) {
    for (const side of round % 2 ? ([0, 1] as const) : ([1, 0] as const))
      figures[side].push(await measure(side));
  }
  return { ours: at(quantile, figures[0]), peer: at(quantile, figures[1]) };
}

/** The same, for one piece of code that is given each client. */
export async function race(
  rounds: number,
  quantile: number,
  measure: (client: Contender) => Promise<number>,
  connectOurs: (url: string) => Promise<Pick<Contender, "close">> = connect,
): Promise<Omit<Row, "row">> {
  const clients = [await connectOurs(BRIDGE), await connectPeer(BRIDGE)];
  const isOver = (round: number) => round === rounds;
  const figures = await alternate(isOver, quantile, (side) => measure(clients[side] as Contender));
  await Promise.all(clients.map((client) => client.close()));
  return figures;
}

function at(quantile: number, figures: number[]): number {
  const warm = figures.slice(figures.length / 3).sort((a, b) => a - b);
  return Math.round(warm[Math.floor(quantile * warm.length)] as number);
}
