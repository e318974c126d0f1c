/** Runs sessions. Cluster, config and the time go in; decisions and the next wake-up time come out. */
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { Placer } from '../placement/placer.ts';
import type { PlacementStats } from '../placement/ranking.ts';
import type { Config } from './config.ts';
import { Outcome } from './outcome.ts';
import { reviewPhase } from './phases.ts';
import { Session, type Workbench } from './session.ts';

/** Lets the caller time each action. */
export type Timer = (action: string, run: () => void) => void;

/** At start-up every job is new. So many are taken in at a time, with a pause for I/O between. */
const INTAKE = 2500;

export class Engine {
  readonly #bench: Workbench;
  /** Jobs whose partial gangs kept room during the last session. */
  #pipelined = new Set<Job>();
  /** The jobs that are still to be taken in, once that has begun. */
  #intake: Job[] | undefined;

  constructor(
    readonly cluster: Cluster,
    readonly config: Config,
  ) {
    const { tiers } = config;
    const placer = new Placer(cluster, {
      forShape: (shape) => ({
        filters: tiers.all('shapeFilters').flatMap((hook) => hook(shape)),
        scorers: tiers.all('shapeScorers').flatMap((hook) => hook(shape)),
      }),
      forQueue: (queue) => ({
        filters: tiers.all('queueFilters').flatMap((hook) => hook(queue)),
        scorers: tiers.all('queueScorers').flatMap((hook) => hook(queue)),
      }),
    });
    this.#bench = {
      cluster,
      tiers,
      placer,
      actions: config.actions.map(({ name }) => name),
      leftovers: new Map(),
    };
    cluster.reconfigure(tiers.all('nodeWithholds')[0]);
  }

  get placement(): Readonly<PlacementStats> {
    return this.#bench.placer.stats;
  }

  /** A session for asking questions. It runs no action, and its transactions must not be committed. */
  view(now: number): Session {
    return new Session(this.#bench, now, new Set());
  }

  run(now: number, timer: Timer = (_, run) => run()): Outcome {
    this.#intake ??= [...this.cluster.changed];
    if (this.#intake.length > INTAKE) return this.#takeIn(this.#intake.splice(-INTAKE), now);
    this.#intake.length = 0;
    const session = this.#open(now);
    const { tiers, actions } = this.config;
    for (const hook of tiers.all('sessionOpen')) session.guard(() => hook(session));
    for (const { name, run } of actions) {
      session.action = name;
      timer(name, () => session.guard(() => run(session)));
    }
    session.action = '';
    this.#endPipeline(session);
    for (const hook of tiers.all('sessionClose')) session.guard(() => hook(session));
    return this.#close(session);
  }

  /** In place of a session: brings the phases and accounts of these jobs up to date, so the first one is short. */
  #takeIn(jobs: Job[], now: number): Outcome {
    const { cluster } = this;
    const changed = new Set(jobs.filter((job) => job.group));
    for (const job of changed) if (reviewPhase(cluster, job, now)) cluster.parking.wake(job);
    cluster.books.settle(changed);
    return Object.assign(new Outcome(), { changed, wakeAt: now });
  }

  #open(now: number): Session {
    const { cluster } = this;
    const { parking } = cluster;
    for (const { job } of cluster.claims)
      if (job.vacancies && now >= job.vacancies.until) cluster.changed.add(job);
    for (const job of cluster.changed) if (reviewPhase(cluster, job, now)) parking.wake(job);
    for (const job of this.#pipelined) parking.wake(job);
    const jobs = parking.take(now);
    const session = new Session(this.#bench, now, jobs);
    for (const job of jobs) {
      if (!cluster.waiting.has(job)) jobs.delete(job);
      else if (job.wait?.hopeless) {
        cluster.update(job, { wait: { ...job.wait, hopeless: false } });
        session.revived.set(job, job.wait);
      }
    }
    return session;
  }

  #endPipeline({ pipeline }: Session): void {
    const pipelined = new Set(pipeline.flatMap(({ placed }) => placed[0]?.job ?? []));
    for (const transaction of pipeline.toReversed()) transaction.rollback();
    if ([...this.#pipelined].some((job) => !pipelined.has(job))) this.cluster.parking.raise('room');
    this.#pipelined = pipelined;
  }

  #close(session: Session): Outcome {
    const { cluster } = this;
    const { parking } = cluster;
    const { outcome, now } = session;
    for (const job of cluster.changed) reviewPhase(cluster, job, now);
    // Shares were computed with demand that is gone again. Hopeless jobs do not wake for that, or they would for ever.
    const demandFell = [...session.revived.keys()].some((job) => job.wait?.hopeless);
    for (const [job, wait] of session.revived)
      if (job.wait === wait && session.postponed.has(job))
        cluster.update(job, { wait: { ...wait, hopeless: true } });
    cluster.books.settle();
    for (const job of session.jobs) {
      if (!cluster.waiting.has(job) || parking.awake.has(job)) continue;
      const topics = [...(job.wait?.retryOn ?? []), ...(session.interests.get(job) ?? [])];
      const retryAt = job.wait?.retryAt ?? Infinity;
      const shortChanged = demandFell && !job.wait?.hopeless && topics.includes('quota');
      if (session.postponed.has(job) || shortChanged || topics.some((topic) => parking.raised.has(topic)))
        parking.wake(job);
      else parking.park(job, topics, retryAt > now ? retryAt : Infinity);
    }
    for (const { job } of cluster.claims) if (job.vacancies) session.wakeAt(job.vacancies.until);
    outcome.changed = cluster.changed;
    cluster.changed = new Set();
    outcome.wakeAt = parking.awake.size > 0 ? now : Math.min(outcome.wakeAt, parking.nextTimer);
    return outcome;
  }
}
