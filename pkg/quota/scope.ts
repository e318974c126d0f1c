/** What limits and shares are worked out from. A session is one. */
import { ROOT_QUEUE } from '../api/names.ts';
import type { Amounts } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { Pool } from '../model/pool.ts';
import type { QueueInfo } from '../model/queue.ts';
import { isNominated } from '../model/reservation.ts';
import type { Ledger, Limit } from './ledger.ts';

export interface Scope {
  readonly cluster: Cluster;
  readonly ledger: Ledger;
  /** @internal The free room on nodes that the rules of all of Rota's pods exclude. */
  readonly outOfReach: Amounts;
  capability(queue: QueueInfo): Amounts;
  pool(queue: QueueInfo): Pool | undefined;
  /** @internal */
  retryUnless(job: Job, key: string, holds: () => boolean): void;
}

/** The capacity that pods of other schedulers leave. */
export const usable = ({ capacity, foreign }: Pick<Pool, 'capacity' | 'foreign'>, resource: string): number =>
  Math.max(0, capacity.of(resource) - (foreign?.of(resource) ?? 0));

/** What shares divide: the room that Rota's pods can use. */
export const divisible = ({ cluster, outOfReach }: Scope, resource: string): number =>
  Math.max(0, usable(cluster.supply, resource) - (outOfReach.get(resource) ?? 0));

/** Without them, two drivers in different queues could each take the room of the other's executors. */
export function supplyLimits(scope: Scope, queue: QueueInfo): Limit[] {
  const pool = scope.pool(queue);
  // A preemptor that has no pool has planned with the nodes of all pools.
  const isCountedOn =
    pool && [...scope.cluster.reserving].some((job) => isNominated(job) && !scope.pool(job.queue!));
  return (isCountedOn ? [pool, undefined] : [pool]).map((each) => supplyLimit(scope, each));
}

function supplyLimit(scope: Scope, pool: Pool | undefined): Limit {
  const { cluster } = scope;
  const { capacity, used } = pool ?? cluster;
  return {
    kind: 'supply',
    account: cluster.accounts.all,
    name: pool?.name ?? cluster.accounts.all.name,
    of: (resource) => (cluster.accounts.all.owed.has(resource) ? capacity.of(resource) : Infinity),
    used: (resource) => used.of(resource),
    covers: (holder) => scope.pool(holder.queue!) === pool,
  };
}

export const isModel = ({ cluster }: Scope, resource: string): boolean =>
  !!cluster.supply.flavors?.plainOf(resource);

export const capOf = (scope: Scope, queue: QueueInfo, resource: string): number =>
  scope.capability(queue).get(resource) ?? Infinity;

/** A queue's cap. `left` is what the cluster leaves it, if that counts too. */
export function capLimit(
  scope: Scope,
  queue: QueueInfo,
  left?: (resource: string) => number,
  base = (resource: string): number => capOf(scope, queue, resource),
): Limit {
  const pool = scope.pool(queue);
  // Without a live figure the capability alone counts, so that a pool can scale up from no nodes.
  const of =
    left && pool?.live !== false ? (resource: string) => Math.min(base(resource), left(resource)) : base;
  return { kind: 'cap', account: queue.account, name: `queue "${queue.name}"`, pool, base, of };
}

/**
 * A Volcano Job has no pods to ask for nodes until it is admitted. So one at a time may pass the live cap
 * of a pool, if the queue's `spec.capability` says that the pool can grow that far.
 */
export function mayAskForNodes(scope: Scope, job: Job): boolean {
  const { account, capability } = job.queue!;
  const pool = job.ownedByJob && job.tasks.size === 0 ? scope.pool(job.queue!) : undefined;
  if (!pool?.live) return false;
  const ahead = pool.accounts.find(({ holders }) => holders.size > 0);
  if (ahead) {
    scope.retryUnless(job, `holders of ${ahead.name}`, () => ahead.holders.size > 0);
    return false;
  }
  return [...job.unmet].every(([resource, amount]) => {
    const most = capability.get(resource) ?? pool.capacity.of(resource);
    return account.allocated.of(resource) + amount <= most;
  });
}

/** The queue, and those of its ancestors whose caps bind it. That of `root` stands for the cluster. */
export const cappedPath = (queue: QueueInfo): QueueInfo[] =>
  queue.path.filter((each) => each === queue || each.name !== ROOT_QUEUE);

/** The most that a queue could have: the least of its cap, those above it, and the cluster. */
export const reachOf = (scope: Scope, queue: QueueInfo): Amounts =>
  new Map(
    [...scope.cluster.capacity].map(([resource, offered]) => [
      resource,
      Math.min(offered, ...cappedPath(queue).map((each) => capOf(scope, each, resource))),
    ]),
  );
