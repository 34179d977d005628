/** A wasm module as `build.js` packs it: one character for each byte, and the character of each value. */
export type Embedded = readonly [text: string, alphabet: string];

/**
 * Gives a function that compiles a module on first use. It is part of this script, so that `keySlot`
 * need not wait for it and no bundler has to be told where it is.
 */
export function loader(
  [text, alphabet]: Embedded,
  init: (source: { module: Uint8Array<ArrayBuffer> }) => unknown,
): () => void {
  let isLoaded = false;
  return () => {
    if (isLoaded) return;
    const [values, module] = [new Uint8Array(0x800), new Uint8Array(text.length)];
    for (let value = 0; value < 256; value++) values[alphabet.charCodeAt(value)] = value;
    for (let i = 0; i < module.length; i++) module[i] = values[text.charCodeAt(i)] as number;
    init({ module });
    isLoaded = true;
  };
}
