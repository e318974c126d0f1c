import { z } from 'zod';
import { formatDuration } from '../api/time.ts';
import { boolean, definePlugin, duration } from '../framework/plugin.ts';
import { abstain, abstainUntil, permit } from '../framework/votes.ts';
import { annotatedDuration } from './annotations.ts';

const ANNOTATION = 'volcano.sh/inqueue-timeout';

export const inqueueTimeout = definePlugin({
  name: 'inqueuetimeout',
  description: 'Requeues a job that has been Inqueue too long with nothing bound.',
  args: z.strictObject({
    'inqueue-timeout': duration
      .prefault('5m')
      .describe(`The time-out. ${ANNOTATION} on the PodGroup, else on its Queue, overrides it.`),
    'only-when-contended': boolean
      .prefault(true)
      .describe('Requeue only if another job waits for the quota.'),
  }),
  create: (args) => ({
    jobRequeueable(job, session) {
      if (!job.idle) return abstain;
      const timeout =
        annotatedDuration(session, job, ANNOTATION) ??
        annotatedDuration(session, job.queue!, ANNOTATION) ??
        args['inqueue-timeout'];
      const due = job.record.admittedAt! + timeout;
      if (session.now < due) return abstainUntil(due);
      if (args['only-when-contended'] && !session.waiterFor(job)) return abstain;
      const contended = args['only-when-contended'] ? ', and another job waits for its quota' : '';
      return permit(
        'InqueueTimeout',
        `nothing was bound within ${formatDuration(timeout)} of its admission${contended}`,
      );
    },
  }),
});
