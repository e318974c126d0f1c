import { definePlugin } from '../framework/plugin.ts';
import { abstain, permit } from '../framework/votes.ts';

export const priority = definePlugin({
  name: 'priority',
  description: 'Higher priorities go first. An idle job yields its quota to a higher priority at once.',
  create: () => ({
    jobOrder: (a, b) => b.priority - a.priority,
    taskOrder: (a, b) => b.priority - a.priority,
    jobStarving: (job) => job.count.pending > 0,
    jobRequeueable(job, session) {
      const waiter = job.idle && session.waiterFor(job, { outranking: true });
      if (!waiter) return abstain;
      return permit(
        'HigherPriorityWaiting',
        `its quota blocks a job of priority ${waiter.priority}; its own is ${job.priority}`,
      );
    },
  }),
});
