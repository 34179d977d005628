// Turns the arguments of a method into those of its command, as `commands.ts` describes them.

import { checkNames, invalid, typeOf } from "./errors.js";
import type { Stage } from "./stage.js";

/** Checks one parameter and writes it. */
export type Writer = (stage: Stage, given: unknown) => void;

export interface Command {
  /** The name, and the subcommand if there is one. */
  readonly words: readonly string[];
  readonly parameters: readonly Writer[];
  /** The `Form` of the reply, with `Binary` set if `bytes` applies to it. */
  readonly form: number;
  /** In the order in which they are sent. */
  readonly options?: Readonly<Record<string, Option>>;
}

interface Option {
  readonly token: string;
  /** One bit for each group that it takes. */
  readonly groups: number;
  readonly value?: Writer;
  /** Takes the place of the command's. */
  readonly form?: number;
}

/** Writes a call's arguments, and gives the form of its reply. */
export function writeCommand(stage: Stage, command: Command, args: readonly unknown[]): number {
  const { words, parameters, options } = command;
  const count = parameters.length;
  const most = options ? count + 1 : count;
  if (args.length > most) {
    throw invalid(`too many arguments: ${args.length}, where the method takes ${most}`);
  }
  for (let i = 0; i < words.length; i++) stage.text(words[i] as string);
  for (let i = 0; i < count; i++) (parameters[i] as Writer)(stage, args[i]);
  if (options === undefined || args[count] === undefined) return command.form;
  return writeOptions(stage, options, args[count]) ?? command.form;
}

function writeOptions(
  stage: Stage,
  options: Record<string, Option>,
  given: unknown,
): number | undefined {
  checkNames(given, options);
  let taken = 0;
  let form: number | undefined;
  for (const name in options) {
    const option = options[name] as Option;
    const value = given[name];
    if (value === undefined || (value === false && !option.value)) continue;
    if (taken & option.groups) {
      const rival = Object.entries(options).find(
        ([other, { groups }]) => groups & option.groups && (given[other] ?? false) !== false,
      );
      throw invalid(`the options ${rival?.[0]} and ${name} exclude each other`);
    }
    taken |= option.groups;
    form ??= option.form;
    stage.text(option.token);
    if (option.value) option.value(stage, value);
    else if (value !== true) throw invalid(`the option ${name} must be true or false`);
  }
  return form;
}

export const value: Writer = (stage, given) => stage.value(given);

export const values: Writer = (stage, given) => {
  const list = Array.isArray(given) ? given : [given];
  if (list.length === 0) throw invalid("a list is empty");
  for (let i = 0; i < list.length; i++) stage.value(list[i]);
};

export const pairs: Writer = (stage, given) => {
  if (typeof given !== "object" || given === null) {
    throw invalid(`fields must be an object, a Map or a list of pairs, not ${typeOf(given)}`);
  }
  const entries = Symbol.iterator in given ? (given as Iterable<unknown>) : Object.entries(given);
  let empty = true;
  for (const entry of entries) {
    if (!Array.isArray(entry) || entry.length !== 2)
      throw invalid("each pair must be [field, value]");
    stage.value(entry[0]);
    stage.value(entry[1]);
    empty = false;
  }
  if (empty) throw invalid("there are no fields");
};

export const integer: Writer = (stage, given) => {
  const fits =
    typeof given === "bigint" ? BigInt.asIntN(64, given) === given : Number.isInteger(given);
  if (!fits) {
    const found = typeof given === "number" || typeof given === "bigint" ? given : typeOf(given);
    throw invalid(`an integer of 64 bits is needed, not ${found}`);
  }
  stage.value(given);
};

export const millis: Writer = (stage, given) => stage.millis(time(given));

export const seconds: Writer = (stage, given) => stage.millis(time(given) * 1000);

export const unixMillis: Writer = (stage, given) =>
  millis(stage, given instanceof Date ? given.getTime() : given);

export const unixSeconds: Writer = (stage, given) =>
  (given instanceof Date ? unixMillis : seconds)(stage, given);

function time(given: unknown): number {
  if (typeof given !== "number")
    throw invalid(`a duration or time must be a number, not ${typeOf(given)}`);
  return given;
}
