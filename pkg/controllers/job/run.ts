/** A Job's state while one reconciliation works on it: what was stored, what is observed, and what changes. */
import type { Command, Job, JobPhase, JobStatus } from '../../api/batch.ts';
import type { KubeObject, Node, Pod } from '../../api/core.ts';
import { REQUEUED } from '../../api/names.ts';
import { hasEnded } from '../../api/pod-end.ts';
import type { PodGroup, PodGroupCondition } from '../../api/scheduling.ts';
import { formatTime } from '../../api/time.ts';
import { type Cause, isDeleting, type Note } from '../objects.ts';
import type { Blueprint, Task } from './blueprint.ts';
import { type Ledger, readLedger } from './ledger.ts';
import { JOB_VERSION } from './names.ts';
import { isBound, isLive } from './pod-state.ts';

/** The API server would not create something that the Job needs. */
export interface Refusal extends Cause {
  /** `invalid` can never succeed, and `quota` can once other pods have gone. */
  kind: 'invalid' | 'quota' | 'other';
  retryAt: number;
}

export interface Observed {
  job: Job;
  blueprint: Blueprint;
  /** Only those that the Job's UID owns. */
  pods: Pod[];
  group?: PodGroup;
  /** In order. */
  commands: Command[];
  /** Something outside the Job that it must wait for. Unless `passable`, the Job gets no new PodGroup. */
  obstacle?: Cause & { passable?: boolean };
  refusal?: Refusal;
  /** The value of a PriorityClass. */
  priorityOf(name: string | undefined): number;
  nodeOf?(name: string): Node | undefined;
  now: number;
}

export class Run {
  readonly observed: Observed;
  readonly blueprint: Blueprint;
  readonly ledger: Ledger;
  /** By member. */
  readonly pods = new Map<string, Pod>();
  readonly notes: Note[] = [];
  state: NonNullable<JobStatus['state']>;
  conditions: NonNullable<JobStatus['conditions']>;
  version: number;
  retryCount: number;
  wakeAt = Infinity;

  constructor(observed: Observed) {
    const { metadata, status } = observed.job;
    this.observed = observed;
    this.blueprint = observed.blueprint;
    this.ledger = readLedger(status);
    this.state = { ...status?.state, ...this.ledger.cause };
    this.conditions = status?.conditions ?? [];
    this.version = status?.version ?? 0;
    this.retryCount = status?.retryCount ?? 0;
    for (const pod of observed.pods) this.pods.set(pod.metadata.name.slice(metadata.name.length + 1), pod);
    if (!this.state.phase) this.enter('Pending');
  }

  get phase(): JobPhase {
    return this.state.phase!;
  }

  /** Not stopped, and not being stopped. */
  get active(): boolean {
    return this.phase === 'Pending' || this.phase === 'Running' || this.phase === 'Restarting';
  }

  /** The PodGroup, unless it is on its way out. */
  get group(): PodGroup | undefined {
    const { group } = this.observed;
    return group && !isDeleting(group) && !this.isOutdated(group) ? group : undefined;
  }

  get admitted(): boolean {
    return (this.group?.status?.phase || 'Pending') !== 'Pending';
  }

  get requeue(): PodGroupCondition | undefined {
    return this.admitted ? undefined : this.groupCondition(REQUEUED);
  }

  groupCondition(type: string): PodGroupCondition | undefined {
    return this.group?.status?.conditions?.find((each) => each.type === type && each.status === 'True');
  }

  enter(phase: JobPhase, cause?: Partial<Cause>): void {
    const lastTransitionTime = formatTime(this.observed.now);
    this.state = { phase, reason: cause?.reason, message: cause?.message, lastTransitionTime };
    this.conditions = [
      ...this.conditions.filter(({ status }) => status !== phase),
      { status: phase, lastTransitionTime },
    ];
  }

  /** Whether the time has come. If not, the Job is looked at again then. */
  reached(time: number): boolean {
    if (time > this.observed.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.observed.now;
  }

  /** Made before the whole Job was last stopped or restarted. */
  isOutdated({ metadata }: KubeObject): boolean {
    return Number(metadata.annotations?.[JOB_VERSION] ?? this.version) < this.version;
  }

  /** The pod belongs to an earlier attempt, and must go. */
  isStale(member: string, pod: Pod): boolean {
    return this.ledger.restarting.has(member) || (this.isOutdated(pod) && !hasEnded(pod));
  }

  isFinished(member: string): boolean {
    return this.ledger.succeeded.has(member) || this.ledger.failed.has(member);
  }

  /** The member's pod in this attempt, if it has neither ended nor been deleted. */
  livePod(member: string): Pod | undefined {
    const pod = this.pods.get(member);
    return pod && isLive(pod) && !this.isStale(member, pod) ? pod : undefined;
  }

  /** Members of the task whose live pod passes the test. */
  membersWith(task: Task, test: (pod: Pod) => boolean): string[] {
    return task.members.filter((member) => {
      const pod = this.livePod(member);
      return pod && test(pod);
    });
  }

  /** Live pods that have a node. */
  get bound(): number {
    return this.blueprint.tasks.flatMap((task) => this.membersWith(task, isBound)).length;
  }

  count(task: Task, among: 'succeeded' | 'failed'): number {
    const members = this.ledger[among];
    return members.size === 0 ? 0 : task.members.filter((member) => members.has(member)).length;
  }
}
