/** Which jobs can starve, and for which of their pods. */
import { neededTasks } from '../../framework/place-group.ts';
import type { Session } from '../../framework/session.ts';
import { isWantedElsewhere } from '../../model/account.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import { unitsOf, withinMinimum } from '../../model/minimum.ts';
import type { Task } from '../../model/task.ts';
import { readNotes } from './notes.ts';

/** The pods that would complete its gang. Once that is placed, those that its `minResources` cover, such as a driver's executors. */
export function awaitedTasks(session: Session, job: Job): readonly Task[] {
  if (!job.ready) return neededTasks(session, job);
  if (job.unmet.size === 0 || job.minimumOutOfReach) return [];
  return unitsOf(job, withinMinimum(job, session.pendingInOrder(job))).flat();
}

export const hasItsMinimum = (session: Session, job: Job): boolean =>
  job.ready && awaitedTasks(session, job).length === 0;

/** Other jobs have the room or the quota that it needs. One without pods can lack only quota. */
export const isCrowdedOut = (session: Session, job: Job): boolean =>
  !!job.group &&
  job.contends &&
  !hasItsMinimum(session, job) &&
  (job.lacks('present') === 0 || !!job.wait?.shortages);

export function waitingSince(session: Session, job: Job): number {
  if (!job.ready) return job.record.brokenSince ?? job.createdAt;
  return awaitedTasks(session, job).reduce((first, { createdAt }) => Math.min(first, createdAt), Infinity);
}

/**
 * Room that is kept idle for a queue that has its share would be taken from the others. But a holder keeps the room
 * that it has, or the jobs that its reservation lets in would cost it what has drained, time and again.
 */
export function hasItsShare(session: Session, job: Job): boolean {
  if (job.ready || readNotes(job).nodes?.length) return false;
  const isContended = (resource: string): boolean =>
    resource !== 'pods' && isWantedElsewhere(session.cluster.accounts.all, job.queue!.account, resource);
  const charge = new Map([...job.requested].filter(([resource]) => isContended(resource)));
  return (
    charge.size > 0 &&
    session.tiers.all('overused').some((hook) => hook(job, charge, session).verdict === 'reject')
  );
}

/** One whose reservation has expired goes to the end of the line, or two that can never start would take turns for ever. */
export function inLine(a: Job, b: Job): number {
  const since = (job: Job): number => readNotes(job).notBefore ?? job.createdAt;
  return b.priority - a.priority || since(a) - since(b) || bySeniority(a, b);
}
