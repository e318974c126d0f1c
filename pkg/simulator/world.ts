/** The production scheduler on an API server in memory, with simulated kubelets and a virtual clock. */
import { pino } from 'pino';
import TinyQueue from 'tinyqueue';
import { type ConfigMap, type Kind, type KubeObject, type Pod, Pods } from '../api/core.ts';
import { unservedOn } from '../api/vgpu.ts';
import type { Config } from '../framework/config.ts';
import type { Outcome } from '../framework/outcome.ts';
import { admit, awaitsCards } from '../sandbox/device-plugin.ts';
import { nextPhase, type Tracked } from '../sandbox/pod-script.ts';
import type { Host } from '../scheduler/context.ts';
import { LANES, type Request } from '../scheduler/outbox.ts';
import { Scheduler, type SchedulerOptions, WATCHED_KINDS } from '../scheduler/scheduler.ts';
import { MemoryApi } from './api.ts';
import { controlClaims } from './claims.ts';

/** Time stands still while the scheduler works, so one that never rests would hang the simulation. */
const MAX_CYCLES_AT_ONCE = 5000;

export interface WorldOptions extends SchedulerOptions {
  /** The time at the start. */
  now: number;
  host?: Partial<Omit<Host, 'now'>>;
  /** How long a change takes to reach the scheduler's watches. */
  watchLag?: number;
}

export class World {
  now: number;
  readonly api = new MemoryApi(() => this.now);
  scheduler!: Scheduler;
  /** Answers the scheduler's requests. Replace it to watch them, or to inject faults. */
  serve = (request: Request): unknown => this.api.serve(request);
  /** Whether the pod's kubelet is up. Replace it to stall one. */
  admits = (_pod: Pod): boolean => true;
  /** How long Kubernetes takes to make a resource claim, or to free one. */
  claimLag = 0;
  onCycle: (outcome: Outcome) => void = () => {};

  readonly #options: WorldOptions;
  readonly #timers = new TinyQueue<{ at: number; turn: number; run(): void }>(
    [],
    (a, b) => a.at - b.at || a.turn - b.turn,
  );
  readonly #onNodes = new Map<string, Tracked>();
  /** The pods that a vGPU device plugin has yet to serve, by UID. */
  readonly #unserved = new Map<string, Pod>();
  #turns = 0;

  constructor(config: Config, options: WorldOptions) {
    this.now = options.now;
    this.#options = options;
    this.api.listeners.push((kind, before, after) => this.#changed(kind, before, after));
    controlClaims(this.api, (step) => this.at(this.now + this.claimLag, step));
    this.restart(config);
  }

  /** Replaces the scheduler with one that knows only what the API server holds. */
  restart(config = this.scheduler.engine.config): void {
    const host = {
      log: pino({ enabled: false }),
      event: () => {},
      ...this.#options.host,
      now: () => this.now,
    };
    this.scheduler = new Scheduler(config, host, this.#options);
    for (const kind of WATCHED_KINDS)
      for (const object of this.api.list(kind)) this.scheduler.upsert(kind, object);
    const { usageLog } = this.scheduler;
    usageLog?.load(this.api.serve(usageLog.listing) as ConfigMap[]);
  }

  /** Things that are due at the same time run in the order of these calls, and before the scheduler. */
  at(time: number, run: () => void): void {
    this.#timers.push({ at: time, turn: this.#turns++, run });
  }

  /** When anything happens next. Infinity once all is at rest. */
  get nextAt(): number {
    const { dueAt, outbox } = this.scheduler;
    return Math.max(this.now, Math.min(this.#timers.peek()?.at ?? Infinity, dueAt, outbox.nextTimer));
  }

  /** Runs everything that is due up to and at that time. */
  runUntil(end: number): void {
    for (let cycles = 0; this.nextAt <= end && this.nextAt < Infinity; ) {
      if (this.nextAt > this.now) cycles = 0;
      this.now = this.nextAt;
      while ((this.#timers.peek()?.at ?? Infinity) <= this.now) this.#timers.pop()!.run();
      if (this.scheduler.dueAt <= this.now) this.onCycle(this.scheduler.cycle());
      if (++cycles > MAX_CYCLES_AT_ONCE) throw new Error('the scheduler does not come to rest');
      this.#send();
    }
    if (end < Infinity) this.now = Math.max(this.now, end);
  }

  #send(): void {
    const { outbox } = this.scheduler;
    outbox.wakeDue();
    const take = () =>
      LANES.reduce<ReturnType<typeof outbox.take>>((taken, lane) => taken ?? outbox.take(lane), undefined);
    for (let sending = take(); sending; sending = take()) {
      let answer: unknown;
      try {
        answer = this.serve(sending.request);
      } catch (error) {
        sending.reject(error);
        continue;
      }
      sending.resolve(answer);
    }
  }

  #changed(kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { scheduler } = this;
    if (WATCHED_KINDS.includes(kind)) {
      const deliver = () =>
        after ? scheduler.upsert(kind, after) : scheduler.remove(kind, before!.metadata);
      this.at(this.now + (this.#options.watchLag ?? 0), deliver);
    }
    if (kind !== Pods) return;
    const pod = after as Pod | undefined;
    if (unservedOn(pod?.metadata.annotations)) this.#unserved.set(pod!.metadata.uid, pod!);
    else if (before) this.#unserved.delete(before.metadata.uid);
    if (!pod) this.#onNodes.delete(before!.metadata.uid);
    else if (pod.spec.nodeName) {
      const started = pod.status?.startTime ? Date.parse(pod.status.startTime) : undefined;
      const tracked = Object.assign(this.#onNodes.get(pod.metadata.uid) ?? { runningSince: started }, {
        pod,
      });
      this.#onNodes.set(pod.metadata.uid, tracked);
      this.at(this.now, () => this.#playKubelet(pod));
    }
  }

  #playKubelet(pod: Pod): void {
    const tracked = this.#onNodes.get(pod.metadata.uid);
    if (tracked?.pod !== pod || !this.admits(pod)) return;
    if (awaitsCards(pod)) {
      const { writes, status } = admit(pod, [...this.#unserved.values()], this.now);
      for (const [{ metadata }, annotations] of writes)
        this.api.patch(Pods, metadata, { metadata: { annotations } });
      if (status) this.api.patch(Pods, pod.metadata, { status });
      return;
    }
    const step = nextPhase(tracked, this.now);
    if (step === 'delete') this.api.delete(Pods, pod.metadata, true);
    else if ('status' in step) this.api.patch(Pods, pod.metadata, step, true);
    else if (step.wait < Infinity) this.at(this.now + step.wait, () => this.#playKubelet(pod));
  }
}
