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

/** The items by their keys, in the order of the first of each. */
export function groupBy<T, Key>(items: readonly T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export const divide = <T>(items: readonly T[], keyOf: (item: T) => string): T[][] => [
  ...groupBy(items, keyOf).values(),
];

/** Makes a function that keeps what `build` makes of some objects, until one of them changes. */
export function derived<T, Made>(build: (objects: Iterable<T>) => Made): (objects: Objects<T>) => Made {
  const kept = new WeakMap<Objects<T>, { version: number; made: Made }>();
  return (objects) => {
    const { version } = objects;
    if (kept.get(objects)?.version !== version) kept.set(objects, { version, made: build(objects.values()) });
    return kept.get(objects)!.made;
  };
}
