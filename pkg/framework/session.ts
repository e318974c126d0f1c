/** One cycle's view of the cluster: what actions and plugins ask, and how they act. */
import { type Amounts, NOTHING } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Pool } from '../model/pool.ts';
import type { QueueInfo } from '../model/queue.ts';
import { PODS_MISSING } from '../model/record.ts';
import { compareText, type Task } from '../model/task.ts';
import type { HELD, Topic, Wait } from '../model/wait.ts';
import type { Placer } from '../placement/placer.ts';
import type { Reach } from '../placement/reach.ts';
import type { Filter } from '../placement/rules.ts';
import type { Search } from '../placement/search.ts';
import { type Hold, Ledger, type Limit, type Stage } from '../quota/ledger.ts';
import { mayAskForNodes } from '../quota/scope.ts';
import type { Turn } from './agenda.ts';
import { Fit } from './fit.ts';
import { isOutOfModels, type ModelChoice } from './models.ts';
import { Outcome, type Subject } from './outcome.ts';
import type { Passes, Premise } from './passes.ts';
import { PluginError, type Tiers } from './tiers.ts';
import { Transaction } from './transaction.ts';
import { countVotes, type Vote } from './votes.ts';

/** How long a job waits after a plugin threw on it. */
const FAULT_BACKOFF = 10_000;
const TASK_COST = 100;
const faultedUntil = new WeakMap<Job, number>();
const NO_HOLDS: ReadonlyMap<Job, Hold> = new Map();

/** What outlives a session. */
export interface EngineState {
  readonly cluster: Cluster;
  readonly tiers: Tiers;
  readonly placer: Placer;
  readonly reach: Reach;
  readonly actions: readonly string[];
  /** @internal What runs each of them. */
  readonly steps: readonly ((session: Session) => void)[];
  readonly passes: Passes;
}

export class Session {
  readonly cluster: Cluster;
  readonly tiers: Tiers;
  readonly outcome = new Outcome();
  /** The name of the action that is running. */
  action = '';
  /** @internal */
  readonly ledger: Ledger;
  /** @internal What questions about quota are for. */
  stage: Stage = 'admission';
  /** @internal The job for which `requeue` is asking for votes; null while it asks for nobody. */
  waiter: Job | null | undefined;
  /** @internal The GPU models on which pods are being tried. */
  models: ModelChoice | undefined;
  /** The jobs that get another try at once. */
  readonly postponed = new Set<Job>();
  /** Trial placements that stay until the session closes. */
  readonly pipeline: Transaction[] = [];
  /** How often a `bestNode` hook has overruled the scores. While `unsteered` is set, none is asked. */
  steered = 0;
  unsteered = false;

  readonly #state: EngineState;
  readonly #open: Transaction[] = [];
  readonly #memos = new Map<unknown, unknown>();

  /** `jobs` are the waiting jobs that are awake. */
  constructor(
    state: EngineState,
    readonly now: number,
    readonly jobs: Set<Job>,
  ) {
    this.#state = state;
    this.cluster = state.cluster;
    this.tiers = state.tiers;
    this.ledger = new Ledger(
      this.cluster,
      now,
      () => this.tiers.all('holds')[0]?.(this) ?? NO_HOLDS,
      (job) => isOutOfModels(this, job),
    );
  }

  /** The names of the configured actions. */
  get actions(): readonly string[] {
    return this.#state.actions;
  }

