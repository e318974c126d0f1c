import { z } from 'zod';
import { formatDuration } from '../api/time.ts';
import { definePlugin, duration } from '../framework/plugin.ts';
import { areEvictable } from '../framework/protection.ts';
import { abstain, abstainUntil, permit } from '../framework/votes.ts';
import { isActive } from '../model/task.ts';

const BROKEN = 'BrokenGang';

/** Whole gangs are a rule of the core. This plugin adds their order, and what to do when one breaks. */
export const gang = definePlugin({
  name: 'gang',
  description: 'Gangs that are not placed yet go before elastic members. Can release a broken gang.',
  args: z.strictObject({
    'broken-gang-timeout': duration
      .optional()
      .describe('A gang that is below its minimum for this long is evicted and requeued. Unset: never.'),
  }),
  create({ 'broken-gang-timeout': timeout }, { flags, warn, actions }) {
    if (timeout !== undefined && !actions?.includes('requeue'))
      warn('broken-gang-timeout has no effect without the action requeue');
    if (flags.enableJobReady === false)
      warn('enableJobReady: false has no effect: gangs are always bound whole');
    return {
      jobOrder: (a, b) => Number(a.ready) - Number(b.ready),
      jobStarving: (job, _, entitled = false) => !job.ready || entitled,
      jobRequeueable(job, session) {
        const { brokenSince } = job.record;
        if (timeout === undefined || brokenSince === undefined || job.ready) return abstain;
        if (session.now < brokenSince + timeout) return abstainUntil(brokenSince + timeout);
        if (!areEvictable(session, [...job.tasks].filter(isActive))) {
          session.retryOn(job, ['budgets', 'victims']);
          return abstain;
        }
        return permit(
          BROKEN,
          `the gang was below its minimum of ${job.minMember} for ${formatDuration(timeout)}`,
        );
      },
      jobRequeue(job, { vote, transaction }) {
        if (vote.reason !== BROKEN) return;
        for (const task of job.tasks) if (isActive(task)) transaction.evict(task, BROKEN, vote.message);
      },
    };
  },
});
