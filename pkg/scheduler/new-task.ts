/** What a task takes from its pod once and for all. */
import type { Pod } from '../api/core.ts';
import { TASK_PRIORITY } from '../api/names.ts';
import { parseTime } from '../api/time.ts';
import type { Task, TaskFacts } from '../model/task.ts';

const NOT_ON_NODES = ['configMap', 'secret', 'emptyDir', 'projected', 'downwardAPI', 'hostPath', 'image'];

export const readInteger = (text: string | undefined): number | undefined =>
  text !== undefined && /^\s*[+-]?\d{1,10}\s*$/.test(text) ? Number(text) : undefined;

export function newTask({ metadata, spec }: Pod, facts: TaskFacts): Task {
  const { podAffinity: affinity, podAntiAffinity: antiAffinity } = spec.affinity ?? {};
  const spread = spec.topologySpreadConstraints;
  const volumes = spec.volumes?.filter((volume) => !NOT_ON_NODES.some((source) => source in volume));
  const ordinal = /-(\d{1,9})$/.exec(metadata.name)?.[1];
  return {
    uid: metadata.uid,
    namespace: metadata.namespace!,
    name: metadata.name,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    ordinal: Number(ordinal ?? -1),
    priority: readInteger(facts.annotations[TASK_PRIORITY]) ?? spec.priority ?? 0,
    priorityClassName: spec.priorityClassName,
    classPriority: spec.priority,
    mayPreempt: spec.preemptionPolicy !== 'Never',
    peers: affinity || antiAffinity || spread?.length ? { affinity, antiAffinity, spread } : undefined,
    volumes: volumes?.length ? volumes : undefined,
    owner: metadata.ownerReferences?.find(({ kind }) => kind === 'Pod')?.uid,
    hasResourceClaims: !!spec.resourceClaims?.length,
    ofNode:
      !facts.job && !!metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node'),
    job: facts.job,
    state: facts.state,
    node: facts.node,
    assignment: undefined,
    nomination: undefined,
    shape: facts.shape,
    role: facts.role,
    labels: facts.labels,
    annotations: facts.annotations,
    deadline: undefined,
    scheduledAt: undefined,
    queueGated: false,
    startedAt: undefined,
    goneBy: undefined,
    evicting: false,
    wait: undefined,
    refusal: undefined,
    stored: undefined,
  };
}
