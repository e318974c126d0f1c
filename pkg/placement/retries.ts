/** Other ways to place a gang whose members depend on each other, after the first choices led nowhere. */
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { Buckets } from './buckets.ts';
import { type PeerTerms, termsOf } from './peer-terms.ts';
import { PodCounts } from './pod-counts.ts';
import { HOSTNAME } from './regions.ts';
import type { Filter } from './rules.ts';
import { claimsOf, isBound, isShareable } from './storage.ts';

export interface GangRetry {
  /** The gang's pending pods, in the order in which to place them. */
  readonly tasks: readonly Task[];
  scope?(task: Task): Filter | undefined;
}

/** Members that end up in whichever domain the first of them goes to. */
interface Tie {
  readonly members: ReadonlySet<Task>;
  domainOf(node: NodeInfo): string;
}

/** Each attempt looks at every node, so one gang gets no more than this. */
const MAX_DOMAINS = 64;

/** `eligible` gives the nodes that would take a task if nothing ran. */
export function gangRetries(
  tasks: readonly Task[],
  cluster: Cluster,
  eligible: (task: Task) => readonly NodeInfo[],
): GangRetry[] {
  if (tasks.length < 2 || !tasks.some((task) => task.peers?.affinity || task.volumes)) return [];
  const ordered = leadersFirst(tasks, cluster);
  const tie = volumeTie(ordered, cluster) ?? affinityTie(ordered, cluster);
  return [
    ...(ordered === tasks ? [] : [{ tasks: ordered }]),
    ...(tie ? retriesByDomain(ordered, tie, cluster, eligible) : []),
  ];
}

/** Puts a member after those that it has affinity to. It returns `tasks` itself if none needs another. */
function leadersFirst(tasks: readonly Task[], cluster: Cluster): readonly Task[] {
  const follows = (task: Task): boolean => termsOf(task)?.near[0]?.selects(task, cluster) === false;
  let waiting = tasks.filter(follows);
  if (waiting.length === 0) return tasks;
  const rounds = [tasks.filter((task) => !follows(task))];
  while (waiting.length > 0 && rounds.at(-1)!.length > 0) {
    const isLed = ({ near }: PeerTerms): boolean => rounds.at(-1)!.some((t) => near[0]!.selects(t, cluster));
    const led = new Set([...new Set(waiting.map((task) => termsOf(task)!))].filter(isLed));
    rounds.push(waiting.filter((task) => led.has(termsOf(task)!)));
    waiting = waiting.filter((task) => !led.has(termsOf(task)!));
  }
  return [...rounds.flat(), ...waiting];
}

/** The first required affinity that only a member of the gang can meet. */
function affinityTie(tasks: readonly Task[], cluster: Cluster): Tie | undefined {
  for (const terms of new Set(tasks.map(termsOf))) {
    const [first] = terms?.near ?? [];
    if (!first || !cluster.tally(PodCounts).of(first).empty) continue;
    const selected = tasks.filter((task) => first.selects(task, cluster));
    if (selected.length === 0) continue;
    return {
      members: new Set([...selected, ...tasks.filter((task) => termsOf(task)?.near[0]?.id === first.id)]),
      domainOf: (node) => terms!.near.map(({ topologyKey }) => node.labels[topologyKey]).join(),
    };
  }
  return undefined;
}

/** Members that share an unbound claim which only one node can mount. */
function volumeTie(tasks: readonly Task[], cluster: Cluster): Tie | undefined {
  const sharers = new Buckets<Task>();
  for (const task of tasks) {
    for (const claim of claimsOf(task, cluster))
      if (!isBound(claim) && !isShareable(claim)) sharers.file(claim.metadata.name, task, 1);
  }
  const members = [...sharers.values()].find(({ size }) => size > 1);
  return members && { members, domainOf: (node) => node.name };
}

const wantsOwnNode = (task: Task, cluster: Cluster): boolean =>
  task.shape.hostPorts.length > 0 ||
  !!termsOf(task)?.apart.some((term) => term.topologyKey === HOSTNAME && term.selects(task, cluster));

function placesFor({ requests }: Shape, node: NodeInfo): number {
  let places = Infinity;
  for (const [resource, amount] of requests) places = Math.min(places, node.meter(resource).free / amount);
  return Math.max(0, Math.floor(places));
}

/** One retry for each domain that could hold enough of the tied members, the roomiest first. */
function retriesByDomain(
  tasks: readonly Task[],
  { members, domainOf }: Tie,
  cluster: Cluster,
  eligible: (task: Task) => readonly NodeInfo[],
): GangRetry[] {
  const byShape = new Map<Shape, Task[]>();
  for (const task of members)
    (byShape.get(task.shape) ?? byShape.set(task.shape, []).get(task.shape)!).push(task);
  const domains = new Map<string, { nodes: Set<NodeInfo>; places: number; takes: number }>();
  for (const [shape, alike] of byShape) {
    const taken = new Map<string, number>();
    const most = alike.every((task) => wantsOwnNode(task, cluster)) ? 1 : Infinity;
    for (const node of eligible(alike[0]!)) {
      const places = Math.min(most, placesFor(shape, node));
      if (places === 0) continue;
      const name = domainOf(node);
      const domain = domains.get(name) ?? { nodes: new Set(), places: 0, takes: 0 };
      const before = taken.get(name) ?? 0;
      const more = Math.min(places, alike.length - before);
      taken.set(name, before + more);
      domain.nodes.add(node);
      domain.places += places;
      domain.takes += more;
      domains.set(name, domain);
    }
  }
  const needed = tasks[0]!.job!.lacks('placed') - (tasks.length - members.size);
  return [...domains.values()]
    .filter(({ takes }) => takes >= needed)
    .sort((a, b) => b.places - a.places)
    .slice(0, MAX_DOMAINS)
    .map(({ nodes }) => {
      const filter: Filter = { reason: 'away from the rest of its gang', allows: (node) => nodes.has(node) };
      return { tasks, scope: (task) => (members.has(task) ? filter : undefined) };
    });
}
