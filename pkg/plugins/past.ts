/** What `fairshare`, `capacity` and `proportion` make of past use. */
import { formatDuration } from '../api/time.ts';
import type { Hooks } from '../framework/hooks.ts';
import { modelsFor } from '../framework/models.ts';
import { duration } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { type Amounts, dominantShare, excess } from '../model/amounts.ts';
import { judgedPart, withoutModels } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import { addTo, scale } from '../model/past-use.ts';
import { QueueInfo } from '../model/queue.ts';
import { usedFor } from './limits.ts';

export const halfLifeOf = (what: string) =>
  duration
    .optional()
    .describe(`${what}, and use that is this old counts half. Unset or 0s: the past does not count.`);

/** For how long `whole` was had, in effect. Rounded to a tenth of a second, so that use long ago ends in a tie. */
export function pastShare(seconds: Amounts, whole: Amounts): number {
  const offered = new Map([...seconds].filter(([resource]) => whole.get(resource)));
  return Math.round(10 * dominantShare(offered, whole)) / 10;
}

/** The steady share that would have come to this. */
export const asShare = (seconds: number, halfLife: number): number => (1000 * seconds * Math.LN2) / halfLife;

export const percent = (share: number): string => `${Number((100 * share).toFixed(1))}%`;

/** Only the resources that have a share are judged. A queue with no share at all borrows all that it uses. */
function beyond({ cluster }: Session, queue: QueueInfo, has: Amounts, share: Amounts): Amounts {
  const { flavors } = cluster.supply;
  const judged = share.size > 0 ? judgedPart(flavors, queue.deserved, has) : withoutModels(flavors, has);
  const over = [...excess(judged, share)];
  return new Map(
    over.filter(([resource]) => resource !== 'pods' && (share.size === 0 || share.has(resource))),
  );
}

export interface Lending {
  /** The queues that count as borrowers, each with the share beyond which it borrows. */
  shares(session: Session): ReadonlyMap<QueueInfo, Amounts>;
  /** The siblings that stand for two queues when they are compared. */
  rivals(a: QueueInfo, b: QueueInfo, session: Session): readonly (QueueInfo | undefined)[];
  /** What a queue is owed now, if that is not its entry in `shares`. */
  owed?(queue: QueueInfo, session: Session): Amounts | undefined;
  weight?(queue: QueueInfo): number;
}

/** What the job's next turn would add: the rest of its gang, or one more member. */
function nextTurnOf(job: Job): Amounts {
  if (!job.ready && job.unmet.size > 0) return job.unmet;
  return scale(job.requested, Math.min(1, Math.max(1, job.lacks('placed')) / job.count.pending));
}

/** A job within its queue's share goes first. Among the others, that of the queue that has borrowed least. */
export function lendingHooks(halfLife: number | undefined, lending: Lending): Hooks {
  if (!halfLife) return {};
  const { shares, rivals, owed, weight } = lending;
  const borrowed = ({ cluster, now }: Session, { name }: QueueInfo): number =>
    pastShare(cluster.past.decayed(halfLife, now).of(name, undefined, now), cluster.capacity);
  const ranks = (): Map<QueueInfo, number> => new Map();
  /** Negative while the job is within the queue's share. */
  const rank = (queue: QueueInfo, job: Job, session: Session): number => {
    const share = owed?.(queue, session) ?? session.memo(shares).get(queue);
    const isWithin = (charge: Amounts): boolean =>
      !share || beyond(session, queue, addTo(new Map(usedFor(session, queue)), charge), share).size === 0;
    const next = nextTurnOf(job);
    const { flavors } = session.cluster.supply;
    const models = flavors?.isAskedBy(next) ? modelsFor(session, flavors, job.pendingTasks().slice(-1)) : [];
    if (models.length > 0 ? models.some((model) => isWithin(flavors!.on(model, next))) : isWithin(next))
      return -1;
    const known = session.memo(ranks);
    if (!known.has(queue)) known.set(queue, borrowed(session, queue) / (weight?.(queue) ?? 1));
    return known.get(queue)!;
  };
  const lately = (session: Session, queue: QueueInfo): number => asShare(borrowed(session, queue), halfLife);
  return {
    sessionClose: ({ cluster, now }) => void cluster.past.decayed(halfLife, now),
    queuesBorrow: (session) =>
      new Map(
        [...session.memo(shares)].map(([queue, share]) => [
          queue,
          beyond(session, queue, queue.account.allocated, share),
        ]),
      ),
    queueTurn(a, b, session) {
      if (a.queue!.priority !== b.queue!.priority) return 0;
      const [one, other] = rivals(a.queue!, b.queue!, session);
      return one && other ? rank(one, a, session) - rank(other, b, session) : 0;
    },
    explain(about, session) {
      const queue = about instanceof QueueInfo ? about : about.queue;
      if (!queue || !session.memo(shares).has(queue)) return [];
      const part = percent(lately(session, queue));
      return [
        `queue "${queue.name}" has lately borrowed ${part} of the cluster (half-life ${formatDuration(halfLife)})`,
      ];
    },
    metrics: (session) =>
      [...session.memo(shares).keys()].map((queue) => ({
        name: 'rota_queue_past_borrowing',
        help: 'The dominant share of the cluster that a queue has borrowed, averaged with the half-life.',
        labels: { queue: queue.name },
        value: lately(session, queue),
      })),
  };
}
