/** Runs sessions. Cluster, config and the time go in; decisions and the next wake-up time come out. */
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { Leaving } from '../model/leaving.ts';
import { Placer } from '../placement/placer.ts';
import type { PlacementStats } from '../placement/ranking.ts';
import { Reach } from '../placement/reach.ts';
import type { Config } from './config.ts';
import { cohortKey, reviewCohorts } from './likeness.ts';
import { ModelReview } from './model-review.ts';
import { Outcome } from './outcome.ts';
import { Passes } from './passes.ts';
import './released.ts';
import { Reviews } from './reviews.ts';
import { type EngineState, Session } from './session.ts';

/** Lets the caller time each action. */
export type Timer = (action: string, run: () => void) => void;

/** Lets the caller time the opening of a session, and each plugin's part in its opening and closing. */
export interface Stopwatch {
  open(run: () => void): void;
  plugin(name: string, hook: 'sessionOpen' | 'sessionClose', run: () => void): void;
}

const UNTIMED: Stopwatch = { open: (run) => run(), plugin: (_name, _hook, run) => run() };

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
  readonly #reviews: Reviews;

  constructor(
    readonly cluster: Cluster,
    readonly config: Config,
  ) {
    const { tiers } = config;
    this.#reviews = new Reviews(cluster);
    const placer = new Placer(cluster, {
      forShape: (shape) => ({
        filters: tiers.filtersOf(shape),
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
      reach: new Reach(cluster, tiers.filtersOf),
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
    this.#reviews.survey(session);
    this.cluster.accounts.settle();
  }

  run(now: number, timer: Timer = (_, run) => run(), stopwatch = UNTIMED): Outcome {
    const slice = this.#reviews.nextSlice();
    if (slice) {
      this.#reviews.takeIn(this.view(now), slice);
      return Object.assign(new Outcome(), { changed: slice, wakeAt: now });
    }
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

  #open(session: Session, stopwatch: Stopwatch): void {
    const { cluster, now } = session;
    const { wakeups } = cluster;
    this.#reviews.phases(now);
    session.wakeAt(cluster.tally(Leaving).review(now));
    for (const job of this.#pipelined) wakeups.wake(job);
    if (session.guard(() => this.#state.reach.update())) wakeups.raise('quota', 'victims');
    wakeups.take(now);
    this.#reviews.beforeSession(this.view(now));
    tellPlugins(session, 'sessionOpen', stopwatch);
    session.guard(() => this.#models.review(session));
    cluster.announceUsage();
    this.#state.passes.checkPremises(session);
    wakeups.take(now);
    session.guard(() => reviewCohorts(session));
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
    this.#reviews.afterSession(this.view(now));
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
    outcome.changed = this.#reviews.takeChanged();
    outcome.wakeAt = wakeups.due ? now : Math.min(outcome.wakeAt, wakeups.nextTimer);
    return outcome;
  }
}

function tellPlugins(session: Session, name: 'sessionOpen' | 'sessionClose', stopwatch: Stopwatch): void {
  const owners = session.tiers.owners(name);
  for (const [index, hook] of session.tiers.all(name).entries())
    stopwatch.plugin(owners[index]!, name, () => session.guard(() => hook(session)));
}
