/** A Job's spec with its defaults applied, checked once for each generation. The stored spec is left alone. */
import type { Job, JobSpec, TaskSpec } from '../../api/batch.ts';
import type { Meta, PodSpec } from '../../api/core.ts';
import type { Amounts } from '../../api/requests.ts';
import { podSlots } from '../../api/slots.ts';
import { admissionCharge } from '../min-resources.ts';
import { sum } from '../objects.ts';
import { fingerprintOf } from './edits.ts';
import { loadPlugins } from './plugins/index.ts';
import type { Plugin } from './plugins/plugin.ts';
import { checkSpec, noticesOf } from './validate.ts';

export interface Task extends TaskSpec {
  name: string;
  replicas: number;
  minAvailable: number;
  maxRetry: number;
  /** `<task>-<index>` for each replica: the name of its pod, less the Job's. */
  members: string[];
  /** What one pod is charged at admission. */
  charge: Amounts;
}

export interface Blueprint {
  metadata: Meta;
  spec: JobSpec;
  tasks: Task[];
  taskOf: Map<string, Task>;
  replicas: number;
  minAvailable: number;
  /** The Job's minimum covers those of its tasks, so each of them must be met too. */
  perTask: boolean;
  maxRetry: number;
  plugins: Map<string, Plugin>;
  /** Changes when a template or a claim is edited. */
  fingerprint: string;
  /** What the spec asks for and Rota does not do. */
  notices: string[];
  /** Why the Job cannot run. */
  problem?: string;
}

const DEFAULT_MAX_RETRY = 3;

export const indexOf = (member: string): number => Number(member.slice(member.lastIndexOf('-') + 1));
export const taskNameOf = (member: string): string => member.slice(0, member.lastIndexOf('-'));

/** A kubelet checks a pod's requests against its node, and would take the limits for missing ones. */
function withoutCpuAndMemory(spec: PodSpec): PodSpec {
  const copy = structuredClone(spec);
  for (const owner of [
    ...copy.containers,
    ...(copy.initContainers ?? []),
    ...(copy.resources ? [copy] : []),
  ]) {
    owner.resources = {
      ...owner.resources,
      requests: { ...owner.resources?.requests, cpu: '0', memory: '0' },
    };
  }
  return copy;
}

function resolveTask(spec: TaskSpec, position: number): Task {
  const { name = `default${position}`, replicas = 0, partitionPolicy: partitions } = spec;
  const partitioned = (partitions?.minPartitions ?? 0) * (partitions?.partitionSize ?? 0);
  return {
    ...spec,
    name,
    replicas,
    minAvailable: spec.minAvailable ?? (partitioned || replicas),
    maxRetry: spec.maxRetry || DEFAULT_MAX_RETRY,
    members: [],
    charge: new Map(),
  };
}

function priceTask(task: Task): void {
  try {
    const { slots, problem } = podSlots(task.template.metadata);
    if (problem) throw new Error(problem);
    if (slots > 0) task.template = { ...task.template, spec: withoutCpuAndMemory(task.template.spec) };
    task.charge = admissionCharge(task.template.spec, slots);
  } catch (error) {
    throw new Error(`the template of task ${task.name} is invalid: ${(error as Error).message}`);
  }
}

export function compile({ metadata, spec }: Job): Blueprint {
  // Volcano's CRD, which leaves the checks to a webhook, admits a Job without a spec or tasks.
  const tasks = (spec?.tasks ?? []).map(resolveTask);
  const tasksMinimum = sum(tasks, (task) => task.minAvailable);
  const minAvailable = spec?.minAvailable || tasksMinimum;
  const blueprint: Blueprint = {
    metadata,
    spec: { ...spec, tasks: spec?.tasks ?? [] },
    tasks,
    taskOf: new Map(),
    replicas: sum(tasks, (task) => task.replicas),
    minAvailable,
    perTask: minAvailable >= tasksMinimum,
    maxRetry: spec?.maxRetry || DEFAULT_MAX_RETRY,
    plugins: new Map(),
    fingerprint: fingerprintOf({ ...spec, tasks }),
    notices: [],
  };
  try {
    checkSpec(blueprint);
    for (const task of tasks) {
      task.members = Array.from({ length: task.replicas }, (_, index) => `${task.name}-${index}`);
      for (const member of task.members) blueprint.taskOf.set(member, task);
    }
    tasks.forEach(priceTask);
    blueprint.notices = noticesOf(blueprint);
    blueprint.plugins = loadPlugins(blueprint);
  } catch (error) {
    blueprint.problem = (error as Error).message;
  }
  return blueprint;
}
