import type * as k8s from '@kubernetes/client-node';
import { z } from 'zod';
import { MAX_REPLICAS, MAX_TASKS, PLUGIN_NAMES, POLICY_ACTIONS } from '../batch.ts';
import type { PodSpec, Wire } from '../core.ts';
import {
  age,
  builtIn,
  column,
  count,
  type Definition,
  duration,
  networkTopology,
  type Rule,
  rules,
  sparingStored,
  templateMetadata,
  text,
  timestamp,
  wide,
} from './fields.ts';
import { updateRules } from './job-updates.ts';

const event = z.enum([
  '*',
  'PodFailed',
  'PodEvicted',
  'PodPending',
  'TaskCompleted',
  'TaskFailed',
  'Unknown',
  'JobUpdated',
]);
const action = z.enum(POLICY_ACTIONS);
const taskName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);

const policy = z
  .object({
    action: action.describe('What to do.'),
    event: event.optional().describe('When to do it.'),
    events: z.array(event).max(8).optional().describe('The same, for several events.'),
    exitCode: z
      .int32()
      .optional()
      .describe('Do it when a pod fails and its first container has this exit code.'),
    timeout: duration('How long to wait first. The action is dropped if the pod recovers meanwhile.'),
  })
  .meta(
    rules(
      [
        '(has(self.event) || has(self.events) && size(self.events) > 0) != has(self.exitCode)',
        'a policy needs events or an exitCode, but not both',
      ],
      ['self.?exitCode.orValue(1) != 0', 'exitCode 0 is not a failure: use the event TaskCompleted'],
    ),
  );

/** CEL: the policy `p` names the event. */
const names = (event: string) =>
  `(has(p.event) && p.event == '${event}' || has(p.events) && '${event}' in p.events)`;

/** The cost of each rule counts once for every task that a Job can have, so they are many and small. */
const policyListRules = rules(
  ...event.options.map(
    (each): Rule => [
      `self.filter(p, ${names(each)}).size() <= 1`,
      `a list of policies may name each event only once, and this one repeats ${each}`,
    ],
  ),
  [
    `!self.exists(p, ${names('*')}) ||
      self.all(p, (!has(p.event) || p.event == '*') && (!has(p.events) || p.events.all(e, e == '*')))`,
    'in a list of policies, * excludes other events',
  ],
  [
    `[self.map(p, has(p.exitCode), p.exitCode)].all(codes,
      self.all(p, !has(p.exitCode) || codes.indexOf(p.exitCode) == codes.lastIndexOf(p.exitCode)))`,
    'a list of policies may name each exitCode only once',
  ],
);

const policies = (description: string) =>
  z
    .array(policy)
    .max(32)
    .optional()
    .meta({ description: `${description} The first that matches applies.`, ...policyListRules });

const task = z
  .object({
    name: taskName.optional().describe('Pods are named <job>-<task>-<index>. Defaults to default<position>.'),
    replicas: count('How many pods the task has.'),
    minAvailable: count('How many of them the gang needs. Defaults to all.'),
    maxRetry: count('Container restarts in live pods that raise TaskFailed. Defaults to 3.'),
    template: z
      .object({
        metadata: templateMetadata,
        spec: builtIn<PodSpec>('See `kubectl explain pod.spec`.').meta({ required: ['containers'] }),
      })
      .describe('The pod to run. The API server checks it when the first pod is made.'),
    policies: policies("What to do about this task's events, ahead of the Job's policies."),
    dependsOn: z
      .object({
        name: z.array(taskName).max(MAX_TASKS).optional().describe('The tasks to wait for.'),
        iteration: z
          .enum(['any', 'all'])
          .optional()
          .describe('Wait for one of them, or for all (the default).'),
      })
      .optional()
      .describe(
        'Holds the pods back until other tasks have minAvailable pods that are ready or have succeeded.',
      ),
    topologyPolicy: z
      .enum(['none', 'best-effort', 'restricted', 'single-numa-node'])
      .optional()
      .describe('NUMA alignment. Rota does not act on it, and says so.'),
    partitionPolicy: z
      .object({
        totalPartitions: z.int32().min(1).describe('How many partitions there are.'),
        partitionSize: z.int32().min(1).describe('Pods in each.'),
        minPartitions: z.int32().min(0).default(0).describe('How many of them the gang needs.'),
        networkTopology,
      })
      .optional()
      .describe(
        'Splits the pods into runs of consecutive indexes, which RestartPartition restarts together.',
      ),
  })
  .meta(
    rules(
      [
        'self.?minAvailable.orValue(0) <= self.?replicas.orValue(0)',
        "a task's minAvailable must not exceed its replicas",
      ],
      [
        `!has(self.partitionPolicy) || self.partitionPolicy.minPartitions <= self.partitionPolicy.totalPartitions &&
          self.?replicas.orValue(0) == self.partitionPolicy.totalPartitions * self.partitionPolicy.partitionSize`,
        'replicas must equal totalPartitions times partitionSize, and minPartitions must not exceed totalPartitions',
      ],
    ),
  );

