/** Enters requeues and evictions in the history of the jobs that suffer them. */
import {
  formatHistory,
  HISTORY_NOTE,
  type History,
  mergeHistory,
  once,
  parseHistory,
} from '../api/history.ts';
import { jobName } from '../api/scheduling.ts';
import { formatTime } from '../api/time.ts';
import type { Requeue } from '../framework/outcome.ts';
import type { PlannedEviction } from '../framework/transaction.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { withNote } from '../model/record.ts';

const nameFor = (victim: Job, other: Job): string =>
  other.namespace === victim.namespace && other.group
    ? `job ${jobName(other.group)}`
    : 'a job of another namespace';

export const requeueOf = ({ job, waiter, reason }: Requeue, now: number): History =>
  once('Requeued', { at: formatTime(now), for: waiter && nameFor(job, waiter), cause: reason });

/** The pods of one plan give the same entry. Those of a broken gang give none: that is told as a requeue. */
export function evictionOf({ task, reason, plan }: PlannedEviction, now: number): History {
  if (!plan || (reason !== 'Preempted' && reason !== 'Reclaimed')) return {};
  return once(reason, { at: formatTime(now), for: nameFor(task.job!, plan.claimant) });
}

export function remember(cluster: Cluster, job: Job, news: History): void {
  const { notes } = job.record;
  const text = formatHistory(mergeHistory(parseHistory(notes[HISTORY_NOTE]), news));
  if (job.group && text && text !== notes[HISTORY_NOTE])
    cluster.update(job, { record: withNote(job.record, HISTORY_NOTE, text) });
}
