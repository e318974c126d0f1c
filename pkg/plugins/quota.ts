/** The arithmetic of a cap on a queue, for the plugins that set one. */
import { describeAmount } from '../api/quantity.ts';
import { permit, reject, type Vote } from '../framework/votes.ts';
import type { Amounts } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Shortage } from '../model/wait.ts';

export interface Limit {
  /** The most that the queue may use. */
  of(resource: string): number;
  /** Its own cap. Where the limit is lower, the size of the cluster is the cause. */
  cap(resource: string): number;
}

/** Admission. What jobs use beyond their minimum does not count, since it can be taken back. */
export function admitWithin(queue: QueueInfo, limit: Limit, job: Job): Vote {
  const { account } = queue;
  const taken = (resource: string): number =>
    account.allocated.of(resource) - account.elastic.of(resource) + account.held.of(resource);
  return judge(queue, limit, job.unmet, taken, true);
}

/** Allocation. A gang needs room beside what runs; an elastic member also leaves what others hold. */
export function allocateWithin(queue: QueueInfo, limit: Limit, job: Job, charge: Amounts): Vote {
  const { account } = queue;
  const own = job.ready ? job.unmet : undefined;
  const taken = (resource: string): number => {
    const ownHold = own?.get(resource) ?? 0;
    const yields = own && charge.get(resource)! > ownHold;
    return account.allocated.of(resource) + (yields ? account.held.of(resource) - ownHold : 0);
  };
  return judge(queue, limit, charge, taken, own !== undefined);
}

function judge(
  queue: QueueInfo,
  limit: Limit,
  wanted: Amounts,
  taken: (resource: string) => number,
  holdsCount: boolean,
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
  const bound =
    limit.of(resource) >= cap
      ? `cap ${text(cap)}`
      : `the cluster leaves it ${text(limit.of(resource))}${cap < Infinity ? ` of its cap of ${text(cap)}` : ''}`;
  const message =
    `queue "${queue.name}" has too little ${resource}: ${bound}, ${text(account.allocated.of(resource))} in use, ` +
    `${text(account.held.of(resource))} held by admitted jobs, ${text(wanted.get(resource)!)} wanted`;
  const wantsNodes = !overCap;
  if (hopeless) return reject('QueueTooSmall', message, { hopeless: true, retryOn: [], wantsNodes });
  return reject('QueueFull', message, {
    retryOn: ['quota'],
    wantsNodes,
    shortages: holdsCount ? shortages : undefined,
  });
}
