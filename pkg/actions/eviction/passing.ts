/**
 * A job may reclaim while a higher priority of its queue waits, which the queue's share is too small for. That one
 * must not get the room by way of the other: two queues would then reclaim from each other without end.
 */
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { excess, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { hasPassed } from '../../model/reservation.ts';
import { beyondShare } from './borrowing.ts';
import type { Plan } from './plan.ts';
import type { Right } from './victims.ts';

/** The highest priority that waits in each queue. */
function topPriorities({ cluster }: Session): Map<Job['queue'], number> {
  const top = new Map<Job['queue'], number>();
  for (const { queue, priority, contends, ready, count } of cluster.waiting)
    if (contends && (!ready || count.pending > 0) && priority > (top.get(queue) ?? -Infinity))
      top.set(queue, priority);
  return top;
}

/** A job that reclaims passes all that wait. One that preempts such a job takes over its room on the same terms. */
export function notePassed(
  session: Session,
  transaction: Transaction,
  job: Job,
  victims: Plan['victims'],
): void {
  let top = -Infinity;
  for (const { job: victim } of victims) {
    const passed =
      victim.queue === job.queue ? victim.record.passedPriority : session.memo(topPriorities).get(job.queue);
    top = Math.max(top, passed ?? top);
  }
  if (top > Math.max(job.priority, job.record.passedPriority ?? -Infinity))
    transaction.record(job, { passedPriority: top });
}

/** The plan evicts a job that has passed the preemptor, and raises their queue's use to more than its share. */
export function undoesReclaim(session: Session, preemptor: Job, { victims, charge }: Plan): boolean {
  if (!victims.some(({ job }) => hasPassed(job, preemptor))) return false;
  const freed = new Total();
  for (const { pods } of victims) for (const { assignment } of pods.values()) freed.add(assignment!.charge);
  const growth = excess(charge!, freed);
  return preemptor
    .queue!.path.slice(0, -1)
    .some((queue) => [...beyondShare(session, queue, preemptor, growth, false).values()].includes(true));
}

export const sparingReclaimers = (right: Right, preemptor: Job): Right => ({
  ...right,
  allows: (victim, freed, lacking) => !hasPassed(victim, preemptor) && right.allows(victim, freed, lacking),
});
