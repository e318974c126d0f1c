/** Bounds on where a gang can go, found by counting. They rule out; only placement rules in. */
import { type Amounts, Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { HostPort, Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { termsOf } from './peer-terms.ts';
import { HOSTNAME } from './regions.ts';

const MAX_CONFINED_KINDS = 16;

/** How much of a node's resource counts as free. */
export type Free = (node: NodeInfo, resource: string) => number;

export const FREE_NOW: Free = (node, resource) => node.meter(resource).free;
export const FREE_IF_EMPTY: Free = (node, resource) =>
  node.meter(resource).offered - node.meter(resource).fixed;

/** Pods of one job that can stand in for each other. */
export type Kind = readonly Task[];

/** The nodes that each kind of pod may use. */
export type Domain = ReadonlyMap<Kind, readonly NodeInfo[]>;

export const portsClash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port &&
  a.protocol === b.protocol &&
  (a.ip === b.ip || a.ip === '0.0.0.0' || b.ip === '0.0.0.0');

const standsAlone = (task: Task): boolean => !!(task.volumes || task.refusal);
const isAlike = (a: Task, b: Task): boolean => a.role === b.role && termsOf(a) === termsOf(b);

/** Most gangs have one kind, and `flat` is slow. */
export const podsOf = (kinds: readonly Kind[]): Kind => (kinds.length === 1 ? kinds[0]! : kinds.flat());

export function kindsOf(tasks: readonly Task[], isUnique = standsAlone): Kind[] {
  const [first] = tasks;
  const isLikeFirst = (task: Task): boolean =>
    task.shape === first!.shape && !isUnique(task) && isAlike(first!, task);
  if (tasks.length === 1 || (first && tasks.every(isLikeFirst))) return [tasks];
  const kinds = new Map<object, Task[][]>();
  for (const task of tasks) {
    const key = isUnique(task) ? task : task.shape;
    const similar = kinds.get(key) ?? kinds.set(key, []).get(key)!;
    const kind = similar.find(([other]) => isAlike(other!, task));
    if (kind) kind.push(task);
    else similar.push([task]);
  }
  return [...kinds.values()].flat();
}

/** Each way to take just enough of these kinds to complete the gang. Earlier kinds are preferred. */
export function* selections(job: Job, kinds: readonly Kind[]): Generator<Kind[]> {
  const lacking = new Map([...job.minRoles.keys()].map((role) => [role, job.roleLacks(role, 'placed')]));
  const later = kinds.map(() => ({ all: 0, inRole: 0 }));
  const left = new Total();
  for (let index = kinds.length - 1, all = 0; index >= 0; all += kinds[index--]!.length) {
    const { role } = kinds[index]![0]!;
    later[index] = { all, inRole: left.of(role) };
    left.set(role, left.of(role) + kinds[index]!.length);
  }
  if ([...lacking].some(([role, count]) => left.of(role) < count)) return;
  // A stack, since a gang with volumes has a kind for each pod.
  const open = [{ index: 0, wanted: job.lacks('placed'), lacking, taken: [] as Kind[] }];
  for (let step = open.pop(); step; step = open.pop()) {
    const { index, wanted, lacking, taken } = step;
    const kind = kinds[index];
    if (wanted === 0) yield taken;
    if (wanted === 0 || !kind) continue;
    const { role } = kind[0]!;
    const own = lacking.get(role) ?? 0;
    const others = [...lacking.values()].reduce((sum, count) => sum + count, -own);
    const least = Math.max(0, wanted - later[index]!.all, own - later[index]!.inRole);
    const most = Math.min(kind.length, wanted - others);
    for (let count = least; count <= most; count++) {
      const next = least === most ? taken : [...taken];
      if (count > 0) next.push(kind.slice(0, count));
      const rest = own > 0 ? new Map(lacking).set(role, Math.max(0, own - count)) : lacking;
      open.push({ index: index + 1, wanted: wanted - count, lacking: rest, taken: next });
    }
  }
}

/**
 * Parts of a gang that must each fit by themselves: every kind, and every kind with those that can go only where it
 * can. `areasOf` names where a kind can go. A gang of very many kinds has none.
 */
export function confinedParts(kinds: readonly Kind[], areasOf: (kind: Kind) => readonly string[]): Kind[] {
  if (kinds.length < 2 || kinds.length > MAX_CONFINED_KINDS) return [];
  const areas = kinds.map(areasOf);
  const within = (own: readonly string[]): Task[] =>
    kinds.filter((_, index) => areas[index]!.every((area) => own.includes(area))).flat();
  return [...kinds, ...areas.map(within)];
}

/** The node labels in which `a` and `b` must differ. */
export function apartBy(a: Task, b: Task, cluster: Cluster): string[] {
  const clash = a.shape.hostPorts.some((port) => b.shape.hostPorts.some((other) => portsClash(port, other)));
  const keys = (one: Task, other: Task): string[] =>
    (termsOf(one)?.apart ?? [])
      .filter((term) => term.selects(other, cluster))
      .map((term) => term.topologyKey);
  return [...(clash ? [HOSTNAME] : []), ...keys(a, b), ...keys(b, a)];
}

export function placesOn(node: NodeInfo, requests: Amounts, free: Free): number {
  let places = Infinity;
  for (const [resource, amount] of requests) {
    places = Math.min(places, free(node, resource) / amount);
    if (places < 1) return 0;
  }
  return Math.floor(places);
}

/** As `placesOn`, and no more than the node's devices could serve if they were all free. */
export function placesWithDevices(
  node: NodeInfo,
  shape: Shape,
  free: Free,
  { deviceKinds }: Cluster,
): number {
  let places = placesOn(node, shape.requests, free);
  for (const kind of deviceKinds)
    if (places > 0) places = Math.min(places, kind.places?.(shape, node) ?? places);
  return places;
}

/** Pods of this kind cannot share a node. */
export const isOnePerNode = (kind: Kind, cluster: Cluster): boolean =>
  kind.length > 1 && apartBy(kind[0]!, kind[1]!, cluster).includes(HOSTNAME);

/** At most so many pods of the kind fit on these nodes. Counting may stop at `enough`. */
export function placesFor(
  kind: Kind,
  nodes: readonly NodeInfo[],
  free: Free,
  cluster: Cluster,
  enough = Infinity,
): number {
  const [task, second = task!] = kind;
  const keys = kind.length > 1 ? apartBy(task!, second, cluster) : [];
  const roomy = keys.length > 0 ? nodes.filter((node) => placesOn(node, task!.shape.requests, free) > 0) : [];
  const domains = (key: string): number =>
    key === HOSTNAME
      ? roomy.length
      : new Set(roomy.map((node) => node.labels[key] ?? node)).size +
        (roomy.some((node) => node.labels[key] === undefined) ? Infinity : 0);
  let places = 0;
  for (let at = 0; at < nodes.length && places < enough; at++)
    places += placesWithDevices(nodes[at]!, task!.shape, free, cluster);
  return Math.min(places, ...keys.map(domains));
}
