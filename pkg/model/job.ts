/** A PodGroup and its pods. */
import { Jobs } from '../api/batch.ts';
import type { StringMap } from '../api/core.ts';
import { RUNNING_ESTIMATE } from '../api/names.ts';
import type { PodGroup } from '../api/scheduling.ts';
import { parseDuration } from '../api/time.ts';
import type { NetworkTopology } from '../api/topology.ts';
import type { Usage } from './account.ts';
import { type Amounts, excess, NOTHING, Total } from './amounts.ts';
import { isCompletedBy, neededOf } from './minimum.ts';
import type { QueueInfo } from './queue.ts';
import { type JobRecord, NEW_RECORD, PODS_MISSING } from './record.ts';
import type { Reservation } from './reservation.ts';
import type { Level, Subgroups } from './subgroups.ts';
import { compareText, type Task, type TaskState, unmadeClaim } from './task.ts';
import type { Wait } from './wait.ts';

export type { Level };

type Members = Record<Level | 'succeeded', number>;

const NO_STRINGS: StringMap = {};
const noMembers = (): Members => ({ present: 0, placed: 0, confirmed: 0, succeeded: 0 });

/** What changes only through `Cluster.update`. */
export interface JobFacts {
  /** Undefined while only its pods are known. */
  group: PodGroup | undefined;
  queue: QueueInfo | undefined;
  createdAt: number;
  priority: number;
  /** @internal The `preemptionPolicy` of its PriorityClass, which speaks for pods that do not exist yet. */
  neverPreempts: boolean;
  minMember: number;
  /** The minimum of each role. */
  minRoles: ReadonlyMap<string, number>;
  minResources: Amounts;
  /** @internal */
  topology: NetworkTopology | undefined;
  /** @internal Its pods must be counted in already. */
  subgroups: Subgroups | undefined;
  /** Why the PodGroup cannot be scheduled as it is written. */
  invalid: Wait | undefined;
  /** @internal The queue on its path that takes no jobs of its namespace. */
  excludedBy: QueueInfo | undefined;
  record: JobRecord;
  wait: Wait | undefined;
  /** @internal It could not start even on empty nodes, so it is no demand and holds up nobody. */
  infeasible: boolean;
  /** @internal The charge of further members that could never be placed. It is no demand either. */
  surplus: Amounts;
  /** @internal Its gang exists, and `allocate` could not start it. */
  stuck: boolean;
  /** @internal Every GPU model that it could use is spent, so it holds nothing against jobs for other models. */
  outOfModels: boolean;
  /** @internal It has started, and could never have the rest of its `minResources`. So it does not hold that rest. */
  minimumOutOfReach: boolean;
  /** @internal */
  reservation: Reservation | undefined;
  /** @internal The charge of the members that succeeded and were then deleted. */
  retired: Amounts;
}

export class Job implements Readonly<JobFacts> {
  readonly group: PodGroup | undefined;
  readonly queue: QueueInfo | undefined;
  readonly createdAt: number = 0;
  readonly priority: number = 0;
  /** @internal */
  readonly neverPreempts: boolean = false;
  readonly minMember: number = 1;
  readonly minRoles: ReadonlyMap<string, number> = NOTHING;
  readonly minResources: Amounts = NOTHING;
  /** @internal */
  readonly topology: NetworkTopology | undefined;
  /** @internal */
  readonly subgroups: Subgroups | undefined;
  readonly invalid: Wait | undefined;
  /** @internal */
  readonly excludedBy: QueueInfo | undefined;
  readonly record: JobRecord = NEW_RECORD;
  readonly wait: Wait | undefined;
  /** @internal */
  readonly infeasible: boolean = false;
  /** @internal */
  readonly surplus: Amounts = NOTHING;
  /** @internal */
  readonly stuck: boolean = false;
  /** @internal */
  readonly outOfModels: boolean = false;
  /** @internal */
  readonly minimumOutOfReach: boolean = false;
  /** @internal */
  readonly reservation: Reservation | undefined;
  /** @internal */
  readonly retired: Amounts = NOTHING;

  readonly tasks = new Set<Task>();
  readonly count: Record<TaskState, number> = {
    gated: 0,
    pending: 0,
    binding: 0,
    bound: 0,
    running: 0,
    leaving: 0,
    succeeded: 0,
    failed: 0,
    gone: 0,
  };
  /** The charge of its pods on nodes, terminating ones included. */
  readonly allocated = new Total();
  /** The charge of its pending pods. */
  readonly requested = new Total();
  /** Names to roles of the members that succeeded, also after their pods are deleted. */
  succeeded: Map<string, string> | undefined;
  /** @internal The charge of the pods for which room is reserved. */
  reservedCharge: Total | undefined;
  /** Its quota usage, as last added to its accounts. */
  usage: Usage | undefined;
  /** @internal Its usage when wake-ups were last raised for it. */
  announced: Usage | undefined;
  /** @internal A bit for each pass that has tried it since it last woke. */
  tried = 0;
  /** @internal What it has in common with jobs that are alike, kept until it changes. Empty if it is like no other. */
  likeness: string | undefined;
  /** @internal The epoch of wake-ups in which a slice assessed it and told of it. -1 once it has changed since. */
  takenInAt = -1;
  /** @internal Rises when an edit, a stuck pod or a pod of another scheduler may have spoilt the plan of its reservation. */
  upsets = 0;
  /** @internal What `sizeClass` last gave, kept until its pods change. */
  sized: { group: PodGroup | undefined; layout: number; class: number } | undefined;
  /** @internal How many of its pending pods have volumes that can restrict the node. */
  withVolumes = 0;
  /** @internal Its feasibility rests on storage, or on the pods that run now. */
  refersToOthers = false;

