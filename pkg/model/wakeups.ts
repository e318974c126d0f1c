/**
 * Which waiting jobs are worth another try. Sleep is only a cache: a job that was tried in vain lists
 * the changes that could help it, and the model raises them as they happen. Of a cohort, only the
 * leader is woken by them, so a change costs the same however many jobs of one kind wait.
 */
import TinyQueue from 'tinyqueue';
import { Cohorts } from './cohorts.ts';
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
  /** @internal The jobs that have come to lead a cohort since the last session. */
  readonly successors: Job[] = [];
  /** @internal Rises with each change that concerns every job. */
  epoch = 0;
  /** @internal Some job may sleep on a premise, which only a session can check. */
  hasPremises = false;
  #doubted = false;
  readonly #waiting: ReadonlySet<Job>;
  readonly #interests = new Map<Job, Interests>();
  readonly #byTopic = new Map<string, Set<Job>>();
  readonly #cohorts = new Cohorts();
  /** Sleeping jobs that follow no other. */
  readonly #leaders = new Set<Job>();
  /** The last try that was noted, and who has taken that job's place at the head of its cohort since. */
  #try: { job: Job; bit: number; successor?: Job } | undefined;
  #timers = timerQueue([]);
  /** Set by `wakeAll`, so that a burst of node changes walks the jobs once. */
  #everyone = false;

  constructor(waiting: ReadonlySet<Job>) {
    this.#waiting = waiting;
  }

  /** @internal */
  get due(): boolean {
    return this.#everyone || this.#doubted || this.awake.size > 0;
  }

  /** @internal For a change that helps no job by itself, but may overturn a premise. */
  doubt(): void {
    this.#doubted ||= this.hasPremises;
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

  /** For a job that has changed. */
  wake(job: Job): void {
    this.forget(job);
    if (this.#waiting.has(job)) this.awake.add(job);
  }

  /** @internal Notes a try. False if the job has had it since it last woke. */
  mark(job: Job, bit: number): boolean {
    if (job.tried & bit) return false;
    job.tried |= bit;
    this.#try = { job, bit };
    return true;
  }

  /** @internal If the job has left its cohort during its try, the next one, which is due the same try. */
  successorOf(job: Job): Job | undefined {
    return this.#try?.job === job ? this.#try.successor : undefined;
  }

  /** @internal */
  isInCohort(job: Job): boolean {
    return this.#cohorts.keyOf(job) !== undefined;
  }

  /** @internal The awake job whose tries count for this one: itself, or the leader of its cohort. */
  standIn(job: Job): Job | undefined {
    if (this.awake.has(job)) return job;
    const leader = this.#cohorts.leaderOf(this.#cohorts.keyOf(job));
    return leader && this.awake.has(leader) ? leader : undefined;
  }

  /** @internal The waiting jobs, but for those that a senior job that is alike stands for. */
  leaders(): Job[] {
    if (this.#everyone) return [...this.#waiting];
    const jobs = [...this.awake];
    for (const job of this.#leaders) if (!this.awake.has(job)) jobs.push(job);
    return jobs.filter((job) => this.#waiting.has(job));
  }

  /** @internal With a key, the job joins those that have the same, if it `ties` with their leader. */
  sleep(job: Job, key: string | undefined, ties: (a: Job, b: Job) => boolean): void {
    const cohorts = this.#cohorts;
    const leader = cohorts.leaderOf(key);
    if (!key || key !== cohorts.keyOf(job)) {
      // Its tries may have failed for what now sets it apart.
      const next = cohorts.leave(job);
      if (next) this.#retry(next);
      if (key && (!leader || ties(job, leader))) cohorts.join(job, key);
    }
    this.awake.delete(job);
    this.#leaders.add(job);
    if (!leader || leader === job || !cohorts.keyOf(job)) return;
    const follower = cohorts.leaderOf(key) === job ? leader : job;
    this.#leaders.delete(follower);
    this.#unsubscribe(follower);
  }

  /** @internal */
  endSession(): void {
    this.#try = undefined;
    this.successors.length = 0;
  }

  /** @internal Until it next changes, the job stands for no other. Returns the one that leads in its place. */
  setApart(job: Job): Job | undefined {
    job.likeness = '';
    return this.leaveCohort(job);
  }

  /** @internal If it led, the next job takes over as far as it had come. */
  leaveCohort(job: Job): Job | undefined {
    const next = this.#cohorts.leave(job);
    if (!next || this.awake.has(next)) return undefined;
    const last = this.#try?.job === job ? this.#try : undefined;
    if (last) last.successor = next;
    next.tried = job.tried & ~(last?.bit ?? 0);
    this.parkLike(next, job);
    this.awake.add(next);
    this.successors.push(next);
    return next;
  }

  raise(...topics: string[]): void {
    for (const topic of topics) {
      this.raised.add(topic);
      for (const job of this.#byTopic.get(topic) ?? []) this.#retry(job);
    }
  }

  wakeAll(): void {
    this.epoch++;
    this.#everyone = this.#waiting.size > 0;
  }

  /** Drops all that is cached about the job's last tries. */
  forget(job: Job): void {
    this.leaveCohort(job);
    this.#leaders.delete(job);
    job.likeness = undefined;
    this.#reset(job);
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
    if (this.#everyone) this.#cohorts.clear();
    if (this.#everyone) for (const job of this.#waiting) this.wake(job);
    this.#everyone = false;
    this.#doubted = false;
    while (this.nextTimer <= now) this.#retry(this.#timers.pop()!.job);
    for (const job of this.awake) if (!this.#waiting.has(job)) this.awake.delete(job);
    this.raised.clear();
    return this.awake;
  }

  /** The job itself is as it was, so it stays in its cohort. */
  #retry(job: Job): void {
    this.#reset(job);
    if (this.#waiting.has(job)) this.awake.add(job);
  }

  #reset(job: Job): void {
    job.tried = 0;
    this.#unsubscribe(job);
    this.#interests.delete(job);
  }

  #unsubscribe(job: Job): void {
    const topics = this.#interests.get(job)?.topics;
    for (const topic of topics ?? []) {
      const jobs = this.#byTopic.get(topic)!;
      if (jobs.delete(job) && jobs.size === 0) this.#byTopic.delete(topic);
    }
    topics?.clear();
  }
}
