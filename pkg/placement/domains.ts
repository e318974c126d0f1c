/** The parts of the cluster, such as zones, in one of which a gang's members must all be. */
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { Buckets } from './buckets.ts';
import { claimTie } from './claims/tie.ts';
import { type Domain, type Free, type Kind, placesFor } from './counting.ts';
import { mayPack } from './packing.ts';
import { type PeerTerms, termsOf } from './peer-terms.ts';
import { PodCounts } from './pod-counts.ts';
import type { Filter } from './rules.ts';
import { claimsOf, isBound, isShareable } from './storage.ts';

/** Each pair of kinds is a look at every node. */
const MAX_PAIRS = 16;

/** One way to try a gang. */
export interface GangRetry {
  /** The gang's pending pods, in the order in which to place them. */
  readonly tasks: readonly Task[];
  scope?(task: Task): Filter | undefined;
}

/** Members that end up in whichever domain the first of them goes to. */
export interface Tie {
  readonly members: ReadonlySet<Task>;
  /** Set if each other member needs only one of these, so that they might use several domains. */
  readonly anyOf?: ReadonlySet<Task>;
  domainOf(node: NodeInfo): string;
}

/** With `alone`, no other pod is there to meet an affinity. */
export function tieOf(tasks: readonly Task[], cluster: Cluster, alone: boolean): Tie | undefined {
  if (tasks.length < 2 || !tasks.some((task) => task.peers?.affinity || task.volumes || task.claims))
    return undefined;
  return volumeTie(tasks, cluster) ?? claimTie(tasks, cluster) ?? affinityTie(tasks, cluster, alone);
}

/** The parts of `whole` that counting does not rule out, the roomiest first. If the tie allows several, `whole` comes before them. */
export function domainsOf(whole: Domain, tie: Tie | undefined, free: Free, cluster: Cluster): Domain[] {
  if (!mayPack(whole, free, cluster)) return [];
  const tied = [...whole.keys()].filter(([task]) => tie?.members.has(task!));
  if (tied.length === 0) return [whole];
  const domains = new Map<string, Map<Kind, NodeInfo[]>>();
  for (const kind of tied) {
    for (const node of whole.get(kind)!) {
      const name = tie!.domainOf(node);
      if (!domains.has(name)) domains.set(name, new Map(tied.map((each) => [each, []])));
      domains.get(name)!.get(kind)!.push(node);
    }
  }
  const places = (part: Domain): number =>
    tied.reduce((sum, kind) => sum + placesFor(kind, part.get(kind)!, free, cluster), 0);
  const parts = [...domains.values()]
    .filter((part) => mayPack(part, free, cluster))
    .map((part) => ({ domain: new Map([...whole, ...part]), places: places(part) }))
    .sort((a, b) => b.places - a.places)
    .map(({ domain }) => domain);
  return tie!.anyOf && (parts.length > 0 || mayPair(whole, tie!, free, cluster)) ? [whole, ...parts] : parts;
}

/** False only if some member fits in no domain together with any of those that it needs. */
function mayPair(whole: Domain, { anyOf, ...strict }: Tie, free: Free, cluster: Cluster): boolean {
  const oneOfEach = (test: (task: Task) => boolean) =>
    [...whole].flatMap(([kind, nodes]) => (kind.some(test) ? [[[kind.find(test)!], nodes] as const] : []));
  const leaders = oneOfEach((task) => anyOf!.has(task));
  const followers = oneOfEach((task) => strict.members.has(task) && !anyOf!.has(task));
  return (
    leaders.length * followers.length > MAX_PAIRS ||
    followers.every((follower) =>
      leaders.some((leader) => domainsOf(new Map([leader, follower]), strict, free, cluster).length > 0),
    )
  );
}

/** Puts a member after those that it has affinity to. It returns `tasks` itself if none needs another. */
export function leadersFirst(tasks: readonly Task[], cluster: Cluster): readonly Task[] {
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
function affinityTie(tasks: readonly Task[], cluster: Cluster, alone: boolean): Tie | undefined {
  for (const terms of new Set(tasks.map(termsOf))) {
    const [first] = terms?.near ?? [];
    if (!first || !(alone || cluster.tally(PodCounts).of(first).empty)) continue;
    const selected = tasks.filter((task) => first.selects(task, cluster));
    if (selected.length === 0) continue;
    const carries = (task: Task): boolean => termsOf(task)?.near[0]?.id === first.id;
    return {
      members: new Set([...selected, ...tasks.filter(carries)]),
      // A selected pod without the term can go anywhere, and others need only one of several.
      anyOf: selected.length > 1 && !selected.every(carries) ? new Set(selected) : undefined,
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
