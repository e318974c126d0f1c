/** Shares the cluster between queues by weight, within their caps and above their guarantees. */
import { z } from 'zod';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { type Amounts, dominantShare, Total } from '../model/amounts.ts';
import { withoutModels } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Limit } from '../quota/ledger.ts';
import { capLimit, capOf, cappedPath, divisible, isModel, usable } from '../quota/scope.ts';
import { limitOf, treeLimits } from '../quota/shares.ts';
import { treeOf } from '../quota/tree.ts';
import { assure, confine, type Taker, waterFill, withinPools } from '../quota/water-fill.ts';
import { deservedSamples, judge, limitSamples, objection, queueHooks, usedFor } from './limits.ts';
import { halfLifeOf, lendingHooks } from './past.ts';

/** `root`, and a queue that is cut off from it, have no place in the tree, and take jobs all the same. */
function looseLimits(session: Session, queue: QueueInfo): Limit[] {
  const left = (resource: string): number =>
    Math.max(0, session.cluster.capacity.of(resource) - treeOf(session).root.granted.of(resource));
  return cappedPath(queue).map((each) => capLimit(session, each, each === queue ? left : undefined));
}

function ownLimit(session: Session, queue: QueueInfo): Limit {
  const branch = treeOf(session).branches.get(queue);
  return branch ? limitOf(session, branch, true) : looseLimits(session, queue)[0]!;
}

function limitsOf(job: Job, session: Session): Limit[] {
  const branch = treeOf(session).branches.get(job.queue!);
  return branch ? treeLimits(session, branch, job) : looseLimits(session, job.queue!);
}

function leavesOf({ cluster: { queues } }: Session): QueueInfo[] {
  const inner = new Set(queues.list.flatMap((queue) => queue.path.slice(1)));
  return queues.list.filter((queue) => !inner.has(queue) || queue.jobs > 0);
}

/** Makes a function that gives each leaf's weight, floor and ceiling in a resource, within its ancestors' guarantees and caps. */
function takersOf(session: Session, leaves: readonly QueueInfo[]) {
  const limits = leaves.map((queue) => ownLimit(session, queue));
  const pools = leaves.map((queue) => session.pool(queue));
  const under = new Map<QueueInfo, number[]>();
  for (const [index, queue] of leaves.entries()) {
    for (const parent of cappedPath(queue).slice(1))
      (under.get(parent) ?? under.set(parent, []).get(parent)!).push(index);
  }
  const parents = [...under.keys()].sort((a, b) => b.path.length - a.path.length);
  const indexOf = new Map(parents.length > 0 ? leaves.map((queue, index) => [queue, index]) : []);
  return (resource: string, demandOf: (queue: QueueInfo) => number): Taker[] => {
    const wants = leaves.map((queue, index) => ({
      weight: queue.weight,
      floor: under.has(queue) ? 0 : (queue.guarantee.get(resource) ?? 0),
      ceiling: Math.min(demandOf(queue), limits[index]!.of(resource)),
    }));
    const takers = withinPools(wants, pools, resource);
    for (const parent of parents) {
      const [below, guarantee] = [under.get(parent)!, parent.guarantee.get(resource)];
      confine(takers, below, capOf(session, parent, resource));
      if (guarantee) assure(takers, below.concat(indexOf.get(parent) ?? []), guarantee);
    }
    return takers;
  };
}

function computeShares(session: Session): Map<QueueInfo, Map<string, number>> {
  const { accounts, queues } = session.cluster;
  const leaves = leavesOf(session);
  const takersIn = takersOf(session, leaves);
  const shares = new Map(leaves.map((queue) => [queue, new Map<string, number>()]));
  const guaranteed = queues.list.flatMap((queue) => [...queue.guarantee.keys()]);
  for (const resource of new Set([...accounts.all.demand.keys(), ...guaranteed])) {
    // Weights divide the plain total: which model a waiting job would take is not known.
    if (isModel(session, resource)) continue;
    // The account of a parent that has jobs too includes its children. So its share must.
    const below = new Total();
    for (const { path, account } of queues.list)
      if (shares.has(path[1]!))
        below.set(path[1]!.name, below.of(path[1]!.name) + account.demand.of(resource));
    const takers = takersIn(resource, ({ name, account }) => account.demand.of(resource) - below.of(name));
    for (const [index, amount] of waterFill(divisible(session, resource), takers).entries()) {
      for (const queue of leaves[index]!.path) {
        const share = shares.get(queue);
        share?.set(resource, (share.get(resource) ?? 0) + Math.round(amount));
      }
    }
  }
  return shares;
}

const shareOf = (queue: QueueInfo, session: Session) => session.memo(computeShares).get(queue);

const load = (queue: QueueInfo, session: Session): number =>
  queue.object
    ? dominantShare(
        withoutModels(session.cluster.supply.flavors, usedFor(session, queue)),
        shareOf(queue, session)!,
      )
    : 0;

/** What each queue would get if all wanted all. Its share of the moment would let a lone queue borrow nothing. */
function sharesByWeight(session: Session): Map<QueueInfo, Amounts> {
  const { supply } = session.cluster;
  const leaves = leavesOf(session);
  const takersIn = takersOf(session, leaves);
  const shares = leaves.map((queue) => [queue, new Map<string, number>()] as const);
  for (const resource of withoutModels(supply.flavors, supply.capacity).keys()) {
    const takers = takersIn(resource, () => Infinity);
    for (const [index, amount] of waterFill(usable(supply, resource), takers).entries())
      shares[index]![1].set(resource, Math.floor(amount));
  }
  return new Map(shares);
}

export const proportion = definePlugin({
  name: 'proportion',
  description:
    'Shares the cluster between queues by weight, within their capability and above their guarantee.',
  args: z.strictObject({
    'half-life': halfLifeOf(
      'Room beyond the shares goes first to the queue that has borrowed least for its weight',
    ),
  }),
  create(args) {
    const lending = lendingHooks(args['half-life'], {
      shares: sharesByWeight,
      rivals: (a, b) => [a, b],
      owed: shareOf,
      weight: (queue) => queue.weight,
    });
    return {
      ...lending,
      ...queueHooks(limitsOf),
      queueOrder: (a, b, session) => b.priority - a.priority || load(a, session) - load(b, session),
      // A queue below its share may pass it by one gang, or two queues could each be too small for their only job.
      overused(job, charge, session) {
        const { account } = job.queue!;
        const share = shareOf(job.queue!, session)!;
        // Shares know nothing of what a job turns out to take only as it is placed, such as an alternative device.
        const isDemanded = (resource: string) =>
          job.requested.has(resource) || job.minResources.has(resource);
        // A share that meets the whole demand refuses only pods that have no place, and would hide that cause.
        const isShort = (resource: string) => (share.get(resource) ?? 0) < account.demand.of(resource);
        const of = (resource: string): number =>
          isDemanded(resource) && isShort(resource) && !isModel(session, resource)
            ? Math.max(1, share.get(resource) ?? 0)
            : Infinity;
        return objection(
          judge(
            session,
            [{ kind: 'share', account, name: account.name, of, base: (each) => divisible(session, each) }],
            job,
            charge,
            session.placementStage,
          ),
        );
      },
      queueShare: shareOf,
      queueDeserved: shareOf,
      metrics: (session) => [
        ...[...session.memo(computeShares)].flatMap(([queue, share]) => [
          ...deservedSamples(queue, share),
          ...limitSamples(session, queue, ownLimit(session, queue)),
        ]),
        ...(lending.metrics?.(session) ?? []),
      ],
    };
  },
});