  readonly #all = noMembers();
  /** The charge of its pods that have succeeded. */
  #finished: Total | undefined;
  /** How many of its pods have the `preemptionPolicy` Never. */
  #nonPreempting = 0;
  #runTime: number | undefined;
  #estimate = Infinity;
  #estimateOf: PodGroup | undefined;
  readonly #roles = new Map<string, Members>();

  /** The name is empty for the job that collects a namespace's pods without a group. */
  constructor(
    readonly namespace: string,
    readonly name: string,
  ) {}

  get uid(): string {
    return this.group?.metadata.uid ?? '';
  }

  get labels(): StringMap {
    return this.group?.metadata.labels ?? NO_STRINGS;
  }

  get annotations(): StringMap {
    return this.group?.metadata.annotations ?? NO_STRINGS;
  }

  get phase(): JobRecord['phase'] {
    return this.record.phase;
  }

  get admitted(): boolean {
    return this.phase !== 'Pending' && this.phase !== 'Completed';
  }

  /** Its members on nodes, or on their way there, that are not leaving. */
  get active(): number {
    return this.count.binding + this.count.bound + this.count.running;
  }

  /** @internal Members of it are on nodes, beyond any trial. */
  get started(): boolean {
    return this.count.bound + this.count.running > 0;
  }

  /** @internal What it waits for is its own pods, so it is no demand and holds up nobody. */
  get awaitsPods(): boolean {
    return (PODS_MISSING in this.record.notes || this.#hasGates()) && this.lacks('present') > 0;
  }

  #hasGates(): boolean {
    if (this.count.gated === 0) return false;
    for (const task of this.tasks) if (task.state === 'gated' && !unmadeClaim(task)) return true;
    return false;
  }

  /** It holds quota and uses none. */
  get idle(): boolean {
    return this.phase === 'Inqueue' && this.active === 0;
  }

