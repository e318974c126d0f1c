/** Shares the cluster between queues by weight, within their caps and above their guarantees. */
import { describeAmount } from '../api/quantity.ts';
import { definePlugin } from '../framework/plugin.ts';
import { promised } from '../framework/promises.ts';
import type { Session } from '../framework/session.ts';
import { abstain, reject, type Vote } from '../framework/votes.ts';
import { type Amounts, dominantShare, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { Fifo } from './fifo.ts';
import { admitWithin, allocateWithin, deservedSamples, type Limit, SHARE_USED, usedFor } from './quota.ts';
import { waterFill, withinPools } from './water-fill.ts';

interface Share {
  readonly limit: Limit;
  readonly deserved: Map<string, number>;
}

function computeShares(session: Session): Map<QueueInfo, Share> {
  const { queues, capacity, books } = session.cluster;
  const parents = new Set(queues.list.flatMap((queue) => queue.path.slice(1)));
  const leaves = queues.list.filter((queue) => !parents.has(queue) || queue.jobs > 0);
  const guaranteed = new Total();
  for (const queue of leaves) guaranteed.add(queue.guarantee);

  const shares = new Map<QueueInfo, Share>();
  for (const queue of leaves) {
    const capability = session.capability(queue);
    const cap = (resource: string): number => capability.get(resource) ?? Infinity;
    const left = (resource: string): number =>
      Math.max(0, capacity.of(resource) - guaranteed.of(resource)) +
      Math.min(queue.guarantee.get(resource) ?? 0, capacity.of(resource));
    const pool = session.pool(queue);
    // Without a live figure the capability alone counts, so that a pool can scale up from no nodes.
    const of =
      pool && !pool.live ? cap : (resource: string): number => Math.min(cap(resource), left(resource));
    shares.set(queue, { limit: { pool, cap, of }, deserved: new Map() });
  }
  const pools = leaves.map((queue) => shares.get(queue)!.limit.pool);
  for (const resource of new Set([...books.all.demand.keys(), ...guaranteed.keys()])) {
    const claimants = leaves.map((queue) => ({
      weight: queue.weight,
      floor: queue.guarantee.get(resource) ?? 0,
      ceiling: Math.min(queue.account.demand.of(resource), shares.get(queue)!.limit.of(resource)),
    }));
    const amounts = waterFill(capacity.of(resource), withinPools(claimants, pools, resource));
    for (const [index, queue] of leaves.entries())
      shares.get(queue)!.deserved.set(resource, Math.round(amounts[index]!));
  }
  return shares;
}

const shareOf = (queue: QueueInfo, session: Session): Share => session.memo(computeShares).get(queue)!;

const load = (queue: QueueInfo, session: Session): number =>
  queue.object ? dominantShare(usedFor(session, queue), shareOf(queue, session).deserved) : 0;

/** A queue below its share may pass it by one gang. Otherwise two queues could each be too small for their only job. */
function overused(job: Job, charge: Amounts, session: Session): Vote {
  const { account } = job.queue!;
  const { deserved } = shareOf(job.queue!, session);
  // Pods have been evicted for a nominee, so it starts even if the shares have moved since.
  for (const resource of session.cluster.nominees.has(job) ? [] : charge.keys()) {
    const share = deserved.get(resource) ?? 0;
    const taken = (): number => account.allocated.of(resource) + promised(session, job, account, resource);
    const missing = (): number => taken() - Math.max(0, share - 1);
    if (missing() <= 0) continue;
    const text = (amount: number): string => describeAmount(resource, amount);
    const used = account.allocated.of(resource);
    const kept = taken() > used ? `, ${text(taken() - used)} more is kept for jobs that are next` : '';
    const message = `${account.name} has its share of ${resource}: it deserves ${text(share)} and uses ${text(used)}${kept}, and other queues want the rest`;
    const overdrawn = [{ account, resource, missing }];
    return reject(SHARE_USED, message, { retryOn: ['quota'], wantsNodes: true, overdrawn });
  }
  return abstain;
}

export const proportion = definePlugin({
  name: 'proportion',
  description:
    'Shares the cluster between queues by weight, within their capability and above their guarantee.',
  create() {
    const fifo = new Fifo();
    const limitOf = (job: Job, session: Session): Limit => shareOf(job.queue!, session).limit;
    const deservedBy = (queue: QueueInfo, session: Session) =>
      session.memo(computeShares).get(queue)?.deserved;
    return {
      sessionClose: (session) => fifo.release(session),
      queueOrder: (a, b, session) => b.priority - a.priority || load(a, session) - load(b, session),
      jobEnqueueable: (job, session) =>
        fifo.vote(job, 'admission', session, admitWithin(job.queue!, limitOf(job, session), job)),
      allocatable: (job, charge, session) =>
        fifo.vote(
          job,
          'placement',
          session,
          allocateWithin(session, job.queue!, limitOf(job, session), job, charge),
        ),
      overused,
      queueShare: deservedBy,
      queueDeserved: deservedBy,
      metrics: (session) =>
        [...session.memo(computeShares)].flatMap(([queue, { deserved }]) => deservedSamples(queue, deserved)),
    };
  },
});
