import { connect } from "resplet";
import { connectPeer, type SocketClass } from "./peer.js";

/** The calls that both sides have. */
export type Contender = Awaited<ReturnType<typeof connectPeer>>;

export interface Row {
  row: string;
  ours: number;
  peer: number;
}

/**
 * Measures both clients in turns, so that a busy machine slows both, and gives their medians. The
 * first third of the rounds warms the compilers up.
 */
export async function race(
  url: string,
  Socket: SocketClass,
  rounds: number,
  measure: (client: Contender) => Promise<number>,
): Promise<Omit<Row, "row">> {
  const clients = [await connect(url, { WebSocket: Socket }), await connectPeer(url, Socket)];
  const figures: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 ? ([0, 1] as const) : ([1, 0] as const)) {
      const figure = await measure(clients[side] as Contender);
      if (3 * round >= rounds) figures[side].push(figure);
    }
  }
  await Promise.all(clients.map((client) => client.close()));
  return { ours: median(figures[0]), peer: median(figures[1]) };
}

function median(figures: number[]): number {
  return Math.round(figures.sort((a, b) => a - b)[figures.length >> 1] as number);
}
