/** The pod that a Job wants for one of its members. */
import { type Job, Jobs } from '../../api/batch.ts';
import {
  COOLDOWN_TIME,
  DEFAULT_QUEUE,
  GROUP_NAME,
  JOB_RETRY_COUNT,
  PREEMPTABLE,
  TASK_SPEC,
  TDM_KEYS,
} from '../../api/names.ts';
import { pick } from '../groups.ts';
import { ownedBy } from '../objects.ts';
import { type Blueprint, indexOf } from './blueprint.ts';
import { claimsOf } from './claims.ts';
import {
  groupName,
  JOB_NAME,
  JOB_NAMESPACE,
  JOB_VERSION,
  PARTITION_ID,
  QUEUE_NAME,
  TASK_INDEX,
  TEMPLATE_UID,
  TRACKING,
} from './names.ts';
import { mount, type PodDraft } from './plugins/plugin.ts';

/** What a Job passes on to its pods, unless their template says otherwise. */
const COPIED_LABELS = [PREEMPTABLE, COOLDOWN_TIME];
const COPIED_ANNOTATIONS = [...COPIED_LABELS, ...TDM_KEYS];

export function buildPod(
  { metadata, status }: Job,
  blueprint: Blueprint,
  member: string,
  schedulerName: string,
): PodDraft {
  const task = blueprint.taskOf.get(member)!;
  const index = indexOf(member);
  const { template, partitionPolicy } = task;
  const identity = {
    [JOB_NAME]: metadata.name,
    [TASK_SPEC]: task.name,
    [TASK_INDEX]: `${index}`,
    [QUEUE_NAME]: blueprint.spec.queue || DEFAULT_QUEUE,
  };
  const pod: PodDraft = {
    metadata: {
      name: `${metadata.name}-${member}`,
      namespace: metadata.namespace,
      ownerReferences: ownedBy(Jobs, metadata),
      finalizers: [...(template.metadata?.finalizers ?? []), TRACKING],
      labels: {
        ...pick(metadata.labels, (key) => COPIED_LABELS.includes(key)),
        ...template.metadata?.labels,
        ...identity,
        [JOB_NAMESPACE]: metadata.namespace!,
        ...(partitionPolicy && { [PARTITION_ID]: `${Math.floor(index / partitionPolicy.partitionSize)}` }),
      },
      annotations: {
        ...pick(metadata.annotations, (key) => COPIED_ANNOTATIONS.includes(key)),
        ...template.metadata?.annotations,
        ...identity,
        [GROUP_NAME]: groupName(metadata),
        [JOB_VERSION]: `${status?.version ?? 0}`,
        [JOB_RETRY_COUNT]: `${status?.retryCount ?? 0}`,
        [TEMPLATE_UID]: `${metadata.name}-${task.name}`,
      },
    },
    spec: structuredClone(template.spec),
  };
  const { spec } = pod;
  spec.schedulerName ||= blueprint.spec.schedulerName || schedulerName;
  spec.priorityClassName ||= blueprint.spec.priorityClassName;
  if (spec.hostNetwork) spec.dnsPolicy ||= 'ClusterFirstWithHostNet';
  const claims = claimsOf(blueprint);
  for (const { name: claimName, mountPath } of claims) {
    // A kubelet cannot mount one claim as two volumes.
    const name = `job-volume-${claims.findIndex((claim) => claim.name === claimName)}`;
    mount(pod, spec.containers, { name, persistentVolumeClaim: { claimName } }, { mountPath });
  }
  for (const plugin of blueprint.plugins.values()) plugin.decorate?.(pod, task, index);
  return pod;
}
