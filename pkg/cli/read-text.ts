import { closeSync, openSync, readSync, statSync } from 'node:fs';

const CHUNK = 2 ** 16;

/** Reads a file, or standard input for `-`. A pipe has no size to ask for, so reading stops at the limit. */
export function readText(file: string, mebibytes: number): string {
  const limit = mebibytes * 2 ** 20;
  const tooLarge = new Error(`${file === '-' ? 'stdin' : file}: larger than the limit of ${mebibytes} MiB`);
  if (file !== '-' && statSync(file).size > limit) throw tooLarge;
  const descriptor = file === '-' ? 0 : openSync(file, 'r');
  const decoder = new TextDecoder();
  const chunk = Buffer.alloc(CHUNK);
  let text = '';
  try {
    for (let total = 0; total <= limit; ) {
      const length = readSync(descriptor, chunk);
      text += decoder.decode(chunk.subarray(0, length), { stream: length > 0 });
      if (length === 0) return text;
      total += length;
    }
    throw tooLarge;
  } finally {
    if (file !== '-') closeSync(descriptor);
  }
}
