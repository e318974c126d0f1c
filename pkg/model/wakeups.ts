/**
 * Which waiting jobs are worth another try. Sleep is only a cache: a job that was tried in vain lists
 * the changes that could help it, and the model raises them as they happen.
 */
import TinyQueue from 'tinyqueue';
import type { Job } from './job.ts';

interface Interests {
  readonly topics: Set<string>;
  until: number;
}

const timerQueue = (timers: { job: Job; until: number }[]) =>
  new TinyQueue(timers, (a, b) => a.until - b.until);

export class Wakeups {
  /** The jobs that sessions look at. */
  awake = new Set<Job>();
  /** The topics raised since the last `take`. */
  readonly raised = new Set<string>();
  /** @internal Rises with each change that concerns every job. */
  epoch = 0;
  readonly #waiting: ReadonlySet<Job>;
  readonly #interests = new Map<Job, Interests>();
  readonly #byTopic = new Map<string, Set<Job>>();
  #timers = timerQueue([]);
  /** Set by `wakeAll`, so that a burst of node changes walks the jobs once. */
  #everyone = false;

  constructor(waiting: ReadonlySet<Job>) {
    this.#waiting = waiting;
  }

  /** @internal */
  get due(): boolean {
    return this.#everyone || this.awake.size > 0;
  }

  /** Adds to what wakes the job: any of these topics, or that time. */
  park(job: Job, topics: Iterable<string>, until: number): void {
    const interests = this.#interests.get(job) ?? { topics: new Set(), until: Infinity };
    this.#interests.set(job, interests);
    for (const topic of topics) {
      interests.topics.add(topic);
      (this.#byTopic.get(topic) ?? this.#byTopic.set(topic, new Set()).get(topic)!).add(job);
    }
    if (until >= interests.until) return;
    interests.until = until;
    this.#timers.push({ job, until });
    // Timers of jobs that woke early stay in the heap, until they outnumber the rest.
    if (this.#timers.length > 2 * this.#interests.size + 64) {
      const timers = [...this.#interests].map(([job, { until }]) => ({ job, until }));
      this.#timers = timerQueue(timers.filter((timer) => timer.until < Infinity));
    }
  }

  /** @internal For a job that was not tried because `twin`, which is alike, had just failed. */
  parkLike(job: Job, twin: Job): void {
    const interests = this.#interests.get(twin);
    if (interests) this.park(job, interests.topics, interests.until);
  }

  /** @internal */
  isAwaited(topic: string): boolean {
    return this.#byTopic.has(topic);
  }

  wake(job: Job): void {
    this.forget(job);
    if (this.#waiting.has(job)) this.awake.add(job);
  }

  raise(...topics: string[]): void {
    for (const topic of topics) {
      this.raised.add(topic);
      for (const job of this.#byTopic.get(topic) ?? []) this.wake(job);
    }
  }

  wakeAll(): void {
    this.epoch++;
    this.#everyone = this.#waiting.size > 0;
  }

  /** Drops all that is cached about the job's last tries. */
  forget(job: Job): void {
    job.tried = 0;
    for (const topic of this.#interests.get(job)?.topics ?? []) {
      const jobs = this.#byTopic.get(topic)!;
      if (jobs.delete(job) && jobs.size === 0) this.#byTopic.delete(topic);
    }
    this.#interests.delete(job);
  }

  get nextTimer(): number {
    for (let timer = this.#timers.peek(); timer; timer = this.#timers.peek()) {
      if (this.#interests.get(timer.job)?.until === timer.until) return timer.until;
      this.#timers.pop();
    }
    return Infinity;
  }

  /** Wakes the jobs that are due, and returns all that are awake. */
  take(now: number): Set<Job> {
    if (this.#everyone) for (const job of this.#waiting) this.wake(job);
    this.#everyone = false;
    while (this.nextTimer <= now) this.wake(this.#timers.pop()!.job);
    for (const job of this.awake) if (!this.#waiting.has(job)) this.awake.delete(job);
    this.raised.clear();
    return this.awake;
  }
}
