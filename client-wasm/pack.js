// Packs a wasm module into little text. `ts/unpack.ts` unpacks it.
//
// Deflate finds few repeats in wasm, as instructions that are alike differ in their operands. So the
// operands go to streams, one for each kind, and what is left of the code is a list of patterns. A
// pattern is a list of steps: each is a byte of the module, or names the stream of the next operand.

import zopfli from "@gfx/zopfli";

// Its handlers would print all of its source with any error of the build.
process.removeAllListeners("uncaughtException").removeAllListeners("unhandledRejection");

/** The steps that name streams, none of which is an opcode. The first stream has single bytes. */
const [FIRST_STREAM, LAST_STREAM] = [0xd7, 0xfa];
const [MAX_PATTERNS, MAX_STEPS] = [256, 16];
/** What is rarer than this does not earn a pattern, or a stream, of its own. */
const [MIN_PATTERN_USES, MIN_STREAM_USES] = [4, 200];
const CODE_SECTION = 10;

/** The numbers that follow a range of opcodes. A `fixed` one has few values, so it is no operand. */
const IMMEDIATES = [
  [0x02, 0x04, "fixed"],
  [0x0c, 0x0e, "label"],
  [0x10, 0x10, "function"],
  [0x11, 0x11, "fixed", "fixed"],
  [0x20, 0x22, "local"],
  [0x23, 0x26, "fixed"],
  [0x28, 0x3e, "fixed", "offset"],
  [0x41, 0x42, "constant"],
  [0xfc, 0xfd, "fixed"],
];
const [BR_TABLE, SIMD, LAST_SIMD_ACCESS] = [0x0e, 0xfd, 11];

/** Where the byte is that says most about an operand of this kind. */
const TELLING_STEP = { constant: 1, local: -1, offset: -1 };

const isOperand = (step) => typeof step === "string";
const verbatim = (bytes) => Array.from(bytes, (byte) => ({ steps: ["byte"], operands: [[byte]] }));
const decode = (leb128) => leb128.reduceRight((sum, byte) => sum * 128 + (byte & 127), 0);

/** Cuts a module into instructions and other tokens. One that is cut wrongly costs only size. */
function tokenise(module) {
  let at = 8;
  const number = () => {
    const start = at;
    while (module[at++] > 127);
    return [...module.subarray(start, at)];
  };
  const operand = (kind) => ({ steps: [kind], operands: [number()] });

  const instruction = () => {
    const opcode = module[at++];
    const [steps, operands] = [[opcode], []];
    const kinds = IMMEDIATES.find(([low, high]) => low <= opcode && opcode <= high)?.slice(2) ?? [];
    if (opcode === SIMD && module[at] <= LAST_SIMD_ACCESS) kinds.push("fixed", "offset");
    for (const kind of kinds) {
      if (kind !== "fixed") operands.push(number());
      steps.push(...(kind === "fixed" ? number() : [kind]));
    }
    const length = opcode === BR_TABLE ? decode(operands[0]) + 1 : 0;
    return [{ steps, operands }, ...Array.from({ length }, () => operand("label"))];
  };

  const body = () => {
    const size = operand("size");
    const [start, end] = [at, at + decode(size.operands[0])];
    for (let locals = 2 * decode(number()); locals > 0; locals--) number();
    const tokens = verbatim(module.subarray(start, at));
    while (at < end) tokens.push(...instruction());
    const overran = at > end;
    at = end;
    return [size, ...(overran ? verbatim(module.subarray(start, end)) : tokens)];
  };

  while (module[at++] !== CODE_SECTION) at = decode(number()) + at;
  number();
  const length = decode(number());
  const head = verbatim(module.subarray(0, at));
  return head.concat(Array.from({ length }, body).flat(), verbatim(module.subarray(at)));
}

function tally(keys) {
  const counts = new Map();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/** Gives the patterns, the list of them that makes the module, and its operands in order. */
function toPatterns(tokens) {
  const uses = tally(tokens.map(({ steps }) => steps.join()));
  const isTaken = (step) => FIRST_STREAM <= step && step <= LAST_STREAM;
  const kept = tokens.flatMap(({ steps, operands }) => {
    if (uses.get(steps.join()) >= MIN_PATTERN_USES && !steps.some(isTaken))
      return { steps, operands };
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
  const names = [...new Set(named.flat().filter(isOperand).map(streamOf))].sort();
  if (patterns.length > MAX_PATTERNS || FIRST_STREAM + names.length > LAST_STREAM)
    throw new Error("the module has too many kinds of instruction");
  const toByte = (step) => (isOperand(step) ? FIRST_STREAM + names.indexOf(streamOf(step)) : step);
  return named.map((steps) => steps.map(toByte));
}

/** Gives the module as deflated base64, where its list and each stream start in that, and its size. */
export async function pack(module) {
  let { patterns, list, operands } = toPatterns(tokenise(module));
  // A small module gains less from a pattern than the pattern takes.
  const count = Math.min(patterns.length + (module.length >> 11), MAX_PATTERNS);
  while (patterns.length < count) list = joinCommonest(patterns, list);
  patterns = assignStreams(patterns, list);

  const streams = [];
  let next = 0;
  for (const step of list.flatMap((pattern) => patterns[pattern])) {
    if (step < FIRST_STREAM || step > LAST_STREAM) continue;
    streams[step - FIRST_STREAM] ??= [];
    streams[step - FIRST_STREAM].push(...operands[next++]);
  }
  const table = patterns.flatMap((steps) => [steps.length, ...steps]);
  const parts = [table, list, ...Array.from(streams, (stream) => stream ?? [])];
  let end = 0;
  const starts = parts.slice(0, -1).map(({ length }) => (end += length));
  const options = { numiterations: 5, blocksplittingmax: 0 };
  const deflated = await zopfli.zlibAsync(Buffer.from(parts.flat()), options);
  return [Buffer.from(deflated).toString("base64"), starts, module.length];
}
