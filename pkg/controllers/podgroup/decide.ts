/** The PodGroup for pods that name this scheduler and no group, without I/O. */
import { defineKind, type KubeObject, type Pod, Pods } from '../../api/core.ts';
import { DEFAULT_QUEUE, RUNNING_ESTIMATE } from '../../api/names.ts';
import { hasEnded } from '../../api/pod-end.ts';
import { type Amounts, addAmounts } from '../../api/requests.ts';
import type { PodGroup } from '../../api/scheduling.ts';
import { podSlots } from '../../api/slots.ts';
import { QUEUE_ANNOTATION } from '../../api/tenancy.ts';
import { type NetworkTopology, TOPOLOGY_MODE, TOPOLOGY_TIER } from '../../api/topology.ts';
import type { Draft } from '../../kube/client.ts';
import { inherit, pick } from '../groups.ts';
import { admissionCharge, toResourceList } from '../min-resources.ts';
import { controllerOf, createdAt, isDeleting, type Note, type Owner, warning } from '../objects.ts';
import { RESTART_ATTEMPT, type Role, rolesOf, type SetSpec, shortfallOf } from './sets.ts';

export const MIN_MEMBER = 'scheduling.volcano.sh/group-min-member';
export { QUEUE_ANNOTATION };
export const GROUP_PREFIX = 'podgroup-';

/** An owner whose annotations are read. */
export interface Workload extends KubeObject {
  spec?: { replicas?: number; suspend?: boolean; podManagementPolicy?: string } & SetSpec;
  status?: {
    desiredNumberScheduled?: number;
    conditions?: { type: string; status: string; message?: string }[];
  };
}

export const WORKLOADS = [
  defineKind<Workload>('apps/v1', 'ReplicaSet', 'replicasets', 'Namespaced'),
  defineKind<Workload>('apps/v1', 'StatefulSet', 'statefulsets', 'Namespaced'),
  defineKind<Workload>('apps/v1', 'DaemonSet', 'daemonsets', 'Namespaced'),
  defineKind<Workload>('batch/v1', 'Job', 'jobs', 'Namespaced'),
];

export interface Plan {
  /** The group as it should be. Without it, pods do not join. */
  group?: Draft<PodGroup>;
  /** Nothing is left to run, and the group would only hold quota. */
  drop?: boolean;
  note?: Note;
}

/** The pod's controller, else the pod itself. */
export function ownerOf(pod: Pod): Owner {
  const { apiVersion, kind, name, uid } = controllerOf(pod) ?? { ...Pods, ...pod.metadata };
  // No blockOwnerDeletion: that takes a right on every kind of owner.
  return { apiVersion, kind, name, uid, controller: true };
}

function isIdle({ spec, status }: Workload): boolean {
  const ended = status?.conditions?.some(
    ({ type, status }) => ['Complete', 'Completed', 'Failed'].includes(type) && status === 'True',
  );
  return Boolean(spec?.replicas === 0 || status?.desiredNumberScheduled === 0 || spec?.suspend || ended);
}

/** The charge of the first `minMember` pods, with the last role standing in for any beyond the roles' counts. */
function chargeOf(roles: Pick<Role, 'template' | 'count'>[], minMember: number): Amounts {
  const total: Amounts = new Map();
  let left = minMember;
  for (const [index, { template, count }] of roles.entries()) {
    const pods = index === roles.length - 1 ? left : Math.min(left, count);
    addAmounts(total, admissionCharge(template.spec, podSlots(template.metadata ?? {}).slots), pods);
    left -= pods;
  }
  return total;
}

/** The topology that the annotations ask for, or what is wrong with them. */
function readTopology(
  mode: string | undefined,
  tier: string | undefined,
): NetworkTopology | string | undefined {
  if (mode === undefined && tier === undefined) return undefined;
  const word = mode?.toLowerCase() || 'hard';
  if (word !== 'hard' && word !== 'soft')
    return `${TOPOLOGY_MODE} is "${word.slice(0, 64)}", and must be hard or soft`;
  if (tier !== undefined && !/^\d{1,9}$/.test(tier))
    return `${TOPOLOGY_TIER} is "${tier.slice(0, 64)}", and must be a whole number`;
  return { mode: word, ...(tier !== undefined && { highestTierAllowed: Number(tier) }) };
}

/** The group's owner is the pods' own, unless they are part of a set. */
export function decide(
  pods: Pod[],
  workload: Workload | undefined,
  group: PodGroup | undefined,
  gangOwner?: Owner,
): Plan {
  const live = pods.filter((pod) => !hasEnded(pod) && !isDeleting(pod));
  if (live.length === 0) return { drop: workload ? isIdle(workload) : pods.length === 0 };
  // The newest pod shows the owner's present template.
  const pod = live.reduce((a, b) =>
    (createdAt(a) - createdAt(b) || a.metadata.name.localeCompare(b.metadata.name)) > 0 ? a : b,
  );
  const setting = (key: string, ...holders: (KubeObject | undefined)[]) =>
    holders.map((holder) => holder?.metadata.annotations?.[key]?.trim()).find((value) => value !== undefined);
  const size = setting(MIN_MEMBER, workload, pod) ?? '1';
  if (!/^\d{1,9}$/.test(size)) {
    const message = `${MIN_MEMBER} is "${size.slice(0, 64)}", which is not a whole number: new pods wait until it is`;
    return { note: warning('InvalidMinMember', message) };
  }
  const networkTopology = readTopology(
    setting(TOPOLOGY_MODE, pod, workload),
    setting(TOPOLOGY_TIER, pod, workload),
  );
  if (typeof networkTopology === 'string')
    return { note: warning('InvalidTopology', `${networkTopology}: new pods wait until it is`) };
  const minMember = Math.max(1, Number(size));
  const roles = workload ? rolesOf(workload) : [];
  const marks = { ...pod.metadata.annotations, ...workload?.metadata.annotations };
  const annotations = pick(marks, (key) => key.startsWith('volcano.sh/') || key === RUNNING_ESTIMATE);
  const owner = gangOwner ?? ownerOf(pod);
  const attempt = roles.length > 0 ? pod.metadata.labels?.[RESTART_ATTEMPT] : undefined;
  if (attempt) annotations[RESTART_ATTEMPT] = attempt;
  // The successes of an earlier attempt would count towards this one's minimum.
  if (Number(attempt) > Number(group?.metadata.annotations?.[RESTART_ATTEMPT])) return { drop: true };
  const plan: Plan = {
    group: {
      metadata: {
        name: GROUP_PREFIX + owner.uid,
        namespace: pod.metadata.namespace,
        ownerReferences: [owner],
        ...inherit({ labels: (workload ?? pod).metadata.labels, annotations }, group?.metadata),
      },
      spec: {
        minMember,
        queue: setting(QUEUE_ANNOTATION, pod, workload) || DEFAULT_QUEUE,
        priorityClassName: pod.spec.priorityClassName,
        ...(networkTopology && { networkTopology }),
        minResources: toResourceList(
          chargeOf(roles.length > 0 ? roles : [{ template: pod, count: minMember }], minMember),
        ),
      },
    },
  };
  if (workload?.spec?.podManagementPolicy === 'OrderedReady' && live.length < minMember) {
    const message = `a gang of ${minMember} cannot form while pods are made one at a time: set podManagementPolicy: Parallel`;
    plan.note = warning('GangCannotForm', message);
  }
  const shortfall = shortfallOf(roles, minMember);
  if (shortfall) plan.note = warning('GangCannotForm', `a gang of ${minMember} cannot form ${shortfall}`);
  return plan;
}
