/** The vote on a requeue, and what a requeue changes. */
import { BACK_TO_PENDING } from '../framework/phases.ts';
import type { Session } from '../framework/session.ts';
import type { Transaction } from '../framework/transaction.ts';
import type { Permit, Vote } from '../framework/votes.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import { backoffWait } from './enqueue.ts';

export type Backoff = (job: Job) => number;

/** That of the action `requeue`. Undefined if it is off. */
export const backoffOf = ({ steps }: Session): Backoff | undefined =>
  steps.find((step): step is typeof step & { backoff: Backoff } => 'backoff' in step)?.backoff;

/** Room that is being freed or drained for a job would be wasted. */
export function mayRequeue(session: Session, job: Job): boolean {
  if (!job.admitted || job.count.binding > 0 || isNominated(job)) return false;
  return !session.isFaulted(job) && !(job.idle && session.ledger.isGuaranteed(job));
}

export function verdict(session: Session, job: Job, waiter: Job | null): Vote {
  session.waiter = waiter;
  try {
    return session.vote('jobRequeueable', job);
  } finally {
    session.waiter = undefined;
  }
}

/** What a requeue changes in the job's record. */
export const requeuedRecord = (
  { now }: Session,
  job: Job,
  { reason, message }: Permit,
  backoff: Backoff,
) => ({
  ...BACK_TO_PENDING,
  requeues: job.record.requeues + 1,
  nextAttempt: now + backoff(job),
  requeued: { reason, message: message || `voted out: ${reason}` },
});

/** Requeues that stand or fall together. */
export class Requeues {
  readonly transaction: Transaction;

  constructor(
    readonly session: Session,
    readonly backoff: Backoff,
  ) {
    this.transaction = session.begin();
  }

  add(job: Job, vote: Permit, waiter?: Job): this {
    const { session, transaction } = this;
    for (const hook of session.tiers.all('jobRequeue')) hook(job, { vote, transaction }, session);
    if (job.active > 0)
      throw new Error(`voted out (${vote.reason}) with pods on nodes, which no jobRequeue hook evicted`);
    if (isNominated(job)) transaction.reserve(job, undefined);
    const record = requeuedRecord(session, job, vote, this.backoff);
    transaction.record(job, record);
    transaction.also(
      () => {},
      () => {
        session.outcome.requeues.push({ job, waiter, ...record.requeued });
        session.setWait(job, backoffWait(job, job.wait));
      },
    );
    return this;
  }

  commit(): void {
    this.transaction.commit();
  }
}
