/** Waiting jobs that are alike, and wait for the same. If the senior of them cannot go on, none can. */
import TinyQueue from 'tinyqueue';
import { bySeniority, type Job, type Senior } from './job.ts';

/** A job's seniority as it was when it joined: the heap must not see it change. */
interface Member extends Senior {
  readonly job: Job;
  readonly cohort: Cohort;
}

interface Cohort {
  readonly key: string;
  /** Members that have left stay until they come to the top, or outnumber the rest. */
  line: TinyQueue<Member>;
  size: number;
}

export class Cohorts {
  readonly #byKey = new Map<string, Cohort>();
  readonly #members = new Map<Job, Member>();

  keyOf(job: Job): string | undefined {
    return this.#members.get(job)?.cohort.key;
  }

  leaderOf(key: string | undefined): Job | undefined {
    return this.#byKey.get(key!)?.line.peek()?.job;
  }

  join(job: Job, key: string): void {
    const cohort = this.#byKey.get(key) ?? { key, line: new TinyQueue<Member>([], bySeniority), size: 0 };
    const { priority, createdAt, name, namespace } = job;
    const member = { job, cohort, priority, createdAt, name, namespace };
    this.#byKey.set(key, cohort);
    this.#members.set(job, member);
    cohort.line.push(member);
    cohort.size++;
  }

  /** Returns the job that leads in its place, if it led. */
  leave(job: Job): Job | undefined {
    const member = this.#members.get(job);
    if (!member) return undefined;
    const { cohort } = member;
    const led = cohort.line.peek() === member;
    this.#members.delete(job);
    if (--cohort.size === 0) return void this.#byKey.delete(cohort.key);
    const isCurrent = (each: Member): boolean => this.#members.get(each.job) === each;
    while (!isCurrent(cohort.line.peek()!)) cohort.line.pop();
    if (cohort.line.length > 2 * cohort.size)
      cohort.line = new TinyQueue<Member>(cohort.line.data.filter(isCurrent), bySeniority);
    return led ? cohort.line.peek()!.job : undefined;
  }

  clear(): void {
    this.#byKey.clear();
    this.#members.clear();
  }
}
