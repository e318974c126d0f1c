/** What a simulation finds. Times are seconds from its start, and null is never. */

export interface JobResult {
  namespace: string;
  name: string;
  queue: string;
  user: string;
  size: string;
  /** The GPU model that it started on or, if it has not, could start on. */
  model?: string;
  submittedAt: number;
  startedAt: number | null;
  finishedAt: number | null;
  requeues: number;
  evictions: number;
  /** The reason of its wait at the end, if it still waits. */
  waitsFor?: string;
  /** For a gang on HyperNodes: how many domains of each tier it was in, when it last had the most members. */
  domains?: Record<string, number>;
}

/** How far the gangs spread over one tier. */
export interface DomainsSpanned {
  gangs: number;
  inOne: number;
  mean: number;
  most: number;
}

export interface Waits {
  jobs: number;
  neverStarted: number;
  median: number | null;
  p95: number | null;
  longest: number | null;
}

export type Grouping = 'byQueue' | 'byModel' | 'byUser' | 'bySize';

export interface Summary {
  jobs: number;
  started: number;
  finished: number;
  requeues: number;
  evictions: number;
  /** The jobs that wait at the end, by reason. */
  waiting: Record<string, number>;
  /** For each resource, what pods used over the run, as a part of what the nodes offered. */
  utilisation: Record<string, number>;
  /** The same for the quota that admitted jobs held without using it. */
  heldIdle: Record<string, number>;
  /** The part of the GPUs that was free, and of no use to any kind of pod that ran or waited. */
  stranded?: number;
  use: {
    /** Each queue's part of `utilisation`. */
    byQueue: Record<string, Record<string, number>>;
    /** As parts of the model's GPUs. */
    byModel: Record<string, { utilisation: number; stranded: number }>;
  };
  /** By tier, where gangs ran on HyperNodes. */
  domains?: Record<string, DomainsSpanned>;
  waits: { all: Waits } & Record<Grouping, Record<string, Waits>>;
}

export const PHASES = ['Pending', 'Inqueue', 'Running'] as const;
export type Phase = (typeof PHASES)[number];

export interface Span {
  phase: Phase;
  from: number;
  to: number;
}

export interface Run {
  config: string;
  duration: number;
  summary: Summary;
  jobs: (JobResult & { spans: Span[] })[];
  /** Means over equal steps of time: parts of each resource, and the number of jobs in each phase. */
  series: Record<'utilisation' | 'heldIdle' | 'byModel' | 'stranded' | 'phases', Record<string, number[]>> & {
    byQueue: Record<string, Record<string, number[]>>;
  };
}

/** A job that never started counts with its wait so far, or a config would gain by starving it. */
export const waitOf = (job: JobResult, duration: number): number =>
  (job.startedAt ?? duration) - job.submittedAt;

/** No config can change the wait of a job that ran before the start. */
export const waiters = <T extends JobResult>(jobs: T[]): T[] =>
  jobs.filter(({ startedAt }) => (startedAt ?? 0) >= 0);

/** By the nearest rank, so it is always a wait that some job had. */
export const percentile = (sorted: number[], part: number): number | null =>
  sorted[Math.max(0, Math.ceil(part * sorted.length) - 1)] ?? null;

export const sortedWaits = (jobs: JobResult[], duration: number): number[] =>
  jobs.map((job) => Math.round(waitOf(job, duration) * 1000) / 1000).sort((a, b) => a - b);

export const byName = new Intl.Collator('en', { numeric: true }).compare;

export function summariseWaits(all: JobResult[], duration: number): Summary['waits'] {
  const of = (jobs: JobResult[]): Waits => {
    const waits = sortedWaits(jobs, duration);
    return {
      jobs: jobs.length,
      neverStarted: jobs.filter((job) => job.startedAt === null).length,
      median: percentile(waits, 0.5),
      p95: percentile(waits, 0.95),
      longest: percentile(waits, 1),
    };
  };
  const by = (key: 'queue' | 'model' | 'user' | 'size') => {
    const groups = new Map<string, JobResult[]>();
    for (const job of waiters(all)) {
      const name = job[key];
      if (name !== undefined && !groups.get(name)?.push(job)) groups.set(name, [job]);
    }
    return Object.fromEntries(
      [...groups].sort(([a], [b]) => byName(a, b)).map(([name, jobs]) => [name, of(jobs)]),
    );
  };
  return {
    all: of(waiters(all)),
    byQueue: by('queue'),
    byModel: by('model'),
    byUser: by('user'),
    bySize: by('size'),
  };
}
