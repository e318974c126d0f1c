/** Binds the pods of admitted jobs: whole gangs or nothing, then elastic members. */
import { z } from 'zod';
import { barred } from '../framework/gates.ts';
import { boolean, defineAction } from '../framework/plugin.ts';
import type { Job } from '../model/job.ts';
import { admitJobs } from './enqueue.ts';
import { restoreNominations } from './eviction/pass.ts';
import { gangTurn } from './gang-turn.ts';
import { memberTurns } from './members.ts';
import { backoffOf } from './requeues.ts';
import { isWaiter, Waiters } from './waiters.ts';

/** Volcano's actions take this argument. */
export const cacheArguments = {
  predicateErrorCacheEnable: boolean.prefault(true).describe('No effect: the cache never changes a result.'),
};

export const allocate = defineAction({
  name: 'allocate',
  description: 'Binds whole gangs, then their elastic members.',
  args: z.strictObject(cacheArguments),
  create: () => (session) => {
    if (!session.actions.includes('enqueue')) admitJobs(session, false);
    restoreNominations(session);
    const memberTurn = memberTurns(session, (task) => !task.shape.bestEffort);
    // A job keeps its place in line though juniors hold its quota, or they would take each room that falls free.
    const backoff = backoffOf(session);
    const waiters = backoff && new Waiters(session, backoff);
    const turn = (job: Job): boolean => {
      if (waiters && !job.admitted) return waiters.serve(job);
      const wait = barred(job);
      if (wait) session.setWait(job, wait);
      return !wait && (job.ready ? memberTurn(job) : gangTurn(session, job));
    };

    const halfBound = new Set([...session.jobs].filter((job) => job.active > 0 && !job.ready));
    const repair = (job: Job): boolean => {
      turn(job);
      return false;
    };
    const hasWork = (job: Job): boolean =>
      job.ready ? job.count.pending > 0 || !!job.wait : !halfBound.has(job);
    session.at('placement', () => {
      session.takeTurns('repair', (job) => halfBound.has(job) && !job.ready, repair);
      session.takeTurns(
        'allocate',
        (job) => (job.admitted ? hasWork(job) : !!waiters && isWaiter(job) && job.lacks('present') === 0),
        turn,
      );
    });
  },
});
