/** What `preempt` and `reclaim` have in common: admit, plan, evict, and keep the freed room for the claimant. */
import { formatDuration } from '../../api/time.ts';
import { planKey, SUPPOSE_COST } from '../../framework/clearing.ts';
import { chargeOf, neededTasks } from '../../framework/gang.ts';
import type { Session } from '../../framework/session.ts';
import { type PlannedEviction, Transaction } from '../../framework/transaction.ts';
import type { Amounts } from '../../model/amounts.ts';
import type { Tally } from '../../model/cluster.ts';
import type { Job } from '../../model/job.ts';
import { AWAITS_VICTIMS, nominationOf } from '../../model/nomination.ts';
import type { Task } from '../../model/task.ts';
import type { Topic } from '../../model/wait.ts';
import { admit, refusal } from '../enqueue.ts';
import { barred, unplaceable } from '../gates.ts';
import { Holders } from './holders.ts';
import { type Plan, plan, tryOut } from './plan.ts';
import { Budgets, mayEvict } from './protection.ts';
import { type Right, type Stock, Victims } from './victims.ts';

/** A pod that is still there this long after its grace period is no longer counted on to leave. */
const STUCK_AFTER = 60_000;

export interface Policy {
  /** Stored on the victims. */
  readonly reason: string;
  /** A quick test: false if the job certainly has nobody to evict. */
  hasVictims(job: Job): boolean;
  /** With `admitting`, the question is about admission, so what jobs hold counts as used. */
  rightOf(job: Job, charge: Amounts, admitting: boolean): Right | undefined;
}

class Leaving implements Tally {
  readonly tasks = new Set<Task>();

  count(task: Task, _node: unknown, sign: 1 | -1): void {
    if (task.state !== 'leaving') return;
    if (sign > 0) this.tasks.add(task);
    else this.tasks.delete(task);
  }
}

function isStarving(session: Session, job: Job): boolean {
  const hooks = session.tiers.byTier('jobStarving').find((tier) => tier.length > 0);
  return !job.ready || (job.count.pending > 0 && !!hooks?.every((hook) => hook(job, session)));
}

export function evictingAction(policyOf: (session: Session, holders: Holders) => Policy) {
  const holders = new Holders();
  return (session: Session): void => {
    const { cluster, postponed } = session;
    holders.update(cluster);
    const policy = policyOf(session, holders);
    const isClaimant = (job: Job): boolean => {
      const { wait } = job;
      const blocked = job.admitted
        ? job.count.pending > 0 && (job.ready || !wait?.hopeless)
        : wait?.shortages;
      return !!wait && !!blocked && !postponed.has(job) && policy.hasVictims(job) && isStarving(session, job);
    };
    let pass: Pass | undefined;
    try {
      session.takeTurns(
        session.action,
        (job) => cluster.nominees.has(job) || isClaimant(job),
        (job) => {
          pass ??= new Pass(session, holders, policy);
          pass.turn(job);
          return false;
        },
      );
    } finally {
      pass?.future.rollback();
    }
  };
}

type Retry = { topics: Topic[]; at: number };

class Pass implements Stock {
  /** For the whole pass, pods that are leaving are supposed gone: room that is being freed is used first. */
  readonly future: Transaction;
  readonly budgets: Budgets;
  readonly #stuck: Task[] = [];
  /** When the next of the leaving pods could count as stuck. */
  #reviewAt: number;
  readonly #failures = new Map<string, Retry>();

  constructor(
    readonly session: Session,
    readonly holders: Holders,
    readonly policy: Policy,
  ) {
    const { cluster, now } = session;
    const leaving = [...cluster.tally(Leaving).tasks];
    this.future = new Transaction(cluster, session.outcome);
    this.budgets = new Budgets(session, leaving);
    this.#reviewAt = now + STUCK_AFTER;
    session.spend(SUPPOSE_COST * leaving.length);
    for (const task of leaving) {
      const stuckAt = (task.goneBy ?? (task.refusal ? -Infinity : now)) + STUCK_AFTER;
      if (stuckAt <= now) this.#stuck.push(task);
      else this.future.suppose(task);
      if (stuckAt > now) this.#reviewAt = Math.min(this.#reviewAt, stuckAt);
    }
  }

