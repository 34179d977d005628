import { Form } from "../pkg/engine.js";
import { type Command, parse } from "./command.js";
import { Commands } from "./commands.js";
import { Connection } from "./connection.js";
import type { RespletError } from "./errors.js";
import { type ConnectOptions, checkConnectOptions, checkUrl } from "./options.js";
import type { SubscribeOptions, Subscription } from "./subscriptions.js";
import type { Reply, Value } from "./types.js";
import { loadEngine } from "./wasm.js";

const RAW = /* @__PURE__ */ parse("l", [], Form.Raw | Form.Binary);

/** The calls of a client, with strings of type `S` in their results. */
export class Session<S> extends Commands<S> {
  readonly #connection: Connection;
  readonly #binary: number;

  /** @internal */
  constructor(connection: Connection, binary: number) {
    super();
    this.#connection = connection;
    this.#binary = binary;
  }

  /**
   * Sends any command: `call("OBJECT", "FREQ", key)`. Those that would block the shared connection
   * or change its state, such as `BLPOP`, `MULTI` and `SELECT`, are refused.
   */
  call(...command: [name: string, ...args: Value[]]): Promise<Reply<S>> {
    return this.send(RAW, [command]);
  }

  /**
   * Calls `onMessage` with each message on `channel`, and resolves once the server has confirmed
   * the subscription. It is restored after each reconnect.
   */
  subscribe<C extends Value>(
    channel: C,
    onMessage: (message: S, channel: C) => unknown,
    options: SubscribeOptions = {},
  ): Promise<Subscription> {
    return this.#connection.subscribe(channel, onMessage, options, this.#binary);
  }

  /** @internal */
  protected send<T>(command: Command, args: readonly unknown[]): Promise<T> {
    return this.#connection.send(command, args, this.#binary);
  }
}

/** A connected client. Calls that are made together are sent together, in order. */
export class Client extends Session<string> {
  /** The same calls on the same connection, with strings left as bytes. */
  readonly bytes: Session<Uint8Array<ArrayBuffer>>;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    super(connection, 0);
    this.bytes = new Session(connection, Form.Binary);
    this.#connection = connection;
  }

  /** Refuses new calls, ends the subscriptions, and disconnects when the calls made have ended. */
  close(): Promise<void> {
    return this.#connection.close();
  }
}

/**
 * Connects to the bridge at `url`, such as `ws://127.0.0.1:7379`, and logs in. It rejects if that
 * first attempt fails. From then on the client reconnects by itself.
 */
export async function connect(url: string | URL, options: ConnectOptions = {}): Promise<Client> {
  const address = checkUrl(url);
  checkConnectOptions(options);
  loadEngine();
  const connection = new Connection(address, options);
  const client = new Client(connection);
  try {
    const { error, protocol } = await connection.open();
    if (error) throw error;
    // A RESP2 handshake may be empty, and then nothing has shown that a server is there.
    if (protocol === 2) await client.ping().catch(unlessForbidden);
    return client;
  } catch (error) {
    await client.close();
    throw error;
  }
}

function unlessForbidden(error: RespletError): void {
  if (error.code !== "NOPERM") throw error;
}
