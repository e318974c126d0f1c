/** What a Job plugin is, and the simple edits that plugins make to pods. */
import type { Container, Kind, Meta, PodSpec } from '../../../api/core.ts';
import type { Blueprint, Task } from '../blueprint.ts';
import { JOB_NAME, JOB_NAMESPACE } from '../names.ts';

export interface PodDraft {
  metadata: Partial<Meta> & { name: string };
  spec: PodSpec;
}

/** An object that the Job owns while it is active. */
export interface Companion {
  kind: Kind;
  name: string;
  spec?: object;
  /** Kept up to date as the Job is scaled. */
  data?: Record<string, string>;
  /** More data, made only when the object is created. */
  generate?(): Promise<Record<string, string>>;
}

export interface Plugin {
  companions?: Companion[];
  decorate?(pod: PodDraft, task: Task, index: number): void;
}

export type Arguments = Record<string, string | number | boolean>;

export interface PluginDefinition<Args extends Arguments = Arguments> {
  /** Each argument's default, which also gives its type. */
  defaults: Args;
  /** Plugins that this one turns on. */
  needs?: string[];
  /** Throws if the Job cannot run with it. */
  create(args: Args, job: Blueprint): Plugin;
}

export const definePlugin = <Args extends Arguments>(definition: PluginDefinition<Args>) => definition;

/** Linux starts no process that has a longer variable. */
const MAX_VARIABLE = 128 * 1024 - 256;
const MAX_OBJECT = 1024 * 1024;

export function checkVariable(name: string, value: string, advice = 'use fewer replicas'): void {
  if (value.length > MAX_VARIABLE)
    throw new Error(`${name} would exceed the 128 KiB that a variable holds: ${advice}`);
}

export function checkData(what: string, data: Record<string, string>): void {
  if (Object.entries(data).flat().join('').length > MAX_OBJECT - 16 * 1024) {
    throw new Error(`the hosts would exceed the 1 MiB that a ${what} holds: use fewer replicas`);
  }
}

export const taskNamed = ({ tasks }: Blueprint, name: string): Task | undefined =>
  tasks.find((task) => task.name === name);

export const selectorOf = ({ metadata }: Blueprint) => ({
  [JOB_NAME]: metadata.name,
  [JOB_NAMESPACE]: metadata.namespace,
});

/** The DNS names of a task's pods. A template's own hostname is one name for all of them. */
export function hostsOf({ metadata }: Blueprint, task: Task | undefined): string[] {
  if (!task) return [];
  const { hostname, subdomain } = task.template.spec;
  const names = task.members.map(
    (member) => `${hostname || `${metadata.name}-${member}`}.${subdomain || metadata.name}`,
  );
  return hostname ? names.slice(0, 1) : names;
}

export const allContainers = ({ spec }: PodDraft): Container[] => [
  ...(spec.initContainers ?? []),
  ...spec.containers,
];

type Variable = NonNullable<Container['env']>[number];

/** They go first, so that the template's variables can refer to them. One that the template sets is left alone. */
export function addVariables(containers: Container[], variables: Variable[]): void {
  for (const container of containers) {
    const own = container.env ?? [];
    container.env = [...variables.filter(({ name }) => !own.some((each) => each.name === name)), ...own];
  }
}

export function setEnv(containers: Container[], values: Record<string, string | number>): void {
  addVariables(
    containers,
    Object.entries(values).map(([name, value]) => ({ name, value: `${value}` })),
  );
}

/** Once in a pod: on the host's network a port is also a host port, which no two containers may name. */
export function openPort(
  pod: PodDraft,
  name: string,
  containerPort: number,
  container = pod.spec.containers[0]!,
): void {
  const taken = allContainers(pod).flatMap(({ ports }) => ports ?? []);
  if (taken.some((port) => port.containerPort === containerPort || port.name === name)) return;
  container.ports = [...(container.ports ?? []), { name, containerPort }];
}

export function mount(
  { spec }: PodDraft,
  containers: Container[],
  volume: NonNullable<PodSpec['volumes']>[number],
  place: { mountPath: string; subPath?: string },
): void {
  if (!spec.volumes?.some(({ name }) => name === volume.name))
    spec.volumes = [...(spec.volumes ?? []), volume];
  for (const container of containers) {
    container.volumeMounts = [...(container.volumeMounts ?? []), { name: volume.name, ...place }];
  }
}
