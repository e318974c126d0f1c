/** Runs sessions. Cluster, config and the time go in; decisions and the next wake-up time come out. */
import { NOTHING, sameAmounts } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { Shape } from '../model/shape.ts';
import { Placer } from '../placement/placer.ts';
import type { PlacementStats } from '../placement/ranking.ts';
import { Reach } from '../placement/reach.ts';
import type { Config } from './config.ts';
import { assess } from './feasibility.ts';
import { podsDueAt } from './gates.ts';
import { cohortKey, reviewCohorts } from './likeness.ts';
import { ModelReview } from './model-review.ts';
import { Outcome } from './outcome.ts';
import { Passes } from './passes.ts';
import { reviewPhase } from './phases.ts';
import './released.ts';
import { type EngineState, Session } from './session.ts';

/** Lets the caller time each action. */
export type Timer = (action: string, run: () => void) => void;

/** Lets the caller time the opening of a session, and each plugin's part in its opening and closing. */
export interface Stopwatch {
  open(run: () => void): void;
  plugin(name: string, hook: 'sessionOpen' | 'sessionClose', run: () => void): void;
}

const UNTIMED: Stopwatch = { open: (run) => run(), plugin: (_name, _hook, run) => run() };

/** Many new jobs, as at start-up, are taken in by slices of this weight, with a pause for I/O between. */
const INTAKE = 5000;
const weightOf = (job: Job): number => 10 + job.count.pending;

/** None, if the session itself can take in all of them. */
function slicesOf(jobs: readonly Job[]): Job[][] {
  const slices: Job[][] = [];
  let weight = Infinity;
  for (const job of jobs) {
    if (weight > INTAKE) weight = 0;
    if (weight === 0) slices.push([]);
    slices.at(-1)!.push(job);
    weight += weightOf(job);
  }
  return slices.length > 1 || weight > INTAKE ? slices : [];
}

/** What it learns is about a state that is only supposed, so no job is to be woken on account of it. */
class Preview extends Session {
  override retryOn(): void {}
  override retryUnless(): void {}
}

export class Engine {
  readonly #state: EngineState;
  readonly #models = new ModelReview();
  /** Jobs whose partial gangs kept room during the last session. */
  #pipelined = new Set<Job>();
  /** The slices that are still to be taken in. Jobs that come meanwhile do not put off the next session. */
  #intake: Job[][] | undefined;
  /** The state of the cluster, and the stage of each job, for which feasibility was last worked out. */
  #epoch = -1;
  #surveyed = -1;
  readonly #assessed = new WeakMap<Job, number>();

