import { z } from 'zod';
import { definePlugin, duration } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { abstainUntil, permit, type Vote } from '../framework/votes.ts';
import type { Job } from '../model/job.ts';
import { annotatedDuration } from './annotations.ts';

const KEY = 'sla-waiting-time';

export const sla = definePlugin({
  name: 'sla',
  description:
    'Jobs go in the order of their deadlines. An overdue job is admitted, and keeps the room that it finds.',
  args: z.strictObject({
    [KEY]: duration
      .optional()
      .describe('How long a job may wait. A PodGroup annotation of this name overrides it.'),
  }),
  create(args) {
    const due = (job: Job, session: Session): number =>
      job.createdAt +
      (annotatedDuration(session, job, KEY) ??
        annotatedDuration(session, job, `volcano.sh/${KEY}`) ??
        args[KEY] ??
        Infinity);
    const overdue = (job: Job, session: Session): Vote => {
      const time = due(job, session);
      return session.now >= time ? permit('Overdue') : abstainUntil(time);
    };
    return {
      jobOrder: (a, b, session) => Math.sign(due(a, session) - due(b, session)) || 0,
      jobEnqueueable: overdue,
      jobPipelined: overdue,
    };
  },
});
