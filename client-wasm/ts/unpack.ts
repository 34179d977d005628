// Undoes `pack.js` and `tokens.js`, which describe the format.

/** The steps that are no byte of the module. Each has a stream, and a twin of that. */
const OPEN = 0xc5;
const CLOSE = OPEN + 1;
const LAST_OF_BYTES = CLOSE + 5;
const STREAMS = 48;

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

/** `lengths` are those of the patterns, of their list and of each stream, in the inflated data. */
export type Packed = [base64: string, lengths: number[], moduleSize: number, totalSize: number];

/** Gives the wasm module, and the text that follows it. */
export async function unpack([base64, lengths, moduleSize, size]: Packed): Promise<
  [Uint8Array<ArrayBuffer>, string]
> {
  // A `Blob` would take a trip to another process, and a `Response` is slow to load in Node.
  const { readable, writable } = new DecompressionStream("deflate");
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  writer.write(fromBase64(base64)).then(() => writer.close());
  const data = new Uint8Array(size);
  for (let end = 0; ; ) {
    const { value } = await reader.read();
    if (!value) break;
    data.set(value, end);
    end += value.length;
  }
  const bytes = expand(data, lengths);
  return [bytes.subarray(0, moduleSize), new TextDecoder().decode(bytes.subarray(moduleSize))];
}

/** `data` has the size of the result. */
function expand(data: Uint8Array, lengths: number[]): Uint8Array<ArrayBuffer> {
  let sum = 0;
  let [list = 0, ...next] = lengths.map((length) => {
    sum += length;
    return sum;
  });
  const patterns: number[] = [];
  for (let at = 0; at < list; at += (data[at] as number) + 1) patterns.push(at);
  const module = new Uint8Array(data.length);
  for (let end = 0, body = 0; end < module.length; list++) {
    let at = patterns[data[list] as number] as number;
    for (let steps = data[at] as number; steps > 0; steps--) {
      const step = data[++at] as number;
      if (step < OPEN || step >= OPEN + STREAMS) {
        module[end++] = step;
      } else if (step > CLOSE) {
        module[end] = data[(next[step - OPEN] as number)++] as number;
        while ((module[end++] as number) > 127 && step > LAST_OF_BYTES)
          module[end] = data[(next[step - OPEN + STREAMS] as number)++] as number;
      } else if (step === OPEN) {
        body = end += 3;
      } else {
        const size = end - body;
        module.set([size | 128, (size >> 7) | 128, size >> 14], body - 3);
      }
    }
  }
  return module;
}