  /** Its `minResources`, less what its members use or have finished with. While admitted, it holds that much quota. */
  get unmet(): Amounts {
    return excess(excess(excess(this.minResources, this.allocated), this.#finished ?? NOTHING), this.retired);
  }

  /** @internal Whether `unmet` covers pods of this charge, in each resource that `minResources` states. */
  isWithinMinimum(charge: Amounts): boolean {
    const stated = [...charge].filter(([resource]) => this.minResources.has(resource));
    return stated.length > 0 && excess(new Map(stated), this.unmet).size === 0;
  }

  /** @internal Only other jobs can be in its way. It counts in shares, and room may be made for it. */
  get contends(): boolean {
    return this.feasible && !this.awaitsPods;
  }

  /** @internal A plugin's vote can declare it infeasible too. */
  get feasible(): boolean {
    return !this.infeasible && !this.wait?.hopeless;
  }

  /** @internal Whether it may take room from other jobs: for these pods, or else for all of its pods. */
  mayPreempt(tasks?: readonly Task[]): boolean {
    return !this.neverPreempts && (this.#nonPreempting === 0 || !!tasks?.every((task) => task.mayPreempt));
  }

  /** @internal A Volcano Job replaces failed pods, and keeps its admission and its successes meanwhile. */
  get ownedByJob(): boolean {
    return !!this.group?.metadata.ownerReferences?.some(({ apiVersion }) => apiVersion === Jobs.apiVersion);
  }

  /** @internal The shortest of the pod's deadline, the job's estimate and the queue's limit. Infinity without any. */
  runTimeOf(task?: Task): number {
    if (this.#estimateOf !== this.group) {
      const text = this.annotations[RUNNING_ESTIMATE];
      [this.#estimateOf, this.#estimate] = [this.group, (text ? parseDuration(text) : undefined) ?? Infinity];
    }
    return Math.min(task?.deadline ?? Infinity, this.queue?.maxRunTime ?? Infinity, this.#estimate);
  }

  /** @internal How long its pending pods, or those to come, say that they will run. */
  get runTime(): number {
    this.#runTime ??= this.pendingTasks().reduce(
      (most, { deadline }) => Math.max(most, deadline ?? Infinity),
      0,
    );
    return Math.min(this.#runTime || Infinity, this.runTimeOf());
  }

  /** Its gang is placed. */
  get ready(): boolean {
    return this.#all.placed >= this.minMember && this.lacks('placed') === 0;
  }

  /** How many members it lacks at that level, for its minimum and for those of its roles and subgroups. */
  lacks(level: Level): number {
    let inRoles = 0;
    if (this.minRoles.size > 0)
      for (const role of this.minRoles.keys()) inRoles += this.roleLacks(role, level);
    const { subgroups } = this;
    const stranded = subgroups && level === 'present' ? subgroups.stranded() : 0;
    return Math.max(inRoles, this.minMember - this.#all[level] + stranded, subgroups?.lacks(level) ?? 0);
  }

  roleLacks(role: string, level: Level): number {
    const stranded = level === 'present' ? (this.subgroups?.stranded(role) ?? 0) : 0;
    return Math.max(0, (this.minRoles.get(role) ?? 0) - (this.#roles.get(role)?.[level] ?? 0) + stranded);
  }

  /** Whether the minimum would still be met without this active member, and those that go with it. */
  canSpare(task: Task): boolean {
    return this.#all.placed > this.minMember && this.canSpareAll(this.goingWith(task));
  }

  /** @internal The active member, with the rest of its subgroup if that cannot do without it. */
  goingWith(task: Task): Task[] {
    const subgroup = this.subgroups?.of(task);
    return subgroup && subgroup.count.placed <= subgroup.policy.size ? subgroup.active : [task];
  }

  /** @internal Whether every minimum would still be met without these active members. */
  canSpareAll(tasks: readonly Task[]): boolean {
    const { subgroups } = this;
    const keeps = (role: string): boolean =>
      (this.#roles.get(role)?.placed ?? 0) - tasks.filter((task) => task.role === role).length >=
      (this.minRoles.get(role) ?? 0);
    return (
      this.#all.placed - tasks.length >= this.minMember &&
      [...new Set(tasks.map(({ role }) => role))].every(keeps) &&
      (subgroups?.canSpare(tasks) ?? true)
    );
  }

  /** @internal The first of these pending pods that complete its minimum. */
  neededOf(ordered: readonly Task[]): readonly Task[] {
    return neededOf(this, ordered);
  }

  /** @internal Whether placing these pending pods would complete its gang. */
  isCompletedBy(tasks: readonly Task[]): boolean {
    return isCompletedBy(this, tasks);
  }

  pendingTasks(): Task[] {
    const { count, tasks } = this;
    if (count.pending === 0) return [];
    return count.pending === tasks.size ? [...tasks] : [...tasks].filter((task) => task.state === 'pending');
  }

  /** For `Cluster` alone. */
  countTask(task: Task, sign: 1 | -1): void {
    const { state, shape } = task;
    this.count[state] += sign;
    this.subgroups?.countTask(task, sign);
    this.#runTime = undefined;
    this.sized = undefined;
    if (!task.mayPreempt) this.#nonPreempting += sign;
    if (task.assignment) this.allocated.add(task.assignment.charge, sign);
    if (state === 'succeeded') this.#finished = (this.#finished ?? new Total()).add(shape.charge, sign);
    if (state === 'pending') this.requested.add(shape.charge, sign);
    if (state === 'pending' && task.volumes) this.withVolumes += sign;
    const confirmed = state === 'bound' || state === 'running';
    const placed = confirmed || state === 'binding';
    if (placed || state === 'pending') this.#countMember(task.role, sign, placed, confirmed);
  }

  /** For `Cluster` alone. Without a role, it forgets that the pod of this name succeeded. */
  setSucceeded(name: string, role: string | undefined): void {
    const before = this.succeeded?.get(name);
    if (before === role) return;
    this.succeeded ??= new Map();
    if (before !== undefined) this.#countMember(before, -1, true, true).succeeded--;
    if (role === undefined) this.succeeded.delete(name);
    else {
      this.succeeded.set(name, role);
      this.#countMember(role, 1, true, true).succeeded++;
    }
  }

  /** More members of this role succeeded than any minimum could need. */
  hasSpareSuccess(role: string): boolean {
    const inRole = this.#roles.get(role)?.succeeded ?? 0;
    return (this.succeeded?.size ?? 0) > this.minMember && inRole > (this.minRoles.get(role) ?? 0);
  }

  #countMember(role: string, sign: number, placed: boolean, confirmed: boolean): Members {
    const members = this.#roles.get(role) ?? this.#roles.set(role, noMembers()).get(role)!;
    for (const each of [members, this.#all]) {
      each.present += sign;
      if (placed) each.placed += sign;
      if (confirmed) each.confirmed += sign;
    }
    return members;
  }
}

export type Senior = Pick<Job, 'priority' | 'createdAt' | 'name' | 'namespace'>;

/** The higher priority first, then the older. Unlike the plugins' order, it never changes while jobs wait. */
export const bySeniority = (a: Senior, b: Senior): number =>
  b.priority - a.priority ||
  a.createdAt - b.createdAt ||
  compareText(a.name, b.name) ||
  compareText(a.namespace, b.namespace);
