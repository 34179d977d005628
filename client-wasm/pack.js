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
const [FIRST_STREAM, STREAMS] = [0xc5, 48];
const [MAX_PATTERNS, MAX_STEPS] = [256, 16];
/** What is rarer than this does not earn a pattern, or a stream, of its own. */
const [MIN_PATTERN_USES, MIN_STREAM_USES] = [4, 250];

/** Where the byte is that says most about an operand of this kind. */
const TELLING_STEP = { constant: 1, local: 1, offset: -1 };

const isOperand = (step) => typeof step === "string";
const isStream = (step) => FIRST_STREAM <= step && step < FIRST_STREAM + STREAMS;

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

/** Adds a pattern for the neighbours that most belong together, and gives the list that uses it. */
function joinBestPair(patterns, list) {
  const pairAt = (at) => list[at] * MAX_PATTERNS + list[at + 1];
  const [uses, pairUses] = [tally(list), new Uint32Array(MAX_PATTERNS ** 2)];
  for (let at = 0; at < list.length - 1; at++) pairUses[pairAt(at)]++;
  let [best, mostGain] = [0, 0];
  for (let at = 0; at < list.length - 1; at++) {
    const [first, second, count] = [list[at], list[at + 1], pairUses[pairAt(at)]];
    const byChance = (uses.get(first) * uses.get(second)) / list.length;
    const gain = count * Math.log(count / byChance);
    if (gain > mostGain && patterns[first].length + patterns[second].length <= MAX_STEPS)
      [best, mostGain] = [at, gain];
  }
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
  if (patterns.length > MAX_PATTERNS || names.length > STREAMS)
    throw new Error("the module has too many kinds of instruction");
  const toByte = (step) => (isOperand(step) ? FIRST_STREAM + names.indexOf(streamOf(step)) : step);
  return named.map((steps) => steps.map(toByte));
}

/** Gives the `Packed` of `ts/unpack.ts`. `text` has many words of the module's, so it goes along. */
export async function pack(module, text) {
  const { tokens, size } = tokenise(Buffer.concat([module, text]));
  let { patterns, list, operands } = toPatterns(tokens);
  while (patterns.length < MAX_PATTERNS) list = joinBestPair(patterns, list);
  patterns = assignStreams(patterns, list);

  // An operand's first byte goes to its stream, and the others to that stream's twin.
  const streams = Array.from({ length: 2 * STREAMS }, () => []);
  const steps = list.flatMap((pattern) => patterns[pattern]).filter(isStream);
  for (const [at, step] of steps.entries()) {
    streams[step - FIRST_STREAM].push(...operands[at].slice(0, 1));
    streams[step - FIRST_STREAM + STREAMS].push(...operands[at].slice(1));
  }
  const parts = [patterns.flatMap((steps) => [steps.length, ...steps]), list, ...streams];
  const lengths = parts.map(({ length }) => length);
  const options = { numiterations: 10, blocksplittingmax: 0 };
  const deflated = await zopfli.zlibAsync(Buffer.from(parts.flat()), options);
  return [Buffer.from(deflated).toString("base64"), lengths, size - text.length, size];
}
