/** Changes to the model that stand or fall together. */
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { Claim, NodeInfo } from '../model/node.ts';
import type { JobRecord } from '../model/record.ts';
import { isActive, type Task, type TaskFacts } from '../model/task.ts';
import type { Eviction, Outcome } from './outcome.ts';

/** The job that gets the room, and every eviction that it needs. */
export interface EvictionPlan {
  readonly claimant: Job;
  readonly evictions: readonly PlannedEviction[];
}

export interface PlannedEviction extends Eviction {
  readonly plan?: EvictionPlan;
}

interface Step {
  undo(): void;
  placed?: Task;
  evicted?: Eviction;
  /** Runs on commit. */
  confirm?(): void;
}

/** Each change shows in the model at once. What is not committed is undone, at the latest when the session closes. */
export class Transaction {
  readonly #cluster: Cluster;
  readonly #outcome: Outcome;
  readonly #steps: Step[] = [];

  constructor(cluster: Cluster, outcome: Outcome) {
    this.#cluster = cluster;
    this.#outcome = outcome;
  }

  /** The tasks placed so far, in order. */
  get placed(): Task[] {
    return this.#steps.map((step) => step.placed).filter((task) => task !== undefined);
  }

  /** Actions place through `Session.place`, which also tells the plugins. */
  place(task: Task, node: NodeInfo): void {
    const promised = task.nomination?.node;
    const step = this.#change(task, { state: 'binding', node, nomination: undefined });
    step.placed = task;
    if (promised && promised !== node) step.confirm = () => this.#cluster.parking.raise('room');
  }

  /** The pod keeps its room, and its charge, until it is gone. */
  evict(task: Task, reason: string, message: string, plan?: EvictionPlan): PlannedEviction {
    if (!isActive(task) || task.state === 'binding')
      throw new Error(`pod ${task.name} is ${task.state}: it cannot be evicted`);
    const step = this.#change(task, { state: 'leaving' });
    const eviction = { task, reason, message, plan };
    step.evicted = eviction;
    step.confirm = () => {
      task.evicting = true;
    };
    return eviction;
  }

  /** For trials: takes a pod off its node as if it were gone, or puts it back. Then the transaction cannot be committed. */
  suppose(task: Task, facts: Partial<TaskFacts> = { state: 'gone', node: undefined }): void {
    this.#change(task, facts).confirm = () => {
      throw new Error('a trial was committed');
    };
  }

  /** Promises a pending task room on a node or, without a claim, takes the promise back. */
  nominate(task: Task, nomination: Claim | undefined): void {
    const promised = task.nomination;
    const step = this.#change(task, { nomination });
    if (promised && promised.node !== nomination?.node)
      step.confirm = () => this.#cluster.parking.raise('room');
  }

  dropNominations(job: Job): void {
    for (const task of job.pendingTasks()) if (task.nomination) this.nominate(task, undefined);
  }

  record(job: Job, changes: Partial<JobRecord>): void {
    const { record, admitted } = job;
    this.#cluster.update(job, { record: { ...record, ...changes } });
    this.also(
      () => this.#cluster.update(job, { record }),
      () => admitted && !job.admitted && this.#cluster.parking.raise('quota'),
    );
  }

  /** Ties a change that the caller has just made to this transaction. */
  also(undo: () => void, confirm?: () => void): void {
    this.#steps.push({ undo, confirm });
  }

  checkpoint(): number {
    return this.#steps.length;
  }

  rollback(checkpoint = 0): void {
    while (this.#steps.length > checkpoint) this.#steps.pop()!.undo();
  }

  commit(): void {
    const { placed } = this;
    for (const step of this.#steps) step.confirm?.();
    for (const { evicted } of this.#steps.splice(0)) if (evicted) this.#outcome.evictions.push(evicted);
    if (placed.length === 0) return;
    this.#outcome.binds.push(placed);
    this.#cluster.parking.raise('pods');
  }

  #change(task: Task, facts: Partial<TaskFacts>): Step {
    const before = this.#cluster.change(task, facts);
    const step = { undo: () => this.#cluster.change(task, before) };
    this.#steps.push(step);
    return step;
  }
}
