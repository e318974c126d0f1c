/** Keeps a task out of the room that other jobs have claimed. */
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import type { Filter } from './rules.ts';

export function claimsFilter(task: Task, now: number): Filter {
  const allows = (node: NodeInfo): boolean => {
    if (node.claims.size === 0) return true;
    const binding = [...node.claims].filter((claim) => claim.job !== task.job && !claim.yieldsTo(task, now));
    for (const [resource, amount] of task.shape.requests) {
      const claimed = binding.reduce((sum, claim) => sum + (claim.shape.requests.get(resource) ?? 0), 0);
      if (amount + claimed > node.meter(resource).free) return false;
    }
    return true;
  };
  return { reason: 'with room that is kept for another job', allows };
}
