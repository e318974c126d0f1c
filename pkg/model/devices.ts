/**
 * Devices that are handed out one by one, such as GPUs that pods share and the devices of resource claims.
 * The core records, undoes, reserves and frees them as part of an assignment. A plugin says what they are.
 */
import type { Amounts } from './amounts.ts';
import type { Cluster } from './cluster.ts';
import type { NodeInfo } from './node.ts';
import type { Shape } from './shape.ts';
import type { Task } from './task.ts';

/** One device, a part of one, or all of one claim, that a pod holds. Each kind adds its own fields. */
export interface DeviceUse {
  /** The name of its `DeviceKind`. */
  readonly kind: string;
  /** Names the device among all of its kind. */
  readonly id: string;
  /** What the pod is charged for it, on top of its shape's charge. */
  readonly charge?: Amounts;
  /** The part of `charge` that is no longer on offer, as for a device that has failed. It is capacity until the pod ends. */
  readonly lost?: Amounts;
  /** Pods on other nodes can reach the device too. */
  readonly remote?: boolean;
}

/** How a choice of devices differs from one that is made as things stand. It lists uses of one kind only. */
export interface DeviceView<Use extends DeviceUse = DeviceUse> {
  /** Kept for other jobs, so they count as taken. */
  readonly reserved: readonly Use[];
  /** Kept for this pod, which should get them if it still can. */
  readonly preferred?: readonly Use[];
  /** What these pods hold counts as free. */
  readonly without?: ReadonlySet<Task>;
  /** It is for a plan, so devices that are still being given back count as free. */
  readonly later?: boolean;
  /** Whether the pod's queues could take this much more, for a pod that has a choice. */
  affords?(charge: Amounts): boolean;
}

/**
 * A kind reads what is taken from the assignments of pods, through a `Tally` if it likes, so that trials
 * and victims need no code of its own. Its plugin must also give a filter that allows the nodes on which
 * `choose` succeeds with nothing reserved: only the plugin knows how far that answer can be cached.
 */
export interface DeviceKind<Use extends DeviceUse = DeviceUse> {
  readonly name: string;
  /** It is asked about every pod, so it must be quick. The other methods get only pods that want some. */
  isWantedBy(task: Task): boolean;
  /** Whether queues count its devices under this resource. Evicting for a device is judged by these. */
  counts(resource: string): boolean;
  /** The devices that the pod would get on this node, or undefined if there are too few. It changes nothing. */
  choose(task: Task, node: NodeInfo, view: DeviceView<Use>, cluster: Cluster): readonly Use[] | undefined;
  /** What API objects say that a pod on this node holds. Undefined keeps what Rota chose. */
  recall(task: Task, node: NodeInfo, cluster: Cluster): readonly Use[] | undefined;
  /** At most so many pods of this shape could have their devices on the empty node. Infinity if the shape asks for none. */
  places?(shape: Shape, node: NodeInfo): number;
  /** False only if these members of one gang certainly could not all have their devices on the empty node. */
  mayShare?(shapes: readonly Shape[], node: NodeInfo): boolean;
  /** Pods on other nodes that hold remote devices which the pod could use on this one. */
  remoteHolders?(task: Task, node: NodeInfo, cluster: Cluster): Iterable<Task>;
}

/** The part of a view that the session sets. */
export type DeviceTerms = Omit<DeviceView, 'reserved' | 'preferred'>;

export type Devices = readonly DeviceUse[] | undefined;

export const usesOf = <Use extends DeviceUse>(kind: Use['kind'], devices: Devices): Use[] =>
  (devices ?? []).filter((use): use is Use => use.kind === kind);

export const sameDevices = (a: Devices = [], b: Devices = []): boolean =>
  a.length === b.length && a.every(({ kind, id }, index) => b[index]!.kind === kind && b[index]!.id === id);

/** The devices of a pod that is on a node, from API objects where they say, else from `known`. */
export function recallDevices(task: Task, node: NodeInfo, known: Devices, cluster: Cluster): Devices {
  const kinds = cluster.deviceKinds.filter((kind) => kind.isWantedBy(task));
  if (kinds.length === 0) return undefined;
  return kinds.flatMap((kind) => kind.recall(task, node, cluster) ?? usesOf(kind.name, known));
}