const volume = z
  .object({
    mountPath: z.string().min(1).describe('Where every regular container sees the volume.'),
    volumeClaimName: text(
      'An existing PersistentVolumeClaim, which the Job waits for. Beside volumeClaim, the name to give the new one.',
    ),
    volumeClaim: builtIn<Wire<k8s.V1PersistentVolumeClaimSpec>>(
      'The spec of a claim to create, which is deleted with the Job.',
    ).optional(),
  })
  .meta(
    rules([
      "has(self.volumeClaim) || self.?volumeClaimName.orValue('') != ''",
      'a volume needs volumeClaim or volumeClaimName',
    ]),
  );

const REPLICAS = 'self.tasks.map(t, has(t.replicas) ? t.replicas : 0).sum()';

const specRules = rules(
  [`${REPLICAS} <= ${MAX_REPLICAS}`, `a Job may have at most ${MAX_REPLICAS} replicas in all`],
  [
    `!has(self.minAvailable) || self.minAvailable <= ${REPLICAS}`,
    "minAvailable must not exceed the tasks' replicas",
  ],
  ...sparingStored(
    `!has(self.minSuccess) || self.minSuccess <= ${REPLICAS}`,
    "minSuccess must not exceed the tasks' replicas",
  ),
);

const SIDE = 16;
const UP_TO_SIDE = JSON.stringify(Array.from({ length: SIDE }, (_, index) => index));

/**
 * Comparing all pairs of names costs more than one rule may, so each rule takes a run of positions.
 * `tasks` cannot be a list keyed by name, since a task need not have one.
 */
const distinctNames = Array.from({ length: MAX_TASKS / SIDE ** 2 }, (_, run): Rule => {
  const first = run * SIDE ** 2;
  return [
    `size(self) <= ${first || 1} || [self.map(t, t.?name)].all(names, ${UP_TO_SIDE}.all(row,
      ${first} + row * ${SIDE} >= size(self) || ${UP_TO_SIDE}.map(column, ${first} + row * ${SIDE} + column).all(i,
        i >= size(self) || !names[i].hasValue() || names.indexOf(names[i]) == i)))`,
    'task names must differ',
  ];
});

export const jobSpec = z
  .object({
    schedulerName: text(
      'The scheduler of pods whose template names none. Defaults to volcano, which Rota answers to.',
    ),
    minAvailable: count("Pods that must start together. Defaults to the sum of the tasks' minAvailable."),
    queue: z.string().default('default').describe('The Queue whose quota the Job uses.'),
    maxRetry: z
      .int32()
      .min(0)
      .default(3)
      .describe('The Job fails on reaching this many restarts, so 3 allows two reruns.'),
    minSuccess: count('The Job completes as soon as this many pods have succeeded.', 1),
    ttlSecondsAfterFinished: count('Delete the Job this long after it is Completed, Failed or Terminated.'),
    priorityClassName: text('The PriorityClass of the Job, and of pods whose template names none.'),
    runningEstimate: duration(
      'How long the Job is expected to run. A short Job may use room that is reserved for another.',
    ),
    networkTopology,
    plugins: z
      .record(z.string(), z.array(z.string()).nullable())
      .optional()
      .meta({
        description: `Job plugins, each with arguments such as --port=22: ${PLUGIN_NAMES.join(', ')}.`,
        maxProperties: 16,
        ...rules([
          `self.all(name, name in ${JSON.stringify(PLUGIN_NAMES)})`,
          `unknown plugin: the plugins are ${PLUGIN_NAMES.join(', ')}`,
        ]),
      }),
    volumes: z
      .array(volume)
      .max(64)
      .optional()
      .meta({
        description: 'Volumes that all pods share.',
        'x-kubernetes-list-type': 'map',
        'x-kubernetes-list-map-keys': ['mountPath'],
      }),
    policies: policies('What to do about events.'),
    tasks: z
      .array(task)
      .min(1)
      .max(MAX_TASKS)
      .meta({
        description: 'The roles in the Job, each a pod template and a count.',
        ...rules(...distinctNames),
      }),
  })
  .meta({ description: 'What to run.', ...specRules });