  constructor(
    readonly cluster: Cluster,
    readonly config: Config,
  ) {
    const { tiers } = config;
    const filtersOf = (shape: Shape) => tiers.collect('shapeFilters', (hook) => hook(shape));
    const placer = new Placer(cluster, {
      forShape: (shape) => ({
        filters: filtersOf(shape),
        scorers: tiers.collect('shapeScorers', (hook) => hook(shape, { cluster, tiers })),
      }),
      forQueue: (queue) => ({
        filters: tiers.collect('queueFilters', (hook) => hook(queue)),
        scorers: tiers.collect('queueScorers', (hook) => hook(queue)),
      }),
    });
    this.#state = {
      cluster,
      tiers,
      placer,
      reach: new Reach(cluster, filtersOf),
      actions: config.actions.map(({ name }) => name),
      steps: config.actions.map(({ run }) => run),
      passes: new Passes(cluster.wakeups),
    };
    cluster.reconfigure(tiers.all('nodeWithholds')[0], tiers.all('flavors')[0]?.());
    for (const hook of tiers.all('grouping')) cluster.accounts.by(hook());
    cluster.setDeviceKinds(tiers.all('deviceKind').flatMap((hook) => hook({ cluster, tiers }) ?? []));
  }

  get placement(): Readonly<PlacementStats> {
    return this.#state.placer.stats;
  }

  /** A session for asking questions. It runs no action, and its transactions must not be committed. */
  view(now: number): Session {
    return new Session(this.#state, now, new Set());
  }

  /** A view for trials between sessions. */
  preview(now: number): Session {
    return new Preview(this.#state, now, new Set());
  }

  /** Works out which jobs are infeasible, for a model that is only looked at. A session does so by itself. */
  survey(now: number): void {
    const session = this.preview(now);
    session.guard(() => this.#state.reach.update());
    this.cluster.accounts.settle();
    const { waiting, changed, wakeups } = this.cluster;
    for (const job of [...(this.#surveyed === wakeups.epoch ? changed : waiting)]) this.#assess(session, job);
    this.#surveyed = wakeups.epoch;
    this.cluster.accounts.settle();
  }

  run(now: number, timer: Timer = (_, run) => run(), stopwatch = UNTIMED): Outcome {
    this.#intake ??= slicesOf([...this.cluster.changed].filter((job) => !this.#assessed.has(job)));
    const slice = this.#intake.pop();
    if (slice) return this.#takeIn(slice, now);
    this.#intake = undefined;
    const { cluster, config } = this;
    const session = new Session(this.#state, now, cluster.wakeups.awake);
    stopwatch.open(() => this.#open(session, stopwatch));
    const { revision } = cluster;
    for (const { name, run } of config.actions) {
      session.action = name;
      timer(name, () => session.guard(() => run(session)));
    }
    session.action = '';
    this.#endPipeline(session);
    tellPlugins(session, 'sessionClose', stopwatch);
    return this.#close(session, revision);
  }

  /** In place of a session: brings these jobs and their accounts up to date, so that the next one is short. */
  #takeIn(jobs: Job[], now: number): Outcome {
    const { cluster } = this;
    const changed = new Set(jobs.filter((job) => job.group));
    for (const job of changed) reviewPhase(cluster, job, now);
    cluster.accounts.settle(changed);
    const assessor = this.view(now);
    for (const job of changed) this.#assess(assessor, job);
    for (const job of changed) job.takenInAt = cluster.wakeups.epoch;
    return Object.assign(new Outcome(), { changed, wakeAt: now });
  }

  #open(session: Session, stopwatch: Stopwatch): void {
    const { cluster, now, jobs } = session;
    const { wakeups } = cluster;
    for (const job of cluster.reserving) if (now >= job.reservation!.until) cluster.changed.add(job);
    for (const job of cluster.changed) reviewPhase(cluster, job, now);
    for (const job of this.#pipelined) wakeups.wake(job);
    if (session.guard(() => this.#state.reach.update())) wakeups.raise('quota', 'victims');
    wakeups.take(now);
    for (const job of jobs) if (now >= podsDueAt(job)) reviewPhase(cluster, job, now);
    const assessor = this.view(now);
    const isNew = this.#epoch !== wakeups.epoch;
    this.#epoch = wakeups.epoch;
    const isFresh = (job: Job): boolean =>
      job.takenInAt === wakeups.epoch && !job.infeasible && job.withVolumes === 0;
    const mayDiffer = (job: Job): boolean => isNew || job.infeasible || job.withVolumes > 0;
    // A change that woke nobody, such as the answer to a write of status, leaves a job as feasible as it was.
    const due = new Set(cluster.changed);
    for (const job of jobs) if (mayDiffer(job)) due.add(job);
    for (const job of due) if (job.tried === 0 && !isFresh(job)) this.#assess(assessor, job);
    tellPlugins(session, 'sessionOpen', stopwatch);
    session.guard(() => this.#models.review(session));
    cluster.announceUsage();
    this.#state.passes.checkPremises(session);
    wakeups.take(now);
    session.guard(() => reviewCohorts(session));
  }

  #assess(session: Session, job: Job): void {
    const { cluster } = this;
    this.#assessed.set(job, stageOf(job));
    const outlook = cluster.waiting.has(job) ? session.guard(() => assess(session, job), job) : undefined;
    const { infeasible = false, surplus = NOTHING } = outlook ?? {};
    if (!sameAmounts(surplus, job.surplus)) cluster.update(job, { surplus });
    if (infeasible === job.infeasible) return;
    cluster.update(job, { infeasible, wait: job.wait?.hopeless && !infeasible ? undefined : job.wait });
  }

  #endPipeline({ pipeline }: Session): void {
    const pipelined = new Set(pipeline.flatMap(({ placed }) => placed[0]?.job ?? []));
    for (const transaction of pipeline.toReversed()) transaction.rollback();
    if ([...this.#pipelined].some((job) => !pipelined.has(job))) this.cluster.wakeups.raise('room');
    this.#pipelined = pipelined;
  }

  #close(session: Session, revision: number): Outcome {
    const { cluster, outcome, now } = session;
    const { wakeups } = cluster;
    const { passes } = this.#state;
    // The session's memos are from before its own decisions.
    const view = this.view(now);
    for (const job of cluster.changed) {
      reviewPhase(cluster, job, now);
      const [before, stage] = [this.#assessed.get(job), stageOf(job)];
      // Admission only lifts a condition, so a job that was feasible still is.
      if (before === 0 && stage === 1 && !job.infeasible && job.withVolumes === 0)
        this.#assessed.set(job, stage);
      else if (before !== stage) this.#assess(view, job);
    }
    // The session's shares count on demand that was less than what these pods turned out to take.
    if (
      outcome.binds.some((tasks) =>
        tasks.some(({ assignment }) => assignment?.devices?.some((use) => use.charge)),
      )
    )
      wakeups.raise('quota');
    session.guard(() => this.#models.review(this.view(now)));
    cluster.announceUsage();
    const last = this.view(now);
    // A premise from a trial may be false at once. If nothing has changed, a further session would only repeat it.
    if (cluster.revision > revision) passes.checkPremises(last);
    passes.close(last, (job) => last.guard(() => cohortKey(last, job), job));
    for (const job of session.postponed) wakeups.wake(job);
    for (const job of cluster.reserving) session.wakeAt(job.reservation!.until);
    outcome.changed = cluster.changed;
    cluster.changed = new Set();
    outcome.wakeAt = wakeups.due ? now : Math.min(outcome.wakeAt, wakeups.nextTimer);
    return outcome;
  }
}

function tellPlugins(session: Session, name: 'sessionOpen' | 'sessionClose', stopwatch: Stopwatch): void {
  const owners = session.tiers.owners(name);
  for (const [index, hook] of session.tiers.all(name).entries())
    stopwatch.plugin(owners[index]!, name, () => session.guard(() => hook(session)));
}

const stageOf = (job: Job): number => Number(job.admitted) + 2 * Number(job.ready);
