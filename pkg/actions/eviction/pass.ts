/** The pass of an action that evicts. */
import type { Session } from '../../framework/session.ts';
import type { Job } from '../../model/job.ts';
import { isNominated } from '../../model/reservation.ts';
import { Planner } from './planner.ts';
import { type Policy, policiesOf } from './policies.ts';

/** Other jobs are in its way, for room or for quota. */
export const isBlocked = (job: Job): boolean =>
  !!job.queue && !!job.wait && job.contends && (job.admitted ? job.count.pending > 0 : !!job.wait.shortages);

export function evictFor(session: Session, policy: Policy): void {
  for (const job of policy.watch ? session.jobs : [])
    if (isBlocked(job) && !isNominated(job)) policy.watch!(session, job);
  const planner = new Planner(session);
  const wanted = (job: Job): boolean =>
    isNominated(job) || (isBlocked(job) && policy.hasVictims(session, job));
  const turn = (job: Job): boolean => {
    if (!isNominated(job)) session.outcome.evictionAttempts.push(policy.action);
    // A plan that has failed is made again at once, by whichever right, before others take its room.
    if (!isNominated(job)) planner.evictFor(job, [policy]);
    else if (!planner.review(job)) planner.evictFor(job, policiesOf(session));
    return false;
  };
  try {
    session.at('eviction', () => session.takeTurns(policy.action, wanted, turn));
  } finally {
    planner.close();
  }
}
