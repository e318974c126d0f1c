/** Watches a world: what becomes of each job, and how full the cluster is. */

import { Jobs } from '../api/batch.ts';
import { type KubeObject, Pods } from '../api/core.ts';
import { PodGroups } from '../api/scheduling.ts';
import { controllerOf } from '../controllers/objects.ts';
import type { Outcome } from '../framework/outcome.ts';
import { keyOf } from '../kube/client.ts';
import type { Job } from '../model/job.ts';
import { labelOf } from '../placement/selectors.ts';
import { PHASES, type Phase, type Run, summariseWaits } from './results.ts';
import { domainsSpanned, summariseDomains } from './topology.ts';
import type { World } from './world.ts';

const STEPS = 300;

type Followed = Run['jobs'][number];

/** A job with GPUs is sized by them, and any other by its pods. */
function sizeOf({ minResources, minMember }: Job): string {
  const gpus = [...minResources].find(([resource]) => resource.endsWith('/gpu'))?.[1];
  const [count, unit] = gpus ? [gpus, 'GPU'] : [minMember, 'pod'];
  if (count <= 1) return `1 ${unit}`;
  return `${count < 4 ? '2-3' : count < 8 ? '4-7' : count < 16 ? '8-15' : count < 64 ? '16-63' : '64+'} ${unit}s`;
}

/** For each name, the mean of a value in each step of the run. */
class Series extends Map<string, number[]> {
  /** `from` and `to` count in steps. */
  add(name: string, value: number, from: number, to: number): void {
    const means = this.get(name) ?? this.set(name, new Array(STEPS).fill(0)).get(name)!;
    for (let step = Math.floor(from); step < Math.min(to, STEPS); step++)
      means[step]! += value * (Math.min(to, step + 1) - Math.max(from, step));
  }

  total(name: string): number {
    return this.get(name)?.reduce((sum, mean) => sum + mean, 0) ?? 0;
  }
}

export class Recorder {
  readonly #world: World;
  readonly #start: number;
  readonly #duration: number;
  readonly #userLabel: string | undefined;
  /** By the name of the PodGroup, which a Job keeps through a restart. */
  readonly #jobs = new Map<string, Followed>();
  readonly #mostActive = new Map<Followed, number>();
  readonly #lastActive = new Map<Followed, number>();
  readonly #arrivals = new Map<string, number>();
  readonly #amounts = { offered: new Series(), used: new Series(), held: new Series() };

  constructor(world: World, duration: number, userLabel?: string) {
    this.#world = world;
    this.#start = world.now;
    this.#duration = duration;
    this.#userLabel = userLabel;
    world.api.listeners.push((kind, before, after) => {
      if (!before && (kind === PodGroups || kind === Jobs))
        this.#arrivals.set(after!.metadata.uid, this.#arrival(after!));
    });
  }

