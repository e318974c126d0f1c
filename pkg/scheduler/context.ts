/** What the parts of the scheduler share, and what they need from the process around them. */

import { type Kind, type KubeObject, Nodes, Pods, type StringMap } from '../api/core.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import type { Engine } from '../framework/engine.ts';
import type { Eviction, Subject } from '../framework/outcome.ts';
import type { Ref } from '../kube/client.ts';
import type { Involved } from '../kube/events.ts';
import type { Cluster } from '../model/cluster.ts';
import { Job } from '../model/job.ts';
import { NodeInfo } from '../model/node.ts';
import type { Span } from '../model/past-use.ts';
import { QueueInfo } from '../model/queue.ts';
import type { Task } from '../model/task.ts';
import type { Logger } from '../telemetry/log.ts';
import type { Flow, Outbox } from './outbox.ts';

export interface Host {
  now(): number;
  readonly log: Pick<Logger, 'debug' | 'info' | 'warn' | 'error' | 'isLevelEnabled'>;
  event(involved: Involved, type: 'Normal' | 'Warning', reason: string, message: string): void;
  /** For metrics. */
  bound?(task: Task): void;
  bindRefused?(task: Task): void;
  evicted?(eviction: Eviction): void;
  used?(span: Span): void;
}

/** Something in the model, or an object that the model keeps as it is. */
export type Reported = Subject | Involved;

export interface Context {
  readonly cluster: Cluster;
  readonly engine: Engine;
  readonly host: Host;
  readonly outbox: Outbox;
  /** Works out anew what a pod's resource claims take, and what those that share them do. */
  reviewClaims(task: Task): void;
  /** Runs the bind of a pod with shared GPUs, with the annotations for it, once it is the pod's turn on its node. */
  readonly handover: { enqueue(task: Task, bind: (annotations: StringMap) => Flow): void };
  /** Every kind has been listed. */
  readonly synced: boolean;
  upsert(kind: Kind, object: KubeObject): void;
  remove(kind: Kind, ref: Ref & { uid: string }): void;
  event(about: Subject, type: 'Normal' | 'Warning', reason: string, message: string): void;
  /** A warning event, unless the object has had the same one. */
  report(about: Reported, reason: string, message: string): void;
}

/** Undefined if the subject has no object. */
export function involved(about: Reported): Involved | undefined {
  if ('apiVersion' in about) return about;
  const [{ apiVersion, kind }, ref] =
    about instanceof Job
      ? [PodGroups, about.group?.metadata]
      : about instanceof QueueInfo
        ? [Queues, about.object?.metadata]
        : about instanceof NodeInfo
          ? [Nodes, { namespace: undefined, name: about.name, uid: about.uid }]
          : [Pods, about];
  return ref?.uid ? { apiVersion, kind, namespace: ref.namespace, name: ref.name, uid: ref.uid } : undefined;
}

/** The task still stands for a pod that exists. */
export const isKnown = (cluster: Cluster, task: Task): boolean => cluster.tasks.get(task.uid) === task;

/** Takes back an assumed placement. */
export function release(context: Context, task: Task): void {
  context.cluster.change(task, { state: 'pending', node: undefined });
  if (task.claims) context.reviewClaims(task);
}
