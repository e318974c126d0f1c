/** Runs a reconciler for each key that changed: never twice at once, and more slowly while it fails. */
import type { KubeObject } from '../api/core.ts';
import { backoff } from '../kube/errors.ts';
import type { Store } from '../kube/store.ts';

export interface Outcome {
  /** Run again at this time, even if nothing changes. */
  wakeAt?: number;
  /** Let changes pile up for so many milliseconds before the next run. */
  rest?: number;
}

export interface WorkQueueOptions {
  concurrency: number;
  sync(key: string): Promise<Outcome>;
  onError(key: string, error: Error): void;
}

const FIRST_RETRY = 50;
const LAST_RETRY = 10_000;
/** A timer cannot hold more than 24 days, and does not follow a clock that is set. */
const LONGEST_SLEEP = 3_600_000;

export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #ready = new Set<string>();
  /** Keys that run or rest, and whether each has changed again meanwhile. */
  readonly #busy = new Map<string, boolean>();
  readonly #running = new Set<Promise<void>>();
  readonly #failures = new Map<string, number>();
  readonly #alarms = new Map<string, NodeJS.Timeout>();
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
  }

  /** Keys that run or wait for a worker. */
  get size(): number {
    return this.#ready.size + this.#running.size;
  }

  add(key: string): void {
    if (this.#busy.has(key)) this.#busy.set(key, true);
    else if (this.#ready.add(key).size === 1) setImmediate(() => this.#pump());
  }

  /** Adds the keys of whatever changes in the store, from before and after the change. */
  follow<T extends KubeObject>(store: Store<T>, keyOf: (object: T) => string | undefined): void {
    store.onChange((...versions) => {
      for (const key of versions.map((object) => object && keyOf(object))) if (key) this.add(key);
    });
  }

  /** Starts nothing more, and waits for what runs. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#running);
  }

  #pump(): void {
    for (const key of this.#ready) {
      if (this.#stopped || this.#running.size >= this.#options.concurrency) return;
      this.#ready.delete(key);
      this.#busy.set(key, false);
      const run = this.#run(key).then(() => {
        this.#running.delete(run);
        this.#pump();
      });
      this.#running.add(run);
    }
  }

  async #run(key: string): Promise<void> {
    clearTimeout(this.#alarms.get(key));
    this.#alarms.delete(key);
    const { wakeAt = Infinity, rest = 0 } = await this.#attempt(key);
    if (wakeAt < Infinity) {
      const sleep = Math.max(0, Math.min(wakeAt - Date.now(), LONGEST_SLEEP));
      this.#alarms.set(key, setTimeout(() => this.add(key), sleep).unref());
    }
    const free = () => {
      const changed = this.#busy.get(key);
      this.#busy.delete(key);
      if (changed) this.add(key);
    };
    if (rest >= 1) setTimeout(free, rest).unref();
    else free();
  }

  async #attempt(key: string): Promise<Outcome> {
    try {
      const outcome = await this.#options.sync(key);
      this.#failures.delete(key);
      return outcome;
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      this.#options.onError(key, error as Error);
      this.add(key);
      return { rest: backoff(failures, FIRST_RETRY, LAST_RETRY) };
    }
  }
}
