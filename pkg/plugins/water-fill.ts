/** Max-min fair shares. */
import { type Amounts, dominantShare } from '../model/amounts.ts';
import type { Pool } from '../model/pool.ts';

export interface Claimant {
  readonly weight: number;
  /** It gets at least `floor`, and above that no more than `ceiling`. */
  readonly floor: number;
  readonly ceiling: number;
}

/** Shares out `total` by weight. What one claimant cannot take goes to the others. Shares are in order, and not rounded. */
export function waterFill(total: number, claimants: readonly Claimant[]): number[] {
  const level = waterLevel(total, claimants);
  return claimants.map(({ weight, floor, ceiling }) => Math.max(floor, Math.min(ceiling, weight * level)));
}

/** What a claimant of weight 1 gets, floors and ceilings aside. Infinity if all reach their ceilings. */
function waterLevel(total: number, claimants: readonly Claimant[]): number {
  let left = total - claimants.reduce((sum, { floor }) => sum + floor, 0);
  if (
    claimants.reduce((sum, { floor, ceiling }) => sum + Math.max(0, ceiling - floor), 0) <= Math.max(0, left)
  )
    return Infinity;
  if (left <= 0) return 0;
  // As the level rises, each claimant starts to fill at one mark and stops at another.
  const marks = claimants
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

/** Lowers the ceilings of claimants that draw on one pool, so that together they claim no more than it has. */
export function withinPools(
  claimants: readonly Claimant[],
  pools: readonly (Pool | undefined)[],
  resource: string,
): Claimant[] {
  const lowered = [...claimants];
  for (const pool of new Set(pools)) {
    if (!pool) continue;
    const members = [...pools.keys()].filter((index) => pools[index] === pool);
    const amounts = waterFill(
      pool.capacity.of(resource),
      members.map((index) => claimants[index]!),
    );
    for (const [at, index] of members.entries())
      lowered[index] = { ...claimants[index]!, ceiling: amounts[at]! };
  }
  return lowered;
}

/**
 * Raises the dominant shares of all demands evenly, each until it is met or a resource that it needs
 * runs out. Shares are measured against `whole`. Returns the dominant share that each gets.
 */
export function fillDominant(whole: Amounts, available: Amounts, demands: readonly Amounts[]): number[] {
  const claims = demands.map((demand) => ({ demand, share: dominantShare(demand, whole) }));
  const left = new Map([...available].filter(([resource]) => resource !== 'pods'));
  let rising = claims.filter(({ share }) => share > 0);
  for (;;) {
    let [scarce, lowest] = ['', Infinity];
    for (const [resource, total] of left) {
      const claimants = rising.flatMap(({ demand, share }) => {
        const ceiling = demand.get(resource);
        return ceiling ? { weight: ceiling / share, floor: 0, ceiling } : [];
      });
      const level = waterLevel(total, claimants);
      if (level < lowest) [scarce, lowest] = [resource, level];
    }
    if (lowest === Infinity) return claims.map(({ share }) => share);
    for (const claim of rising.filter(({ demand }) => demand.get(scarce))) {
      const part = Math.min(1, lowest / claim.share);
      claim.share *= part;
      for (const [resource, amount] of claim.demand)
        if (left.has(resource)) left.set(resource, left.get(resource)! - part * amount);
    }
    rising = rising.filter(({ demand }) => !demand.get(scarce));
  }
}