  /** @internal */
  get outOfReach(): Amounts {
    return this.memo(this.#state.reach.idle);
  }

  /** @internal */
  get steps(): EngineState['steps'] {
    return this.#state.steps;
  }

  /** Asks for a session at that time, even if nothing changes. */
  wakeAt(time: number): void {
    if (time > this.now) this.outcome.wakeAt = Math.min(this.outcome.wakeAt, time);
  }

  /** Tells of a problem with an object, once, in a warning event. */
  report(about: Subject, reason: string, message: string): void {
    this.outcome.notices.push({ about, reason, message });
  }

  /** Computes something once per session. The function itself is the key. */
  memo<T>(compute: (session: Session) => T): T {
    if (!this.#memos.has(compute)) this.#memos.set(compute, compute(this));
    return this.#memos.get(compute) as T;
  }

  /** The cap on a queue. A resource that is missing is not capped. */
  capability(queue: QueueInfo): Amounts {
    for (const hook of this.tiers.all('queueCapability')) {
      const capability = hook(queue, this);
      if (capability) return capability;
    }
    return queue.capability;
  }

  /** @internal What `reclaim` restores a queue to. A resource that is missing is not judged. */
  deserved(queue: QueueInfo): Amounts {
    return this.tiers.all('queueDeserved')[0]?.(queue, this) ?? NOTHING;
  }

  /** The part of the cluster that a queue is confined to. */
  pool(queue: QueueInfo): Pool | undefined {
    for (const hook of this.tiers.all('queuePool')) {
      const pool = hook(queue, this);
      if (pool) return pool;
    }
    return undefined;
  }

  /** A job that waits for quota that this one holds. In a `jobRequeueable` vote, it is the one that would start. */
  waiterFor(holder: Job, { outranking = false } = {}): Job | undefined {
    const waiters = this.waiter === undefined ? [...this.cluster.waiting] : this.waiter ? [this.waiter] : [];
    const isHeldUp = ({ wait, priority }: Job): boolean =>
      (!outranking || priority > holder.priority) &&
      !!wait?.shortages?.some(
        ({ account, resource }) => account.holders.has(holder) && holder.usage!.held.has(resource),
      );
    return waiters.find((waiter) => waiter !== holder && isHeldUp(waiter));
  }

  /** @internal */
  at<T>(stage: Stage, work: () => T): T {
    const before = this.stage;
    this.stage = stage;
    try {
      return work();
    } finally {
      this.stage = before;
    }
  }

  /** @internal The stage for a question about pods, which can also come up during admission. */
  get placementStage(): Stage {
    return this.stage === 'admission' ? 'placement' : this.stage;
  }

  /** @internal Undefined if a plugin can never serve the job's queue. */
  limits(job: Job): Limit[] | undefined {
    const all: Limit[] = [];
    for (const hook of this.tiers.all('limits')) {
      const limits = hook(job, this);
      if (!limits) return undefined;
      all.push(...limits);
    }
    return all;
  }

  // Order

  readonly compareQueues = (a: QueueInfo, b: QueueInfo): number =>
    this.order(this.tiers.all('queueOrder'), a, b) ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name);

  /** @internal Orders two queues whose next jobs are known. */
  compareTurns(a: Job, b: Job): number {
    return this.order(this.tiers.all('queueTurn'), a, b) || this.compareQueues(a.queue!, b.queue!);
  }

  readonly compareJobs = (a: Job, b: Job): number =>
    Number(PODS_MISSING in a.record.notes) - Number(PODS_MISSING in b.record.notes) ||
    this.order(this.tiers.all('jobOrder'), a, b) ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name) ||
    compareText(a.namespace, b.namespace);

