/**
 * When waiting jobs should start. It plays the future as a trial on the model: pods end when they say they will,
 * and jobs are admitted and placed by the scheduler's own rules. It foresees no arrival, eviction, requeue or new reservation.
 */
import TinyQueue from 'tinyqueue';
import { admit } from '../actions/enqueue.ts';
import { TASK_SPEC } from '../api/names.ts';
import { podSlots } from '../api/slots.ts';
import type { Engine } from '../framework/engine.ts';
import { placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import { Transaction } from '../framework/transaction.ts';
import { bySeniority, type Job } from '../model/job.ts';
import { Shapes } from '../model/shape.ts';
import { compareText, isActive, type Task } from '../model/task.ts';
import { newTask } from './new-task.ts';
import { standInsFor } from './stand-ins.ts';

/** In steps, each the try of one job or the move of one pod. Unlike time, they give the same forecast each time. */
const BUDGET = 20_000;
/** A try looks at the nodes, so it counts once more for so many of them. */
const NODES_PER_STEP = 200;

const shapes = new Shapes();

/** Stand-ins for the pods that an admitted job has yet to make. */
function missingPods(job: Job): Task[] {
  if (job.tasks.size > 0 || job.awaitsPods || job.minResources.size === 0) return [];
  return standInsFor(job.group!).map(({ metadata, spec }) => {
    const pod = { metadata: { ...metadata, uid: metadata.name }, spec };
    const { annotations } = metadata;
    const shape = shapes.of(pod, podSlots(metadata).slots);
    const facts = { role: annotations[TASK_SPEC], labels: {}, annotations, shape };
    return newTask(pod, {
      ...facts,
      job: undefined,
      state: 'pending',
      node: undefined,
      nomination: undefined,
    });
  });
}

class Forecast {
  readonly starts = new Map<Job, number>();
  readonly #ends = new TinyQueue<{ task: Task; at: number }>(
    [],
    (a, b) => a.at - b.at || compareText(a.task.uid, b.task.uid),
  );
  #budget = BUDGET;

  constructor(
    readonly engine: Engine,
    readonly trial: Transaction,
  ) {}

  run(jobs: readonly Job[], now: number): void {
    const { cluster } = this.engine;
    for (const task of cluster.tasks.values()) {
      if (!task.job || !task.node?.uid) continue;
      const at = task.goneBy ?? (task.startedAt ?? Infinity) + task.job.runTimeOf(task);
      // A pod that has outrun its estimate may take any time.
      if (at > now && at < Infinity) this.#ends.push({ task, at });
    }
    // Further members of placed gangs take freed room too.
    const growing = [...cluster.waiting].filter((job) => job.queue && job.ready && job.feasible);
    for (const job of jobs) if (job.admitted) this.#makePods(job);
    let waiting = jobs;
    while (this.#ends.length > 0 && waiting.length > 0 && this.#budget > 0) {
      const { at } = this.#ends.peek()!;
      while (this.#ends.peek()?.at === at) this.#end(this.#ends.pop()!.task);
      // Each decision can open the way for another, as at the head of a strict line.
      for (let before = -1; this.trial.checkpoint() > before; ) {
        before = this.trial.checkpoint();
        this.#cycle(this.engine.preview(at), waiting, growing);
        growing.push(...waiting.filter((job) => job.ready && job.count.pending > 0));
        waiting = waiting.filter((job) => !this.starts.has(job));
      }
    }
  }

  #cycle(session: Session, waiting: readonly Job[], growing: readonly Job[]): void {
    const pending = waiting.filter((job) => !job.admitted);
    this.#takeTurns(session, pending, (job) => this.#admit(session, job));
    const placing = [...waiting, ...growing].filter((job) => job.admitted && job.count.pending > 0);
    session.at('placement', () => this.#takeTurns(session, placing, (job) => this.#place(session, job)));
  }

  /** The best job of the best queue each time, since a start changes the order of queues. True asks for another turn. */
  #takeTurns(session: Session, jobs: Job[], turn: (job: Job) => boolean): void {
    const lines = new Map<Job['queue'], TinyQueue<Job>>();
    for (const job of jobs) {
      if (!lines.has(job.queue)) lines.set(job.queue, new TinyQueue<Job>([], inLine(session)));
      lines.get(job.queue)!.push(job);
    }
    const queues = new TinyQueue([...lines.values()], (a, b) =>
      session.compareQueues(a.peek()!.queue!, b.peek()!.queue!),
    );
    while (queues.length > 0 && this.#budget > 0) {
      const line = queues.pop()!;
      const job = line.pop()!;
      this.#budget -= 1 + Math.floor(session.cluster.nodes.list.length / NODES_PER_STEP);
      if (turn(job)) line.push(job);
      if (line.length > 0) queues.push(line);
    }
  }

  #end(task: Task): void {
    const { trial } = this;
    const job = task.job!;
    this.#budget--;
    if (!isActive(task)) {
      trial.suppose(task);
      return;
    }
    trial.suppose(task, { state: 'succeeded', node: undefined });
    job.setSucceeded(task.name, task.role);
    trial.also(() => job.setSucceeded(task.name, undefined));
    if (job.active + job.count.pending === 0) trial.record(job, { phase: 'Completed' });
  }

  #admit(session: Session, job: Job): boolean {
    if (session.actions.includes('enqueue') && session.refusesAdmission(job)) return false;
    const { trial } = this;
    const checkpoint = trial.checkpoint();
    const backsOff = (job.record.nextAttempt ?? 0) > session.now;
    admit(session, trial, job);
    this.#makePods(job);
    if (!backsOff) return false;
    session.at('placement', () => this.#place(session, job));
    if (!job.ready) trial.rollback(checkpoint);
    return false;
  }

  #makePods(job: Job): void {
    this.#budget -= job.lacks('present');
    for (const task of this.#budget > 0 ? missingPods(job) : []) this.trial.suppose(task, { job });
  }

  #place(session: Session, job: Job): boolean {
    const { trial } = this;
    const pending = session.pendingInOrder(job);
    const members = job.ready ? pending.slice(0, 1) : undefined;
    this.#budget -= pending.length;
    if (pending.length === 0) return false;
    const wait = placeGroup(session, trial, job, { members });
    if (!members && job.stuck !== !!wait?.unplaceable) trial.update(job, { stuck: !job.stuck });
    if (wait) return false;
    if (!members) this.starts.set(job, session.now);
    for (const task of pending.filter(isActive)) {
      const at = session.now + job.runTimeOf(task);
      if (at < Infinity) this.#ends.push({ task, at });
    }
    return job.count.pending > 0;
  }
}

/** The order of a queue's jobs as things stand. */
export const inLine =
  (session: Session) =>
  (a: Job, b: Job): number =>
    Number(b.admitted) - Number(a.admitted) ||
    (a.queue!.isFifo ? bySeniority(a, b) : 0) ||
    session.order(session.tiers.all('laneOrder'), a, b) ||
    session.compareJobs(a, b);

/** A job has no entry if its start depends on a run time that nobody has declared, or lies beyond the budget. */
export function expectedStarts(engine: Engine, jobs: readonly Job[], now: number): Map<Job, number> {
  const forecast = new Forecast(engine, new Transaction(engine.preview(now)));
  try {
    if (jobs.length > 0) forecast.run(jobs, now);
  } finally {
    forecast.trial.rollback();
  }
  return forecast.starts;
}
