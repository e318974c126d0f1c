/** Jobs in the order of their turns. A heap alone would compare each job twice as often, and anew in each pass. */
import TinyQueue from 'tinyqueue';
import type { Job } from '../model/job.ts';

export class Line {
  readonly #sorted: Job[];
  #next = 0;
  /** Those that came back, or came later. */
  readonly #added: TinyQueue<Job>;
  readonly #compare: (a: Job, b: Job) => number;

  /** Sorting is quick for what an earlier line has left. */
  constructor(jobs: Job[], compare: (a: Job, b: Job) => number) {
    this.#sorted = jobs.sort(compare);
    this.#added = new TinyQueue([], compare);
    this.#compare = compare;
  }

  get length(): number {
    return this.#sorted.length - this.#next + this.#added.length;
  }

  get rest(): Job[] {
    return this.#sorted.slice(this.#next).concat(this.#added.data);
  }

  peek(): Job | undefined {
    const [sorted, added] = [this.#sorted[this.#next], this.#added.peek()];
    return !sorted || (added && this.#compare(added, sorted) < 0) ? added : sorted;
  }

  /** Takes out the job that `peek` gave. */
  drop(job: Job): void {
    if (job === this.#sorted[this.#next]) this.#next++;
    else this.#added.pop();
  }

  push(job: Job): void {
    this.#added.push(job);
  }
}
