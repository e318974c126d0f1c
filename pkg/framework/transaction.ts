/** Changes to the model that stand or fall together. */
import { sameDevices } from '../model/devices.ts';
import type { Job, JobFacts } from '../model/job.ts';
import type { NodeInfo, ReservedRoom } from '../model/node.ts';
import type { JobRecord } from '../model/record.ts';
import { type Reservation, roomFor } from '../model/reservation.ts';
import { isActive, type Task, type TaskFacts } from '../model/task.ts';
import type { Eviction } from './outcome.ts';
import { isProtected } from './protection.ts';
import type { Placements } from './room.ts';
import type { Session } from './session.ts';

/** The job that gets the room, and every eviction that it needs. */
export interface EvictionPlan {
  readonly claimant: Job;
  readonly evictions: readonly PlannedEviction[];
  /** @internal The records, from before the plan, of the jobs that it evicts whole. */
  readonly records?: ReadonlyMap<Job, JobRecord>;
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

/** Works out the session's shares before a trial changes demand, by supposing a pod gone or charging one beyond its shape. */
function fixShares(session: Session): void {
  const [queue] = session.cluster.queues.list;
  for (const hook of queue ? session.tiers.all('queueShare') : []) hook(queue!, session);
}

/**
 * Each change shows in the model at once, and wakes other jobs only on commit. What is not committed
 * is undone, at the latest when the session closes.
 */
export class Transaction {
  readonly #session: Session;
  readonly #steps: Step[] = [];

  constructor(session: Session) {
    this.#session = session;
  }

  /** The tasks placed so far, in order. */
  get placed(): Task[] {
    return this.#steps.map((step) => step.placed).filter((task) => task !== undefined);
  }

  /** Actions place through `Session.place`, which also tells the plugins. */
  place(task: Task, node: NodeInfo): void {
    const assignment = this.#session.fit(task).assign(node);
    if (assignment.charge !== task.shape.charge) this.#session.memo(fixShares);
    this.#change(task, { state: 'binding', node, assignment, nomination: undefined }).placed = task;
  }

  /** The pod keeps its room, and its charge, until it is gone. */
  evict(task: Task, reason: string, message: string, plan?: EvictionPlan): PlannedEviction {
    if (!isActive(task) || task.state === 'binding')
      throw new Error(`pod ${task.name} is ${task.state}: it cannot be evicted`);
    if (isProtected(this.#session, task)) throw new Error(`pod ${task.name} is protected from eviction`);
    const step = this.#change(task, { state: 'leaving' });
    const eviction = { task, reason, message, plan };
    step.evicted = eviction;
    this.also(
      () => {},
      () => {
        task.evicting = true;
      },
    );
    return eviction;
  }

  /** For trials: takes a pod off its node as if it were gone, or puts it back. Then the transaction cannot be committed. */
  suppose(task: Task, facts: Partial<TaskFacts> = { state: 'gone', node: undefined }): void {
    this.#session.memo(fixShares);
    this.#change(task, facts).confirm = () => {
      throw new Error('a trial was committed');
    };
  }

  /** Reserves room on a node for a pending task or, without any, gives it up. */
  nominate(task: Task, nomination: ReservedRoom | undefined): void {
    this.#change(task, { nomination });
  }

  /** @internal Replaces the job's reservation and its room. What stays the same wakes nobody. */
  reserve(job: Job, reservation: Reservation | undefined, room: Placements = new Map()): void {
    if (reservation !== job.reservation) this.update(job, { reservation });
    for (const task of job.pendingTasks()) {
      const { node, devices } = room.get(task) ?? {};
      if (node === task.nomination?.node && sameDevices(devices, task.nomination?.devices)) continue;
      this.nominate(task, node && roomFor(job, node, task.shape, task, devices));
    }
  }

  record(job: Job, changes: Partial<JobRecord>): void {
    this.update(job, { record: { ...job.record, ...changes } });
  }

  /** @internal */
  update(job: Job, facts: Partial<JobFacts>): void {
    const { cluster } = this.#session;
    const before = cluster.tryUpdate(job, facts);
    this.also(
      () => cluster.tryUpdate(job, before),
      () => cluster.announceUpdate(job, before),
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
    const { evictions, binds } = this.#session.outcome;
    for (const { evicted } of this.#steps.splice(0)) if (evicted) evictions.push(evicted);
    if (placed.length > 0) binds.push(placed);
  }

  #change(task: Task, facts: Partial<TaskFacts>): Step {
    const { cluster } = this.#session;
    const before = cluster.tryChange(task, facts);
    const step = {
      undo: () => cluster.tryChange(task, before),
      confirm: () => cluster.announceChange(task, before),
    };
    this.#steps.push(step);
    return step;
  }
}
