/** Shares pods, or subgroups, out over the domains below one, so that they span as few as they can. */
import type { Domain } from './tree.ts';

export interface Sizes {
  /** How many fit in the domain. */
  room(domain: Domain): number;
  /** Negative if `a` should be filled before `b`, when they have equal room. */
  compare(a: Domain, b: Domain): number;
  /** The domains that hold members already, each with its distance in rank. They are filled first. */
  readonly held: ReadonlyMap<Domain, number>;
}

/**
 * A domain for each of `count` items, neighbours together. The roomiest children are filled until one can take
 * all that are left, and of those that can, the tightest does. What no child can take stays with the domain.
 */
export function split(domain: Domain, count: number, sizes: Sizes): Domain[] {
  const { room, compare, held } = sizes;
  const open = domain.children.filter((child) => room(child) > 0);
  const used = open.filter((child) => held.has(child)).sort((a, b) => held.get(a)! - held.get(b)!);
  const unused = open.filter((child) => !held.has(child)).sort((a, b) => room(b) - room(a) || compare(a, b));
  const shares: Domain[][] = [];
  let left = count;
  while (left > 0) {
    const tightest = unused.findLast((child) => room(child) >= left);
    const child =
      used.shift() ?? (tightest ? unused.find((each) => room(each) === room(tightest)) : unused.shift());
    if (!child) break;
    shares.push(split(child, Math.min(left, room(child)), sizes));
    left -= shares.at(-1)!.length;
  }
  return [...shares.flat(), ...new Array<Domain>(left).fill(domain)];
}
