/**
 * Room that falls free in one piece goes to a job that needs it in one piece. Small jobs would split it, and a
 * reservation would then keep it idle while it drains again. Jobs that declare their run time can use that idle room.
 */
import { z } from 'zod';
import { formatTime } from '../api/time.ts';
import { definePlugin, duration } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { Job } from '../model/job.ts';
import { sizeClass } from '../model/size.ts';

/** A job's rank starts as its size class. The highest goes first, and age decides among equals. */
const SMALL = 0;
/** Between the classes 2 and 3: only gangs of more than two nodes go before such a job. */
const RAISED = 2.5;
const FIRST = Number.MAX_SAFE_INTEGER;

function rankOf(job: Job, { cluster }: Session): number {
  if (job.ready) return SMALL;
  if (job.queue?.isFifo) return RAISED;
  return Math.max(sizeClass(job, cluster.nodes), job.runTime < Infinity ? RAISED : SMALL);
}

export const largeFirst = definePlugin({
  name: 'largefirst',
  description: 'Larger jobs go before smaller ones, until those have waited too long.',
  args: z.strictObject({
    'small-job-timeout': duration
      .prefault('15m')
      .describe('After this wait, only gangs of over two nodes overtake a job of half a node or less.'),
    'large-job-timeout': duration
      .prefault('6h')
      .describe('The same, for a larger job. After twice this wait, no job is overtaken for its size.'),
  }),
  create({ 'small-job-timeout': small, 'large-job-timeout': large }) {
    const firstAt = (job: Job): number => job.createdAt + 2 * large;
    const aged = (job: Job, rank: number, now: number): number => {
      if (now >= firstAt(job)) return FIRST;
      return now >= job.createdAt + (rank === SMALL ? small : large) ? Math.max(rank, RAISED) : rank;
    };
    const jobOrder = (a: Job, b: Job, session: Session): number => {
      const [first, second] = [rankOf(a, session), rankOf(b, session)];
      // Age orders the jobs of one size as it is, and those that are alike must tie to form a cohort.
      return first === second ? 0 : aged(b, second, session.now) - aged(a, first, session.now);
    };
    return {
      jobOrder,
      explain(job, session) {
        if (!(job instanceof Job) || job.ready || !job.wait || !job.feasible) return [];
        const overtakes = (other: Job): boolean =>
          other.queue === job.queue &&
          other.priority === job.priority &&
          other.createdAt > job.createdAt &&
          !other.ready &&
          other.feasible &&
          jobOrder(other, job, session) < 0;
        const count = [...session.cluster.waiting].filter(overtakes).length;
        const jobs = count === 1 ? '1 younger job goes' : `${count} younger jobs go`;
        const until = formatTime(firstAt(job));
        return count > 0
          ? [`${jobs} before it for size or a declared run time; none does from ${until}`]
          : [];
      },
    };
  },
});
