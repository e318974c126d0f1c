/** Runs a Scheduler in real time: its cycles when they are due, and its requests over a client. */
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import { type Flow, LANES, type Request } from './outbox.ts';
import type { Scheduler } from './scheduler.ts';

/** More do not make the API server any faster. */
const MAX_IN_FLIGHT = 64;
/** What a lane keeps while an earlier one is busy, so that it is never starved. */
const TRICKLE = 1;
/** While decisions queue for their turn, the other lanes do not even trickle, for up to so many milliseconds. */
const MAX_HOLD = 10_000;
/** So many decisions within so many milliseconds are a burst. Its lane counts as busy between them too. */
const BURST = 10;
const BURST_WINDOW = 500;
/**
 * While changes keep coming, the loop rests between cycles, so that each takes in several. Cycles get one part
 * in so many of the time, unless they have work left. Idle time counts, so a few changes are answered at once.
 */
const TIME_PARTS = 8;
const MAX_CREDIT = 200;
const MAX_REST = 100;
/** With so many decisions still to send, more would only grow old in the queue. The next cycle waits, up to so long. */
const AMPLE = 4 * MAX_IN_FLIGHT;
const MAX_AMPLE_REST = 1000;
const LONGEST_TIMER = 2 ** 31 - 1;

export function send(client: KubeClient, request: Request): Promise<unknown> {
  const { kind, ref } = request;
  switch (request.verb) {
    case 'get':
      return client.get(kind, ref);
    case 'list':
      return client.list(kind, { namespace: ref.namespace, labelSelector: request.labelSelector });
    case 'create':
      return client.create(kind, request.body as { metadata: object });
    case 'patch':
      return client.patch(kind, ref, request.body, { type: request.type, subresource: request.subresource });
    case 'post':
      // For an eviction, 429 means that a disruption budget forbids it.
      return client.post(kind, ref, request.subresource, request.body, {
        retryThrottled: request.subresource !== 'eviction',
      });
  }
}

export class Loop {
  readonly #scheduler: Scheduler;
  readonly #client: KubeClient;
  readonly #events: EventRecorder;
  readonly #cycle: () => void;
  #state: 'waiting' | 'running' | 'stopping' = 'waiting';
  #immediate: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;
  #cycledAt = 0;
  #restUntil = 0;
  /** When the latest decisions were sent, the oldest first. */
  readonly #decidedAt: number[] = Array(BURST).fill(-Infinity);
  /** Since when decisions have been queueing. */
  #queuedSince = Infinity;
  #drained: (() => void) | undefined;

  constructor(scheduler: Scheduler, client: KubeClient, events: EventRecorder, cycle: () => void) {
    this.#scheduler = scheduler;
    this.#client = client;
    this.#events = events;
    this.#cycle = cycle;
  }

  start(): void {
    this.#state = 'running';
    this.poke();
  }

  /** Something may have changed. */
  readonly poke = (): void => {
    if (this.#state !== 'waiting') this.#immediate ??= setImmediate(() => this.#turn());
  };

  /** Runs no more cycles, and resolves once the decisions already made have been sent. */
  stop(): Promise<void> {
    this.#state = 'stopping';
    this.poke();
    return new Promise((resolve) => {
      this.#drained = resolve;
    });
  }

  /** Resolves once the flow has run to its end. */
  run(flow: Flow): Promise<void> {
    return new Promise((resolve) => {
      function* andResolve(): Flow {
        yield* flow;
        resolve();
      }
      this.#scheduler.outbox.start('decisions', andResolve());
      this.poke();
    });
  }

  /** A cycle with no job to try only does the accounts, and gives way to the decisions that are on their way. */
  get #cycleAt(): number {
    const { dueAt, cluster, outbox } = this.#scheduler;
    if (this.#state !== 'running') return Infinity;
    const backlog = outbox.backlog('decisions');
    if (backlog > AMPLE) return Math.max(dueAt, this.#cycledAt + MAX_AMPLE_REST);
    const givesWay = !cluster.wakeups.due && backlog > 0;
    return Math.max(dueAt, givesWay ? this.#cycledAt + MAX_REST : this.#restUntil);
  }

  #turn(): void {
    this.#immediate = undefined;
    const scheduler = this.#scheduler;
    const { outbox, host } = scheduler;
    const started = host.now();
    if (this.#cycleAt <= started) {
      this.#send();
      this.#cycle();
      const ended = host.now();
      this.#cycledAt = ended;
      const rested = Math.max(this.#restUntil, started - MAX_CREDIT) + TIME_PARTS * (ended - started);
      this.#restUntil = Math.min(rested, ended + (scheduler.cluster.wakeups.due ? 0 : MAX_REST));
    }
    const inBurst = this.#send();
    if (outbox.backlog('decisions') === 0) this.#drained?.();

    const at = Math.min(this.#cycleAt, outbox.nextTimer, inBurst ? this.#calmAt : Infinity);
    const delay = at - host.now();
    if (delay <= 0) this.poke();
    else if (at < this.#timerAt) {
      clearTimeout(this.#timer);
      this.#timerAt = at;
      const fire = (): void => {
        this.#timerAt = Infinity;
        this.poke();
      };
      this.#timer = setTimeout(fire, Math.min(delay, LONGEST_TIMER));
    }
  }

  get #calmAt(): number {
    return this.#decidedAt[0]! + BURST_WINDOW;
  }

  /** Returns whether a burst of decisions holds other writes back. */
  #send(): boolean {
    const { outbox, host } = this.#scheduler;
    const now = host.now();
    outbox.wakeDue();
    const isQueueing = outbox.backlog('decisions') > MAX_IN_FLIGHT;
    this.#queuedSince = isQueueing ? Math.min(this.#queuedSince, now) : Infinity;
    const trickle = isQueueing && now < this.#queuedSince + MAX_HOLD ? 0 : TRICKLE;
    let busy = false;
    for (const lane of LANES) {
      while (outbox.inFlight[lane] < (busy ? trickle : MAX_IN_FLIGHT)) {
        const sending = outbox.take(lane);
        if (!sending) break;
        if (lane === 'decisions') this.#decidedAt.copyWithin(0, 1)[BURST - 1] = now;
        void send(this.#client, sending.request).then(sending.resolve, sending.reject).then(this.poke);
      }
      busy ||= outbox.backlog(lane) > 0 || now < this.#calmAt;
    }
    if (busy) this.#events.pause();
    else this.#events.resume();
    return now < this.#calmAt;
  }
}
