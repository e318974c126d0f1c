/** What evicting costs. Prices are compared item by item, and the cheapest victims go first. */
import { compareItems } from '../../framework/room.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { compareText, isActive, type Task } from '../../model/task.ts';

/** Of one priority, this many jobs are compared at a time, the latest to be admitted first. */
const BATCH = 1000;

/** One elastic member, with its subgroup if that cannot do without it, or, without a task, all the rest of a gang. */
export interface Candidate {
  readonly job: Job;
  readonly task?: Task;
}

/** The items of a price up to the number of pods. Those after it only break ties. */
export const HARM_ITEMS = 5;

/** It keeps what it finds out about each job, so it serves one plan. */
export class Prices {
  readonly #jobs = new Map<Job, { owners: Set<string | undefined>; priority: number }>();

  /** The job runs on without it. A pod that owns others would take them along. */
  isSpare(task: Task): boolean {
    const job = task.job!;
    return job.canSpare(task) && !job.goingWith(task).some(({ uid }) => this.#of(job).owners.has(uid));
  }

  /** The job's priority, whether a pod owns others, the pods' priority, whether a gang stops, the pods, the work lost. */
  of(candidates: readonly Candidate[]): number[] {
    const price = [-Infinity, 0, -Infinity, 0, 0, -Infinity, -Infinity];
    for (const { job, task } of candidates) {
      const { owners, priority } = this.#of(job);
      const items = task
        ? [
            job.priority,
            0,
            task.priority,
            0,
            price[4]! + job.goingWith(task).length,
            -(job.record.admittedAt ?? 0),
            -task.ordinal,
          ]
        : [
            job.priority,
            owners.size > 0 ? 1 : 0,
            priority,
            1,
            price[4]! + job.active,
            -(job.record.admittedAt ?? 0),
            0,
          ];
      for (const [index, item] of items.entries()) price[index] = Math.max(price[index]!, item);
    }
    return price;
  }

  cheapestFirst<T extends Candidate>(candidates: readonly T[]): T[] {
    const name = ({ job, task }: Candidate): string => `${job.name} ${job.namespace} ${task?.name}`;
    return candidates
      .map((each) => ({ each, price: this.of([each]) }))
      .sort((a, b) => compareItems(a.price, b.price) || compareText(name(b.each), name(a.each)))
      .map(({ each }) => each);
  }

  /** All that could go from these queues below a priority. */
  *below(queues: Iterable<QueueInfo>, below: number): Generator<Candidate> {
    const levels = [...queues]
      .flatMap((queue) => [...queue.admitted])
      .filter(([priority]) => priority < below);
    for (const priority of [...new Set(levels.map(([each]) => each))].sort((a, b) => a - b)) {
      const jobs = levels.filter(([each]) => each === priority).flatMap(([, level]) => [...level]);
      while (jobs.length > 0) {
        const spare = (job: Job): Task[] =>
          job.active > 1 || job.succeeded?.size
            ? [...job.tasks].filter((task) => isActive(task) && this.isSpare(task))
            : [];
        const candidates = jobs
          .splice(-BATCH)
          .flatMap((job) => [...spare(job).map((task) => ({ job, task })), { job }]);
        yield* this.cheapestFirst<Candidate>(candidates);
      }
    }
  }

  #of(job: Job) {
    if (!this.#jobs.has(job)) {
      const owners = new Set<string | undefined>();
      let priority = -Infinity;
      for (const task of job.tasks) {
        if (task.owner) owners.add(task.owner);
        if (isActive(task)) priority = Math.max(priority, task.priority);
      }
      this.#jobs.set(job, { owners, priority });
    }
    return this.#jobs.get(job)!;
  }
}