  /** Counts the present state as lasting until that time. */
  holdUntil(time: number): void {
    const { capacity, used, books } = this.#world.scheduler.cluster;
    const [from, to] = [this.#world.now, time].map(
      (each) => ((each - this.#start) / this.#duration) * STEPS,
    ) as [number, number];
    for (const [resource, amount] of to > from ? capacity : []) {
      this.#amounts.offered.add(resource, amount, from, to);
      this.#amounts.used.add(resource, used.of(resource), from, to);
      this.#amounts.held.add(resource, books.all.held.of(resource), from, to);
    }
  }

  cycle({ changed, requeues, evictions }: Outcome): void {
    for (const job of changed) this.#follow(job);
    for (const { job } of requeues) this.#jobs.get(keyOf(job))!.requeues++;
    for (const { task } of evictions) {
      const followed = task.job && this.#jobs.get(keyOf(task.job));
      if (followed) followed.evictions++;
    }
  }

  #seconds(time = this.#world.now): number {
    return (time - this.#start) / 1000;
  }

  /** Timestamps have whole seconds only, so they count just for what is older than the start. */
  #arrival({ metadata }: KubeObject): number {
    return this.#seconds(this.#world.now > this.#start ? undefined : Date.parse(metadata.creationTimestamp!));
  }

  #meet(job: Job): Followed {
    const owner = controllerOf(job.group!);
    const isGenerated = owner && (this.#arrivals.has(owner.uid) || owner.kind === Pods.kind);
    const followed: Followed = {
      namespace: job.namespace,
      name: isGenerated ? owner.name : job.name,
      queue: job.queue!.name,
      user: (this.#userLabel && labelOf(job.labels, this.#userLabel)) || job.namespace,
      size: sizeOf(job),
      submittedAt: this.#arrivals.get(owner?.uid ?? '') ?? this.#arrivals.get(job.uid)!,
      startedAt: null,
      finishedAt: null,
      requeues: 0,
      evictions: 0,
      spans: [],
    };
    this.#jobs.set(keyOf(job), followed);
    return followed;
  }

  #follow(job: Job): void {
    const now = this.#seconds();
    const ended = !job.group || job.phase === 'Completed';
    const followed = this.#jobs.get(keyOf(job)) ?? (ended ? undefined : this.#meet(job));
    if (!followed) return;
    if (job.phase === 'Running' || job.phase === 'Completed')
      followed.startedAt ??= [...job.tasks].reduce(
        (first, task) => Math.min(first, this.#seconds(task.startedAt)),
        now,
      );
    if (
      job.active >= (this.#mostActive.get(followed) ?? 2) &&
      job.ready &&
      this.#lastActive.get(followed) !== job.active
    ) {
      this.#mostActive.set(followed, job.active);
      followed.domains = domainsSpanned(this.#world.scheduler.cluster, job);
    }
    this.#lastActive.set(followed, job.active);
    followed.finishedAt = ended ? (followed.finishedAt ?? now) : null;
    followed.waitsFor = ended ? undefined : job.wait?.reason;
    const phase: Phase | undefined = ended
      ? undefined
      : job.phase === 'Unknown'
        ? 'Running'
        : (job.phase as Phase);
    const { spans } = followed;
    const open = spans.at(-1)?.to === Infinity ? spans.at(-1) : undefined;
    if (open?.phase === phase) return;
    if (open?.from === now) spans.pop();
    else if (open) open.to = now;
    if (phase) spans.push({ phase, from: now, to: Infinity });
  }

  finish(config: string): Run {
    const duration = this.#duration / 1000;
    const jobs = [...this.#jobs.values()].sort((a, b) => a.submittedAt - b.submittedAt);
    const phases = new Series();
    for (const phase of PHASES) phases.add(phase, 0, 0, 0);
    for (const span of jobs.flatMap((job) => job.spans)) {
      span.to = Math.min(span.to, duration);
      phases.add(span.phase, 1, (span.from / duration) * STEPS, (span.to / duration) * STEPS);
    }
    const { offered, used, held } = this.#amounts;
    const taken = [...offered.keys()].filter(
      (name) => name !== 'pods' && used.total(name) + held.total(name) > 0,
    );
    const resources = taken.length === 0 && offered.has('cpu') ? ['cpu'] : taken;
    const each = <T>(of: (name: string) => T) =>
      Object.fromEntries(resources.map((name) => [name, of(name)]));
    const overall = (series: Series) =>
      each((name) => Number((series.total(name) / offered.total(name)).toFixed(6)));
    const stepwise = (series: Series) =>
      each((name) => offered.get(name)!.map((whole, step) => whole && series.get(name)![step]! / whole));
    const sum = (of: (job: Followed) => number | boolean) =>
      jobs.reduce((total, job) => total + Number(of(job)), 0);
    const waiting: Record<string, number> = {};
    for (const { waitsFor } of jobs) if (waitsFor) waiting[waitsFor] = (waiting[waitsFor] ?? 0) + 1;
    return {
      config,
      duration,
      summary: {
        jobs: jobs.length,
        started: sum((job) => job.startedAt !== null),
        finished: sum((job) => job.finishedAt !== null),
        requeues: sum((job) => job.requeues),
        evictions: sum((job) => job.evictions),
        waiting,
        utilisation: overall(used),
        heldIdle: overall(held),
        domains: summariseDomains(jobs),
        waits: summariseWaits(jobs, duration),
      },
      jobs,
      series: { utilisation: stepwise(used), heldIdle: stepwise(held), phases: Object.fromEntries(phases) },
    };
  }
}
