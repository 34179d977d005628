// Packs a wasm module into little text. `ts/unpack.ts` unpacks it.
//
// Deflate finds few repeats in wasm, as instructions that are alike differ in their operands. So the
// operands go to streams, one for each kind, and what is left of the code is a list of patterns. A
// pattern is a list of steps: each is a byte of the module, or names the stream of the next operand.

import zopfli from "@gfx/zopfli";
import { BYTE_KINDS, tokenise, verbatim } from "./tokens.js";

// Its handlers would print all of its source with any error of the build.
process.removeAllListeners("uncaughtException").removeAllListeners("unhandledRejection");

/** The steps that name streams, none of which is a common opcode. */
const [FIRST_STREAM, LAST_STREAM] = [0xc5, 0xfa];
const [MAX_PATTERNS, MAX_STEPS] = [256, 16];
/** What is rarer than this does not earn a pattern, or a stream, of its own. */
const [MIN_PATTERN_USES, MIN_STREAM_USES] = [4, 250];

/** Where the byte is that says most about an operand of this kind. */
const TELLING_STEP = { constant: 1, local: 1, offset: -1 };

const isOperand = (step) => typeof step === "string";
const isStream = (step) => FIRST_STREAM <= step && step <= LAST_STREAM;

function tally(keys) {
  const counts = new Map();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/** Gives the patterns, the list of them that makes the module, and its operands in order. */
function toPatterns(tokens) {
  const uses = tally(tokens.map(({ steps }) => steps.join()));
  const kept = tokens.flatMap(({ steps, operands }) => {
    const isRare = uses.get(steps.join()) < MIN_PATTERN_USES;
    if (!isRare && !steps.some(isStream)) return { steps, operands };
    return verbatim(steps.flatMap((step) => (isOperand(step) ? operands.shift() : step)));
  });
  const [patterns, numbers] = [[], {}];
  const list = kept.map(({ steps }) => (numbers[steps] ??= patterns.push(steps) - 1));
  return { patterns, list, operands: kept.flatMap(({ operands }) => operands) };
}

/** Adds a pattern for the commonest pair of neighbours, and gives the list that uses it. */
function joinCommonest(patterns, list) {
  const counts = new Uint32Array(MAX_PATTERNS ** 2);
  const pairAt = (at) => list[at] * MAX_PATTERNS + list[at + 1];
  const stepsAt = (at) => patterns[list[at]].length + patterns[list[at + 1]].length;
  let best = 0;
  for (let at = 0; at < list.length - 1; at++)
    if (stepsAt(at) <= MAX_STEPS && ++counts[pairAt(at)] > counts[pairAt(best)]) best = at;
  const added = patterns.push(patterns[list[best]].concat(patterns[list[best + 1]])) - 1;
  const joined = [];
  for (let at = 0; at < list.length; at += pairAt(at) === pairAt(best) ? 2 : 1)
    joined.push(pairAt(at) === pairAt(best) ? added : list[at]);
  return joined;
}

/** Chooses a stream for each operand of each pattern, and gives their steps as bytes. */
function assignStreams(patterns, list) {
  const named = patterns.map((steps) =>
    steps.map((step, at) =>
      isOperand(step) ? `${step} ${steps[at + TELLING_STEP[step]] ?? ""}` : step,
    ),
  );
  const uses = tally(list.flatMap((pattern) => named[pattern].filter(isOperand)));
  const streamOf = (name) => (uses.get(name) >= MIN_STREAM_USES ? name : name.replace(/ .*/, " "));
  const sorted = named.flat().filter(isOperand).map(streamOf).sort();
  const names = [
    ...new Set([...["open", "close", ...BYTE_KINDS].map((kind) => `${kind} `), ...sorted]),
  ];
  if (patterns.length > MAX_PATTERNS || FIRST_STREAM + names.length > LAST_STREAM)
    throw new Error("the module has too many kinds of instruction");
  const toByte = (step) => (isOperand(step) ? FIRST_STREAM + names.indexOf(streamOf(step)) : step);
  return named.map((steps) => steps.map(toByte));
}

/** Gives the `Packed` of `ts/unpack.ts`. `text` has many words of the module's, so it goes along. */
export async function pack(module, text) {
  const { tokens, size } = tokenise(Buffer.concat([module, text]));
  let { patterns, list, operands } = toPatterns(tokens);
  while (patterns.length < MAX_PATTERNS) list = joinCommonest(patterns, list);
  patterns = assignStreams(patterns, list);

  const streams = [];
  let next = 0;
  for (const step of list.flatMap((pattern) => patterns[pattern])) {
    if (!isStream(step)) continue;
    streams[step - FIRST_STREAM] ??= [];
    streams[step - FIRST_STREAM].push(...operands[next++]);
  }
  const table = patterns.flatMap((steps) => [steps.length, ...steps]);
  const parts = [table, list, ...Array.from(streams, (stream) => stream ?? [])];
  let end = 0;
  const starts = parts.slice(0, -1).map(({ length }) => (end += length));
  const options = { numiterations: 10, blocksplittingmax: 0 };
  const deflated = await zopfli.zlibAsync(Buffer.from(parts.flat()), options);
  return [Buffer.from(deflated).toString("base64"), starts, size - text.length, size];
}
