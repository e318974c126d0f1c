import type { Claim, NodeInfo } from './node.ts';
import type { Task } from './task.ts';

/** Keeps room on a node for a task of a job, against all but higher priorities. */
export function nominationOf({ job, shape }: Task, node: NodeInfo): Claim {
  return { job: job!, node, shape, yieldsTo: (other) => other.job!.priority > job!.priority };
}
