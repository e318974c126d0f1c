/** Labels, annotations and reasons that the scheduler and the controllers share. */

export const DEFAULT_QUEUE = 'default';
export const ROOT_QUEUE = 'root';
/** Levels of queues below root. */
export const MAX_QUEUE_DEPTH = 32;
export const DEFAULT_SCHEDULER_NAMES = ['volcano', 'rota'];

/** Pod annotation: the PodGroup that the pod belongs to. */
export const GROUP_NAME = 'scheduling.k8s.io/group-name';
/** Pod annotation, else label: the pod's role, which `minTaskMember` counts. */
export const TASK_SPEC = 'volcano.sh/task-spec';
export const TASK_PRIORITY = 'volcano.sh/task-priority';
export const PREEMPTABLE = 'volcano.sh/preemptable';
/** Pod label, else annotation: how long after its placement the `cdp` plugin spares the pod. */
export const COOLDOWN_TIME = 'volcano.sh/cooldown-time';
/** Pod annotations that replace the resources of the plugin `resource-strategy-fit`. */
export const STRATEGY_TYPE = 'volcano.sh/resource-strategy-scoring-type';
export const STRATEGY_WEIGHTS = 'volcano.sh/resource-strategy-weight';
/** PodGroup annotations for the plugin `task-topology`. */
export const ROLE_AFFINITY = 'volcano.sh/task-topology-affinity';
export const ROLE_ANTI_AFFINITY = 'volcano.sh/task-topology-anti-affinity';
export const ROLE_ORDER = 'volcano.sh/task-topology-task-order';
/** Queue annotations for the plugin `drf` with `enableHierarchy`. */
export const HIERARCHY = 'volcano.sh/hierarchy';
export const HIERARCHY_WEIGHTS = 'volcano.sh/hierarchy-weights';
/** A node's label and a Queue's annotation, for the plugin `nodegroup`. */
export const NODE_GROUP = 'volcano.sh/nodegroup-name';
export const NODE_GROUP_LIMITS = 'volcano.sh/nodegroup-resource-limits';
/** A scheduling gate that the scheduler lifts once the queue has room, and the pod annotation that asks for that. */
export const QUEUE_GATE = 'scheduling.volcano.sh/queue-allocation-gate';
/** Annotations that only Volcano's `tdm` plugin reads. */
export const TDM_KEYS = [
  'volcano.sh/revocable-zone',
  'volcano.sh/jdb-min-available',
  'volcano.sh/jdb-max-unavailable',
];
/** A pod's need for slots, a node's limit, and the name of the resource in queues. */
export const SLOTS = 'rota.sh/slots';
export const GPU = 'nvidia.com/gpu';
/** Node label, set by NVIDIA's feature discovery. */
export const GPU_MODEL_LABEL = 'nvidia.com/gpu.product';
/** A part of a shared GPU's memory. No node advertises it, so it is no amount that anything could have. */
export const VGPU_PERCENTAGE = 'volcano.sh/vgpu-memory-percentage';
/** PodGroup annotation: how long the job is expected to run, as a duration. */
export const RUNNING_ESTIMATE = 'rota.sh/running-estimate';
/** PodGroup annotation that asks for one requeue. Any new value asks again. */
export const REQUEUE_REQUEST = 'rota.sh/requeue-request';
/** Annotation on a Job's pod: how often the Job has been retried. */
export const JOB_RETRY_COUNT = 'volcano.sh/job-retry-count';

/** Only the scheduler writes PodGroup annotations with this prefix; other writers keep them. */
export const SCHEDULER_STATE_PREFIX = 'scheduler.rota.sh/';
export const ADMITTED_AT = `${SCHEDULER_STATE_PREFIX}admitted-at`;
export const REQUEUE_COUNT = `${SCHEDULER_STATE_PREFIX}requeue-count`;
export const NEXT_ATTEMPT = `${SCHEDULER_STATE_PREFIX}next-attempt`;

/** PodGroup condition, True while the group waits: its reason and message say why. */
export const UNSCHEDULABLE = 'Unschedulable';
/** PodGroup condition, True once the gang is bound. */
export const SCHEDULED = 'Scheduled';
/** PodGroup condition, True from a requeue until the next admission. */
export const REQUEUED = 'Requeued';

/**
 * Pod annotation, set before the scheduler evicts the pod: `BrokenGang`, `Preempted` or `Reclaimed`.
 * It tells such an eviction from a failure.
 */
export const EVICTION_REASON = `${SCHEDULER_STATE_PREFIX}eviction-reason`;
