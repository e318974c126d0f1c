/** Runs a Scheduler in real time: its cycles when they are due, and its requests over a client. */
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import { type Flow, LANES, type Request } from './outbox.ts';
import type { Scheduler } from './scheduler.ts';

/** More do not make the API server any faster. */
const MAX_IN_FLIGHT = 64;
/** What a lane keeps while an earlier one is busy, so that it is never starved. */
const TRICKLE = 1;
/** After a cycle, watches get as long as it took, up to this, unless it has work left. */
const MAX_REST = 100;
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
  #restUntil = 0;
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

  #turn(): void {
    this.#immediate = undefined;
    const scheduler = this.#scheduler;
    const { outbox, host } = scheduler;
    const cycleAt = (): number =>
      this.#state === 'running' ? Math.max(scheduler.dueAt, this.#restUntil) : Infinity;
    const started = host.now();
    if (cycleAt() <= started) {
      this.#send();
      this.#cycle();
      const ended = host.now();
      this.#restUntil = scheduler.cluster.wakeups.due ? 0 : ended + Math.min(MAX_REST, ended - started);
    }
    this.#send();
    if (outbox.backlog('decisions') === 0) this.#drained?.();

    const at = Math.min(cycleAt(), outbox.nextTimer);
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

  #send(): void {
    const { outbox } = this.#scheduler;
    outbox.wakeDue();
    let busy = false;
    for (const lane of LANES) {
      while (outbox.inFlight[lane] < (busy ? TRICKLE : MAX_IN_FLIGHT)) {
        const sending = outbox.take(lane);
        if (!sending) break;
        void send(this.#client, sending.request).then(sending.resolve, sending.reject).then(this.poke);
      }
      busy ||= outbox.backlog(lane) > 0;
    }
    if (busy) this.#events.pause();
    else this.#events.resume();
  }
}
