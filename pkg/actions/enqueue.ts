/** Pending → Inqueue, by vote. From then on the job holds its `minResources` of its queue's quota. */
import { formatTime } from '../api/time.ts';
import { unhonoured } from '../framework/domain-waits.ts';
import { barred } from '../framework/gates.ts';
import { placeGroup } from '../framework/place-group.ts';
import { defineAction } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Transaction } from '../framework/transaction.ts';
import type { Job } from '../model/job.ts';
import type { Wait } from '../model/wait.ts';

export const enqueue = defineAction({
  name: 'enqueue',
  description: 'Admits Pending jobs that win the vote.',
  create: () => (session) => admitJobs(session, true),
});

/** Without `byVote`, only the core's rules keep a job Pending. */
export function admitJobs(session: Session, byVote: boolean): void {
  for (const job of session.jobs) if (!job.queue) session.setWait(job, barred(job));
  session.takeTurns(
    'enqueue',
    (job) => job.phase === 'Pending',
    (job) => {
      const wait =
        barred(job) ??
        unhonoured(session, job) ??
        stillBackingOff(session, job) ??
        (byVote ? refusal(session, job) : undefined);
      session.setWait(job, wait);
      if (!wait) admit(session, session.begin(), job).commit();
      return false;
    },
  );
}

export function admit({ now }: Session, transaction: Transaction, job: Job): Transaction {
  const record = {
    ...job.record,
    phase: 'Inqueue',
    admittedAt: now,
    nextAttempt: undefined,
    requeued: undefined,
  } as const;
  transaction.update(job, { record, stuck: false, wait: undefined });
  return transaction;
}

function refusal(session: Session, job: Job): Wait | undefined {
  const wait = session.refusesAdmission(job);
  if (wait) session.retryOn(job, [], job.record.nextAttempt);
  return wait;
}

/** A backoff ends early only if the job could be placed now. */
function stillBackingOff(session: Session, job: Job): Wait | undefined {
  const { nextAttempt = -Infinity } = job.record;
  if (nextAttempt <= session.now) return undefined;
  const trial = session.begin();
  const cause = placeGroup(session, trial, job);
  const fits = !cause && trial.placed.length > 0;
  trial.rollback();
  return fits ? undefined : backoffWait(job, cause);
}

/** `cause` is what kept the job from being placed. Its pods go on asking for nodes if that would help. */
export function backoffWait({ record }: Job, cause: Wait | undefined): Wait {
  const { nextAttempt = 0, requeues } = record;
  const detail = cause ? `; ${cause.message}` : '';
  return {
    reason: 'RequeueBackoff',
    message: `requeued, next attempt at ${formatTime(nextAttempt)} or once it fits: requeue number ${requeues}${detail}`,
    retryAt: nextAttempt,
    retryOn: cause?.retryOn ?? [],
    wantsNodes: cause?.wantsNodes,
    misfit: cause?.misfit,
  };
}
