/** Shares the cluster between queues by weight, within their caps and above their guarantees. */
import { describeAmount } from '../api/quantity.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { abstain, reject } from '../framework/votes.ts';
import { dominantShare, Total } from '../model/amounts.ts';
import type { QueueInfo } from '../model/queue.ts';
import { admitWithin, allocateWithin, type Limit } from './quota.ts';
import { waterFill } from './water-fill.ts';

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
    shares.set(queue, {
      limit: { cap, of: (resource) => Math.min(cap(resource), left(resource)) },
      deserved: new Map(),
    });
  }
  for (const resource of new Set([...books.all.demand.keys(), ...guaranteed.keys()])) {
    const claimants = leaves.map((queue) => ({
      weight: queue.weight,
      floor: queue.guarantee.get(resource) ?? 0,
      ceiling: Math.min(queue.account.demand.of(resource), shares.get(queue)!.limit.of(resource)),
    }));
    const amounts = waterFill(capacity.of(resource), claimants);
    for (const [index, queue] of leaves.entries())
      shares.get(queue)!.deserved.set(resource, Math.round(amounts[index]!));
  }
  return shares;
}

const shareOf = (queue: QueueInfo, session: Session): Share => session.memo(computeShares).get(queue)!;

/** What the queue has, as a part of what it deserves. When jobs are admitted, what it holds counts too. */
function load(queue: QueueInfo, session: Session): number {
  if (!queue.object) return 0;
  const { allocated, held } = queue.account;
  const has = session.action === 'enqueue' ? new Total().add(allocated).add(held) : allocated;
  return dominantShare(has, shareOf(queue, session).deserved);
}

export const proportion = definePlugin({
  name: 'proportion',
  description:
    'Shares the cluster between queues by weight, within their capability and above their guarantee.',
  create: () => ({
    queueOrder: (a, b, session) => b.priority - a.priority || load(a, session) - load(b, session),
    jobEnqueueable: (job, session) => admitWithin(job.queue!, shareOf(job.queue!, session).limit, job),
    allocatable: (job, charge, session) =>
      allocateWithin(job.queue!, shareOf(job.queue!, session).limit, job, charge),
    // A queue below its share may pass it by one gang. Otherwise two queues could each be too small for their only job.
    overused(job, charge, session) {
      const queue = job.queue!;
      const { deserved } = shareOf(queue, session);
      for (const resource of charge.keys()) {
        const used = queue.account.allocated.of(resource);
        const share = deserved.get(resource) ?? 0;
        if (used === 0 || used < share) continue;
        const amounts = `it deserves ${describeAmount(resource, share)} and uses ${describeAmount(resource, used)}`;
        const message = `queue "${queue.name}" has its share of ${resource}: ${amounts}, and other queues want the rest`;
        return reject('QueueShareUsed', message, { retryOn: ['quota'], wantsNodes: true });
      }
      return abstain;
    },
    metrics: (session) =>
      [...session.memo(computeShares)].flatMap(([queue, { deserved }]) =>
        [...deserved].map(([resource, amount]) => ({
          name: 'rota_queue_deserved',
          help: "A queue's share of a resource, in cores, bytes or units.",
          labels: { queue: queue.name, resource },
          value: resource === 'cpu' ? amount / 1000 : amount,
        })),
      ),
  }),
});
