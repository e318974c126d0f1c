/** Admits, plans, evicts, and reserves the freed room for the preemptor. */
import { formatDuration } from '../../api/time.ts';
import { barred } from '../../framework/gates.ts';
import { twinKey } from '../../framework/likeness.ts';
import { BACK_TO_PENDING } from '../../framework/phases.ts';
import { neededTasks } from '../../framework/place-group.ts';
import { Budgets } from '../../framework/protection.ts';
import type { Placements } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import { type PlannedEviction, Transaction } from '../../framework/transaction.ts';
import { FailedTwins } from '../../framework/twins.ts';
import { type Amounts, excess } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { isStuck, Leaving, STUCK_AFTER } from '../../model/leaving.ts';
import { unitsOf } from '../../model/minimum.ts';
import { FOR_VICTIMS } from '../../model/reservation.ts';
import type { Task } from '../../model/task.ts';
import { listNodes } from '../../model/wait.ts';
import { admit } from '../enqueue.ts';
import { mayFindRoom } from './headroom.ts';
import { chargesOf, cheapestOnModels } from './models.ts';
import { type Choice, keepingReclaims, notePassed } from './passing.ts';
import { awaitVictims } from './patience.ts';
import { type Plan, plan, tryOut } from './plan.ts';
import { type Policy, policiesOf } from './policies.ts';
import { Quotes } from './quotes.ts';
import { type Right, Victims } from './victims.ts';

/** With no other plan, a stuck pod is waited for until so long after its grace period. */
const PATIENCE = 30 * 60_000;

/** Pods that are leaving are supposed gone from the first plan until `close`: room that is being freed is used first. */
export class Planner {
  readonly #session: Session;
  #future: Transaction | undefined;
  #budgets!: Budgets;
  #stuck: Task[] = [];
  /** The jobs that were left to wait for their victims. */
  readonly #served: Job[] = [];
  /** A job has given up its room, in which one of those may start at once. */
  #hasReleased = false;
  readonly #twins: FailedTwins;
  readonly #quotes = new Quotes();

  constructor(session: Session) {
    this.#session = session;
    this.#twins = new FailedTwins(session);
  }

  close(): void {
    this.#future?.rollback();
    this.#future = undefined;
    for (const job of this.#served.splice(0)) {
      awaitVictims(this.#session, job);
      if (this.#hasReleased) this.#session.postpone(job);
    }
  }

  /** Whether the nominated job would still start once its victims are gone. If not, its reservation ends. */
  review(job: Job): boolean {
    const session = this.#open();
    const nominated = unitsOf(
      job,
      job.pendingTasks().filter((task) => task.nomination),
    ).flat();
    const trial = session.begin();
    const placements =
      nominated.length > 0 && !barred(job)
        ? (tryOut(session, trial, job, nominated) ?? this.#awaitStuck(job, nominated))
        : undefined;
    if (placements) this.#carryOut(job, { placements, victims: [] });
    else {
      this.#nameStuck(job, nominated, 'planning without its room');
      session.cluster.release(job);
      this.#hasReleased = true;
    }
    return !!placements;
  }

  /** Keeps the room of a job whose only plan needs a stuck pod to go, or that pod's replacement would take it and be evicted in turn. */
  #awaitStuck(job: Job, nominated: readonly Task[]): Placements | undefined {
    const session = this.#session;
    const slow = this.#stuck.filter(({ goneBy = -Infinity }) => session.now < goneBy + PATIENCE);
    if (slow.length === 0 || this.planFor(job, policiesOf(session))) return undefined;
    const trial = session.begin();
    for (const task of slow) trial.suppose(task);
    const placements = tryOut(session, trial, job, nominated);
    trial.rollback();
    if (!placements) return undefined;
    for (const { goneBy } of slow) session.retryOn(job, [], goneBy! + PATIENCE);
    this.#nameStuck(job, nominated, `with no other plan, it is given ${formatDuration(PATIENCE)}`);
    return placements;
  }

  /** A job with no pods yet is only admitted. */
  evictFor(job: Job, policies: readonly Policy[]): undefined {
    if (!barred(job)) this.#twins.attempt(job, () => policies.some((policy) => this.#evict(job, policy)));
  }

  #evict(job: Job, policy: Policy): boolean {
    const session = this.#session;
    const tasks = this.#wantedBy(job, policy);
    if (!job.mayPreempt(tasks)) return false;
    if (tasks.length > 0 && !mayFindRoom(session, job, policy.preyOf(session, job))) return false;
    if (!job.admitted && !this.#mayBeAdmitted(job, policy)) return false;
    if (!job.admitted && tasks.length === 0) {
      admit(session, session.begin(), job).commit();
      return true;
    }
    const found = this.#plan(job, policy, tasks);
    if (found) this.#carryOut(job, found);
    return !!found;
  }

  /** A plan for an admitted job. Nothing is evicted. */
  planFor(job: Job, policies: readonly Policy[]): Plan | undefined {
    for (const policy of policies.filter((each) => each.hasVictims(this.#session, job))) {
      const tasks = this.#wantedBy(job, policy);
      const found = job.mayPreempt(tasks) && this.#plan(job, policy, tasks);
      if (found) return found;
    }
    return undefined;
  }

  #open(): Session {
    const session = this.#session;
    if (this.#future) return session;
    const { cluster, now } = session;
    this.#future = new Transaction(session);
    this.#budgets = new Budgets(session);
    this.#stuck = [];
    for (const task of [...cluster.tally(Leaving).tasks]) {
      if (isStuck(task, now)) this.#stuck.push(task);
      else this.#future.suppose(task);
    }
    return session;
  }

  #wantedBy(job: Job, policy: Policy): readonly Task[] {
    const session = this.#open();
    if (!job.ready) return neededTasks(session, job);
    const members = session.pendingInOrder(job).filter((task) => !task.wait?.hopeless);
    const hooks = session.tiers.byTier('jobStarving').find((tier) => tier.length > 0);
    const agree = (entitled: boolean): boolean =>
      hooks?.every((hook) => hook(job, session, entitled)) ?? entitled;
    return agree(false) ? members : agree(true) ? policy.entitled(job, members) : [];
  }

  /** Whether it could evict enough to be admitted. */
  #mayBeAdmitted(job: Job, policy: Policy): boolean {
    const session = this.#session;
    const mayWith = (charge: Amounts): boolean =>
      !!this.#withVictims(job, policy.rightOf(session, job, charge, true), (victims) =>
        victims.relieve(() => session.refusesAdmission(job))
          ? { victims: [...victims.chosen], charge }
          : undefined,
      );
    return chargesOf(session, job, neededTasks(session, job), job.unmet).some(mayWith);
  }

  /** Further members need not all start together, so fewer are tried if they cannot. */
  #plan(job: Job, policy: Policy, tasks: readonly Task[]): Plan | undefined {
    const units = unitsOf(job, tasks);
    for (let count = units.length; count > 0; count = job.ready ? count >> 1 : 0) {
      const some = units.slice(0, count).flat();
      const rightTo = (charge: Amounts) => policy.rightOf(this.#session, job, charge, false);
      const found = cheapestOnModels(this.#session, job, some, (expected) => {
        const made = this.#withVictims(job, rightTo(expected), (victims) => plan(victims, some));
        // Devices can come to more than was expected.
        return made && (excess(made.charge!, expected).size === 0 || rightTo(made.charge!))
          ? made
          : undefined;
      });
      if (found) return found;
    }
    return undefined;
  }

