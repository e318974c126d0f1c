import { definePlugin } from '../framework/plugin.ts';
import { abstain, permit } from '../framework/votes.ts';

export const unplaceable = definePlugin({
  name: 'unplaceable',
  description: 'Requeues a job that cannot be placed as soon as another job waits for its quota.',
  create: () => ({
    jobRequeueable(job, session) {
      const waiter = job.idle && job.stuck && session.waiterFor(job);
      // It may fit by now, which matters unless the waiter is ahead of it.
      return waiter && (!session.isUntried(job) || session.compareJobs(waiter, job) < 0)
        ? permit('Unplaceable', `another job waits for its quota, and ${job.wait?.message}`)
        : abstain;
    },
  }),
});
