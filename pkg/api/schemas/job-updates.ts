/**
 * What an update may not change in a Job. Values are compared by meaning, since a Go client that reads a Job
 * and writes it back drops empty fields and rewrites durations. CEL cannot do that for a pod template or a
 * claim's spec, so the controller reports edits to those.
 */
import { type Rule, tuple, unchanged } from './fields.ts';

const each = (list: string, name: string, value: string): string =>
  `has(${list}) ? ${list}.map(${name}, ${value}) : []`;

/** A Go client drops a zero, and the API server then fills in the default. */
const orDefault = (owner: string, field: string, zero: string, fallback: string): string =>
  `${owner}.?${field}.orValue(${zero}) == ${zero} ? ${fallback} : ${owner}.${field}`;
const span = (owner: string, field: string): string =>
  `has(${owner}.${field}) ? duration(${owner}.${field}) : duration('0s')`;

const policiesOf = (owner: string): string =>
  each(
    `${owner}.policies`,
    'p',
    tuple('p.action', 'p.?event', 'p.?events.orValue([])', 'p.?exitCode', span('p', 'timeout')),
  );

const fixed = (what: string, ...values: string[]): Rule => [
  unchanged(...values),
  `${what} can be changed: delete the Job and apply it again`,
];

const IN_TASKS = 'in tasks, only minAvailable, replicas and the template';

export const updateRules: Rule[] = [
  [
    `${unchanged(orDefault('self.spec', 'queue', "''", "'default'"))} ||
      oldSelf.?status.state.phase.orValue('Pending') in ['Pending', 'Aborted']`,
    'the queue can be changed only while the Job is Pending or suspended',
  ],
  fixed(
    'only queue, minAvailable, priorityClassName and parts of the tasks',
    "self.spec.?schedulerName.orValue('')",
    orDefault('self.spec', 'maxRetry', '0', '3'),
    'self.spec.?minSuccess',
    'self.spec.?ttlSecondsAfterFinished',
    span('self.spec', 'runningEstimate'),
    'self.spec.?networkTopology',
    'self.spec.?plugins.orValue({})',
    // Volcano's controller writes the name of a claim that it has made beside that claim's spec.
    each(
      'self.spec.volumes',
      'v',
      tuple('v.mountPath', 'has(v.volumeClaim)', "has(v.volumeClaim) ? '' : v.?volumeClaimName.orValue('')"),
    ),
    policiesOf('self.spec'),
  ),
  fixed(
    IN_TASKS,
    `self.spec.tasks.map(t, ${tuple(
      't.?name',
      orDefault('t', 'maxRetry', '0', '3'),
      't.?dependsOn.name.orValue([])',
      't.?dependsOn.iteration',
      't.?topologyPolicy',
      't.?partitionPolicy',
    )})`,
  ),
  fixed(IN_TASKS, `self.spec.tasks.map(t, ${policiesOf('t')})`),
];
