/** Pods that are terminating, or being evicted. */
import type { Cluster, Tally } from './cluster.ts';
import type { Task } from './task.ts';

/** A pod that is still there this long after its grace period, or after a refused eviction, is not counted on to leave. */
export const STUCK_AFTER = 60_000;

/** When a leaving pod counts as stuck, at the earliest. */
export const stuckAt = ({ goneBy, refusal }: Task, now: number): number =>
  (goneBy ?? ((refusal?.until ?? 0) > now ? -Infinity : now)) + STUCK_AFTER;

export class Leaving implements Tally {
  readonly tasks = new Set<Task>();

  count(task: Task, _node: unknown, sign: 1 | -1): void {
    if (task.state !== 'leaving') return;
    if (sign > 0) this.tasks.add(task);
    else this.tasks.delete(task);
  }
}

export const stuckPods = (cluster: Cluster, now: number): Task[] =>
  [...cluster.tally(Leaving).tasks].filter((task) => stuckAt(task, now) <= now);
