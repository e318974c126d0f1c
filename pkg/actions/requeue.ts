/** Inqueue → Pending, by vote: hands back quota that a job holds in vain. */
import { z } from 'zod';
import { REQUEUE_REQUEST } from '../api/names.ts';
import { defineAction, duration } from '../framework/plugin.ts';
import { holdsOf } from '../framework/promises.ts';
import type { Session } from '../framework/session.ts';
import type { Permit } from '../framework/votes.ts';
import type { Job } from '../model/job.ts';
import { backoffWait } from './enqueue.ts';

/** The note that holds the last request that was dealt with. */
const ANSWERED = 'requeue-request';
const REQUESTED: Permit = { verdict: 'permit', reason: 'Requested', message: 'a requeue was asked for' };

const args = z
  .strictObject({
    'backoff-base': duration
      .prefault('30s')
      .describe('The wait after the first requeue. It doubles with each.'),
    'backoff-max': duration.prefault('10m').describe('The longest wait.'),
  })
  .refine((each) => each['backoff-base'] > 0, { path: ['backoff-base'], error: 'must be more than 0' })
  .refine((each) => each['backoff-max'] >= each['backoff-base'], {
    path: ['backoff-max'],
    error: 'must not be less than backoff-base',
  });

export const requeue = defineAction({
  name: 'requeue',
  description: 'Returns jobs that plugins vote out to Pending, with a backoff.',
  args,
  create:
    ({ 'backoff-base': base, 'backoff-max': max }) =>
    (session) => {
      const backoff = (job: Job): number => Math.min(max, base * 2 ** job.record.requeues);
      for (const job of [...session.cluster.changed]) answerRequest(session, job, backoff(job));

      const votedOut: Job[] = [];
      const collect = (job: Job): boolean => {
        if (verdict(session, job)) votedOut.push(job);
        return false;
      };
      for (const job of session.cluster.waiting) if (mayRequeue(session, job)) session.attempt(job, collect);
      // The least important go first, and each is asked about again, so no more go than the waiters need.
      for (const job of votedOut.sort(session.compareJobs).reverse()) {
        session.attempt(job, () => {
          const vote = verdict(session, job);
          if (vote) requeueJob(session, job, vote, backoff(job));
          return false;
        });
      }
    },
});

/** Room that is being freed or drained for a job would be wasted. */
function mayRequeue(session: Session, job: Job): boolean {
  const { now, cluster } = session;
  if (cluster.nominees.has(job) || (holdsOf(session).has(job) && job.idle)) return false;
  const faulted = job.wait?.reason === 'PluginError' && job.wait.retryAt! > now;
  return !!job.group && job.count.binding === 0 && (job.record.nextAttempt ?? now) <= now && !faulted;
}

function verdict(session: Session, job: Job): Permit | undefined {
  const vote = session.vote('jobRequeueable', job);
  if (vote.verdict === 'abstain') session.wakeAt(vote.until);
  return vote.verdict === 'permit' ? vote : undefined;
}

function requeueJob(session: Session, job: Job, vote: Permit, backoff: number): void {
  const transaction = session.begin();
  for (const hook of session.tiers.all('jobRequeue')) hook(job, { vote, transaction }, session);
  if (job.active > 0)
    throw new Error(`voted out (${vote.reason}) with pods on nodes, which no jobRequeue hook evicted`);
  transaction.dropNominations(job);
  const { idle, wait } = job;
  const requeued = { reason: vote.reason, message: vote.message || `voted out: ${vote.reason}` };
  transaction.record(job, {
    phase: 'Pending',
    admittedAt: undefined,
    brokenSince: undefined,
    requeues: job.record.requeues + 1,
    nextAttempt: session.now + backoff,
    requeued,
  });
  transaction.commit();
  if (idle) session.released(job);
  session.outcome.requeues.push({ job, ...requeued });
  // Not on `quota`, which this very requeue has freed: the job would take it straight back.
  const retryOn = wait?.unplaceable ? wait.retryOn?.filter((topic) => topic !== 'quota') : ['room' as const];
  session.setWait(job, { ...backoffWait(job, wait), retryOn });
}

function answerRequest(session: Session, job: Job, backoff: number): void {
  const request = job.annotations[REQUEUE_REQUEST];
  if (request === undefined || request === job.record.notes[ANSWERED] || job.count.binding > 0) return;
  const transaction = session.begin();
  transaction.record(job, { notes: { ...job.record.notes, [ANSWERED]: request } });
  transaction.commit();
  if (job.idle) session.guard(() => requeueJob(session, job, REQUESTED, backoff), job);
  else
    session.report(
      job,
      'RequeueRefused',
      `request "${request.slice(0, 64)}": only an Inqueue job with no pods on nodes can be requeued`,
    );
}
