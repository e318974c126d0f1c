/**
 * The scheduler's talk with the API server, without the I/O. A flow is a generator that yields
 * requests and pauses, so the same code runs against a real server and on a virtual clock.
 */
import TinyQueue from 'tinyqueue';
import type { Kind } from '../api/core.ts';
import type { Ref } from '../kube/client.ts';

export type Request = { kind: Kind; ref: Ref } & (
  | { verb: 'get' }
  | { verb: 'list'; labelSelector: string }
  | { verb: 'create'; body: object }
  | { verb: 'patch'; body: object; type?: 'strategic'; subresource?: 'status' }
  | { verb: 'post'; body: object; subresource: 'binding' | 'eviction' }
);

/** A request gives its answer, or throws its error. A number is a pause in milliseconds. */
export type Flow<Result = void> = Generator<Request | number, Result, unknown>;

/** The first lane that has work goes first. */
export const LANES = ['decisions', 'groups', 'pods'] as const;
export type Lane = (typeof LANES)[number];

export interface Sending {
  readonly request: Request;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

interface Runner {
  readonly flow: Flow;
  readonly lane: Lane;
  /** Without one, the flow runs on when its turn comes, so that what it sends is fresh. */
  request?: Request;
}

export class Outbox {
  /** Requests that are out, by lane. */
  readonly inFlight: Record<Lane, number> = { decisions: 0, groups: 0, pods: 0 };
  readonly #ready = { decisions: new Fifo<Runner>(), groups: new Fifo<Runner>(), pods: new Fifo<Runner>() };
  readonly #paused = new TinyQueue<{ until: number; turn: number; runner: Runner }>(
    [],
    (a, b) => a.until - b.until || a.turn - b.turn,
  );
  #turns = 0;

  /** `onError` gets what a flow throws. */
  constructor(
    readonly now: () => number,
    readonly onError: (error: unknown) => void,
  ) {}

  start(lane: Lane, flow: Flow, delay = 0): void {
    if (delay > 0) this.#pause({ flow, lane }, delay);
    else this.#ready[lane].push({ flow, lane });
  }

  /** Flows that wait for their turn or for an answer. */
  backlog(lane: Lane): number {
    return this.#ready[lane].size + this.inFlight[lane];
  }

  /** When the first pause ends. */
  get nextTimer(): number {
    return this.#paused.peek()?.until ?? Infinity;
  }

  /** Returns the flows whose pause is over to their lanes. */
  wakeDue(): void {
    for (const now = this.now(); this.nextTimer <= now; ) {
      const { runner } = this.#paused.pop()!;
      this.#ready[runner.lane].push(runner);
    }
  }

  /** The lane's next request. The caller sends it, and resolves or rejects it once. */
  take(lane: Lane): Sending | undefined {
    for (let runner = this.#ready[lane].shift(); runner; runner = this.#ready[lane].shift()) {
      const { flow } = runner;
      const request = runner.request ?? this.#step(runner, () => flow.next());
      if (!request) continue;
      this.inFlight[lane]++;
      const settle = (resume: () => IteratorResult<Request | number>): void => {
        this.inFlight[lane]--;
        const next = this.#step({ flow, lane }, resume);
        if (next) this.#ready[lane].push({ flow, lane, request: next });
      };
      return {
        request,
        resolve: (answer) => settle(() => flow.next(answer)),
        reject: (error) => settle(() => flow.throw(error)),
      };
    }
    return undefined;
  }

  #step(runner: Runner, resume: () => IteratorResult<Request | number>): Request | undefined {
    try {
      const { done, value } = resume();
      if (done) return undefined;
      if (typeof value !== 'number') return value;
      this.#pause(runner, value);
    } catch (error) {
      this.onError(error);
    }
    return undefined;
  }

  #pause(runner: Runner, ms: number): void {
    this.#paused.push({ until: this.now() + ms, turn: this.#turns++, runner });
  }
}

/** `Array.shift` is linear on a long array. */
class Fifo<T> {
  #in: T[] = [];
  #out: T[] = [];

  get size(): number {
    return this.#in.length + this.#out.length;
  }

  push(item: T): void {
    this.#in.push(item);
  }

  shift(): T | undefined {
    if (this.#out.length === 0) [this.#in, this.#out] = [this.#out, this.#in.reverse()];
    return this.#out.pop();
  }
}

/** Statuses that say nothing about whether a write took effect. */
export const NO_VERDICT = [401, 408, 429, 504];

/** The pause after so many failures in a row. */
export const retryPause = (failures: number, base = 200, max = 10_000): number =>
  Math.min(max, base * 2 ** (failures - 1));

/** Sends a request, and gives its answer or its error. */
export function* send<Answer = unknown>(request: Request): Flow<{ answer?: Answer; error?: Error }> {
  try {
    return { answer: (yield request) as Answer };
  } catch (error) {
    return { error: error as Error };
  }
}
