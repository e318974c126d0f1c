export interface Claimant {
  readonly weight: number;
  /** It gets at least `floor`, and above that no more than `ceiling`. */
  readonly floor: number;
  readonly ceiling: number;
}

/** Shares out `total` by weight. What one claimant cannot take goes to the others. Shares are in order, and not rounded. */
export function waterFill(total: number, claimants: readonly Claimant[]): number[] {
  const at = (level: number, { weight, floor, ceiling }: Claimant): number =>
    Math.max(floor, Math.min(ceiling, weight * level));
  // As the level rises, each claimant starts to fill at one mark and stops at another.
  const marks = claimants
    .filter(({ floor, ceiling }) => ceiling > floor)
    .flatMap(({ weight, floor, ceiling }) => [
      { level: floor / weight, weight },
      { level: Math.min(ceiling, floor + total) / weight, weight: -weight },
    ])
    .sort((a, b) => a.level - b.level);
  let left = total - claimants.reduce((sum, { floor }) => sum + floor, 0);
  let level = 0;
  let filling = 0;
  for (const mark of left > 0 ? marks : []) {
    const needed = (mark.level - level) * filling;
    if (needed >= left) return claimants.map((claimant) => at(level + left / filling, claimant));
    left -= needed;
    level = mark.level;
    filling += mark.weight;
  }
  return claimants.map((claimant) =>
    left > 0 ? Math.max(claimant.floor, claimant.ceiling) : claimant.floor,
  );
}
