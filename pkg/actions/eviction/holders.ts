/** Admitted jobs by queue and priority, so that a claimant with nobody to evict costs next to nothing. */
import type { Cluster } from '../../model/cluster.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { compareText } from '../../model/task.ts';

/** Of one priority, this many jobs are compared at a time, the latest to be admitted first. */
const BATCH = 1000;

interface Level {
  readonly queue: QueueInfo;
  readonly priority: number;
  readonly all: Set<Job>;
  readonly elastic: Set<Job>;
}

/** The cheapest victim first: the lowest priority, the fewest pods, the least work lost. */
export const compareVictims = (a: Job, b: Job): number =>
  a.priority - b.priority ||
  a.active - b.active ||
  (b.record.admittedAt ?? 0) - (a.record.admittedAt ?? 0) ||
  compareText(b.name, a.name) ||
  compareText(b.namespace, a.namespace);

export class Holders {
  readonly #levels = new Map<QueueInfo, Map<number, Level>>();
  #levelOf: Map<Job, Level> | undefined;

  /** Call it in every session. A job that a later action changes is filed when its pods next change. */
  update({ jobs, changed }: Cluster): void {
    const outdated = this.#levelOf ? changed : jobs.values();
    this.#levelOf ??= new Map();
    for (const job of outdated) this.#file(job, this.#levelOf);
  }

  hasBelow(queue: QueueInfo, priority: number): boolean {
    for (const each of this.#levels.get(queue)?.keys() ?? []) if (each < priority) return true;
    return false;
  }

  /** The jobs of these queues below a priority, the cheapest first. */
  *below(queues: Iterable<QueueInfo>, priority: number, which: 'all' | 'elastic'): Generator<Job> {
    const levels = [...queues].flatMap((queue) => [...(this.#levels.get(queue)?.values() ?? [])]);
    for (const each of [...new Set(levels.map((level) => level.priority))].sort((a, b) => a - b)) {
      if (each >= priority) return;
      const lists = levels.filter((level) => level.priority === each).map((level) => [...level[which]]);
      const jobs = ([] as Job[]).concat(...lists);
      while (jobs.length > 0) yield* jobs.splice(-BATCH).sort(compareVictims);
    }
  }

  #file(job: Job, levelOf: Map<Job, Level>): void {
    const { priority } = job;
    const queue = job.admitted ? job.queue : undefined;
    const old = levelOf.get(job);
    if (old && (old.queue !== queue || old.priority !== priority)) {
      levelOf.delete(job);
      old.all.delete(job);
      old.elastic.delete(job);
      const levels = this.#levels.get(old.queue)!;
      if (old.all.size === 0) levels.delete(old.priority);
      if (levels.size === 0) this.#levels.delete(old.queue);
    }
    if (!queue) return;
    const levels = this.#levels.get(queue) ?? this.#levels.set(queue, new Map()).get(queue)!;
    const level = levels.get(priority) ?? { queue, priority, all: new Set(), elastic: new Set() };
    levels.set(priority, level);
    levelOf.set(job, level);
    level.all.add(job);
    if (job.active + (job.succeeded?.size ?? 0) > job.minMember) level.elastic.add(job);
    else level.elastic.delete(job);
  }
}
