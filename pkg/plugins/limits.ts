/** The hooks of a plugin that sets limits. The plugin says what they are, and the ledger judges. */
import type { Hooks, Sample } from '../framework/hooks.ts';
import type { Session } from '../framework/session.ts';
import { abstain, permit, type Vote } from '../framework/votes.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Limit, Stage } from '../quota/ledger.ts';
import { refusalFor } from '../quota/refusal.ts';
import { inTurn } from './fifo.ts';

export function judge(
  session: Session,
  limits: readonly Limit[],
  job: Job,
  charge: Amounts,
  stage: Stage,
): Vote {
  const lacks = session.ledger.lacks(limits, job, charge, stage);
  return lacks.length > 0 ? { verdict: 'reject', wait: refusalFor(lacks, job, stage) } : permit();
}

/** For a plugin that shares the cluster between queues. `barred` refuses a job whose queue it cannot serve. */
export function queueHooks(
  limits: (job: Job, session: Session) => readonly Limit[],
  barred: (job: Job, session: Session) => Vote | undefined = () => undefined,
): Hooks {
  const vote = (job: Job, charge: Amounts, session: Session, stage: Stage): Vote =>
    barred(job, session) ??
    inTurn(job, stage, session, judge(session, limits(job, session), job, charge, stage));
  return {
    limits: (job, session) => (barred(job, session) ? undefined : limits(job, session)),
    jobEnqueueable: (job, session) => vote(job, job.unmet, session, 'admission'),
    allocatable: (job, charge, session) => vote(job, charge, session, session.placementStage),
  };
}

/** For a plugin that limits jobs without deciding on their admission. */
export const objection = (vote: Vote): Vote => (vote.verdict === 'reject' ? vote : abstain);

/** What a queue has, for the order of queues. When jobs are admitted, what it holds counts too. */
export const usedFor = ({ stage }: Session, { account }: QueueInfo): Amounts =>
  stage === 'admission' ? new Total().add(account.allocated).add(account.held) : account.allocated;

/** One sample for each resource, in cores, bytes or units. */
export const amountSamples = (name: string, help: string, amounts: Amounts, labels = {}): Sample[] =>
  [...amounts].map(([resource, amount]) => ({
    name,
    help: `${help}, in cores, bytes or units.`,
    labels: { ...labels, resource },
    value: resource === 'cpu' ? amount / 1000 : amount,
  }));

export const deservedSamples = ({ name }: QueueInfo, deserved: Amounts): Sample[] =>
  amountSamples('rota_queue_deserved', "A queue's share of a resource", deserved, { queue: name });
