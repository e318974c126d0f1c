/** Watches a world: what becomes of each job. */

import { Jobs } from '../api/batch.ts';
import { type KubeObject, Pods } from '../api/core.ts';
import { PodGroups } from '../api/scheduling.ts';
import { VGPU_NUMBER } from '../api/vgpu.ts';
import { controllerOf } from '../controllers/objects.ts';
import type { Outcome } from '../framework/outcome.ts';
import { keyOf } from '../kube/client.ts';
import { gpuAskOf, isGpu } from '../model/gpus.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import { labelOf } from '../placement/selectors.ts';
import { modelOf, Occupancy } from './occupancy.ts';
import { PHASES, type Phase, type Run, summariseWaits } from './results.ts';
import { Series, STEPS } from './series.ts';
import { domainsSpanned, summariseDomains } from './topology.ts';
import type { World } from './world.ts';

type Followed = Run['jobs'][number];

/** A job with GPUs is sized by them, and any other by its pods. */
function sizeOf({ minResources, minMember }: Job): string {
  const gpus = [...minResources].find(([resource]) => isGpu(resource) || resource === VGPU_NUMBER)?.[1];
  const [count, unit] = gpus ? [gpus, 'GPU'] : [minMember, 'pod'];
  if (count <= 1) return `1 ${unit}`;
  return `${count < 4 ? '2-3' : count < 8 ? '4-7' : count < 16 ? '8-15' : count < 64 ? '16-63' : '64+'} ${unit}s`;
}

const nodesOf = ({ tasks }: Job): NodeInfo[] =>
  [...tasks].flatMap(({ node, shape }) => (node && gpuAskOf(shape) ? [node] : []));

function modelAmong(nodes: readonly NodeInfo[]): string | undefined {
  const models = new Set(nodes.flatMap((node) => modelOf(node) ?? []));
  return models.size > 1 ? '(several)' : [...models][0];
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
  readonly #occupancy: Occupancy;

  constructor(world: World, duration: number, userLabel?: string) {
    this.#world = world;
    this.#start = world.now;
    this.#duration = duration;
    this.#userLabel = userLabel;
    this.#occupancy = new Occupancy(world.scheduler.cluster);
    world.api.listeners.push((kind, before, after) => {
      if (!before && (kind === PodGroups || kind === Jobs))
        this.#arrivals.set(after!.metadata.uid, this.#arrival(after!));
    });
  }

  /** Counts the present state as lasting until that time. */
  holdUntil(time: number): void {
    this.#occupancy.holdUntil(((time - this.#start) / this.#duration) * STEPS);
  }

  cycle({ changed, requeues, evictions }: Outcome): void {
    for (const job of changed) {
      this.#follow(job);
      this.#occupancy.follow(job);
    }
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
    if (job.active > 0 && followed.startedAt === null) followed.model = modelAmong(nodesOf(job));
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

  /** A job that has not started counts under the model that it could run on. */
  #modelsOfWaiting(): void {
    const { engine, cluster } = this.#world.scheduler;
    const session = engine.preview(this.#world.now);
    for (const job of cluster.waiting) {
      const followed = this.#jobs.get(keyOf(job));
      const task = job.pendingTasks().find(({ shape }) => gpuAskOf(shape));
      if (task && job.queue && followed?.startedAt === null)
        followed.model = modelAmong(session.guard(() => session.search(task).eligible()) ?? []);
    }
  }

  finish(config: string): Run {
    this.#modelsOfWaiting();
    const duration = this.#duration / 1000;
    const jobs = [...this.#jobs.values()].sort((a, b) => a.submittedAt - b.submittedAt);
    const phases = new Series();
    for (const phase of PHASES) phases.add(phase, 0, 0, 0);
    for (const span of jobs.flatMap((job) => job.spans)) {
      span.to = Math.min(span.to, duration);
      phases.add(span.phase, 1, (span.from / duration) * STEPS, (span.to / duration) * STEPS);
    }
    const occupancy = this.#occupancy.finish();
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
        ...occupancy.summary,
        domains: summariseDomains(jobs),
        waits: summariseWaits(jobs, duration),
      },
      jobs,
      series: { ...occupancy.series, phases: Object.fromEntries(phases) },
    };
  }
}
