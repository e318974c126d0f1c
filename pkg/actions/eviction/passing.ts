/**
 * A job may evict while a higher priority of its queue waits, which could make no room for itself. That one must not
 * get the room by way of the other. If it is beyond the share, two queues would then reclaim from each other without end.
 */
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { isWantedElsewhere } from '../../model/account.ts';
import { type Amounts, excess, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { hasPassed, isNominated, needs } from '../../model/reservation.ts';
import { beyondShare, commitmentOf } from './borrowing.ts';
import type { Right, Victim } from './victims.ts';

/** The waiting jobs of each queue, the highest priority last. */
function linesOf({ cluster }: Session): Map<Job['queue'], Job[]> {
  const lines = new Map<Job['queue'], Job[]>();
  for (const job of cluster.waiting) if (!lines.get(job.queue)?.push(job)) lines.set(job.queue, [job]);
  for (const line of lines.values()) line.sort((a, b) => a.priority - b.priority);
  return lines;
}

/** Elastic members do not count: they can neither take reserved room nor preempt. */
const waitsForMinimum = (job: Job): boolean =>
  job.contends &&
  !isNominated(job) &&
  (!job.ready || job.pendingTasks().some(({ shape }) => needs(job, shape.charge)));

/** For a job that evicts: notes the highest priority of its queue that still waits. */
export function notePassed(session: Session, transaction: Transaction, job: Job): void {
  const line = session.memo(linesOf).get(job.queue) ?? [];
  const known = Math.max(job.priority, job.record.passedPriority ?? -Infinity);
  const top = (): number => line.at(-1)?.priority ?? -Infinity;
  while (top() > known && !waitsForMinimum(line.at(-1)!)) line.pop();
  if (top() > known) transaction.record(job, { passedPriority: top() });
}

/** With `freed` gone, the job would still raise its queue's use to more than a share that other queues could reclaim. */
export function invitesReclaim(session: Session, job: Job, charge: Amounts, freed: Amounts): boolean {
  if (!session.actions.includes('reclaim')) return false;
  const { all } = session.cluster.accounts;
  const growth = excess(commitmentOf(job, charge), freed);
  const isOverdrawn = (queue: QueueInfo): boolean =>
    [...beyondShare(session, queue, job, growth, false)].some(
      ([resource, isBeyond]) => isBeyond && isWantedElsewhere(all, queue.account, resource),
    );
  return job.queue!.path.slice(0, -1).some(isOverdrawn);
}

export interface Choice {
  readonly victims: readonly Victim[];
  /** What the preemptor is to be charged. */
  readonly charge?: Amounts;
}

/** What `choose` gives under the right. If that would invite a reclaim, it chooses again, and spares those that passed the job. */
export function keepingReclaims<T extends Choice>(
  session: Session,
  job: Job,
  right: Right,
  choose: (right: Right) => T | undefined,
): T | undefined {
  const choice = choose(right);
  if (!choice?.victims.some((victim) => hasPassed(victim.job, job))) return choice;
  const freed = new Total();
  for (const { pods } of choice.victims)
    for (const { assignment } of pods.values()) freed.add(assignment!.charge);
  if (!invitesReclaim(session, job, choice.charge!, freed)) return choice;
  return choose({
    ...right,
    allows: (victim, ...rest) => !hasPassed(victim, job) && right.allows(victim, ...rest),
  });
}
