/** Arithmetic on amounts of resources. */
import { describeAmount } from '../api/quantity.ts';

/** Resource names to integer amounts. A missing name is zero. */
export type Amounts = ReadonlyMap<string, number>;

export const NOTHING: Amounts = new Map();

/** A running sum that stays exact: past the range of exact doubles, it is kept as a bigint too. */
export class Total extends Map<string, number> {
  #large: Map<string, bigint> | undefined;

  of(resource: string): number {
    return this.get(resource) ?? 0;
  }

  add(amounts: Amounts, sign = 1): this {
    if (amounts.size === 0) return this;
    for (const [resource, amount] of amounts) {
      const before = this.of(resource);
      let after = before + sign * amount;
      const largest = Math.max(Math.abs(after), Math.abs(sign * amount));
      if (largest > Number.MAX_SAFE_INTEGER || this.#large?.has(resource)) {
        this.#large ??= new Map();
        const exact = (this.#large.get(resource) ?? BigInt(before)) + BigInt(sign) * BigInt(amount);
        after = Number(exact);
        if (Number.isSafeInteger(after)) this.#large.delete(resource);
        else this.#large.set(resource, exact);
      }
      if (after === 0) this.delete(resource);
      else this.set(resource, after);
    }
    return this;
  }
}

/** For each resource, how far `amounts` exceeds `other`. */
export function excess(amounts: Amounts, other: Amounts): Amounts {
  if (other.size === 0) return amounts;
  let result: Map<string, number> | undefined;
  for (const [resource, amount] of amounts) {
    const over = amount - (other.get(resource) ?? 0);
    if (over <= 0) continue;
    result ??= new Map();
    result.set(resource, over);
  }
  return result ?? NOTHING;
}

/** For each resource, the larger of the two. */
export const atLeast = (amounts: Amounts, other: Amounts): Amounts =>
  new Total().add(amounts).add(excess(other, amounts));

export function sameAmounts(a: Amounts, b: Amounts): boolean {
  if (a === b) return true;
  if (a.size !== b.size) return false;
  for (const [resource, amount] of a) if (b.get(resource) !== amount) return false;
  return true;
}

/** The largest fraction of `whole` that `part` takes of any resource. The number of pods does not count. */
export function dominantShare(part: Amounts, whole: Amounts): number {
  let share = 0;
  for (const [resource, amount] of part) {
    if (resource === 'pods') continue;
    const available = whole.get(resource);
    share = Math.max(share, available ? amount / available : 1);
  }
  return share;
}

const MAX_DESCRIBED = 6;

/** For messages: `cpu 2, memory 4Gi`. */
export function describeAmounts(amounts: Amounts): string {
  const parts = [...amounts]
    .filter(([resource]) => resource !== 'pods')
    .map(([resource, amount]) => `${resource} ${describeAmount(resource, amount)}`)
    .sort();
  return parts.slice(0, MAX_DESCRIBED).join(', ') + (parts.length > MAX_DESCRIBED ? ', …' : '') || 'nothing';
}
