/** The whole scheduler but its I/O: objects go in through `upsert` and `remove`, and requests come out of `outbox`. */
import {
  type Kind,
  type KubeObject,
  Namespaces,
  type Node,
  Nodes,
  type Pod,
  Pods,
  PriorityClasses,
  type ResourceQuota,
  ResourceQuotas,
} from '../api/core.ts';
import type { Loads } from '../api/load.ts';
import { DEFAULT_QUEUE, DEFAULT_SCHEDULER_NAMES, ROOT_QUEUE } from '../api/names.ts';
import { DeviceClasses, type ResourceClaim, ResourceClaims, ResourceSlices } from '../api/resource.ts';
import { type PodGroup, PodGroups, type Queue, Queues } from '../api/scheduling.ts';
import type { Config } from '../framework/config.ts';
import { Engine, type Stopwatch, type Timer } from '../framework/engine.ts';
import type { Outcome } from '../framework/outcome.ts';
import { keyOf, type Ref } from '../kube/client.ts';
import { isApiError } from '../kube/errors.ts';
import { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { KEPT_KINDS } from '../model/kinds.ts';
import { UNREGISTERED } from '../model/node.ts';
import type { Span } from '../model/past-use.ts';
import { MISSING_QUEUE } from '../model/queue.ts';
import type { Task } from '../model/task.ts';
import { bindTasks } from './bind.ts';
import { releaseClaims } from './bind-claims.ts';
import { type Context, type Host, involved, type Reported } from './context.ts';
import { limitRunTimes } from './deadlines.ts';
import { evict } from './evict.ts';
import { Handover } from './handover.ts';
import { remember, requeueOf } from './history.ts';
import { keysOf, reportIdleKeys } from './idle-keys.ts';
import { lean } from './lean.ts';
import { ClaimObserver } from './observe-claims.ts';
import { lendsPriority, readPriority, readQueue, removeGroup, upsertGroup } from './observe-groups.ts';
import { PodObserver } from './observe-pods.ts';
import { upsertNode, upsertQueue } from './observe-supply.ts';
import { type Flow, Outbox, retryPause, send } from './outbox.ts';
import { StatusWriter } from './status.ts';
import { UsageLog } from './usage-log.ts';
import { UsageMeter } from './usage-meter.ts';

export const WATCHED_KINDS: readonly Kind[] = [...KEPT_KINDS.keys(), Nodes, Queues, PodGroups, Pods];

/** Beyond this many different warnings about one object, the oldest may be repeated. */
const REMEMBERED_NOTICES = 16;

export interface SchedulerOptions {
  schedulerNames?: readonly string[];
  /** Decides and logs, and starts no write. */
  dryRun?: boolean;
  /** Where usage is recorded. Without it, past use is kept only for as long as the process lives. */
  usageNamespace?: string;
  /** Lifts the queue-allocation gate of pods. */
  queueGates?: boolean;
}

export class Scheduler implements Context {
  readonly cluster = new Cluster();
  readonly outbox: Outbox;
  readonly usageLog: UsageLog | undefined;
  readonly handover = new Handover(this);
  engine: Engine;
  readonly #dryRun: boolean;
  readonly #pods: PodObserver;
  readonly #claims = new ClaimObserver(this);
  readonly #status = new StatusWriter(this);
  readonly #meter = new UsageMeter();
  readonly #told = new WeakMap<Reported, string[]>();
  readonly #creating = new Set<string>();
  /** Warnings from before the first cycle, when nothing may be written. */
  #early: [Reported, string, string][] | undefined = [];
  #wakeAt = -Infinity;
  #prioritiesChanged = true;
  /** Jobs whose class is missing, and that have gained or lost a pod that names it. */
  readonly #reprioritised = new Set<Job>();
  /** The Queues and Namespaces from which each job's queue was last read. */
  #tenancyRead = '';

  constructor(
    config: Config,
    readonly host: Host,
    {
      schedulerNames = DEFAULT_SCHEDULER_NAMES,
      dryRun = false,
      usageNamespace,
      queueGates = false,
    }: SchedulerOptions = {},
  ) {
    this.engine = new Engine(this.cluster, config);
    this.outbox = new Outbox(
      () => host.now(),
      (err) => host.log.error({ err }, 'a write failed unexpectedly'),
    );
    this.#pods = new PodObserver(this, schedulerNames, queueGates);
    this.#dryRun = dryRun;
    this.usageLog = usageNamespace ? new UsageLog(this, usageNamespace) : undefined;
    this.cluster.past.store = this.usageLog;
  }

  configure(config: Config): void {
    this.engine = new Engine(this.cluster, config);
    this.#wakeAt = -Infinity;
  }

  get synced(): boolean {
    return !this.#early;
  }

  /** When the next cycle is due. In the past if something has changed. */
  get dueAt(): number {
    const { changed, wakeups } = this.cluster;
    return changed.size > 0 || wakeups.due ? -Infinity : this.#wakeAt;
  }

  /** The object is the scheduler's from then on. */
  upsert(kind: Kind, object: KubeObject): void {
    if (kind === Pods) this.#upsertPod(object as Pod);
    else if (kind === PodGroups) upsertGroup(this, object as PodGroup, this.#dryRun);
    else if (kind === Nodes || kind === Queues) {
      const changed = kind === Nodes ? upsertNode(this, object as Node) : upsertQueue(this, object as Queue);
      if (changed) this.#wakeAt = -Infinity;
    } else this.#keep(kind, object.metadata, lean(object));
  }

  remove(kind: Kind, ref: Ref & { uid: string }): void {
    const { cluster } = this;
    if (kind === Pods) {
      const task = cluster.tasks.get(ref.uid);
      this.#pods.remove(ref.uid);
      if (task?.claims) this.#claims.setPod(task, undefined);
      if (task && lendsPriority(cluster, task)) this.#reprioritised.add(task.job!);
      this.handover.forget(ref.uid);
    } else if (kind === PodGroups) removeGroup(this, ref.namespace!, ref.name, ref.uid);
    else if (kind === Nodes) cluster.setNode(cluster.nodes.named(ref.name), UNREGISTERED);
    else if (kind === Queues) cluster.setQueue(cluster.queues.named(ref.name), MISSING_QUEUE);
    else this.#keep(kind, ref, undefined);
    if (kind === Nodes || kind === Queues) this.#wakeAt = -Infinity;
  }

  reviewClaims(task: Task): void {
    this.#claims.review(task);
  }

  /** Takes in changes of slices and classes. Each cycle does that first. */
  countDevices(): void {
    this.#claims.catchUp();
  }

  setNodesStale(stale: boolean): void {
    this.cluster.setNodesStale(stale);
  }

  /** Replaces the measured load of all nodes. */
  setLoads(loads: Loads): void {
    const coversUntil = this.host.now() - (this.engine.config.loadSource?.interval ?? 0);
    this.cluster.nodes.setLoads(new Map([...loads].map(([name, load]) => [name, { ...load, coversUntil }])));
    this.#wakeAt = -Infinity;
  }

  /** Runs one session, and starts its writes. Call it only once every kind has been listed. */
  cycle(timer?: Timer, stopwatch?: Stopwatch): Outcome {
    const { cluster, host, outbox } = this;
    const isTenancyNew = this.#readTenancy();
    this.#catchUp(() => this.#beginUsage());
    const now = host.now();
    const outcome = this.engine.run(now, timer, stopwatch);
    this.#wakeAt = outcome.wakeAt;
    const isUseChanged = this.#meter.measure(this.engine.view(host.now()), outcome.changed);
    this.#log(outcome);
    for (const { about, reason, message } of outcome.notices) this.report(about, reason, message);
    if (this.#dryRun) return outcome;
    if (isUseChanged) this.usageLog?.plan(true);
    limitRunTimes(this, isTenancyNew ? cluster.jobs.values() : outcome.changed);
    for (const tasks of outcome.binds) bindTasks(this, tasks);
    releaseClaims(this, this.#claims.idle);
    for (const eviction of outcome.evictions) outbox.start('decisions', evict(this, eviction, now));
    for (const requeue of outcome.requeues) remember(cluster, requeue.job, requeueOf(requeue, now));
    for (const job of outcome.changed) this.#status.review(job);
    for (const name of [ROOT_QUEUE, DEFAULT_QUEUE]) {
      if (cluster.queues.get(name)?.object || this.#creating.has(name)) continue;
      this.#creating.add(name);
      outbox.start('decisions', this.#createQueue(name));
    }
    return outcome;
  }

  /** In place of a cycle, for a model that follows another scheduler: takes in what has changed, and decides nothing. */
  follow(): void {
    this.#readTenancy();
    this.#catchUp(() => this.earlierUse());
    this.engine.survey(this.host.now());
    // These lists of changes would otherwise keep every job that there ever was.
    this.cluster.wakeups.take(this.host.now());
    this.cluster.changed = new Set();
  }

  event(about: Reported, type: 'Normal' | 'Warning', reason: string, message: string): void {
    const object = involved(about);
    if (object && !this.#dryRun) this.host.event(object, type, reason, message);
  }

  report(about: Reported, reason: string, message: string): void {
    if (this.#early) return void this.#early.push([about, reason, message]);
    const told = this.#told.get(about) ?? [];
    const key = `${involved(about)?.uid} ${message}`;
    if (told.includes(key)) return;
    this.#told.set(about, [key, ...told].slice(0, REMEMBERED_NOTICES));
    this.host.log.debug({ object: involved(about), reason }, message);
    this.event(about, 'Warning', reason, message);
  }

  /** In place of a first cycle: the use that the pods on nodes, and those that have ended, tell of. */
  earlierUse(): Span[] {
    return this.#meter.catchUp(this.engine.view(this.host.now()));
  }

  /** Records all use up to now, as the process stops. */
  *finishUsage(): Flow {
    this.#meter.measure(this.engine.view(this.host.now()), this.cluster.changed);
    if (this.usageLog && !this.#dryRun) yield* this.usageLog.finish();
  }

  #upsertPod(pod: Pod): void {
    const { tasks } = this.cluster;
    const before = tasks.get(pod.metadata.uid);
    this.#pods.upsert(pod);
    const after = tasks.get(pod.metadata.uid);
    if ((after ?? before)?.hasResourceClaims) this.#claims.setPod(after ?? before!, after && pod);
    if (after && !before && lendsPriority(this.cluster, after)) this.#reprioritised.add(after.job!);
    this.handover.observe(pod);
    if (after?.job && !this.synced) this.#meter.remember(after, pod);
  }

  #beginUsage(): void {
    const session = this.engine.view(this.host.now());
    const earlier = this.#meter.catchUp(session);
    this.#meter.measure(session, this.cluster.jobs.values());
    this.usageLog?.begin(earlier, session.now, !this.#dryRun);
  }

  #keep(kind: Kind, ref: Ref, object: KubeObject | undefined): void {
    if (object && kind === ResourceQuotas) this.#reportNewKeys(kind, object);
    if (kind === ResourceClaims) this.#claims.setClaim(keyOf(ref), object as ResourceClaim | undefined);
    else this.cluster.setObject(kind, keyOf(ref), object);
    if (kind === Namespaces || kind === DeviceClasses || kind === ResourceSlices) this.#wakeAt = -Infinity;
    if (kind !== PriorityClasses) return;
    this.#prioritiesChanged = true;
    this.#wakeAt = -Infinity;
  }

  #reportNewKeys(kind: Kind, object: KubeObject): void {
    const keysIn = (each: KubeObject | undefined): string[] =>
      each ? [...keysOf(each.metadata), ...Object.keys((each as ResourceQuota).spec?.hard ?? {})] : [];
    const known = keysIn(this.cluster.objects(kind).get(keyOf(object.metadata)));
    const { namespace, name, uid } = object.metadata;
    const about = { apiVersion: kind.apiVersion, kind: kind.kind, namespace, name, uid };
    const added = keysIn(object).filter((key) => !known.includes(key));
    reportIdleKeys(this, 'ResourceQuota', about, added);
  }

  /** Returns whether a Queue or a Namespace has changed. */
  #readTenancy(): boolean {
    const { cluster } = this;
    const versions = `${cluster.queues.version} ${cluster.objects(Namespaces).version}`;
    if (versions === this.#tenancyRead) return false;
    this.#tenancyRead = versions;
    for (const job of cluster.jobs.values()) readQueue(this, job);
    return true;
  }

  /** `begin` runs only the first time. */
  #catchUp(begin: () => void): void {
    this.countDevices();
    if (!this.synced) begin();
    const early = this.#early ?? [];
    this.#early = undefined;
    for (const notice of early) this.report(...notice);
    for (const job of this.#prioritiesChanged ? this.cluster.jobs.values() : this.#reprioritised)
      if (job.group) readPriority(this, job);
    this.#reprioritised.clear();
    this.#prioritiesChanged = false;
  }

  #log({ binds, requeues, evictions, faults }: Outcome): void {
    const { log } = this.host;
    const would = this.#dryRun ? 'would ' : '';
    for (const task of this.#dryRun || log.isLevelEnabled('debug') ? binds.flat() : [])
      log[this.#dryRun ? 'info' : 'debug']({ pod: keyOf(task), node: task.node?.name }, `${would}bind`);
    for (const { job, reason, message } of requeues)
      log.info({ podgroup: keyOf(job), reason, cause: message }, `${would}requeue`);
    for (const { task, reason, message } of evictions)
      log.info({ pod: keyOf(task), reason, cause: message }, `${would}evict`);
    // A plugin that throws on one job tends to throw on all.
    for (const { plugin, job, error } of new Map(faults.map((fault) => [fault.plugin, fault])).values())
      log.error({ plugin, podgroup: job && keyOf(job), err: error }, 'a plugin failed');
  }

  *#createQueue(name: string): Flow {
    const body = { metadata: { name }, spec: { weight: 1, reclaimable: name !== ROOT_QUEUE } };
    for (let failures = 1; !this.cluster.queues.get(name)?.object; failures++) {
      const { error } = yield* send({ verb: 'create', kind: Queues, ref: { name }, body });
      if (error && !isApiError(error, 409))
        this.host.log.warn(`cannot create queue "${name}": ${error.message}`);
      yield retryPause(failures, 1000, 60_000);
    }
    this.#creating.delete(name);
    this.#wakeAt = -Infinity;
  }
}
