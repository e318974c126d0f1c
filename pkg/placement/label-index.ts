/** Finds the few selectors that could match some labels, without trying them all. */
import type { LabelSelector, StringMap } from '../api/core.ts';
import { Buckets } from './buckets.ts';

/** Stands for every value of a label. No label can have it. */
export const ANY = '*';

/** A label that whatever a selector matches must carry, with one of these values. */
export interface Anchor {
  readonly key: string;
  readonly values: readonly string[];
}

export function anchorsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Anchor[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, values: [value] })),
    ...matchExpressions.flatMap(({ key, operator, values = [] }) => {
      if (operator === 'In') return { key, values: [...new Set(values)] };
      return operator === 'Exists' ? { key, values: [ANY] } : [];
    }),
  ];
}

/** The first of those with the lowest cost. */
export function cheapest(anchors: readonly Anchor[], cost: (anchor: Anchor) => number): Anchor {
  return anchors.reduce((best, anchor) => (cost(anchor) < cost(best) ? anchor : best));
}

export class LabelIndex<T> {
  readonly #byKey = new Map<string, Buckets<T>>();

  get empty(): boolean {
    return this.#byKey.size === 0;
  }

  file({ key, values }: Anchor, item: T, sign: 1 | -1): void {
    const buckets = this.#byKey.get(key) ?? new Buckets();
    for (const value of values) buckets.file(value, item, sign);
    if (buckets.size > 0) this.#byKey.set(key, buckets);
    else this.#byKey.delete(key);
  }

  /** How many items are filed under it. */
  load({ key, values }: Anchor): number {
    return this.#byKey.get(key)?.sizeOf(values) ?? 0;
  }

  /** The items filed under these labels, or under the empty key with `scope` as its value. */
  candidates(labels: StringMap, scope = ''): T[] {
    const found: T[] = [];
    const collect = (key: string, value: string): void => {
      const buckets = this.#byKey.get(key);
      if (!buckets) return;
      for (const item of buckets.get(value) ?? []) found.push(item);
      for (const item of buckets.get(ANY) ?? []) found.push(item);
    };
    collect('', scope);
    for (const key in labels) collect(key, labels[key]!);
    return found;
  }
}
