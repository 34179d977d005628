// Cuts a wasm module into tokens for `pack.js`. What is cut in the wrong place costs only size.
//
// A token has steps and operands. A step is a byte, or the kind of the next operand. An operand is
// a number in LEB128, with two exceptions: see `BYTE_KINDS` and `SIZE_BYTES`.

/** The kinds of operand that are one byte. */
export const BYTE_KINDS = ["other", "text", "count", "low", "high"];

/** A function's size is left out. `open` keeps this much room for it, and `close` writes it. */
const SIZE_BYTES = 3;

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
const CODE_SECTION = 10;
/** The third byte of an address in the data, which follows the stack: see `.cargo/config.toml`. */
const DATA_PAGE = 0x0e;

const decode = (leb128) => leb128.reduceRight((sum, byte) => sum * 128 + (byte & 127), 0);
const encode = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...encode(value >> 7)]);
const single = (kind, operand) => ({ steps: [kind], operands: [operand] });

export const verbatim = (bytes) => Array.from(bytes, (byte) => single("other", [byte]));

/** Tells texts, pointers and small numbers apart. */
function tokeniseData(data) {
  const isText = new Uint8Array(data.length);
  for (const { 0: run, index } of data.toString("latin1").matchAll(/[\n -~]{4,}/g))
    isText.fill(1, index, index + run.length);
  const tokens = [];
  for (let at = 0; at < data.length; at += tokens.at(-1).steps.length) {
    const [low, high, third, last] = data.subarray(at, at + 4);
    if (third === DATA_PAGE && last === 0)
      tokens.push({ steps: ["low", "high", third, last], operands: [[low], [high]] });
    else if (low > 0 && high === 0 && third === 0 && last === 0)
      tokens.push({ steps: ["count", 0, 0, 0], operands: [[low]] });
    else tokens.push(single(isText[at] ? "text" : "other", [low]));
  }
  return tokens;
}

/** Gives the tokens, and the size of the module that they make. */
export function tokenise(module) {
  let at = 8;
  const number = () => {
    const start = at;
    while (module[at++] > 127);
    return [...module.subarray(start, at)];
  };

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
    return [{ steps, operands }, ...Array.from({ length }, () => single("label", number()))];
  };

  let bodiesSize = 0;
  const body = () => {
    const size = decode(number());
    const [start, end] = [at, at + size];
    for (let locals = 2 * decode(number()); locals > 0; locals--) number();
    let tokens = verbatim(module.subarray(start, at));
    while (at < end) tokens.push(...instruction());
    if (at > end) tokens = verbatim(module.subarray(start, end));
    at = end;
    bodiesSize += SIZE_BYTES + size;
    return [single("open", []), ...tokens, single("close", [])];
  };

  while (module[at++] !== CODE_SECTION) at = decode(number()) + at;
  const before = module.subarray(0, at);
  number();
  const count = number();
  const bodies = Array.from({ length: decode(count) }, body).flat();
  const head = [...before, ...encode(count.length + bodiesSize), ...count];
  const data = module.subarray(at);
  return {
    tokens: verbatim(head).concat(bodies, tokeniseData(data)),
    size: head.length + bodiesSize + data.length,
  };
}
