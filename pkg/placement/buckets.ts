/** Small indexes over watched objects. */
import type { Objects } from '../model/kinds.ts';

/** Sets by name, with no empty set left behind. */
export class Buckets<T> extends Map<string, Set<T>> {
  file(name: string, item: T, sign: 1 | -1): void {
    const bucket = this.get(name);
    if (sign > 0) bucket ? bucket.add(item) : this.set(name, new Set([item]));
    else if (bucket?.delete(item) && bucket.size === 0) this.delete(name);
  }

  sizeOf(names: readonly string[]): number {
    return names.reduce((sum, name) => sum + (this.get(name)?.size ?? 0), 0);
  }
}

/** The items with equal keys, in the order of the first of each. */
export function divide<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  const parts = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!parts.get(key)?.push(item)) parts.set(key, [item]);
  }
  return [...parts.values()];
}

/** Makes a function that keeps what `build` makes of some objects, until one of them changes. */
export function derived<T, Made>(build: (objects: Iterable<T>) => Made): (objects: Objects<T>) => Made {
  const kept = new WeakMap<Objects<T>, { version: number; made: Made }>();
  return (objects) => {
    const { version } = objects;
    if (kept.get(objects)?.version !== version) kept.set(objects, { version, made: build(objects.values()) });
    return kept.get(objects)!.made;
  };
}
