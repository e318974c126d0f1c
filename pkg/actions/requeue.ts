/** Inqueue → Pending, by vote: hands back quota that a job holds in vain. */
import { z } from 'zod';
import { REQUEUE_REQUEST } from '../api/names.ts';
import { defineAction, duration } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { Permit } from '../framework/votes.ts';
import type { Job } from '../model/job.ts';
import { withNote } from '../model/record.ts';
import { policiesOf } from './eviction/policies.ts';
import { type Backoff, mayRequeue, Requeues, verdict } from './requeues.ts';
import { isWaiter, Waiters } from './waiters.ts';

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
  create({ 'backoff-base': base, 'backoff-max': max }) {
    const backoff: Backoff = (job) => Math.min(max, base * 2 ** job.record.requeues);
    const run = (session: Session): void => {
      for (const job of [...session.cluster.changed]) answerRequest(session, job, backoff);
      const unconditionally = (job: Job): boolean => {
        const vote = verdict(session, job, null);
        if (vote.verdict === 'abstain') session.retryOn(job, [], vote.until);
        if (vote.verdict === 'permit') new Requeues(session, backoff).add(job, vote).commit();
        return false;
      };
      // Built-in plugins vote on an idle job by its time-out alone, and wake it when that is due.
      const isDue = (job: Job): boolean =>
        !job.idle || !session.tiers.areBuiltIn || session.isFirstTry('vote', job);
      for (const job of session.cluster.wakeups.leaders())
        if (mayRequeue(session, job) && isDue(job)) session.attempt(job, unconditionally);
      const waiters = new Waiters(session, backoff, policiesOf(session));
      session.takeTurns('requeue', isWaiter, (job) => waiters.serve(job));
      for (const job of waiters.undecided) session.postpone(job);
    };
    return Object.assign(run, { backoff });
  },
});

function answerRequest(session: Session, job: Job, backoff: Backoff): void {
  const request = job.annotations[REQUEUE_REQUEST];
  if (request === undefined || request === job.record.notes[ANSWERED] || job.count.binding > 0) return;
  const transaction = session.begin();
  transaction.record(job, withNote(job.record, ANSWERED, request));
  transaction.commit();
  if (job.idle) session.guard(() => new Requeues(session, backoff).add(job, REQUESTED).commit(), job);
  else
    session.report(
      job,
      'RequeueRefused',
      `request "${request.slice(0, 64)}": only an Inqueue job with no pods on nodes can be requeued`,
    );
}
