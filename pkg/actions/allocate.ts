/** Binds the pods of admitted jobs: whole gangs or nothing, then elastic members. */
import { z } from 'zod';
import { boolean, defineAction } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { Transaction } from '../framework/transaction.ts';
import type { Job } from '../model/job.ts';
import { admitJobs } from './enqueue.ts';
import { placeGang } from './gang.ts';
import { awaitsVictims, barred } from './gates.ts';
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
    if (session.cluster.nominees.size > 0) dropOrphanedNominations(session);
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
    session.takeTurns('repair', (job) => halfBound.has(job), repair);
    session.takeTurns('allocate', (job) => job.admitted && (job.ready || !halfBound.has(job)), turn);
  },
});

/** Only the actions that make nominations review them, and the config may have lost those. */
function dropOrphanedNominations(session: Session): void {
  if (session.actions.includes('preempt') || session.actions.includes('reclaim')) return;
  const transaction = session.begin();
  for (const job of [...session.cluster.nominees.keys()]) transaction.dropNominations(job);
  transaction.commit();
}

/** Returns whether the job has more pods to place. */
function gangTurn(session: Session, job: Job): boolean {
  const pipelined = session.vote('jobPipelined', job);
  const keepPart = pipelined.verdict === 'permit';
  const transaction = session.begin();
  const wait = placeGang(session, transaction, job, keepPart);
  if (wait && awaitsVictims(session, job)) return false;
  const retryAt = Math.min(
    wait?.retryAt ?? Infinity,
    pipelined.verdict === 'abstain' ? pipelined.until : Infinity,
  );
  session.setWait(job, wait && retryAt < Infinity ? { ...wait, retryAt } : wait);
  if (!wait) transaction.commit();
  else if (keepPart) keepForSession(session, transaction);
  return !wait && job.count.pending > 0;
}

/** Moves trial placements to a transaction that outlasts the attempt, so that later jobs cannot take the room. */
function keepForSession(session: Session, trial: Transaction): void {
  const placements = trial.placed.map((task) => [task, task.node!] as const);
  trial.rollback();
  const kept = new Transaction(session.cluster, session.outcome);
  session.pipeline.push(kept);
  for (const [task, node] of placements) kept.place(task, node);
}
