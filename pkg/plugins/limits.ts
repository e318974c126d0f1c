/** The hooks of a plugin that sets limits. The plugin says what they are, and the ledger judges. */
import type { Hooks, Sample } from '../framework/hooks.ts';
import type { Session } from '../framework/session.ts';
import { abstain, permit, type Vote } from '../framework/votes.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Limit, Stage } from '../quota/ledger.ts';
import { refusalFor } from '../quota/refusal.ts';
import { supplyLimits } from '../quota/scope.ts';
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
    inTurn(
      job,
      stage,
      session,
      judge(session, [...limits(job, session), ...supplyLimits(session, job.queue!)], job, charge, stage),
    );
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

/** A queue's amounts under Volcano's names, and in its units. With `always`, CPU and memory show even if missing. */
export function queueSamples(
  { capacity }: Cluster,
  what: string,
  help: string,
  queue: QueueInfo,
  amounts: Amounts,
  always = true,
): Sample[] {
  const all = new Map([...(always ? Object.entries({ cpu: 0, memory: 0 }) : []), ...amounts]);
  const name = `volcano_queue_${what}`;
  const labels = { queue_name: queue.name };
  return [...all].flatMap(([resource, value]): Sample[] => {
    if (resource === 'cpu') return [{ name: `${name}_milli_cpu`, help, labels, value }];
    if (resource === 'memory') return [{ name: `${name}_memory_bytes`, help, labels, value }];
    // A pod can ask for any name, so only those that nodes offer become labels.
    if (!capacity.has(resource)) return [];
    const thousandths = resource === 'pods' ? value : 1000 * value;
    return [
      {
        name: `${name}_scalar_resources`,
        help: `${help} In thousandths, but for pods.`,
        labels: { ...labels, resource },
        value: thousandths,
      },
    ];
  });
}

export function limitSamples({ cluster }: Session, queue: QueueInfo, limit: Limit): Sample[] {
  const amounts = new Map(
    [...cluster.capacity].map(([resource, offered]) => [resource, Math.min(offered, limit.of(resource))]),
  );
  return queueSamples(
    cluster,
    'real_capacity',
    "The most that the queue can use, given its cap and other queues' guarantees.",
    queue,
    amounts,
  );
}

export const deservedSamples = ({ name }: QueueInfo, deserved: Amounts): Sample[] =>
  amountSamples('rota_queue_deserved', "A queue's share of a resource", deserved, { queue: name });
