/** Small generators. */
import fc from 'fast-check';

export const between = (min, max) => fc.integer({ min, max });
export const oneOf = (...values) => fc.constantFrom(...values);

/** Present in one of `n` cases. */
export const oneIn = (n, value = fc.constant(true)) =>
  fc.oneof({ weight: n - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: value });

/** A step names its object by position, so it stays valid when shrinking removes earlier steps. */
export const position = fc.nat(11);
export const pick = (items, index) => items[index % items.length];
