/** Keeps a task out of the room that other jobs have claimed. */
import type { Amounts } from '../model/amounts.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import type { Filter } from './rules.ts';

export const CLAIMED = 'with room that is kept for another job';

/** What the node lacks for the task, beside the claims that do not yield to it. */
export function lackOn(node: NodeInfo, task: Task, now: number): Amounts {
  const binding = [...node.claims].filter((claim) => claim.job !== task.job && !claim.yieldsTo(task, now));
  const lack = new Map<string, number>();
  for (const [resource, amount] of task.shape.requests) {
    let missing = amount - node.meter(resource).free;
    for (const claim of binding) missing += claim.shape.requests.get(resource) ?? 0;
    if (missing > 0) lack.set(resource, missing);
  }
  return lack;
}

export function claimsFilter(task: Task, now: number): Filter {
  return { reason: CLAIMED, allows: (node) => node.claims.size === 0 || lackOn(node, task, now).size === 0 };
}
