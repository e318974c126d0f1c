/** Types for arguments that nest, or that are one of a few words. */
import { z } from 'zod';
import { canonical } from '../framework/config-reader.ts';
import { number } from '../framework/plugin.ts';
import { unknownWord } from '../framework/suggest.ts';

export const weight = number(z.number().min(0).max(1e9));

/** A map with these keys, in any letter case. Left out or empty, it has their defaults. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  const respell = (value: unknown, context: z.RefinementCtx): unknown => {
    if (typeof value !== 'object' || Array.isArray(value)) return value;
    const entries = Object.entries(value ?? {}).map(([key, each]) => {
      const known = canonical(key, keys);
      if (!known) context.addIssue({ code: 'custom', path: [key], message: unknownWord('key', key, keys) });
      return [known, each];
    });
    return Object.fromEntries(entries);
  };
  return z.preprocess(respell, z.object(shape, 'expected "key: value" lines')).prefault({});
}

/** One of these words, in any letter case. */
export const oneOf = <const Word extends string>(what: string, words: readonly Word[]) =>
  z.unknown().transform((value, context) => {
    const word = canonical(String(value), words);
    if (!word) context.addIssue(unknownWord(what, String(value), words));
    return (word as Word | undefined) ?? z.NEVER;
  });
