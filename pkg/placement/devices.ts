/** What placement asks about devices, whatever their kind. */
import type { Cluster } from '../model/cluster.ts';
import { type Devices, type DeviceTerms, type DeviceUse, usesOf } from '../model/devices.ts';
import type { NodeInfo, ReservedRoom } from '../model/node.ts';
import type { Task } from '../model/task.ts';

import { Buckets } from './buckets.ts';

/** Whether the task must leave this room alone. */
export type Binds = (room: ReservedRoom) => boolean;

export const wantsDevices = (task: Task, { deviceKinds }: Cluster): boolean =>
  deviceKinds.some((kind) => kind.isWantedBy(task));

/** The reserved devices that the node reaches. */
export function reservedDevices(node: NodeInfo, { rooms }: Cluster, binds: Binds): DeviceUse[] {
  if (node.reserved.size + rooms.remote.size === 0) return [];
  return [...new Set([...node.reserved, ...rooms.remote])]
    .filter((room) => room.devices && binds(room))
    .flatMap((room) => room.devices!.filter((use) => use.remote || room.node === node));
}

/** What the task would get on the node, beside what is reserved against it. Undefined if there are too few. */
export function chooseDevices(
  task: Task,
  node: NodeInfo,
  cluster: Cluster,
  binds: Binds,
  terms: DeviceTerms,
): Devices {
  const reserved = reservedDevices(node, cluster, binds);
  const own = task.nomination?.node === node ? task.nomination.devices : undefined;
  const chosen: DeviceUse[] = [];
  for (const kind of cluster.deviceKinds.filter((each) => each.isWantedBy(task))) {
    const view = {
      reserved: usesOf(kind.name, reserved),
      preferred: own && usesOf(kind.name, own),
      ...terms,
    };
    const uses = kind.choose(task, node, view, cluster);
    if (!uses) return undefined;
    chosen.push(...uses);
  }
  return chosen;
}

/** Pods on other nodes that hold devices which the task could use on this one. */
export const remoteHolders = (task: Task, node: NodeInfo, cluster: Cluster): Task[] =>
  cluster.deviceKinds.flatMap((kind) =>
    kind.remoteHolders && kind.isWantedBy(task) ? [...kind.remoteHolders(task, node, cluster)] : [],
  );

type Fits = (without: ReadonlySet<Task>) => boolean;

/** Early pods rather than late ones, and none that could stay. Undefined if all of them are too few. */
function firstToGo(holders: readonly Task[], fits: Fits): Set<Task> | undefined {
  const going = new Set<Task>();
  while (!fits(going)) {
    if (going.size === holders.length) return undefined;
    going.add(holders[going.size]!);
  }
  // The last one made the difference.
  for (const pod of [...going].reverse().slice(1)) {
    going.delete(pod);
    if (!fits(going)) going.add(pod);
  }
  return going;
}

/** Sets of `pods` whose going would make `fits` hold: the earliest, then the tenants of any one device. */
export function waysToFree(pods: readonly Task[], fits: Fits): Set<Task>[] {
  const holders = pods.filter((pod) => pod.assignment?.devices?.length);
  const first = firstToGo(holders, fits);
  if (!first || first.size <= 1) return first ? [first] : [];
  const tenants = new Buckets<Task>();
  for (const pod of holders) for (const { id } of pod.assignment!.devices!) tenants.file(id, pod, 1);
  return [first, ...[...tenants.values()].flatMap((some) => firstToGo([...some], fits) ?? [])];
}
