/**
 * Room that falls free in one piece goes to a job that needs it in one piece. Small jobs would split it, and a
 * reservation would then keep it idle while it drains again. Jobs that declare their run time can use that idle room.
 */
import { z } from 'zod';
import { definePlugin, duration } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import { sizeClass } from '../model/size.ts';

/** A job's rank is its size class, and the highest goes first. */
const SMALL = 0;
/** For jobs that keep their order of age: behind gangs of more than two nodes, whose room is dearest to drain. */
const BY_AGE = 2.5;

function rankOf(job: Job, { cluster }: Session): number {
  if (job.ready) return SMALL;
  const keepsTurn = job.runTime < Infinity || job.queue?.object?.spec?.dequeueStrategy === 'fifo';
  return keepsTurn ? BY_AGE : sizeClass(job, cluster.nodes);
}

export const largeFirst = definePlugin({
  name: 'largefirst',
  description: 'Of the jobs that declare no run time, the largest goes first.',
  args: z.strictObject({
    'small-job-timeout': duration
      .prefault('15m')
      .describe(
        'A job of half a node or less is overtaken for this long. Gangs of over two nodes stay ahead.',
      ),
    'large-job-timeout': duration.prefault('6h').describe('The same, for a larger job.'),
  }),
  create: (args) => ({
    jobOrder(a, b, session) {
      const [first, second] = [rankOf(a, session), rankOf(b, session)];
      // Age orders the jobs of one size as it is, and those that are alike must tie to form a cohort.
      if (first === second) return 0;
      const aged = (job: Job, rank: number): number => {
        const timeout = args[rank === SMALL ? 'small-job-timeout' : 'large-job-timeout'];
        return session.now >= job.createdAt + timeout ? Math.max(rank, BY_AGE) : rank;
      };
      return aged(b, second) - aged(a, first);
    },
  }),
});
