// Joins the methods of a client to its engine. The engine's `Host` is this class: see `src/host.rs`.

import { type Change, Engine, Form, Job, type Kind } from "../pkg/engine.js";
import { Callbacks, callSafely } from "./callbacks.js";
import { Calls } from "./calls.js";
import { type Command, writeCommand } from "./command.js";
import type { EarlySocket } from "./early.js";
import { RespletError } from "./error.js";
import { invalid, notSent } from "./errors.js";
import { type ConnectOptions, checkCredentials, type LinkEvent } from "./options.js";
import type { QueueOptions } from "./queues.js";
import type { Servers } from "./servers.js";
import { Stage, toBytes } from "./stage.js";
import { type Listener, type Subscription, Subscriptions } from "./subscriptions.js";
import { playTape } from "./tape.js";
import { checkScope, type Scope, Task } from "./tasks.js";

/**
 * This many calls do not wait for their microtask to end, so the server works while more are made.
 * Each message costs as much as a few hundred calls, so fewer would not pay.
 */
const EARLY_BATCH = 512;

export class Connection {
  readonly #stage = new Stage();
  readonly #calls = new Calls();
  /** Of calls and of tasks. */
  readonly ids = this.#calls.ids;
  readonly tasks = new Set<Task>();
  readonly #callbacks = new Callbacks();
  readonly #subscriptions: Subscriptions;
  readonly #engine: Engine;
  readonly #servers: Servers;
  readonly #options: ConnectOptions;
  readonly #early: EarlySocket | undefined;
  #flushIsDue = false;
  #onFirstOutcome: ((event: LinkEvent) => void) | undefined;
  #onIdle: (() => void) | undefined;
  #closed: Promise<void> | undefined;
  #freed = false;

