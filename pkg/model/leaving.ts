/** Pods that are terminating, or being evicted. */
import type { Cluster, Tally } from './cluster.ts';
import { afterStuckChange } from './consequences.ts';
import type { Task } from './task.ts';

/** A pod that is still there this long after its grace period, or whose eviction is refused for as long, is not counted on to leave. */
export const STUCK_AFTER = 60_000;

/** When a leaving pod counts as stuck, at the earliest. */
const stuckAt = ({ goneBy, refusal }: Task, now: number): number =>
  (goneBy ?? (refusal?.lasting && refusal.until > now ? -Infinity : now)) + STUCK_AFTER;

export const isStuck = (task: Task, now: number): boolean => stuckAt(task, now) <= now;

export class Leaving implements Tally {
  readonly tasks = new Set<Task>();
  readonly #wereStuck = new WeakSet<Task>();

  constructor(private readonly cluster: Cluster) {}

  count(task: Task, _node: unknown, sign: 1 | -1): void {
    if (task.state !== 'leaving') return;
    if (sign > 0) this.tasks.add(task);
    else this.tasks.delete(task);
  }

  /** Tells of pods that have become stuck, or ceased to be. Returns when the next one may. */
  review(now: number): number {
    let [next, hasChanged] = [Infinity, false];
    for (const task of this.tasks) {
      const time = stuckAt(task, now);
      if (time > now) next = Math.min(next, time);
      if (isStuck(task, now) === this.#wereStuck.has(task)) continue;
      if (!this.#wereStuck.delete(task)) this.#wereStuck.add(task);
      hasChanged = true;
    }
    if (hasChanged) afterStuckChange(this.cluster);
    return next;
  }
}

export const stuckPods = (cluster: Cluster, now: number): Task[] =>
  [...cluster.tally(Leaving).tasks].filter((task) => isStuck(task, now));
