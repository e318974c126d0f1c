import { definePlugin } from '../framework/plugin.ts';
import { abstain, permit } from '../framework/votes.ts';

export const unplaceable = definePlugin({
  name: 'unplaceable',
  description: 'Requeues a job that cannot be placed as soon as another job waits for its quota.',
  create: () => ({
    // A parked job's verdict still holds: it would have been woken by anything that could change it.
    jobRequeueable: (job, session) =>
      job.idle && job.wait?.unplaceable && !session.postponed.has(job) && session.waiterFor(job)
        ? permit('Unplaceable', `another job waits for its quota, and ${job.wait.message}`)
        : abstain,
  }),
});
