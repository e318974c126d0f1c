/** Max-min fair shares. */
import { type Amounts, dominantShare } from '../model/amounts.ts';
import type { Pool } from '../model/pool.ts';
import { usable } from './scope.ts';

export interface Taker {
  readonly weight: number;
  /** It gets at least `floor`, and above that no more than `ceiling`. */
  readonly floor: number;
  readonly ceiling: number;
}

/** Shares out `total` by weight. What one taker cannot take goes to the others. Shares are in order, and not rounded. */
export function waterFill(total: number, takers: readonly Taker[]): number[] {
  const level = waterLevel(total, takers);
  return takers.map(({ weight, floor, ceiling }) => Math.max(floor, Math.min(ceiling, weight * level)));
}

/** What a taker of weight 1 gets, floors and ceilings aside. Infinity if all reach their ceilings. */
function waterLevel(total: number, takers: readonly Taker[]): number {
  let left = total - takers.reduce((sum, { floor }) => sum + floor, 0);
  if (takers.reduce((sum, { floor, ceiling }) => sum + Math.max(0, ceiling - floor), 0) <= Math.max(0, left))
    return Infinity;
  if (left <= 0) return 0;
  // As the level rises, each taker starts to fill at one mark and stops at another.
  const marks = takers
    .filter(({ floor, ceiling }) => ceiling > floor)
    .flatMap(({ weight, floor, ceiling }) => [
      { level: floor / weight, weight },
      { level: Math.min(ceiling, floor + total) / weight, weight: -weight },
    ])
    .sort((a, b) => a.level - b.level);
  let level = 0;
  let filling = 0;
  for (const mark of marks) {
    const needed = (mark.level - level) * filling;
    if (needed >= left) return level + left / filling;
    left -= needed;
    level = mark.level;
    filling += mark.weight;
  }
  return level;
}

/** Lowers the ceilings of the takers at these indexes, so that together they take no more than `total`. */
export function confine(takers: Taker[], members: readonly number[], total: number): void {
  const amounts = waterFill(
    total,
    members.map((index) => takers[index]!),
  );
  for (const [at, index] of members.entries()) takers[index] = { ...takers[index]!, ceiling: amounts[at]! };
}

/** Raises the floors of the takers at these indexes to `total` together. What none can take is kept for them all the same. */
export function assure(takers: Taker[], members: readonly number[], total: number): void {
  const wants = members.map((index) => takers[index]!);
  const used = waterFill(total, wants);
  const kept = waterFill(
    total,
    wants.map(({ weight }, at) => ({ weight, floor: used[at]!, ceiling: Infinity })),
  );
  for (const [at, index] of members.entries()) takers[index] = { ...wants[at]!, floor: kept[at]! };
}

/** The takers, with those that draw on one pool confined to it. */
export function withinPools(
  takers: readonly Taker[],
  pools: readonly (Pool | undefined)[],
  resource: string,
): Taker[] {
  const lowered = [...takers];
  for (const pool of new Set(pools))
    if (pool)
      confine(
        lowered,
        [...pools.keys()].filter((index) => pools[index] === pool),
        usable(pool, resource),
      );
  return lowered;
}

/**
 * Raises the dominant shares of all demands evenly, each until it is met or a resource that it needs
 * runs out. Shares are measured against `whole`. Returns the dominant share that each gets.
 */
export function fillDominant(whole: Amounts, available: Amounts, demands: readonly Amounts[]): number[] {
  const users = demands.map((demand) => ({ demand, share: dominantShare(demand, whole) }));
  const left = new Map([...available].filter(([resource]) => resource !== 'pods'));
  let rising = users.filter(({ share }) => share > 0);
  for (;;) {
    let [scarce, lowest] = ['', Infinity];
    for (const [resource, total] of left) {
      const takers = rising.flatMap(({ demand, share }) => {
        const ceiling = demand.get(resource);
        return ceiling ? { weight: ceiling / share, floor: 0, ceiling } : [];
      });
      const level = waterLevel(total, takers);
      if (level < lowest) [scarce, lowest] = [resource, level];
    }
    if (lowest === Infinity) return users.map(({ share }) => share);
    for (const each of rising.filter(({ demand }) => demand.get(scarce))) {
      const part = Math.min(1, lowest / each.share);
      each.share *= part;
      for (const [resource, amount] of each.demand)
        if (left.has(resource)) left.set(resource, left.get(resource)! - part * amount);
    }
    rising = rising.filter(({ demand }) => !demand.get(scarce));
  }
}
