/** Which jobs are worth another attempt. A job that failed is parked until something could help it. */
import TinyQueue from 'tinyqueue';
import type { Job } from './job.ts';
import type { Topic } from './wait.ts';

export class Parking {
  /** The jobs that the next session looks at. */
  awake = new Set<Job>();
  /** The topics raised since the last `take`. */
  readonly raised = new Set<Topic>();
  /** Each parked job, with the time at which it wakes by itself. */
  readonly #parked = new Map<Job, number>();
  readonly #byTopic = new Map<Topic, Set<Job>>();
  #timers = timerQueue([]);

  park(job: Job, topics: Iterable<Topic>, until: number): void {
    this.#parked.set(job, until);
    for (const topic of topics) this.#byTopic.set(topic, (this.#byTopic.get(topic) ?? new Set()).add(job));
    if (until === Infinity) return;
    this.#timers.push({ job, until });
    // Timers of jobs that woke early stay in the heap, until they outnumber the rest.
    if (this.#timers.length > 2 * this.#parked.size + 64) {
      const live = [...this.#parked].filter(([, time]) => time < Infinity);
      this.#timers = timerQueue(live.map(([job, until]) => ({ job, until })));
    }
  }

  wake(job: Job): void {
    this.#unpark(job);
    this.awake.add(job);
  }

  raise(...topics: Topic[]): void {
    for (const topic of topics) {
      this.raised.add(topic);
      for (const job of this.#byTopic.get(topic) ?? []) this.wake(job);
    }
  }

  wakeAll(): void {
    for (const job of this.#parked.keys()) this.wake(job);
  }

  forget(job: Job): void {
    this.#unpark(job);
    this.awake.delete(job);
  }

  get nextTimer(): number {
    for (let timer = this.#timers.peek(); timer; timer = this.#timers.peek()) {
      if (this.#parked.get(timer.job) === timer.until) return timer.until;
      this.#timers.pop();
    }
    return Infinity;
  }

  /** Hands the jobs that are awake or due to a session, which parks them or wakes them again. */
  take(now: number): Set<Job> {
    while (this.nextTimer <= now) this.wake(this.#timers.pop()!.job);
    const jobs = this.awake;
    this.awake = new Set();
    this.raised.clear();
    return jobs;
  }

  #unpark(job: Job): void {
    if (this.#parked.delete(job)) for (const jobs of this.#byTopic.values()) jobs.delete(job);
  }
}

function timerQueue(timers: { job: Job; until: number }[]) {
  return new TinyQueue(timers, (a, b) => a.until - b.until);
}
