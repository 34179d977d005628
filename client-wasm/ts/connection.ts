// Joins the methods of a client to its engine. The engine's `Host` is this class: see `src/host.rs`.

import { type Change, Engine, Form } from "../pkg/engine.js";
import { Callbacks, guard } from "./callbacks.js";
import { Calls } from "./calls.js";
import { type Command, writeCommand } from "./command.js";
import { invalid, RespletError } from "./errors.js";
import { type ConnectOptions, checkCredentials, type LinkEvent } from "./options.js";
import { Stage, toBytes } from "./stage.js";
import { type SubscribeOptions, type Subscription, Subscriptions } from "./subscriptions.js";
import { playTape } from "./tape.js";

export class Connection {
  readonly #stage = new Stage();
  readonly #calls = new Calls();
  readonly #callbacks = new Callbacks();
  readonly #subscriptions: Subscriptions;
  readonly #engine: Engine;
  readonly #url: string;
  readonly #options: ConnectOptions;
  #flushIsDue = false;
  #onFirstOutcome: ((event: LinkEvent) => void) | undefined;
  #onIdle: (() => void) | undefined;
  #closed: Promise<void> | undefined;
  #freed = false;

  constructor(url: string, options: ConnectOptions) {
    this.#url = url;
    this.#options = { ...options };
    try {
      this.#engine = new Engine(
        this,
        options,
        crypto.getRandomValues(new Uint32Array(1))[0] as number,
      );
    } catch (error) {
      throw typeof error === "string" ? invalid(error) : error;
    }
    this.#subscriptions = new Subscriptions(this.#engine, this.#calls, this.#callbacks);
  }

  /** Connects, and gives the event that says how that went. */
  open(): Promise<LinkEvent> {
    return new Promise((resolve) => {
      this.#onFirstOutcome = resolve;
      this.#engine.flush(...this.#stage.take());
    });
  }

  /** `binary` is `Form.Binary` or 0. */
  send<T>(command: Command, args: readonly unknown[], binary: number): Promise<T> {
    if (this.#closed) return Promise.reject(closedError());
    const stage = this.#stage;
    if (stage.isWriting)
      return Promise.reject(invalid("a getter or an iterator in an argument made a call"));
    let form: number;
    stage.begin();
    try {
      form = writeCommand(stage, command, args);
    } catch (error) {
      stage.rollBack();
      return Promise.reject(error);
    }
    const id = this.#calls.ids.take();
    stage.commit(id, form & (binary | ~Form.Binary));
    if (!this.#flushIsDue) {
      this.#flushIsDue = true;
      // Cheaper than `queueMicrotask`, which is a call into the browser.
      Promise.resolve().then(this.#flush);
    }
    return this.#calls.promise(id);
  }

  subscribe(
    channel: unknown,
    onMessage: unknown,
    options: SubscribeOptions,
    binary: number,
  ): Promise<Subscription> {
    if (this.#closed) return Promise.reject(closedError());
    try {
      this.#flush();
      return this.#subscriptions.add(channel, onMessage, options, binary !== 0);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  close(): Promise<void> {
    this.#subscriptions.mute();
    this.#closed ??= new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      this.#checkIdle();
    }).then(() => {
      this.#freed = true;
      this.#engine.stop();
      this.#engine.free();
    });
    return this.#closed;
  }

  readonly #flush = (): void => {
    this.#flushIsDue = false;
    const stage = this.#stage;
    if (!stage.isEmpty && !stage.isWriting) this.#engine.flush(...stage.take());
  };

  #checkIdle(): void {
    if (this.#onIdle && this.#calls.ids.inUse === 0) this.#onIdle();
  }

  // The rest is for the engine.

  openSocket(): unknown {
    if (!this.#options.WebSocket) return new WebSocket(this.#url);
    // Node's `ws` is not quite a WebSocket. It throws the errors that nobody listens for, though a
    // close event follows each, and it may read what it is sent after the engine has reused that.
    const socket = new this.#options.WebSocket(this.#url) as WebSocket;
    const send = socket.send.bind(socket);
    socket.onerror = () => {};
    socket.send = (bytes) => send((bytes as Uint8Array).slice());
    return socket;
  }

  fetchCredentials(link: number, attempt: number): void {
    const { username, password, credentials = () => ({ username, password }) } = this.#options;
    Promise.resolve()
      .then(() => credentials())
      .then((fetched) => {
        checkCredentials(fetched);
        return [fetched.username, fetched.password].map((text) =>
          text === undefined ? text : toBytes(text),
        );
      })
      .then(
        ([user, secret]) =>
          this.#freed || this.#engine.provideCredentials(link, attempt, user, secret),
        (error) =>
          this.#freed ||
          this.#engine.withholdCredentials(link, attempt, String(error?.message ?? error)),
      );
  }

  replies(rows: Uint32Array, json: Uint8Array, bytes: Uint8Array): void {
    playTape(rows, json, bytes, this.#calls);
    this.#checkIdle();
  }

  messages(rows: Uint32Array, json: Uint8Array, bytes: Uint8Array): void {
    playTape(rows, json, bytes, this.#subscriptions);
  }

  error(code: string, message: string, reason: string | undefined): RespletError {
    return new RespletError(code, message, reason === undefined ? reason : { reason });
  }

  callFailed(id: number, error: RespletError): void {
    this.#calls.reject(id, error);
    this.#checkIdle();
  }

  subscriptionChanged(id: number, change: Change, error: RespletError): void {
    this.#subscriptions.change(id, change, error);
    this.#checkIdle();
  }

  linkChanged(
    link: number,
    state: LinkEvent["state"],
    protocol: LinkEvent["protocol"],
    error: LinkEvent["error"],
  ): void {
    const event = { link, state, protocol, error };
    const { onLink } = this.#options;
    if (onLink) this.#callbacks.schedule(() => guard(() => onLink(event)));
    if (state === "ready" || error) {
      this.#onFirstOutcome?.(event);
      this.#onFirstOutcome = undefined;
    }
  }
}

function closedError(): RespletError {
  return new RespletError("NOT_SENT", "not sent: the client is closed", { reason: "Stopped" });
}
