/** Labels and annotations on what a Job owns. */
import type { Meta } from '../../api/core.ts';

export const JOB_NAME = 'volcano.sh/job-name';
export const JOB_NAMESPACE = 'volcano.sh/job-namespace';
export const JOB_VERSION = 'volcano.sh/job-version';
export const TASK_INDEX = 'volcano.sh/task-index';
export const QUEUE_NAME = 'volcano.sh/queue-name';
export const PARTITION_ID = 'volcano.sh/partition-id';
export const TEMPLATE_UID = 'volcano.sh/template-uid';

/** Job annotation: how long to wait for a pod that cannot stop because its node is lost. Without it, for ever. */
export const LOST_NODE_TIMEOUT = 'rota.sh/lost-node-timeout';

/** Finalizer: keeps a pod until the Job's status has recorded how it ended. */
export const TRACKING = 'rota.sh/job-tracking';

export const groupName = ({ name, uid }: Meta): string => `${name}-${uid}`;