const phase = (description: string) =>
  z
    .enum([
      'Pending',
      'Running',
      'Restarting',
      'Completing',
      'Completed',
      'Failed',
      'Aborting',
      'Aborted',
      'Terminating',
      'Terminated',
    ])
    .optional()
    .describe(description);

export const jobStatus = z.object({
  state: z
    .object({
      phase: phase('Where the Job is in its life. Aborted means suspended.'),
      reason: text('Why, in one word.'),
      message: text('Why, for people.'),
      lastTransitionTime: timestamp('When the phase last changed.'),
    })
    .optional()
    .describe('The phase and its cause.'),
  minAvailable: count('The size of the gang.'),
  pending: count('Pods that have not started.'),
  running: count('Pods that run.'),
  succeeded: count('Pods that succeeded, even if they have since been deleted.'),
  failed: count('Pods that failed, even if they have since been deleted.'),
  terminating: count('Pods that are being deleted.'),
  unknown: count('Pods in the phase Unknown.'),
  version: count('Rises whenever the whole Job is stopped or restarted.'),
  retryCount: count('Restarts so far.'),
  taskStatusCount: z
    .record(
      z.string(),
      z.object({ phase: z.record(z.string(), z.int32()).optional().describe('Pods by phase.') }),
    )
    .optional()
    .describe('The counts for each task.'),
  runningDuration: text('From creation to the end.'),
  controlledResources: z
    .record(z.string(), z.string())
    .optional()
    .describe(
      "The Job's plugins and claims. The key rota.sh/ledger is the controller's record of finished pods and timers.",
    ),
  conditions: z
    .array(
      z.object({ status: phase('The phase.'), lastTransitionTime: timestamp('When it was last entered.') }),
    )
    .optional()
    .describe('The phases so far, newest last.'),
});

/** CEL: the pods' names fit in 63 characters, if the Job's name is longer than the object's by `suffix`. */
export const podNamesFit = (spec: string, suffix = 0): string =>
  `${spec}.tasks.all(t, size(self.metadata.name) + (has(t.name) ? size(t.name) : 8) +
    [10, 100, 1000, 10000].filter(n, t.?replicas.orValue(0) > n).size() <= ${60 - suffix})`;

export const job = {
  schema: z
    .object({ spec: jobSpec, status: jobStatus.optional().describe('Written by the controller.') })
    .meta({
      description: 'A batch job whose pods are admitted to a queue and scheduled as a gang.',
      ...rules(
        ...sparingStored(
          podNamesFit('self.spec'),
          'pod names, <job>-<task>-<index>, must not exceed 63 characters',
        ),
        ...updateRules,
      ),
    }),
  shortNames: ['vcjob', 'vj'],
  statusSubresource: true,
  columns: [
    column('Status', 'string', '.status.state.phase'),
    column('minAvailable', 'integer', '.status.minAvailable'),
    column('Runnings', 'integer', '.status.running'),
    age,
    column('Reason', 'string', '.status.state.reason'),
    wide('Queue', 'string', '.spec.queue'),
    wide('Retries', 'integer', '.status.retryCount'),
    wide('Message', 'string', '.status.state.message'),
  ],
} satisfies Definition;
