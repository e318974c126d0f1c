/** The arithmetic of a cap on a queue, for the plugins that set one. */
import { describeAmount } from '../api/quantity.ts';
import type { Sample } from '../framework/hooks.ts';
import { promised } from '../framework/promises.ts';
import type { Session } from '../framework/session.ts';
import { permit, reject, type Vote } from '../framework/votes.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Pool } from '../model/pool.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Shortage } from '../model/wait.ts';

/** The reason for which a job waits while its queue has its share, and others want the rest. */
export const SHARE_USED = 'QueueShareUsed';

export interface Limit {
  /** The most that the queue may use. */
  of(resource: string): number;
  /** Its own cap. Where the limit is lower, the size of the cluster is the cause. */
  cap(resource: string): number;
  /** The pool that the cap comes from. */
  readonly pool?: Pool;
}

/** What a queue has, for the order of queues. When jobs are admitted, what it holds counts too. */
export const usedFor = ({ action }: Session, { account }: QueueInfo): Amounts =>
  action === 'enqueue' ? new Total().add(account.allocated).add(account.held) : account.allocated;

export const deservedSamples = (queue: QueueInfo, deserved: Amounts): Sample[] =>
  [...deserved].map(([resource, amount]) => ({
    name: 'rota_queue_deserved',
    help: "A queue's share of a resource, in cores, bytes or units.",
    labels: { queue: queue.name, resource },
    value: resource === 'cpu' ? amount / 1000 : amount,
  }));

/** Admission. What jobs use beyond their minimum does not count, since it can be taken back. */
export function admitWithin(queue: QueueInfo, limit: Limit, job: Job): Vote {
  const { account } = queue;
  const taken = (resource: string): number =>
    account.allocated.of(resource) - account.elastic.of(resource) + account.held.of(resource);
  return judge(queue, limit, job, job.unmet, taken, true);
}

/** Allocation. A gang needs room beside what runs and what is promised; an elastic member also leaves what others hold. */
export function allocateWithin(
  session: Session,
  queue: QueueInfo,
  limit: Limit,
  job: Job,
  charge: Amounts,
): Vote {
  const { account } = queue;
  const own = job.ready ? job.unmet : undefined;
  const kept = (resource: string): number => promised(session, job, account, resource);
  // The victims of an elastic member keep their admissions, which must not keep it out.
  const preempts = session.action === 'preempt' || session.cluster.nominees.has(job);
  const held = (resource: string): number =>
    preempts
      ? [...account.holders]
          .filter(({ priority }) => priority >= job.priority)
          .reduce((sum, { entry }) => sum + (entry!.held.get(resource) ?? 0), 0)
      : account.held.of(resource);
  const taken = (resource: string): number => {
    const ownHold = own?.get(resource) ?? 0;
    const yields = own && charge.get(resource)! > ownHold;
    return account.allocated.of(resource) + Math.max(kept(resource), yields ? held(resource) - ownHold : 0);
  };
  return judge(queue, limit, job, charge, taken, own !== undefined, kept);
}

function judge(
  queue: QueueInfo,
  limit: Limit,
  job: Job,
  wanted: Amounts,
  taken: (resource: string) => number,
  holdsCount: boolean,
  kept?: (resource: string) => number,
): Vote {
  const { account } = queue;
  const shortages: Shortage[] = [];
  for (const [resource, amount] of wanted) {
    const most = limit.of(resource);
    if (taken(resource) + amount > most)
      shortages.push({ account, resource, missing: () => taken(resource) + amount - most });
  }
  if (!shortages[0]) return permit();

  const overCap = shortages.find(
    ({ resource }) => taken(resource) + wanted.get(resource)! > limit.cap(resource),
  );
  const hopeless = shortages.find(({ resource }) => wanted.get(resource)! > limit.of(resource));
  const { resource } = hopeless ?? overCap ?? shortages[0];
  const text = (amount: number): string => describeAmount(resource, amount);
  const cap = limit.cap(resource);
  const { pool } = limit;
  const keptAmount = kept?.(resource) ?? 0;
  const others =
    keptAmount > 0
      ? `${text(keptAmount)} kept for jobs that are next`
      : `${text(account.held.of(resource) - (job.entry?.held.get(resource) ?? 0))} held by admitted jobs`;
  const bound =
    limit.of(resource) >= cap
      ? `cap ${text(cap)}${pool ? ` (${pool.figure})` : ''}`
      : `the cluster leaves it ${text(limit.of(resource))}${cap < Infinity ? ` of its cap of ${text(cap)}` : ''}`;
  const message =
    `queue "${queue.name}" has too little ${resource}${pool && !pool.live ? ' while its pool has no live figure' : ''}: ` +
    `${bound}, ${text(account.allocated.of(resource))} in use, ${others}, ${text(wanted.get(resource)!)} wanted`;
  // More nodes raise a live cap.
  const wantsNodes = !overCap || !!pool?.live;
  // A limit can shrink below a job that is admitted already.
  if (hopeless)
    return reject('QueueTooSmall', message, { hopeless: true, unplaceable: !!kept, retryOn: [], wantsNodes });
  return reject('QueueFull', message, {
    retryOn: ['quota'],
    wantsNodes,
    [holdsCount ? 'shortages' : 'overdrawn']: shortages,
  });
}
