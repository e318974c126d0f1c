/** A PodGroup and its pods. */
import type { StringMap } from '../api/core.ts';
import type { PodGroup } from '../api/scheduling.ts';
import type { Entry } from './account.ts';
import { type Amounts, excess, NOTHING, Total } from './amounts.ts';
import type { Claim } from './node.ts';
import type { QueueInfo } from './queue.ts';
import { type JobRecord, NEW_RECORD } from './record.ts';
import { compareText, type Task, type TaskState } from './task.ts';
import type { Wait } from './wait.ts';

/** How far members have come. Each level includes the next, and those that succeeded count in all. */
export type Level = 'present' | 'placed' | 'confirmed';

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
  minMember: number;
  /** The minimum of each role. */
  minRoles: ReadonlyMap<string, number>;
  minResources: Amounts;
  /** Why the PodGroup cannot be scheduled as it is written. */
  invalid: Wait | undefined;
  record: JobRecord;
  wait: Wait | undefined;
}

export class Job implements Readonly<JobFacts> {
  readonly group: PodGroup | undefined;
  readonly queue: QueueInfo | undefined;
  readonly createdAt: number = 0;
  readonly priority: number = 0;
  readonly minMember: number = 1;
  readonly minRoles: ReadonlyMap<string, number> = NOTHING;
  readonly minResources: Amounts = NOTHING;
  readonly invalid: Wait | undefined;
  readonly record: JobRecord = NEW_RECORD;
  readonly wait: Wait | undefined;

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
  /** The room of members that it has just lost, kept for their replacements. */
  vacancies: { claims: Claim[]; until: number } | undefined;
  /** What the books hold for it. */
  entry: Entry | undefined;

  readonly #all = noMembers();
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

  /** It holds quota and uses none. */
  get idle(): boolean {
    return this.phase === 'Inqueue' && this.active === 0;
  }

  /** The part of its minimum that it does not use yet. While it is admitted, it holds that much quota. */
  get unmet(): Amounts {
    return excess(this.minResources, this.allocated);
  }

  /** Its gang is placed. */
  get ready(): boolean {
    return this.lacks('placed') === 0;
  }

  /** How many members it lacks at that level, for its minimum and for those of its roles. */
  lacks(level: Level): number {
    let inRoles = 0;
    if (this.minRoles.size > 0)
      for (const role of this.minRoles.keys()) inRoles += this.roleLacks(role, level);
    return Math.max(inRoles, this.minMember - this.#all[level]);
  }

  roleLacks(role: string, level: Level): number {
    return Math.max(0, (this.minRoles.get(role) ?? 0) - (this.#roles.get(role)?.[level] ?? 0));
  }

  /** Whether the minimum would still be met without this active member. */
  canSpare({ role }: Task): boolean {
    return (
      this.#all.placed > this.minMember && this.#roles.get(role)!.placed > (this.minRoles.get(role) ?? 0)
    );
  }

  pendingTasks(): Task[] {
    return this.count.pending === 0 ? [] : [...this.tasks].filter((task) => task.state === 'pending');
  }

  /** For `Cluster` alone. */
  countTask(task: Task, sign: 1 | -1): void {
    const { state, shape } = task;
    this.count[state] += sign;
    if (task.node) this.allocated.add(shape.charge, sign);
    if (state === 'pending') this.requested.add(shape.charge, sign);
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

/** The higher priority first, then the older. Unlike the plugins' order, it never changes while jobs wait. */
export const bySeniority = (a: Job, b: Job): number =>
  b.priority - a.priority ||
  a.createdAt - b.createdAt ||
  compareText(a.name, b.name) ||
  compareText(a.namespace, b.namespace);