  readonly compareTasks = (a: Task, b: Task): number =>
    this.order(this.tiers.all('taskOrder'), a, b) ||
    a.ordinal - b.ordinal ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name);

  /** @internal The job's pending pods: those with reserved room first, then in task order. */
  pendingInOrder(job: Job): Task[] {
    return job
      .pendingTasks()
      .sort((a, b) => Number(!a.nomination) - Number(!b.nomination) || this.compareTasks(a, b));
  }

  /** The first answer that is not a tie. A hook that throws ties. */
  order<T>(hooks: readonly ((a: T, b: T, session: Session) => number)[], a: T, b: T): number {
    for (const hook of hooks) {
      try {
        const order = hook(a, b, this);
        if (order) return order;
      } catch (error) {
        if (!this.#memos.has(hook)) this.#memos.set(hook, this.#fault(error));
      }
    }
    return 0;
  }

  // Votes

  vote(name: 'jobEnqueueable' | 'jobRequeueable' | 'jobPipelined', job: Job): Vote {
    return countVotes(this.tiers.byTier(name), (hook) => hook(job, this));
  }

  /** @internal Why this Pending job may not be admitted. */
  refusesAdmission(job: Job): Wait | undefined {
    const vote = this.vote('jobEnqueueable', job);
    if (vote.verdict !== 'reject') return undefined;
    const { shortages, wantsNodes } = vote.wait;
    const isExcused =
      shortages && (this.ledger.excuses(job, shortages) || (wantsNodes && mayAskForNodes(this, job)));
    return isExcused ? undefined : vote.wait;
  }

  /** Why the job may not be charged this much more, if any plugin objects. */
  refusesCharge(job: Job, charge: Amounts): Wait | undefined {
    for (const name of ['allocatable', 'overused'] as const) {
      for (const hook of this.tiers.all(name)) {
        const vote = hook(job, charge, this);
        if (vote.verdict === 'reject') return vote.wait;
      }
    }
    return undefined;
  }

  refusesTask(task: Task): Wait | undefined {
    for (const hook of this.tiers.all('taskValid')) {
      const vote = hook(task, this);
      if (vote.verdict === 'reject') return vote.wait;
    }
    return undefined;
  }

  // Placement

  /** Units of work done so far. Only differences mean anything. */
  get work(): number {
    return this.#state.placer.stats.work;
  }

  spend(units: number): void {
    this.#state.placer.stats.work += units;
  }

  search(task: Task, scope?: Filter): Search {
    const { cluster, tiers } = this;
    const ownFilters = (): Filter[] => tiers.collect('taskFilters', (hook) => hook(task, this));
    const filters = ownFilters();
    if (scope) filters.unshift(scope);
    const scorers = tiers.collect('taskScorers', (hook) => hook(task, this));
    if (cluster.reserved.size > 0) {
      const rules = () => [...ownFilters(), ...tiers.filtersOf(task.shape)];
      filters.push(...this.fit(task).filters(rules));
    }
    this.spend(TASK_COST);
    return this.#state.placer.search(
      task.shape,
      task.job!.queue!,
      { filters, scorers },
      this.models?.filterFor(task),
    );
  }

  /** @internal */
  fit(task: Task): Fit {
    return new Fit(this, task);
  }

  /** The node reserved for the task, else one that a plugin prefers, else the best by score. */
  choose(task: Task, search: Search): NodeInfo | undefined {
    if (task.nomination && search.fits(task.nomination.node)) return task.nomination.node;
    const best = search.best();
    if (!best || this.unsteered) return best;
    for (const hook of this.tiers.all('bestNode')) {
      const preferred = this.guard(() => hook(task, search, this), task.job);
      if (!preferred || !search.fits(preferred)) continue;
      if (preferred !== best) this.steered++;
      return preferred;
    }
    return best;
  }

  place(transaction: Transaction, task: Task, node: NodeInfo): void {
    transaction.place(task, node);
    for (const hook of this.tiers.all('taskPlaced')) hook(task, transaction, this);
  }

  // Attempts

  /** What is not committed by the end of the current attempt is undone. */
  begin(): Transaction {
    const transaction = new Transaction(this);
    this.#open.push(transaction);
    return transaction;
  }

  /** @internal The model shows changes that may be undone. */
  get inTrial(): boolean {
    return this.#open.some((transaction) => transaction.checkpoint() > 0);
  }

  /** Runs `work`, and undoes what it leaves uncommitted. A throw is recorded, and gives undefined. */
  guard<T>(work: () => T, job?: Job, onFault?: (message: string) => void): T | undefined {
    const depth = this.#open.length;
    try {
      return work();
    } catch (error) {
      const message = this.#fault(error, job);
      onFault?.(message);
      return undefined;
    } finally {
      while (this.#open.length > depth) this.#open.pop()!.rollback();
    }
  }

  /** One step for one job. If a plugin throws, the job waits with that reason and the session goes on. */
  attempt(job: Job, turn: Turn): boolean {
    const fail = (message: string): void => {
      faultedUntil.set(job, this.now + FAULT_BACKOFF);
      this.setWait(job, { reason: 'PluginError', message, retryAt: this.now + FAULT_BACKOFF });
    };
    return this.guard(() => turn(job), job, fail) ?? false;
  }

  /** @internal A plugin threw on the job a moment ago. */
  isFaulted(job: Job): boolean {
    return (faultedUntil.get(job) ?? 0) > this.now;
  }

  /** Gives turns to the awake jobs that `wanted` selects, once after each wake-up, in order and within the budgets. */
  takeTurns(pass: string, wanted: (job: Job) => boolean, turn: Turn): void {
    this.#state.passes.run(this, pass, wanted, turn);
  }

  // Waiting

  /** @internal A pass that has run in this session has yet to try the job, so its wait may be out of date. */
  isUntried(job: Job): boolean {
    return this.postponed.has(job) || this.#state.passes.owe(job);
  }

  /** @internal True once for each name after each wake-up of the job. */
  isFirstTry(name: string, job: Job): boolean {
    return this.#state.passes.mark(name, job);
  }

  setWait(job: Job, wait: Wait | undefined): void {
    this.cluster.setWait(job, wait);
    if (wait) this.retryOn(job, wait.retryOn, wait.retryAt);
  }

  /** @internal Adds to what gives the job another try. */
  retryOn(job: Job, topics: readonly (Topic | typeof HELD)[] = [], time = Infinity): void {
    this.cluster.wakeups.park(job, topics, time > this.now ? time : Infinity);
  }

  /** @internal Gives the job another try once `holds` is false. Equal keys stand for equal premises. */
  retryUnless(job: Job, key: string, holds: Premise): void {
    this.#state.passes.assume(job, key, holds);
  }

  /** Keeps the job awake, so that the next session follows at once. */
  postpone(job: Job): void {
    this.postponed.add(job);
  }

  #fault(error: unknown, job?: Job): string {
    const plugin = error instanceof PluginError ? error.plugin : 'unknown';
    this.outcome.faults.push({ plugin, job, error });
    return error instanceof PluginError ? error.message : `the attempt failed: ${error}`;
  }
}
