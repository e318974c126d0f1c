import type { Claim, NodeInfo } from './node.ts';
import type { Task } from './task.ts';

/** The reason for which a job waits while the room that is promised to it is being freed. */
export const AWAITS_VICTIMS = 'WaitingForVictims';

/** Only such a job may take what is promised to another. A victim never is one, whatever its priority. */
export const outranks = (job: Claim['job'], nominee: Claim['job']): boolean =>
  job.queue === nominee.queue && job.priority > nominee.priority;

/** Keeps room on a node for a task of a job, against all but higher priorities of its own queue. */
export function nominationOf({ job, shape }: Task, node: NodeInfo): Claim {
  return { job: job!, node, shape, yieldsTo: (other) => outranks(other.job!, job!) };
}
