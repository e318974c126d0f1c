export const STEPS = 300;

/** For each name, the mean of a value in each step of the run. */
export class Series extends Map<string, number[]> {
  /** `from` and `to` count in steps. */
  add(name: string, value: number, from: number, to: number): void {
    const means = this.get(name) ?? this.set(name, new Array(STEPS).fill(0)).get(name)!;
    for (let step = Math.floor(from); step < Math.min(to, STEPS); step++)
      means[step]! += value * (Math.min(to, step + 1) - Math.max(from, step));
  }

  total(name: string): number {
    return this.get(name)?.reduce((sum, mean) => sum + mean, 0) ?? 0;
  }

  /** Its part of the whole over the run. */
  partOf(whole: Series, name: string): number {
    return Number((this.total(name) / (whole.total(name) || 1)).toFixed(6));
  }

  /** The same for each step. */
  partsOf(whole: Series, name: string): number[] {
    return whole.get(name)!.map((all, step) => all && (this.get(name)?.[step] ?? 0) / all);
  }
}
