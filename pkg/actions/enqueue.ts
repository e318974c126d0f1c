/** Pending → Inqueue, by vote. From then on the job holds its `minResources` of its queue's quota. */
import { formatTime } from '../api/time.ts';
import { defineAction } from '../framework/plugin.ts';
import { isExcused } from '../framework/promises.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import type { Wait } from '../model/wait.ts';
import { placeGang } from './gang.ts';
import { barred } from './gates.ts';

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
        barred(job) ?? stillBackingOff(session, job) ?? (byVote ? refusal(session, job) : undefined);
      session.setWait(job, wait);
      if (!wait) admit(session, job);
      return false;
    },
  );
}

export function admit(session: Session, job: Job): void {
  const transaction = session.begin();
  transaction.record(job, {
    phase: 'Inqueue',
    admittedAt: session.now,
    nextAttempt: undefined,
    requeued: undefined,
  });
  transaction.commit();
}

export function refusal(session: Session, job: Job): Wait | undefined {
  const vote = session.vote('jobEnqueueable', job);
  if (vote.verdict !== 'reject') return undefined;
  if (vote.wait.shortages && isExcused(session, job, vote.wait.shortages)) return undefined;
  // A job that may end its backoff early has to show again that it fits.
  const { nextAttempt = -Infinity } = job.record;
  return nextAttempt > session.now
    ? { ...vote.wait, retryAt: Math.min(nextAttempt, vote.wait.retryAt ?? Infinity) }
    : vote.wait;
}

/** A backoff ends early only if the job could be placed now. */
function stillBackingOff(session: Session, job: Job): Wait | undefined {
  const { nextAttempt = -Infinity } = job.record;
  if (nextAttempt <= session.now) return undefined;
  const trial = session.begin();
  const cause = placeGang(session, trial, job);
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
    hopeless: true,
    wantsNodes: cause?.wantsNodes,
    misfit: cause?.misfit,
  };
}