  #withVictims<T extends Choice>(
    job: Job,
    given: Right | undefined,
    work: (victims: Victims) => T | undefined,
  ): T | undefined {
    const session = this.#session;
    session.retryOn(job, ['room', 'quota', 'victims']);
    if (!given) return undefined;
    const twins = twinKey(session, job);
    const quotes = this.#quotes.for(
      twins && `${twins} ${given.reason} ${[...given.queues].map(({ name }) => name)}`,
    );
    return keepingReclaims(session, job, given, (right) => {
      const trial = session.begin();
      const result = work(new Victims(session, this.#budgets, trial, job, right, quotes));
      trial.rollback();
      return result;
    });
  }

  #carryOut(job: Job, { placements, victims, right }: Plan): void {
    const session = this.#session;
    const transaction = session.begin();
    if (!job.admitted) admit(session, transaction, job);
    const evicted = victims.flatMap((victim) => [...victim.pods.keys()]);
    const records = new Map(
      victims.flatMap(({ job: each, whole }) => (whole ? [[each, each.record] as const] : [])),
    );
    const all = { claimant: job, evictions: [] as PlannedEviction[], records };
    for (const victim of victims) {
      const message =
        right!.explain(victim.job) +
        (victim.pods.size > 1 ? `; its whole ${victim.whole ? 'gang' : 'subgroup'} is evicted` : '');
      // Otherwise it would hold quota that it has just been judged to have no right to.
      if (victim.whole) transaction.record(victim.job, BACK_TO_PENDING);
      this.#quotes.forgetNodesOf(victim.job);
      for (const task of victim.pods.keys())
        all.evictions.push(transaction.evict(task, right!.reason, message, all));
    }
    transaction.reserve(job, FOR_VICTIMS, placements);
    if (victims.length > 0) notePassed(session, transaction, job);
    if (job.stuck) transaction.update(job, { stuck: false });
    transaction.commit();
    this.#budgets.spend(evicted, 1);
    for (const task of evicted) this.#future!.suppose(task);
    session.setWait(job, {
      reason: 'WaitingForVictims',
      message: `room is kept for it on ${listNodes([...placements.values()].map(({ node }) => node))}: it waits for pods to leave`,
      retryOn: [],
    });
    this.#served.push(job);
    for (const task of placements.keys()) task.wait = undefined;
  }

  #nameStuck(job: Job, nominated: readonly Task[], outcome: string): void {
    const nodes = new Set(nominated.map((task) => task.nomination!.node));
    const isInTheWay = (task: Task): boolean => nodes.has(task.node!) || task.job?.queue === job.queue;
    for (const task of this.#stuck.filter(isInTheWay).slice(0, 3)) {
      const pod =
        task.namespace === job.namespace
          ? `pod ${task.namespace}/${task.name}`
          : 'a pod of another namespace';
      const what = task.goneBy
        ? `is still there ${formatDuration(STUCK_AFTER)} after its grace period`
        : 'cannot be evicted';
      this.#session.report(job, 'VictimStuck', `${pod} on ${task.node!.name} ${what}; ${outcome}`);
    }
  }
}
