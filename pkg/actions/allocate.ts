/** Binds the pods of admitted jobs: whole gangs or nothing, then elastic members. */
import { z } from 'zod';
import { barred } from '../framework/gates.ts';
import { placeGroup } from '../framework/place-group.ts';
import { boolean, defineAction } from '../framework/plugin.ts';
import { placementsOf } from '../framework/room.ts';
import type { Session } from '../framework/session.ts';
import { Transaction } from '../framework/transaction.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import { admitJobs } from './enqueue.ts';
import { memberTurns } from './members.ts';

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
    dropOrphanedNominations(session);
    const memberTurn = memberTurns(session, (task) => !task.shape.bestEffort);
    const turn = (job: Job): boolean => {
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
      session.takeTurns('allocate', (job) => job.admitted && hasWork(job), turn);
    });
  },
});

/** Only the actions that evict review nominations, and the config may have lost those. */
function dropOrphanedNominations({ actions, cluster }: Session): void {
  if (actions.includes('preempt') || actions.includes('reclaim')) return;
  for (const job of [...cluster.reserving].filter(isNominated)) cluster.release(job);
}

/** Returns whether the job has more pods to place. */
export function gangTurn(session: Session, job: Job): boolean {
  const pipelined = session.vote('jobPipelined', job);
  const keepPart = pipelined.verdict === 'permit' && !isNominated(job);
  const transaction = session.begin();
  const wait = placeGroup(session, transaction, job, { keepPart });
  // It does not fit yet, as was planned. The action that evicted for it reviews the plan.
  if (wait && isNominated(job)) return false;
  session.setWait(job, wait);
  if (job.stuck !== !!wait?.unplaceable) session.cluster.update(job, { stuck: !job.stuck });
  if (wait && pipelined.verdict === 'abstain') session.retryOn(job, [], pipelined.until);
  if (!wait) transaction.commit();
  else if (keepPart) keepForSession(session, transaction);
  return !wait && job.count.pending > 0;
}

/** Moves trial placements to a transaction that outlasts the attempt, so that later jobs cannot take the room. */
function keepForSession(session: Session, trial: Transaction): void {
  const placements = placementsOf(trial.placed);
  trial.rollback();
  const kept = new Transaction(session);
  session.pipeline.push(kept);
  for (const [task, { node }] of placements) kept.place(task, node);
}
