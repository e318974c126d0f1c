/** The checks that CEL cannot afford, and those that matter most where Volcano's own CRD serves Jobs. */
import { MAX_REPLICAS, POLICY_ACTIONS, type Policy } from '../../api/batch.ts';
import { SLOTS } from '../../api/names.ts';
import { parseDuration } from '../../api/time.ts';
import { checkDependencies } from '../dependencies.ts';
import type { Blueprint } from './blueprint.ts';

export const eventsOf = ({ event, events }: Policy) => [
  ...new Set([...(event ? [event] : []), ...(events ?? [])]),
];

function repeated<T>(items: T[]): T | undefined {
  return items.find((item, position) => items.indexOf(item) < position);
}

function checkPolicies(policies: Policy[] | undefined, where: string): void {
  if (!policies) return;
  const events = policies.flatMap(eventsOf);
  const twice = repeated([...events, ...policies.flatMap((policy) => policy.exitCode ?? [])]);
  if (twice) throw new Error(`the policies of ${where} name ${twice} twice`);
  if (events.includes('*') && events.length > 1)
    throw new Error(`the policies of ${where} mix * with other events`);
  for (const { action, timeout } of policies) {
    if (!POLICY_ACTIONS.includes(action))
      throw new Error(`a policy of ${where} has the unknown action ${action}`);
    if (timeout && parseDuration(timeout) === undefined) {
      throw new Error(
        `a policy of ${where} has the timeout "${timeout}", which is not a duration such as 90s`,
      );
    }
  }
}

/** Throws the first reason for which the Job could never run. */
export function checkSpec({ spec, tasks, replicas, minAvailable }: Blueprint): void {
  if (tasks.length === 0) throw new Error('the Job has no tasks');
  if (replicas > MAX_REPLICAS)
    throw new Error(`the Job has ${replicas} replicas, and the limit is ${MAX_REPLICAS}`);
  if (minAvailable > replicas)
    throw new Error(`minAvailable ${minAvailable} exceeds the ${replicas} replicas`);
  const twice = repeated(tasks.map((task) => task.name));
  if (twice) throw new Error(`two tasks are named ${twice}`);
  checkDependencies(new Map(tasks.map((task) => [task.name, task.dependsOn?.name ?? []])), 'task');
  checkPolicies(spec.policies, 'the Job');
  for (const { name, template, policies } of tasks) {
    const containers = template?.spec?.containers;
    if (!Array.isArray(containers) || containers.length === 0) {
      throw new Error(`the template of task ${name} needs a list of containers`);
    }
    checkPolicies(policies, `task ${name}`);
  }
}

export function noticesOf({ metadata, spec, tasks, replicas }: Blueprint): string[] {
  const levels = [spec, ...spec.tasks];
  const policies = levels.flatMap((level) => level.policies ?? []);
  const slotMarks = [
    metadata.annotations,
    metadata.labels,
    ...tasks.map((task) => task.template.metadata?.labels),
  ];
  const notices: [applies: boolean, text: string][] = [
    [replicas === 0, 'no task has replicas, so nothing runs until the Job is scaled up'],
    [
      tasks.every(({ template }) => !template.metadata?.annotations?.[SLOTS]) &&
        slotMarks.some((marks) => marks?.[SLOTS]),
      `${SLOTS} counts only as an annotation of a task's template`,
    ],
    [tasks.some((task) => (task.topologyPolicy || 'none') !== 'none'), 'Rota does not act on topologyPolicy'],
    [levels.some((level) => level.maxRetry === 0), 'maxRetry 0 means the default, 3: set 1 for no retry'],
    [
      policies.some((policy) => eventsOf(policy).includes('JobUpdated')),
      'the event JobUpdated is never raised',
    ],
    [
      policies.some((policy) => policy.action === 'ResumeJob'),
      'ResumeJob has no effect in a policy: use a Command',
    ],
    [
      policies.some((policy) => !policy.timeout && eventsOf(policy).includes('PodPending')),
      'a PodPending policy has no effect without a timeout',
    ],
  ];
  return notices.filter(([applies]) => applies).map(([, text]) => text);
}
