/** Keeps a task out of the room that is reserved for other jobs. */
import type { Amounts } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { DeviceTerms } from '../model/devices.ts';
import type { NodeInfo, ReservedRoom } from '../model/node.ts';
import { reachesBeyondNode, type Task } from '../model/task.ts';
import { FREE_NOW, type Free } from './counting.ts';
import { type Binds, chooseDevices, reservedDevices, wantsDevices } from './devices.ts';
import { termsOf } from './peer-terms.ts';
import { allowedBy, type Filter } from './rules.ts';

const reservedFilter = (allows: Filter['allows']): Filter => ({
  reason: 'with room that is kept for another job',
  retryOn: ['room'],
  allows,
});

/** What the node lacks for the task, beside the reserved room that binds it. */
export function lackOn(node: NodeInfo, task: Task, binds: Binds): Amounts {
  const free = besideReserved(FREE_NOW, binds);
  const lack = new Map<string, number>();
  for (const [resource, amount] of task.shape.requests) {
    const missing = amount - free(node, resource);
    if (missing > 0) lack.set(resource, missing);
  }
  return lack;
}

export const besideReserved =
  (free: Free, binds: Binds): Free =>
  (node, resource) => {
    let left = free(node, resource);
    for (const room of node.reserved) if (binds(room)) left -= room.shape.requests.get(resource) ?? 0;
    return left;
  };

export function reservedRoomFilter(task: Task, cluster: Cluster, binds: Binds, terms: DeviceTerms): Filter {
  const [free, requests] = [besideReserved(FREE_NOW, binds), [...task.shape.requests]];
  const hasRoom = (node: NodeInfo): boolean =>
    node.reserved.size === 0 || requests.every(([resource, amount]) => amount <= free(node, resource));
  const hasDevices = (node: NodeInfo): boolean =>
    reservedDevices(node, cluster, binds).length === 0 || !!chooseDevices(task, node, cluster, binds, terms);
  return reservedFilter(wantsDevices(task, cluster) ? (node) => hasRoom(node) && hasDevices(node) : hasRoom);
}

const podOf = ({ task, standIn }: ReservedRoom): Task | undefined => task ?? standIn;

function interact(a: Task, b: Task, cluster: Cluster): boolean {
  const counts = (one: Task, other: Task): boolean => {
    const { apart = [], spread = [] } = termsOf(one) ?? {};
    return [...apart, ...spread.map(({ term }) => term)].some((term) => term.selects(other, cluster));
  };
  const ports = a.shape.hostPorts.length > 0 && b.shape.hostPorts.length > 0;
  return ports || !!(a.volumes && b.volumes) || counts(a, b) || counts(b, a);
}

/** A rule of some pod with reserved room counts this one. */
export function isRepelled(task: Task, cluster: Cluster): boolean {
  for (const room of cluster.rooms.repelling) if (interact(task, podOf(room)!, cluster)) return true;
  return false;
}

/**
 * Asks the task's rules again, as if the nominated pods that could matter to it were on their nodes.
 * Otherwise a victim's replacement could take back a port, or a place beside its preemptor.
 */
export function nominatedPodsFilter(
  task: Task,
  cluster: Cluster,
  binds: Binds,
  rules: () => readonly Filter[],
): Filter | undefined {
  const hasRules = reachesBeyondNode(task) || task.shape.hostPorts.length > 0;
  // Its own gang's rooms never bind it, and a large gang would ask about each for each member.
  const rooms = [...(hasRules ? cluster.reserved : cluster.rooms.repelling)]
    .filter((room) => room.job !== task.job && podOf(room)?.state === 'pending')
    .filter((room) => interact(task, podOf(room)!, cluster) && binds(room));
  if (rooms.length === 0) return undefined;
  // A nominated pod's own spread would be checked too late, when it is placed.
  const domains = rooms.flatMap((room) =>
    (termsOf(podOf(room)!)?.spread ?? [])
      .filter(
        ({ term, constraint }) =>
          constraint.whenUnsatisfiable !== 'ScheduleAnyway' && term.selects(task, cluster),
      )
      .map(({ term }) => [term.topologyKey, room.node.labels[term.topologyKey]] as const),
  );
  const standIns = rooms.flatMap(({ standIn }) => standIn ?? []);
  // A tally that starts meanwhile must find them, since they are counted out of it.
  for (const pod of standIns) cluster.tasks.set(pod.uid, pod);
  const undo = rooms.map((room) => cluster.tryChange(podOf(room)!, { state: 'binding', node: room.node }));
  try {
    const filters = rules().filter((filter) => filter.mask === undefined);
    const isOpen = (node: NodeInfo): boolean =>
      allowedBy(filters, node) && domains.every(([key, value]) => node.labels[key] !== value);
    const open = new Set(cluster.nodes.list.filter(isOpen));
    return reservedFilter((node) => open.has(node));
  } finally {
    for (const [index, room] of rooms.entries()) cluster.tryChange(podOf(room)!, undo[index]!);
    for (const pod of standIns) cluster.tasks.delete(pod.uid);
  }
}
