/** What a Job must wait for before it can ask for admission. */

import type { Namespace } from '../../api/core.ts';
import { ROOT_QUEUE } from '../../api/names.ts';
import type { Queue } from '../../api/scheduling.ts';
import { queueIn } from '../../api/tenancy.ts';
import type { Blueprint } from './blueprint.ts';
import { claimsOf } from './claims.ts';
import type { Observed } from './run.ts';

export interface Surroundings {
  namespace?: Namespace;
  queue(name: string): Queue | undefined;
  hasChildren(queue: string): boolean;
  hasClaim(name: string): boolean;
}

export function obstacleTo(job: Blueprint, around: Surroundings): Observed['obstacle'] {
  const missing = claimsOf(job).find((claim) => !claim.spec && !around.hasClaim(claim.name));
  if (missing) return { reason: 'PVCError', message: `PersistentVolumeClaim ${missing.name} does not exist` };
  return queueObstacle(queueIn(around.namespace, job.spec.queue), around);
}

export function queueObstacle(
  name: string,
  around: Pick<Surroundings, 'hasChildren'> & {
    queue(name: string): { status?: { state?: string } } | undefined;
  },
): Observed['obstacle'] {
  const queue = around.queue(name);
  // The group can wait for it, and so keep the Job's place in line.
  if (!queue) return { reason: 'QueueNotFound', message: `queue ${name} does not exist`, passable: true };
  if (name === ROOT_QUEUE || around.hasChildren(name)) {
    return {
      reason: 'QueueNotLeaf',
      message: `queue ${name} is a parent of other queues, and only a leaf runs jobs`,
    };
  }
  const state = queue.status?.state ?? 'Open';
  return state === 'Open' ? undefined : { reason: 'QueueNotOpen', message: `queue ${name} is ${state}` };
}
