/**
 * Keeps each job's phase and feasibility up to date, around sessions.
 *
 * Keep each loop over all jobs at the end of its function. V8 compiles a long loop while it runs, and each later
 * call would be deoptimized at the first line after it.
 */
import { NOTHING, sameAmounts } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { assess, isMinimumOutOfReach } from './feasibility.ts';
import { podsDueAt } from './gates.ts';
import { reviewPhase } from './phases.ts';
import type { Session } from './session.ts';

/** Many new jobs, as at start-up, are taken in by slices of this weight, with a pause for I/O between. */
const INTAKE = 5000;
const weightOf = (job: Job): number => 10 + job.count.pending;

/** False for a job that has not changed since its slice, whose outcome told of it. */
const isNews = (job: Job): boolean => job.takenInAt < 0;

const stageOf = (job: Job): number => Number(job.admitted) + 2 * Number(job.ready);

/** Its feasibility can change although neither the job, a node nor a queue does. */
const isVolatile = (job: Job): boolean => job.infeasible || job.refersToOthers;

/** Each member that it places may leave no room for the rest of its minimum. */
const isPartWay = (job: Job): boolean => job.count.binding > 0 && job.count.pending > 0 && job.unmet.size > 0;

function slicesOf(jobs: readonly Job[]): Job[][] {
  const slices: Job[][] = [];
  let weight = Infinity;
  for (const job of jobs) {
    if (weight > INTAKE) weight = 0;
    if (weight === 0) slices.push([]);
    slices.at(-1)!.push(job);
    weight += weightOf(job);
  }
  return slices;
}

export class Reviews {
  readonly #cluster: Cluster;
  /** The slices that are still to be taken in. Jobs that come meanwhile do not put off the next session. */
  #intake: Job[][] | undefined;
  /** The state of the cluster, and the stage of each job, for which feasibility was last worked out. */
  #epoch = -1;
  #surveyed = -1;
  readonly #assessed = new WeakMap<Job, number>();
  /** The jobs whose minimum is out of reach. They are not among the holders. */
  readonly #unheld: Set<Job>;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#unheld = new Set([...cluster.jobs.values()].filter((job) => job.minimumOutOfReach));
  }

  /** Undefined once a session can take in the rest by itself. */
  nextSlice(): Set<Job> | undefined {
    if (!this.#intake) {
      const fresh = [...this.#cluster.changed].filter((job) => !this.#assessed.has(job));
      const isBurst = fresh.reduce((sum, job) => sum + weightOf(job), 0) > INTAKE;
      // The first slice is empty, since the first cycle after a start has other work.
      this.#intake = isBurst ? [...slicesOf(fresh), []] : [];
    }
    const slice = this.#intake.pop();
    if (!slice) this.#intake = undefined;
    return slice && new Set(slice.filter((job) => job.group));
  }

  /** In place of a session: brings these jobs and their accounts up to date, so that the next one is short. */
  takeIn(view: Session, jobs: ReadonlySet<Job>): void {
    const cluster = this.#cluster;
    for (const job of jobs) reviewPhase(cluster, job, view.now);
    cluster.accounts.settle(jobs);
    for (const job of jobs) this.#assess(view, job);
    for (const job of jobs) job.takenInAt = cluster.wakeups.epoch;
  }

  /** For a model that is only looked at. */
  survey(view: Session): void {
    const { waiting, changed, wakeups } = this.#cluster;
    const isNew = this.#surveyed !== wakeups.epoch;
    const jobs = [...(isNew ? waiting : changed)];
    this.#surveyed = wakeups.epoch;
    this.#reviewHolds(view, isNew);
    for (const job of jobs) this.#assess(view, job);
  }

  /** Of the jobs that have changed. One whose reservation has run out is marked as changed. */
  phases(now: number): void {
    const cluster = this.#cluster;
    for (const job of cluster.reserving) if (now >= job.reservation!.until) cluster.update(job, {});
    for (const job of cluster.changed) if (isNews(job)) reviewPhase(cluster, job, now);
  }

  /** Once the jobs that are due have been woken. */
  beforeSession(view: Session): void {
    const { changed, wakeups } = this.#cluster;
    const isNew = this.#epoch !== wakeups.epoch;
    this.#epoch = wakeups.epoch;
    this.#noteLatePods(view.now);
    this.#reviewHolds(view, isNew);
    // A change that woke nobody, such as the answer to a write of status, leaves a job as feasible as it was.
    const isDue = (job: Job): boolean =>
      job.tried === 0 && (job.takenInAt !== wakeups.epoch || isVolatile(job));
    const mayDiffer = (job: Job): boolean => (isNew || isVolatile(job)) && !changed.has(job);
    for (const job of [...changed, ...[...wakeups.awake].filter(mayDiffer)])
      if (isDue(job)) this.#assess(view, job);
  }

  afterSession(view: Session): void {
    const cluster = this.#cluster;
    this.#reassessReferring(view);
    for (const job of cluster.changed) {
      if (!isNews(job)) continue;
      reviewPhase(cluster, job, view.now);
      const [before, stage] = [this.#assessed.get(job), stageOf(job)];
      // Admission only lifts a condition, so a job that was feasible still is.
      if (before === 0 && stage === 1 && !isVolatile(job)) this.#assessed.set(job, stage);
      else if (before !== stage || isPartWay(job)) this.#assess(view, job);
    }
  }

  /** The jobs that have changed since an outcome last told of them. */
  takeChanged(): Set<Job> {
    const { changed } = this.#cluster;
    this.#cluster.changed = new Set();
    for (const job of changed) if (!isNews(job)) changed.delete(job);
    return changed;
  }

  /** The session may have placed a pod that they need. And one that it woke has forgotten which changes to await. */
  #reassessReferring(view: Session): void {
    for (const job of this.#cluster.wakeups.awake)
      if (job.refersToOthers || (job.infeasible && job.started)) this.#assess(view, job);
  }

  #noteLatePods(now: number): void {
    const cluster = this.#cluster;
    for (const job of cluster.wakeups.awake) if (now >= podsDueAt(job)) reviewPhase(cluster, job, now);
  }

  #assess(view: Session, job: Job): void {
    const cluster = this.#cluster;
    this.#assessed.set(job, stageOf(job));
    const outlook = cluster.waiting.has(job) ? view.guard(() => assess(view, job), job) : undefined;
    const { infeasible = false, surplus = NOTHING, refersToOthers = false } = outlook ?? {};
    job.refersToOthers = refersToOthers;
    if (!sameAmounts(surplus, job.surplus)) cluster.update(job, { surplus });
    if (infeasible !== job.infeasible)
      cluster.update(job, { infeasible, wait: job.wait?.hopeless && !infeasible ? undefined : job.wait });
    this.#reviewHold(view, job);
  }

  /** A job that runs is not among those that wait, so it is not woken when a limit changes. */
  #reviewHolds(view: Session, isNew: boolean): void {
    const { changed, accounts } = this.#cluster;
    for (const job of isNew ? [...changed, ...accounts.all.holders, ...this.#unheld] : changed)
      this.#reviewHold(view, job);
  }

  #reviewHold(view: Session, job: Job): void {
    const minimumOutOfReach = job.started && !!view.guard(() => isMinimumOutOfReach(view, job), job);
    if (minimumOutOfReach === job.minimumOutOfReach) return;
    if (minimumOutOfReach) this.#unheld.add(job);
    else this.#unheld.delete(job);
    this.#cluster.update(job, { minimumOutOfReach });
  }
}
