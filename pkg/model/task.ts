/** A pod, as the scheduler sees it. */
import type { PodSpec, StringMap } from '../api/core.ts';
import { type Amounts, NOTHING, Total } from './amounts.ts';
import type { Assignment } from './assignment.ts';
import type { Job } from './job.ts';
import type { NodeInfo, ReservedRoom } from './node.ts';
import type { Shape } from './shape.ts';
import type { Wait } from './wait.ts';

/**
 * `binding` is placed by Rota and not yet confirmed; `leaving` is terminating or being evicted;
 * `gone` ended because it was deleted, which is neither a success nor a failure.
 */
export type TaskState =
  'gated' | 'pending' | 'binding' | 'bound' | 'running' | 'leaving' | 'succeeded' | 'failed' | 'gone';

/** The rules of a pod that depend on other pods. Most pods have none. */
export interface PeerRules {
  readonly affinity: NonNullable<PodSpec['affinity']>['podAffinity'];
  readonly antiAffinity: NonNullable<PodSpec['affinity']>['podAntiAffinity'];
  readonly spread: PodSpec['topologySpreadConstraints'];
}

export type Volume = NonNullable<PodSpec['volumes']>[number];

/** One of a pod's resource claims. */
export interface ClaimRef {
  readonly name: string;
  /** `namespace/name`. Undefined until the claim has been made from its template. */
  readonly key: string | undefined;
  readonly template: string | undefined;
}

/** What totals are computed from. It changes only through `Cluster.change`. */
export interface TaskFacts {
  /** Undefined for the pods of other schedulers. */
  job: Job | undefined;
  state: TaskState;
  /** The node that it occupies. A finished pod occupies none. */
  node: NodeInfo | undefined;
  /** @internal Set with `node`. `Cluster` works it out for a pod that was not placed by a transaction. */
  assignment?: Assignment | undefined;
  /** Room that is reserved for this pending pod. */
  nomination: ReservedRoom | undefined;
  shape: Shape;
  role: string;
  labels: StringMap;
  annotations: StringMap;
}

export interface Task extends Readonly<TaskFacts> {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly createdAt: number;
  /** The number at the end of its name, or -1. */
  readonly ordinal: number;
  /** `spec.priority`, unless the annotation `volcano.sh/task-priority` overrides it. */
  readonly priority: number;
  readonly priorityClassName: string | undefined;
  /** @internal `spec.priority`: the value of that class when the pod was made. */
  readonly classPriority?: number | undefined;
  readonly mayPreempt: boolean;
  readonly peers: PeerRules | undefined;
  /** Only those that can restrict the node: claims, ephemeral claims and inline disks. */
  readonly volumes: readonly Volume[] | undefined;
  readonly hasResourceClaims: boolean;
  /** @internal The UID of the pod that owns it, as a Spark driver owns its executors. */
  readonly owner: string | undefined;

  /** @internal A static pod, or one that another scheduler placed for a DaemonSet: it never makes room. */
  readonly ofNode?: boolean;

  /** @internal Set for a pod with resource claims, and empty once it has ended. */
  claims?: readonly ClaimRef[];
  /** `activeDeadlineSeconds`, in milliseconds. */
  deadline: number | undefined;
  /** @internal When it was bound. */
  scheduledAt: number | undefined;
  /** @internal It has a scheduling gate that the scheduler lifts itself, so it counts as pending. */
  queueGated: boolean;
  startedAt: number | undefined;
  /** When the grace period of its deletion ends. */
  goneBy: number | undefined;
  /** Rota has decided to evict it, and has not been refused. */
  evicting: boolean;
  /** Why this pod waits, where that is not the reason of its whole job. */
  wait: Wait | undefined;
  /** Set while a refused bind or eviction backs off. An eviction's is `lasting` once it has been tried for a minute. */
  refusal: { count: number; until: number; message: string; lasting?: boolean } | undefined;
  /** What the API server holds for a pending pod, so that only changes are written. */
  stored: StoredPod | undefined;
}

export interface StoredPod {
  version: string | undefined;
  reason: string | undefined;
  message: string | undefined;
  nominatedNode: string | undefined;
}

/** It is on a node, or on its way there, and is meant to stay. */
export const isActive = ({ state }: Pick<Task, 'state'>): boolean =>
  state === 'binding' || state === 'bound' || state === 'running';

/** @internal Its rules may count pods on other nodes than its own. */
export const reachesBeyondNode = ({ peers, volumes }: Task): boolean => !!(peers || volumes);

/** A pod is gated until its claims have been made. Unlike a scheduling gate, that should take only a moment. */
export const unmadeClaim = ({ claims }: Task): ClaimRef | undefined => claims?.find(({ key }) => !key);

export const isOver = ({ state }: Pick<Task, 'state'>): boolean =>
  state === 'succeeded' || state === 'failed' || state === 'gone';

/** @internal It is Rota's, and has not ended. */
export const isLive = (task: Pick<Task, 'job' | 'state'>): boolean => !!task.job && !isOver(task);

export const requestsOf = (tasks: readonly Task[]): Total =>
  tasks.reduce((sum, { shape }) => sum.add(shape.requests), new Total());

export function chargeOf(tasks: Iterable<Task>): Amounts {
  const total = new Total();
  // Neighbours are mostly alike, and are added in one go.
  let last = NOTHING;
  let count = 0;
  for (const { assignment, shape } of tasks) {
    const charge = assignment?.charge ?? shape.charge;
    if (charge !== last) total.add(last, count);
    count = charge === last ? count + 1 : 1;
    last = charge;
  }
  return total.add(last, count);
}

export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
