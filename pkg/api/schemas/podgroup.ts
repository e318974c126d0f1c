import { z } from 'zod';
import type { LabelSelector } from '../core.ts';
import {
  age,
  builtIn,
  column,
  count,
  type Definition,
  networkTopology,
  resourceList,
  text,
  timestamp,
  wide,
} from './fields.ts';

const subGroupPolicy = z.object({
  name: text('The name of the policy.'),
  subGroupSize: z.int32().min(1).default(1).describe('Pods in each subgroup.'),
  minSubGroups: z.int32().min(0).default(0).describe('Subgroups that must start together.'),
  labelSelector: builtIn<LabelSelector>('The pods that the policy covers.').optional(),
  matchLabelKeys: z.array(z.string()).optional().describe('Pods with the same values form a subgroup.'),
  networkTopology,
});

const spec = z.object({
  minMember: count('Pods that must start together, or not at all.'),
  minTaskMember: z
    .record(z.string(), z.int32().min(0))
    .optional()
    .describe("The same for each role. A pod's role is its volcano.sh/task-spec annotation or label."),
  queue: z.string().default('default').describe('The Queue whose quota the group uses.'),
  priorityClassName: text('The PriorityClass of the group.'),
  minResources: resourceList(
    "What the group needs to start. Admission holds this much of the queue's quota.",
  ),
  networkTopology,
  subGroupPolicy: z
    .array(subGroupPolicy)
    .optional()
    .describe(
      'Gangs within the gang. Each starts whole, and is evicted whole. A pod follows the first policy that it matches.',
    ),
});

const condition = z.object({
  type: text('Unschedulable, Scheduled or Requeued.'),
  status: text('True or False.'),
  transitionID: text('Identifies the scheduling cycle that made the change.'),
  lastTransitionTime: timestamp('When the status last changed.'),
  reason: text('The cause, in one word.'),
  message: text('The cause, for people.'),
});

const status = z.object({
  phase: z
    .custom<'Pending' | 'Inqueue' | 'Running' | 'Unknown' | 'Completed'>()
    .meta({ type: 'string' })
    .optional()
    .describe(
      'Pending (waits for quota), Inqueue (holds quota), Running, Unknown (part of the gang runs) or Completed.',
    ),
  conditions: z.array(condition).optional().describe('Why the group waits, or was requeued.'),
  running: count('Pods that run.'),
  succeeded: count('Pods that succeeded.'),
  failed: count('Pods that failed.'),
});

export const podGroup = {
  schema: z
    .object({
      spec: spec.optional().describe('What the group needs.'),
      status: status.optional().describe('Written by the scheduler.'),
    })
    .describe(
      'Pods that are scheduled as a gang. A pod joins with the annotation scheduling.k8s.io/group-name.',
    ),
  shortNames: ['pg', 'podgroup-v1beta1'],
  // The scheduler stores a requeue's annotations and its phase in one write.
  statusSubresource: false,
  columns: [
    column('Status', 'string', '.status.phase'),
    column('minMember', 'integer', '.spec.minMember'),
    column('Runnings', 'integer', '.status.running'),
    age,
    wide('Queue', 'string', '.spec.queue'),
    wide('Requeues', 'string', '.metadata.annotations.scheduler\\.rota\\.sh/requeue-count'),
    wide('Reason', 'string', '.status.conditions[?(@.status=="True")].reason'),
  ],
} satisfies Definition;
