/** The changes of phase that follow from a job's pods. Admission and requeue are decided by actions. */
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { type JobRecord, PODS_MISSED, PODS_MISSING, withNote } from '../model/record.ts';
import { isNominated } from '../model/reservation.ts';
import { podsDueAt } from './gates.ts';

/** What changes when a job hands back its admission. */
export const BACK_TO_PENDING = { phase: 'Pending', admittedAt: undefined, brokenSince: undefined } as const;

function phaseOf(job: Job): JobRecord['phase'] {
  const { phase, count } = job;
  const confirmed = count.bound + count.running;
  if (job.active + count.pending + count.gated === 0) {
    const finished = (job.succeeded?.size ?? 0) + (job.ownedByJob ? 0 : count.failed);
    if (phase === 'Completed' || finished >= job.minMember) return 'Completed';
  }
  if (confirmed > 0 && job.lacks('confirmed') === 0) return 'Running';
  if (confirmed > 0 && (phase === 'Running' || phase === 'Unknown')) return 'Unknown';
  // A job keeps its admission while its pods are replaced, and one with pods on nodes has it in fact.
  return job.active > 0 || (job.admitted && !job.excludedBy) ? 'Inqueue' : 'Pending';
}

function recordOf(job: Job, now: number): JobRecord {
  const { record, count } = job;
  const phase = phaseOf(job);
  const settled = phase === 'Running' || phase === 'Completed';
  const partial = !settled && count.bound + count.running > 0;
  const brokenSince = partial ? (record.brokenSince ?? (job.ready ? undefined : now)) : undefined;
  const stamped = phase === 'Pending' || phase === 'Completed' || record.admittedAt !== undefined;
  if (phase === record.phase && brokenSince === record.brokenSince && stamped) return record;
  if (phase === 'Pending') return { ...record, phase, brokenSince, admittedAt: undefined };
  // The time-out of a job that has lost all its pods starts anew.
  const restarted = phase === 'Inqueue' && record.phase !== 'Inqueue';
  return {
    ...record,
    phase,
    brokenSince,
    admittedAt: restarted ? now : (record.admittedAt ?? now),
    requeues: settled ? 0 : record.requeues,
    nextAttempt: undefined,
    requeued: undefined,
  };
}

/** Its successes are left over from a run that ended unseen: all that is not deleted is a whole new gang, or nothing. */
function isBetweenRuns(job: Job): boolean {
  const { succeeded, count, tasks, minMember } = job;
  const left = tasks.size - count.leaving - count.gone;
  const isNew = count.pending + count.gated === left;
  return !!succeeded?.size && isNew && (left === 0 || left >= minMember) && !job.ownedByJob;
}

function noteMissingPods(cluster: Cluster, job: Job, now: number): void {
  const { [PODS_MISSING]: missing, [PODS_MISSED]: missed } = job.record.notes;
  const stays = !!(missing || missed) && job.lacks('present') > 0;
  // A Volcano Job makes its pods only while it is admitted, so it must get further chances.
  const isMissing = (stays && !!missing && (job.admitted || !job.ownedByJob)) || now >= podsDueAt(job);
  const isMissed = stays && !isMissing;
  if (isMissing === !!missing && isMissed === !!missed) return;
  const record = withNote(job.record, PODS_MISSING, isMissing ? 'true' : undefined);
  cluster.update(job, { record: withNote(record, PODS_MISSED, isMissed ? 'true' : undefined) });
}

/** Brings a job's record and reservation into line with its pods. */
export function reviewPhase(cluster: Cluster, job: Job, now: number): void {
  if (isBetweenRuns(job) && job.group && phaseOf(job) !== 'Completed') cluster.endRun(job);
  const record = job.group ? recordOf(job, now) : job.record;
  if (record !== job.record) cluster.update(job, { record });
  noteMissingPods(cluster, job, now);
  const { cause, until = Infinity } = job.reservation ?? {};
  const isMended = cause === 'loss' && (job.ready || job.active === 0 || now >= until);
  if (isMended || (cause === 'victims' && !job.reservedCharge?.size)) cluster.release(job);
  if (job.record.passedPriority !== undefined && job.active === 0 && !isNominated(job))
    cluster.update(job, { record: { ...job.record, passedPriority: undefined } });
  if (job.wait && !cluster.waiting.has(job)) cluster.update(job, { wait: undefined });
}
