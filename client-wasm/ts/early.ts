/** A client's first socket, which connects while the engine is being compiled. */
export class EarlySocket {
  readonly #url: string;
  #socket: WebSocket | undefined;
  /** What has happened to it so far. A server says nothing unasked. */
  readonly #events: [handler: "onopen" | "onclose", event: Event][] = [];

  constructor(url: string) {
    this.#url = url;
    try {
      this.#socket = new WebSocket(url);
      for (const handler of ["onopen", "onclose"] as const)
        this.#socket[handler] = (event: Event) => this.#events.push([handler, event]);
    } catch {
      // The engine's own attempt fails in the same way, and reports it.
    }
  }

  /** Gives it away once, if it leads to `url`. The new handlers then hear what they have missed. */
  take(url: string): WebSocket | undefined {
    const socket = this.#socket;
    if (!socket || url !== this.#url) return undefined;
    this.#socket = undefined;
    for (const [handler, event] of this.#events)
      queueMicrotask(() => socket[handler]?.(event as CloseEvent));
    return socket;
  }

  /** Closes it, unless it has been taken. */
  drop(): void {
    this.#socket?.close();
    this.#socket = undefined;
  }
}
