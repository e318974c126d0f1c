/** Binds the remaining pods that request nothing. Those that a gang needs were bound with it. */
import { z } from 'zod';
import { barred } from '../framework/gates.ts';
import { defineAction } from '../framework/plugin.ts';
import type { Job } from '../model/job.ts';
import { cacheArguments } from './allocate.ts';
import { memberTurns } from './members.ts';

const hasBestEffort = (job: Job): boolean => job.pendingTasks().some((task) => task.shape.bestEffort);

export const backfill = defineAction({
  name: 'backfill',
  description: 'Binds the remaining pods that request nothing.',
  args: z.strictObject(cacheArguments),
  create: () => (session) =>
    session.at('placement', () =>
      session.takeTurns(
        'backfill',
        (job) => job.admitted && job.ready && hasBestEffort(job) && !barred(job),
        memberTurns(session, (task) => task.shape.bestEffort),
      ),
    ),
});
