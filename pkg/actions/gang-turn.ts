/** Binds the gang of one admitted job, or says why it waits. */
import { neededTasks, placeGroup } from '../framework/place-group.ts';
import { placementsOf } from '../framework/room.ts';
import type { Session } from '../framework/session.ts';
import { Transaction } from '../framework/transaction.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import type { Wait } from '../model/wait.ts';
import { kindsOf } from '../placement/counting.ts';
import { mayHavePlaces } from './eviction/headroom.ts';

/** Returns whether the job has more pods to place. */
export function gangTurn(session: Session, job: Job): boolean {
  const pipelined = session.vote('jobPipelined', job);
  const keepPart = pipelined.verdict === 'permit' && !isNominated(job);
  const transaction = session.begin();
  const wait = placeGroup(session, transaction, job, { keepPart });
  // It does not fit yet, as was planned. The action that evicted for it reviews the plan.
  if (wait && isNominated(job)) return false;
  session.setWait(job, wait && steady(session, job, wait));
  if (job.stuck !== !!wait?.unplaceable) session.cluster.update(job, { stuck: !job.stuck });
  if (wait && pipelined.verdict === 'abstain') session.retryOn(job, [], pipelined.until);
  if (!wait) transaction.commit();
  else if (keepPart) keepForSession(session, transaction);
  return !wait && job.count.pending > 0;
}

/**
 * On a full cluster, queues pass their shares back and forth with each pod that ends. A job that lacked room goes
 * on saying so while that is true, or the whole backlog would be tried and rewritten each time.
 */
function steady(session: Session, job: Job, wait: Wait): Wait {
  const { wait: before } = job;
  if (!wait.overdrawn || !wait.wantsNodes || wait.hopeless || !before?.misfit || before.hopeless) return wait;
  const lacksRoom = kindsOf(neededTasks(session, job)).some(
    (kind) => !mayHavePlaces(session, kind[0]!, kind.length),
  );
  return lacksRoom
    ? Object.assign({}, wait, { reason: before.reason, message: before.message, misfit: before.misfit })
    : wait;
}

/** Moves trial placements to a transaction that outlasts the attempt, so that later jobs cannot take the room. */
function keepForSession(session: Session, trial: Transaction): void {
  const placements = placementsOf(trial.placed);
  trial.rollback();
  const kept = new Transaction(session);
  session.pipeline.push(kept);
  for (const [task, { node }] of placements) kept.place(task, node);
}
