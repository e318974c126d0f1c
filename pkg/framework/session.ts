/** One cycle's view of the cluster: what actions and plugins ask, and how they act. */
import type { Amounts } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Pool } from '../model/pool.ts';
import type { QueueInfo } from '../model/queue.ts';
import { compareText, type Task } from '../model/task.ts';
import type { Topic, Wait } from '../model/wait.ts';
import { claimsFilter } from '../placement/claims.ts';
import type { Placer } from '../placement/placer.ts';
import type { Filter, Scorer } from '../placement/rules.ts';
import type { Search } from '../placement/search.ts';
import { type Leftovers, runAgenda, type Turn } from './agenda.ts';
import { Contention } from './contention.ts';
import { Outcome, type Subject } from './outcome.ts';
import { PluginError, type Tiers } from './tiers.ts';
import { Transaction } from './transaction.ts';
import { abstain, abstainUntil, bothWaits, type Vote } from './votes.ts';

/** How long a job waits after a plugin threw on it. */
const FAULT_BACKOFF = 10_000;
const TASK_COST = 100;

/** What outlives a session. */
export interface Workbench {
  readonly cluster: Cluster;
  readonly tiers: Tiers;
  readonly placer: Placer;
  readonly actions: readonly string[];
  readonly leftovers: Map<string, Leftovers>;
}

export class Session {
  readonly cluster: Cluster;
  readonly tiers: Tiers;
  readonly outcome = new Outcome();
  /** The name of the action that is running. */
  action = '';
  /** Jobs that this session did not get to, and those that must not be parked. */
  readonly postponed = new Set<Job>();
  /** What else than its wait should wake a job. */
  readonly interests = new Map<Job, Topic[]>();
  /** Hopeless jobs that count as demand for this session, or their queue would have no share in which to try them. */
  readonly revived = new Map<Job, Wait>();
  /** Trial placements that stay until the session closes. */
  readonly pipeline: Transaction[] = [];
  /** How often a `bestNode` hook has overruled the scores. While `unsteered` is set, none is asked. */
  steered = 0;
  unsteered = false;

  readonly #bench: Workbench;
  readonly #open: Transaction[] = [];
  readonly #memos = new Map<unknown, unknown>();
  #contention: Contention | undefined;

  /** `jobs` are the waiting jobs that are awake. */
  constructor(
    bench: Workbench,
    readonly now: number,
    readonly jobs: Set<Job>,
  ) {
    this.#bench = bench;
    this.cluster = bench.cluster;
    this.tiers = bench.tiers;
  }

  /** The names of the configured actions. */
  get actions(): readonly string[] {
    return this.#bench.actions;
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

  /** The part of the cluster that a queue is confined to. */
  pool(queue: QueueInfo): Pool | undefined {
    for (const hook of this.tiers.all('queuePool')) {
      const pool = hook(queue, this);
      if (pool) return pool;
    }
    return undefined;
  }

  /** A job that waits for quota that this one holds, and that requeues could let in. */
  waiterFor(holder: Job, { outranking = false } = {}): Job | undefined {
    this.#contention ??= new Contention(this.cluster.waiting);
    return this.#contention.waiterFor(holder, outranking);
  }

  released(holder: Job): void {
    this.#contention?.released(holder);
  }

  // Order

  readonly compareQueues = (a: QueueInfo, b: QueueInfo): number =>
    this.order(this.tiers.all('queueOrder'), a, b) ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name);

  readonly compareJobs = (a: Job, b: Job): number =>
    this.order(this.tiers.all('jobOrder'), a, b) ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name) ||
    compareText(a.namespace, b.namespace);

  readonly compareTasks = (a: Task, b: Task): number =>
    this.order(this.tiers.all('taskOrder'), a, b) ||
    a.ordinal - b.ordinal ||
    a.createdAt - b.createdAt ||
    compareText(a.name, b.name);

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

  /** Tier by tier: a rejection refuses, else a permission accepts and later tiers are not asked. */
  vote(name: 'jobEnqueueable' | 'jobRequeueable' | 'jobPipelined', job: Job): Vote {
    let until = Infinity;
    for (const tier of this.tiers.byTier(name)) {
      let permitted: Vote | undefined;
      let wait: Wait | undefined;
      for (const hook of tier) {
        const vote = hook(job, this);
        if (vote.verdict === 'permit') permitted ??= vote;
        else if (vote.verdict === 'reject') wait = wait ? bothWaits(wait, vote.wait) : vote.wait;
        else until = Math.min(until, vote.until);
      }
      if (wait)
        return {
          verdict: 'reject',
          wait: until < (wait.retryAt ?? Infinity) ? { ...wait, retryAt: until } : wait,
        };
      if (permitted) return permitted;
    }
    return until === Infinity ? abstain : abstainUntil(until);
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
    return this.#bench.placer.stats.work;
  }

  spend(units: number): void {
    this.#bench.placer.stats.work += units;
  }

  search(task: Task, scope?: Filter): Search {
    const filters: Filter[] = scope ? [scope] : [];
    const scorers: Scorer[] = [];
    for (const hook of this.tiers.all('taskFilters')) filters.push(...(hook(task, this) ?? []));
    for (const hook of this.tiers.all('taskScorers')) scorers.push(...(hook(task, this) ?? []));
    if (this.cluster.claims.size > 0) filters.push(claimsFilter(task, this.now));
    this.spend(TASK_COST);
    return this.#bench.placer.search(task.shape, task.job!.queue!, { filters, scorers });
  }

  /** The node promised to the task, else one that a plugin prefers, else the best by score. */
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
    const transaction = new Transaction(this.cluster, this.outcome);
    this.#open.push(transaction);
    return transaction;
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
    const fail = (message: string): void =>
      this.setWait(job, { reason: 'PluginError', message, retryAt: this.now + FAULT_BACKOFF });
    return this.guard(() => turn(job), job, fail) ?? false;
  }

  /** Gives turns to the awake jobs that `wanted` selects, in order and within the budgets. */
  takeTurns(pass: string, wanted: (job: Job) => boolean, turn: Turn): void {
    const jobs = [...this.jobs].filter((job) => job.queue && wanted(job));
    const { leftovers } = this.#bench;
    if (jobs.length === 0) leftovers.delete(pass);
    else leftovers.set(pass, runAgenda(this, jobs, leftovers.get(pass), turn));
  }

  setWait(job: Job, wait: Wait | undefined): void {
    const before = job.wait;
    if (wait === before) return;
    this.cluster.update(job, { wait });
    this.jobs.add(job);
    // Other queues are not held to what an unplaceable job holds, or to what a hopeless one wants.
    const stuck = wait?.unplaceable && !before?.unplaceable && job.admitted;
    const gaveUp = wait?.hopeless && !before?.hopeless && !this.revived.has(job);
    if (stuck || gaveUp) this.cluster.parking.raise('quota');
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