  turn(job: Job): void {
    const { session } = this;
    const { cluster } = session;
    const promised = cluster.nominees.has(job) ? job.pendingTasks().filter((task) => task.nomination) : [];
    const wanted = barred(job) || !isStarving(session, job) ? [] : this.#wantedBy(job);
    const tasks = wanted.some((task) => unplaceable(session, task)) ? [] : wanted;
    const trial = session.begin();
    if (promised.length > 0 && tasks.length > 0) {
      const planned = new Map((job.ready ? promised : tasks).map((task) => [task, task.nomination?.node]));
      const placements = tryOut(session, trial, planned);
      if (placements) {
        this.#carryOut(job, { placements, victims: [] });
        return;
      }
      this.#nameStuck(job, promised);
    }
    if (promised.length > 0) {
      trial.dropNominations(job);
      trial.commit();
      cluster.parking.wake(job);
    }
    if (barred(job) || tasks !== wanted || !mayEvict(session, job, tasks)) return;

    const key = tasks.length > 0 ? planKey(job, tasks) : undefined;
    const retry = (key && this.#failures.get(key)) || this.#claim(job, tasks, trial);
    if (!retry) return;
    if (key && job.admitted && !job.ready) this.#failures.set(key, retry);
    session.interests.set(job, [...(session.interests.get(job) ?? []), ...retry.topics]);
    if (job.wait && retry.at < (job.wait.retryAt ?? Infinity))
      session.setWait(job, { ...job.wait, retryAt: retry.at });
  }

  #wantedBy(job: Job): Task[] {
    const { session } = this;
    if (!job.ready) return neededTasks(session, job);
    return job
      .pendingTasks()
      .filter((task) => !task.wait?.hopeless)
      .sort(session.compareTasks);
  }

  /** Returns when to try again if it fails. A job with no pods yet is only admitted. */
  #claim(job: Job, tasks: readonly Task[], trial: Transaction): Retry | undefined {
    const { session, policy } = this;
    // A job that is about to start becomes a possible victim only when it has.
    const retry: Retry = {
      topics: session.cluster.nominees.size > 0 ? ['room', 'pods'] : ['room'],
      at: Infinity,
    };
    const attempt = <T>(right: Right | undefined, work: (victims: Victims) => T): T | undefined => {
      if (!right) return undefined;
      const victims = new Victims(this, trial, job, right);
      const result = work(victims);
      if (victims.metBudget) retry.topics.push('budgets');
      retry.at = Math.min(retry.at, victims.retryAt);
      return result;
    };
    if (!job.admitted) {
      const entitled =
        job.wait?.shortages &&
        attempt(policy.rightOf(job, job.unmet, true), (victims) =>
          victims.relieve(() => refusal(session, job), true),
        );
      trial.rollback();
      if (!entitled) return retry;
      if (tasks.length === 0) return this.#admit(job);
    }
    // Elastic members need not all start together, so fewer are tried if they cannot.
    for (let count = tasks.length; count > 0; count = job.ready ? count >> 1 : 0) {
      const some = tasks.slice(0, count);
      const right = policy.rightOf(job, chargeOf(some), false);
      const found = attempt(right, (victims) => plan(victims, some));
      if (found) return void this.#carryOut(job, found, right);
    }
    return retry;
  }

  #admit(job: Job): undefined {
    admit(this.session, job);
    this.session.setWait(job, undefined);
    this.session.cluster.parking.wake(job);
  }

  #carryOut(job: Job, { placements, victims }: Plan, right?: Right): void {
    const { session } = this;
    if (!job.admitted) this.#admit(job);
    const transaction = session.begin();
    const evicted = victims.flatMap((victim) => [...victim.pods.keys()]);
    const all = { claimant: job, evictions: [] as PlannedEviction[] };
    for (const victim of victims) {
      const message =
        right!.explain(victim.job) + (victim.pods.size > 1 ? '; its whole gang is evicted' : '');
      for (const task of victim.pods.keys())
        all.evictions.push(transaction.evict(task, this.policy.reason, message, all));
    }
    for (const task of job.pendingTasks()) {
      const node = placements.get(task);
      if (node === task.nomination?.node) continue;
      transaction.nominate(task, node && nominationOf(task, node));
      if (evicted.length === 0) session.cluster.parking.wake(job);
    }
    transaction.commit();
    this.budgets.spend(evicted, 1);
    for (const task of evicted) this.future.suppose(task);
    if (evicted.length > 0) this.#failures.clear();
    const nodes = [...new Set([...placements.values()].map((node) => node.name))];
    const where =
      nodes.slice(0, 3).join(', ') + (nodes.length > 3 ? ` and ${nodes.length - 3} more nodes` : '');
    session.setWait(job, {
      reason: AWAITS_VICTIMS,
      message: `it waits for pods to leave: room is kept for it on ${where}`,
      retryOn: ['room', 'quota'],
      retryAt: this.#reviewAt,
    });
    for (const task of placements.keys()) task.wait = undefined;
  }

  #nameStuck(job: Job, promised: readonly Task[]): void {
    const nodes = new Set(promised.map((task) => task.nomination!.node));
    const isInTheWay = (task: Task): boolean => nodes.has(task.node!) || task.job?.queue === job.queue;
    for (const task of this.#stuck.filter(isInTheWay).slice(0, 3)) {
      const pod =
        task.namespace === job.namespace
          ? `pod ${task.namespace}/${task.name}`
          : 'a pod of another namespace';
      const what = task.goneBy
        ? `is still there ${formatDuration(STUCK_AFTER)} after its grace period`
        : 'cannot be evicted';
      this.session.report(
        job,
        'VictimStuck',
        `${pod} on ${task.node!.name} ${what}; planning without its room`,
      );
    }
  }
}
