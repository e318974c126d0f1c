/** Shares the cluster between queues by weight, within their caps and above their guarantees. */
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { dominantShare, Total } from '../model/amounts.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Limit } from '../quota/ledger.ts';
import { capLimit, capOf, cappedPath, usable } from '../quota/scope.ts';
import { confine, waterFill, withinPools } from '../quota/water-fill.ts';
import { deservedSamples, judge, limitSamples, objection, queueHooks, usedFor } from './limits.ts';

/** For each queue that takes jobs, its own limit and then its ancestors' caps. */
function computeLimits(session: Session): Map<QueueInfo, Limit[]> {
  const { queues, capacity } = session.cluster;
  const parents = new Set(queues.list.flatMap((queue) => queue.path.slice(1)));
  const leaves = queues.list.filter((queue) => !parents.has(queue) || queue.jobs > 0);
  const guaranteed = leaves.reduce((sum, queue) => sum.add(queue.guarantee), new Total());
  const limitsOf = (queue: QueueInfo): Limit[] => {
    const left = (resource: string): number =>
      Math.max(0, capacity.of(resource) - guaranteed.of(resource)) +
      Math.min(queue.guarantee.get(resource) ?? 0, capacity.of(resource));
    return cappedPath(queue).map((each) => capLimit(session, each, each === queue ? left : undefined));
  };
  return new Map(leaves.map((queue) => [queue, limitsOf(queue)]));
}

function computeShares(session: Session): Map<QueueInfo, Map<string, number>> {
  const { supply, accounts } = session.cluster;
  const limits = session.memo(computeLimits);
  const leaves = [...limits.keys()];
  const pools = leaves.map((queue) => session.pool(queue));
  const under = new Map<QueueInfo, number[]>();
  for (const [index, queue] of leaves.entries()) {
    for (const parent of cappedPath(queue).slice(1))
      (under.get(parent) ?? under.set(parent, []).get(parent)!).push(index);
  }
  const parents = [...under.keys()].sort((a, b) => b.path.length - a.path.length);
  const shares = new Map(leaves.map((queue) => [queue, new Map<string, number>()]));
  const guaranteed = leaves.flatMap((queue) => [...queue.guarantee.keys()]);
  for (const resource of new Set([...accounts.all.demand.keys(), ...guaranteed])) {
    const wants = leaves.map((queue) => ({
      weight: queue.weight,
      floor: queue.guarantee.get(resource) ?? 0,
      ceiling: Math.min(queue.account.demand.of(resource), limits.get(queue)![0]!.of(resource)),
    }));
    const takers = withinPools(wants, pools, resource);
    for (const parent of parents) confine(takers, under.get(parent)!, capOf(session, parent, resource));
    for (const [index, amount] of waterFill(usable(supply, resource), takers).entries())
      shares.get(leaves[index]!)!.set(resource, Math.round(amount));
  }
  return shares;
}

const shareOf = (queue: QueueInfo, session: Session) => session.memo(computeShares).get(queue);

const load = (queue: QueueInfo, session: Session): number =>
  queue.object ? dominantShare(usedFor(session, queue), shareOf(queue, session)!) : 0;

export const proportion = definePlugin({
  name: 'proportion',
  description:
    'Shares the cluster between queues by weight, within their capability and above their guarantee.',
  create: () => ({
    ...queueHooks((job, session) => session.memo(computeLimits).get(job.queue!)!),
    queueOrder: (a, b, session) => b.priority - a.priority || load(a, session) - load(b, session),
    // A queue below its share may pass it by one gang, or two queues could each be too small for their only job.
    overused(job, charge, session) {
      const { account } = job.queue!;
      const share = shareOf(job.queue!, session)!;
      const of = (resource: string): number => Math.max(1, share.get(resource) ?? 0);
      return objection(
        judge(
          session,
          [{ kind: 'share', account, name: account.name, of }],
          job,
          charge,
          session.placementStage,
        ),
      );
    },
    queueShare: shareOf,
    queueDeserved: shareOf,
    metrics: (session) =>
      [...session.memo(computeShares)].flatMap(([queue, share]) => [
        ...deservedSamples(queue, share),
        ...limitSamples(session, queue, session.memo(computeLimits).get(queue)![0]!),
      ]),
  }),
});