  constructor(servers: Servers, options: ConnectOptions, early: EarlySocket | undefined) {
    this.#early = early;
    this.#servers = servers;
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
    this.#subscriptions = new Subscriptions(this.#engine, this.#calls, this.#callbacks, () =>
      this.#flushSoon(),
    );
  }

  get isWriting(): boolean {
    return this.#stage.isWriting;
  }

  /** Connects, and gives the event that says how that went. */
  open(): Promise<LinkEvent> {
    return new Promise((resolve) => {
      this.#onFirstOutcome = resolve;
      this.#stage.handTo(this.#engine);
    });
  }

  /** Sends a command. `binary` is `Form.Binary` or 0. */
  send<T>(
    command: Command,
    args: readonly unknown[],
    binary: number,
    scope: Scope | undefined,
    mayWait: boolean,
  ): Promise<T> {
    try {
      if (scope) checkScope(scope);
      if (command.countsWrites && !scope?.holder)
        throw invalid(`${command.name} must follow its writes inside withLink`);
      const form = this.write(command, args, binary, mayWait);
      if (scope || this.#stage.waits) return this.run(form, Job.Command, scope);
      const reply = this.#commit<T>(this.ids.take(), form);
      if (this.#stage.callCount >= EARLY_BATCH && !this.#engine.isBusy()) this.#flush();
      return reply;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Writes a call's arguments, and gives the form of its reply. `post` or `run` must follow. */
  write(command: Command, args: readonly unknown[], binary: number, mayWait = true): number {
    if (this.#closed) throw closedError();
    const stage = this.#stage;
    if (stage.isWriting) throw invalid("a getter or an iterator in an argument made a call");
    stage.begin();
    try {
      const form = writeCommand(stage, command, args);
      if (stage.waits && !mayWait) throw invalid("a pipeline or a transaction cannot block");
      return form & (binary | ~Form.Binary);
    } catch (error) {
      stage.rollBack();
      throw error;
    }
  }

  /** Hands what was written to a new task, which has only that to answer. */
  run<T>(form: number, job: Job, scope: Scope = {}, members = 0): Promise<T> {
    const { waits } = this.#stage;
    if (!scope.signal && !waits) return this.post(form, job, undefined, scope, members);
    const task = new Task(this, scope, waits);
    return task.post<T>(form, job, members).finally(() => task.release());
  }

  /** Hands what was written to `task`. One that is never addressed again goes by its call's id. */
  post<T>(form: number, job: Job, task?: number, scope: Scope = {}, members = 0): Promise<T> {
    const id = this.ids.take();
    this.#stage.address(job, task ?? id, scope.holder?.id ?? -1, members, scope.node ?? -1);
    return this.#commit(id, form | Form.Task);
  }

  /** Sends a `job` that has no arguments and no result, even while the client is closing. */
  tell(job: Job, task: number, members = 0): void {
    if (this.#freed) return;
    this.#stage.begin();
    this.post(0, job, task, {}, members).catch(() => {});
  }

  /** The number by which calls name these settings. */
  queueSettings(options: QueueOptions): number {
    if (this.#closed) throw closedError();
    return this.#engine.queueSettings(options);
  }

  /** Whether the client can subscribe, which no proxy allows. */
  get canSubscribe(): boolean {
    return !this.#options.proxy;
  }

  validUntil(task: number): number {
    return this.#freed ? 0 : this.#engine.validUntil(task);
  }

  subscribe(kind: Kind, name: unknown, listener: Listener, binary: number): Promise<Subscription> {
    if (this.#closed) throw closedError();
    if (this.#engine.isBusy()) throw invalid("a shard, nodeUrl or WebSocket function subscribed");
    if (this.#stage.callCount > 0) this.#flush();
    return this.#subscriptions.add(kind, name, listener, binary !== 0);
  }

  close(): Promise<void> {
    this.#subscriptions.mute();
    for (const task of this.tasks) if (task.waits) task.end();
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

  #commit<T>(id: number, form: number): Promise<T> {
    this.#stage.commit(id, form);
    this.#flushSoon();
    return this.#calls.promise(id);
  }

  #flushSoon(): void {
    // Cheaper than `queueMicrotask`, which is a call into the browser.
    if (!this.#flushIsDue) Promise.resolve().then(this.#flush);
    this.#flushIsDue = true;
  }

  readonly #flush = (): void => {
    if (!this.#flushIsDue || this.#stage.isWriting || this.#freed) return;
    this.#flushIsDue = false;
    this.#stage.handTo(this.#engine);
  };

  #checkIdle(): void {
    if (this.#onIdle && this.ids.inUse === this.tasks.size) this.#onIdle();
  }

  // The rest is for the engine.

  fleetHost(server: number): string | undefined {
    return this.#servers.listed[server]?.[0];
  }

  fleetPort(server: number): number | undefined {
    return this.#servers.listed[server]?.[1];
  }

  place(key: Uint8Array): number {
    return this.#servers.place(key);
  }

  openSocket(link: number, node: string | undefined): unknown {
    try {
      return this.#dial(this.#servers.urlOf(link, node));
    } catch (error) {
      // The engine reads its message.
      throw new Error(messageOf(error));
    }
  }

  #dial(url: string): WebSocket {
    if (!this.#options.WebSocket) return this.#early?.take(url) ?? new WebSocket(url);
    // Node's `ws` is not quite a WebSocket. It throws the errors that nobody listens for, though a
    // close event follows each, and it may read what it is sent after the engine has reused that.
    const socket = new this.#options.WebSocket(url) as WebSocket;
    const send = socket.send.bind(socket);
    socket.onerror = () => {};
    socket.send = (bytes) => send((bytes as Uint8Array).slice());
    return socket;
  }

  fetchCredentials(link: number, attempt: number): void {
    const { username, password, credentials = () => ({ username, password }) } = this.#options;
    const provide = (user?: Uint8Array, secret?: Uint8Array, failure?: string) =>
      this.#freed || this.#engine.provideCredentials(link, attempt, user, secret, failure);
    Promise.resolve()
      .then(() => credentials())
      .then((fetched) => {
        checkCredentials(fetched);
        return [fetched.username, fetched.password].map((text) =>
          text === undefined ? text : toBytes(text),
        );
      })
      .then(
        (login) => provide(...login),
        (error) => provide(undefined, undefined, messageOf(error)),
      );
  }

  replies(rows: Uint32Array, json: Uint8Array, bytes: Uint8Array): void {
    playTape(rows, json, bytes, this.#calls);
    this.#checkIdle();
  }

  messages(rows: Uint32Array, json: Uint8Array, bytes: Uint8Array): void {
    playTape(rows, json, bytes, this.#subscriptions);
  }

  error(
    code: string,
    message: string,
    reason: string | undefined,
    size: number,
    unsupported: boolean,
  ): RespletError {
    const details = reason
      ? { reason }
      : size
        ? { size }
        : unsupported
          ? { unsupported }
          : undefined;
    return new RespletError(code, message, details);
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
    if (error?.reason === "Unreachable") this.#servers.unreachable(link);
    if (onLink) this.#callbacks.schedule(() => callSafely(() => onLink(event)));
    if (state === "ready" || error) {
      this.#onFirstOutcome?.(event);
      this.#onFirstOutcome = undefined;
    }
  }
}

function closedError(): RespletError {
  return notSent("the client is closed", "Stopped");
}

function messageOf(error: unknown): string {
  return String((error as Error | undefined)?.message ?? error);
}
