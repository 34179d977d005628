import { keySlot as slotOfBytes } from "../pkg/engine.js";
import { loadEngine } from "./engine.js";
import { toBytes } from "./stage.js";
import type { Value } from "./types.js";

export type { ScriptOptions } from "./basics.js";
export type { Batch, Build, Results } from "./batch.js";
export type { Caller } from "./caller.js";
export type { Client, Session } from "./client.js";
export { connect } from "./client.js";
export type * from "./commands.js";
export type { ConsumeOptions, Handler, Progress, QueueJob } from "./consumer.js";
export { RespletError } from "./error.js";
export type { Guard, Lease, Scoped, Tenure } from "./guard.js";
export type { Admission, FillOptions, Filter, Outcome } from "./helpers.js";
export type { BacklogOptions, Gap, Message, Messages } from "./inbox.js";
export type { Delivery, GroupOptions } from "./iterators.js";
export type { ConnectOptions, Credentials, LinkEvent, RetryOptions } from "./options.js";
export type { EnqueueOptions, QueueOptions, Queues } from "./queues.js";
export type { Fleet, ServerNode } from "./servers.js";
export type { SubscribeOptions, Subscription } from "./subscriptions.js";
export type * from "./types.js";

/** The cluster slot of `key`, from 0 to 16383. Only its hash tag counts, if it has one. */
export function keySlot(key: Value): number {
  loadEngine();
  return slotOfBytes(toBytes(key));
}
