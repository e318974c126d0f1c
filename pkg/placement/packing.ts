/** Rules out a gang of several kinds whose pods cannot all have nodes at once. */
import { type Amounts, excess } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { DeviceKind } from '../model/devices.ts';
import type { NodeInfo } from '../model/node.ts';
import { requestsOf } from '../model/task.ts';
import { apartBy, type Domain, type Free, placesFor, placesOn, placesWithDevices } from './counting.ts';
import { deal, MAX_KINDS } from './deal.ts';
import { HOSTNAME } from './regions.ts';

/** Beyond these, the search gives up and only counts. */
const MAX_PACKED = 32;
const MAX_STEPS = 2000;

const ONE_PLACE: Amounts = new Map([['places', 1]]);

const together = (key: string, a: NodeInfo, b: NodeInfo): boolean =>
  key === HOSTNAME ? a === b : a.labels[key] !== undefined && a.labels[key] === b.labels[key];

/** A place for a pod of one shape is needed by each pod that is at least as large, on a node that this one may use. */
function mayDeal(nodesOf: Domain, free: Free, cluster: Cluster): boolean {
  const shapes = nodesOf.size > MAX_KINDS ? [] : [...nodesOf.keys()].map(([task]) => task!.shape);
  return [...new Set(shapes)].every((shape) => {
    const larger = [...nodesOf].filter(([[task]]) => excess(shape.requests, task!.shape.requests).size === 0);
    const places: Free = (node) => placesWithDevices(node, shape, free, cluster);
    return deal(new Map(larger), places, cluster, ONE_PLACE) !== false;
  });
}

/** False only if these pods certainly cannot all be on their nodes at once. */
export function mayPack(nodesOf: Domain, free: Free, cluster: Cluster): boolean {
  for (const [kind, nodes] of nodesOf)
    if (placesFor(kind, nodes, free, cluster, kind.length) < kind.length) return false;
  if (nodesOf.size === 1) return true;
  const pods = [...nodesOf]
    .sort((a, b) => a[1].length - b[1].length)
    .flatMap(([kind, nodes]) => kind.map((task) => ({ task, nodes })));
  const wanted = requestsOf(pods.map(({ task }) => task));
  const all = [...new Set([...new Set(nodesOf.values())].flat())];
  for (const [resource, amount] of wanted)
    if (all.reduce((sum, node) => sum + Math.max(0, free(node, resource)), 0) < amount) return false;
  if (pods.length > MAX_PACKED) return mayDeal(nodesOf, free, cluster);

  const apart = pods.map(({ task }, i) =>
    pods.slice(0, i).map((other) => apartBy(task, other.task, cluster)),
  );
  const chosen: NodeInfo[] = [];
  let steps = 0;
  const pack = (index: number, from: number): boolean => {
    if (index === pods.length) return true;
    const { task, nodes } = pods[index]!;
    const left: Free = (node, resource) =>
      chosen.reduce(
        (rest, each, i) => rest - (each === node ? (pods[i]!.task.shape.requests.get(resource) ?? 0) : 0),
        free(node, resource),
      );
    for (let at = from; at < nodes.length; at++) {
      const node = nodes[at]!;
      if (++steps > MAX_STEPS) return true;
      if (placesOn(node, task.shape.requests, left) === 0) continue;
      if (chosen.some((other, i) => apart[index]![i]!.some((key) => together(key, node, other)))) continue;
      const crowds = (devices: DeviceKind): boolean =>
        devices.isWantedBy(task) &&
        devices.mayShare?.(
          pods.filter((_, i) => i === index || chosen[i] === node).map((pod) => pod.task.shape),
          node,
        ) === false;
      if (cluster.deviceKinds.some(crowds)) continue;
      chosen.push(node);
      if (pack(index + 1, pods[index + 1]?.nodes === nodes ? at : 0)) return true;
      chosen.pop();
    }
    return false;
  };
  return pack(0, 0) && (steps <= MAX_STEPS || mayDeal(nodesOf, free, cluster));
}
