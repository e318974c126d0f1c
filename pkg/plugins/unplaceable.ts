import { definePlugin } from '../framework/plugin.ts';
import { abstain, permit } from '../framework/votes.ts';

export const unplaceable = definePlugin({
  name: 'unplaceable',
  description: 'Requeues a job that cannot be placed as soon as another job waits for its quota.',
  create: () => ({
    jobRequeueable: (job, session) =>
      job.idle && job.stuck && !session.isUntried(job) && session.waiterFor(job)
        ? permit('Unplaceable', `another job waits for its quota, and ${job.wait?.message}`)
        : abstain,
  }),
});
