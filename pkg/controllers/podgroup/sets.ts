/** JobSets and LeaderWorkerSets, whose pods have several owners and yet make one gang. */
import {
  defineKind,
  type Kind,
  type KubeObject,
  type Meta,
  optionalKind,
  type Pod,
  type PodSpec,
} from '../../api/core.ts';
import { sum } from '../objects.ts';

export interface Template {
  metadata?: Partial<Meta>;
  spec: PodSpec;
}

interface ReplicatedJob {
  replicas?: number;
  dependsOn?: unknown[];
  template: {
    metadata?: Partial<Meta>;
    spec: { parallelism?: number; completions?: number; template: Template };
  };
}

/** The fields of both kinds that are read. */
export interface SetSpec {
  replicatedJobs?: ReplicatedJob[];
  leaderWorkerTemplate?: { size?: number; leaderTemplate?: Template; workerTemplate: Template };
  startupPolicy?: string | { startupPolicyOrder?: string };
}

type PodSet = KubeObject & { spec?: SetSpec };

/** Pods of one template in a gang. */
export interface Role {
  template: Template;
  count: number;
  /** How many of them are created before any pod has a node. */
  atOnce: number;
}

export const JobSets: Kind<PodSet> = optionalKind(
  defineKind('jobset.x-k8s.io/v1alpha2', 'JobSet', 'jobsets', 'Namespaced'),
);
export const LeaderWorkerSets: Kind<PodSet> = optionalKind(
  defineKind('leaderworkerset.x-k8s.io/v1', 'LeaderWorkerSet', 'leaderworkersets', 'Namespaced'),
);

const NAME_LABELS = new Map([
  [JobSets, 'jobset.sigs.k8s.io/jobset-name'],
  [LeaderWorkerSets, 'leaderworkerset.sigs.k8s.io/name'],
]);
const WORKER_INDEX = 'leaderworkerset.sigs.k8s.io/worker-index';
const EXCLUSIVE_GROUP = 'leaderworkerset.sigs.k8s.io/exclusive-topology';
const EXCLUSIVE_JOB = 'alpha.jobset.sigs.k8s.io/exclusive-topology';
const BY_NODE_SELECTOR = 'alpha.jobset.sigs.k8s.io/node-selector';
/** Label on a JobSet's pods, copied to the group as an annotation. */
export const RESTART_ATTEMPT = 'jobset.sigs.k8s.io/restart-attempt';

/** The set that the pod's labels name. */
export function setOf({ metadata: { namespace, labels } }: Pod) {
  for (const [kind, label] of NAME_LABELS) {
    const name = labels?.[label];
    if (name) return { kind, namespace, name };
  }
  return undefined;
}

export const isLeader = (pod: Pod): boolean => pod.metadata.labels?.[WORKER_INDEX] === '0';

/** The pods of one gang. None for a workload that is not a set. */
export function rolesOf({ metadata, spec = {} }: PodSet): Role[] {
  const { replicatedJobs = [], leaderWorkerTemplate: group, startupPolicy } = spec;
  if (group) {
    const workers = (group.size ?? 1) - 1;
    const held = startupPolicy === 'LeaderReady' || metadata.annotations?.[EXCLUSIVE_GROUP];
    return [
      { template: group.leaderTemplate ?? group.workerTemplate, count: 1, atOnce: 1 },
      { template: group.workerTemplate, count: workers, atOnce: held ? 0 : workers },
    ];
  }
  const inOrder = typeof startupPolicy === 'object' && startupPolicy.startupPolicyOrder === 'InOrder';
  return replicatedJobs.map(({ replicas = 1, dependsOn, template: job }, index) => {
    const { parallelism = 1, completions = parallelism, template } = job.spec;
    const count = replicas * Math.min(parallelism, completions);
    const marks = { ...metadata.annotations, ...job.metadata?.annotations };
    // JobSet's webhook then refuses the other pods of a Job until the first has a node.
    const firstAlone = EXCLUSIVE_JOB in marks && !(BY_NODE_SELECTOR in marks);
    const held = dependsOn?.length || (inOrder && index > 0);
    return { template, count, atOnce: held ? 0 : Math.min(count, firstAlone ? replicas : count) };
  });
}

/** Why a set will never have this many pods waiting at once. */
export function shortfallOf(roles: Role[], minMember: number): string | undefined {
  const [total, atOnce] = [sum(roles, (role) => role.count), sum(roles, (role) => role.atOnce)];
  if (roles.length === 0 || minMember <= atOnce) return undefined;
  return minMember > total
    ? `from ${total} pods: lower the minimum`
    : `while all but ${atOnce} of its pods wait for others to start: lower the minimum, or do without the startup order or exclusive topology`;
}
