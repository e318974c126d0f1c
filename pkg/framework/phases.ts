/** The changes of phase that follow from a job's pods. Admission and requeue are decided by actions. */
import { Jobs } from '../api/batch.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { JobRecord } from '../model/record.ts';

/** How long the room of a lost member is kept for its replacement. A batch/v1 Job replaces a pod after 10 s. */
export const VACANCY_TIMEOUT = 15_000;

/** A Job replaces its failed pods or else deletes its group, and keeps its admission meanwhile. */
const mayRestart = ({ group }: Job): boolean =>
  !!group?.metadata.ownerReferences?.some(({ apiVersion }) => apiVersion === Jobs.apiVersion);

function phaseOf(job: Job): JobRecord['phase'] {
  const { phase, count } = job;
  const confirmed = count.bound + count.running;
  if (job.active + count.pending + count.gated === 0) {
    const finished = (job.succeeded?.size ?? 0) + (mayRestart(job) ? 0 : count.failed);
    if (phase === 'Completed' || finished >= job.minMember) return 'Completed';
  }
  if (confirmed > 0 && job.lacks('confirmed') === 0) return 'Running';
  if (confirmed > 0 && (phase === 'Running' || phase === 'Unknown')) return 'Unknown';
  // A job keeps its admission while its pods are replaced, and one with pods on nodes has it in fact.
  return job.active > 0 || job.admitted ? 'Inqueue' : 'Pending';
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

/** Returns whether the phase changed. */
export function reviewPhase(cluster: Cluster, job: Job, now: number): boolean {
  const { phase, admitted } = job;
  const record = job.group ? recordOf(job, now) : job.record;
  if (record !== job.record) cluster.update(job, { record });
  if (admitted && !job.admitted) cluster.parking.raise('quota');
  if (job.vacancies && (job.ready || job.active === 0 || now >= job.vacancies.until))
    cluster.dropVacancies(job);
  if (job.wait && !cluster.waiting.has(job)) cluster.update(job, { wait: undefined });
  return job.phase !== phase;
}
