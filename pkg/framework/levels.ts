/** A gang as a tree of levels, and which domains have room for each, by counting. */
import { isHard, type NetworkTopology, TOPOLOGY_PLUGIN } from '../api/topology.ts';
import { dominantShare } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Subgroup } from '../model/subgroups.ts';
import { isActive, type Task } from '../model/task.ts';
import { groupBy } from '../placement/buckets.ts';
import { FREE_IF_EMPTY, type Kind, kindsOf } from '../placement/counting.ts';
import { mayPack } from '../placement/packing.ts';
import { topologyOf } from '../topology/of-cluster.ts';
import { byRank } from '../topology/ranks.ts';
import type { Domain, Topology } from '../topology/tree.ts';
import { exceedsModels } from './models.ts';
import { Places } from './places.ts';
import type { Room } from './room.ts';
import type { Session } from './session.ts';

/** What counts as free: a getter of `Places`. */
export type When = 'now' | 'cleared' | 'ifEmpty';

/** Pods of one shape. */
export interface Batch {
  readonly places: Places;
  readonly pods: readonly Task[];
}

/** Subgroups that are alike and free to go anywhere. Each takes `size` places in one of the `allowed` domains. */
interface Series {
  readonly places: Places;
  readonly size: number;
  readonly allowed: ReadonlySet<Domain>;
  readonly parts: Level[];
}

/** What a domain must have room for: so many pods of a batch, or so many subgroups of a series. */
export interface Need {
  readonly count: number;
  readonly batch?: Batch;
  readonly series?: Series;
  /** By the index of a domain. */
  readonly room: Float64Array;
}

export const hasTopology = ({ topology, subgroups }: Job): boolean =>
  !!topology || !!subgroups?.policies.some((policy) => policy.topology);

export const rulesOf = ({ topology, subgroups }: Job): NetworkTopology[] =>
  [topology, ...(subgroups?.policies ?? []).map((policy) => policy.topology)].filter((rule) => !!rule);

/** The gang, or one of its subgroups that has a topology of its own. */
export class Level {
  /** The domains that its rule allows. Without a rule, it has no domain of its own. */
  readonly allowed: ReadonlySet<Domain>;
  /** Its pods by shape, the batch that takes the most first. */
  readonly batches: Batch[];
  /** Its pods that are in none of its parts. */
  readonly loose: readonly Task[];
  readonly #series: Series[];

  constructor(
    readonly topology: Topology,
    readonly rule: NetworkTopology | undefined,
    /** The pods to place, by rank. */
    readonly pods: readonly Task[],
    /** Its members on nodes, which tie it to their domain. */
    readonly placed: readonly Task[],
    batchOf: (pods: Task[]) => Batch & { size: number },
    readonly parts: readonly Level[] = [],
    readonly subgroup?: Subgroup,
  ) {
    this.allowed = rule ? topology.allowedBy(isHard(rule) ? rule : undefined) : new Set([topology.root]);
    this.batches = [...groupBy(pods, (task) => task.shape).values()]
      .map(batchOf)
      .sort((a, b) => b.size - a.size);
    const inParts = new Set(parts.flatMap((part) => part.pods));
    this.loose = parts.length > 0 ? pods.filter((task) => !inParts.has(task)) : pods;
    const alike = groupBy(
      parts.filter((part) => part.placed.length === 0),
      ({ subgroup, main }) =>
        `${subgroup!.policy.name} ${main.pods.length} ${this.batches.findIndex(({ places }) => places === main.places)}`,
    );
    this.#series = [...alike.values()]
      .map((each) => ({
        places: each[0]!.main.places,
        size: each[0]!.main.pods.length,
        allowed: each[0]!.allowed,
        parts: each,
      }))
      .sort((a, b) => b.size * b.parts.length - a.size * a.parts.length);
  }

  get main(): Batch {
    return this.batches[0]!;
  }

  /** The first is the one by which domains are compared. */
  needs(when: When): Need[] {
    return [
      ...this.#series.map((series) => ({
        count: series.parts.length,
        series,
        room: this.#roomFor(series, when),
      })),
      ...this.batches.map((batch) => ({ count: batch.pods.length, batch, room: batch.places[when] })),
    ];
  }

  /** Its allowed domains, inside another, that hold all of its members on nodes. */
  domains(within: Domain): Domain[] {
    const nodes = [...new Set(this.placed.map((task) => task.node!))];
    const all =
      nodes.length > 0
        ? this.topology.around(nodes[0]!)
        : within.parent
          ? subtree(within)
          : this.topology.domains;
    return all.filter(
      (domain) =>
        this.allowed.has(domain) &&
        (nodes.length === 0 || (nodes.every((node) => domain.has(node)) && isInside(domain, within))),
    );
  }

  #roomFor({ places, size, allowed }: Series, when: When): Float64Array {
    const counts = places[when];
    const room = new Float64Array(counts.length);
    for (const domain of this.topology.domains) {
      if (allowed.has(domain)) room[domain.index] = Math.floor(counts[domain.index]! / size);
      if (domain.parent) room[domain.parent.index]! += room[domain.index]!;
    }
    return room;
  }
}

const subtree = (domain: Domain): Domain[] => [...domain.children.flatMap(subtree), domain];

export const isInside = (domain: Domain, outer: Domain): boolean =>
  !outer.parent || domain.path.includes(outer);

export const meets = (domain: Domain, needs: readonly Need[]): boolean =>
  needs.every(({ count, room }) => room[domain.index]! >= count);

/** The levels of these pending pods of a job. Undefined if the network has no say in where they go. */
export function levelsOf(
  session: Session,
  job: Job,
  tasks: readonly Task[],
  { room, alone }: { room?: Room; alone?: boolean } = {},
): Level | undefined {
  const { cluster, tiers } = session;
  if (tasks.length === 0 || !hasTopology(job) || !tiers.has(TOPOLOGY_PLUGIN)) return undefined;
  const topology = topologyOf(cluster);
  if (topology.flat) return undefined;
  const pods = tasks.toSorted(byRank);
  const places = new Map<Shape, Places>();
  for (const [shape, alike] of groupBy(pods, (task) => task.shape))
    places.set(shape, new Places(session, alike, room));
  const batchOf = (alike: Task[]) => ({
    places: places.get(alike[0]!.shape)!,
    pods: alike,
    size: alike.length * dominantShare(alike[0]!.shape.requests, cluster.capacity),
  });
  // A pod whose node has been deleted ties nobody.
  const placed = (members: Iterable<Task>): Task[] =>
    alone || job.active === 0 ? [] : [...members].filter((task) => isActive(task) && task.node!.uid);
  const parts = [...groupBy(pods, (task) => job.subgroups?.of(task))].flatMap(([subgroup, own]) =>
    subgroup?.policy.topology
      ? [new Level(topology, subgroup.policy.topology, own, placed(subgroup.tasks), batchOf, [], subgroup)]
      : [],
  );
  session.spend(20 * pods.length + (job.active > 0 ? job.tasks.size : 0));
  if (!job.topology && parts.length === 0) return undefined;
  return new Level(topology, job.topology, pods, job.topology ? placed(job.tasks) : [], batchOf, parts);
}

/** Whether the rules between members could be met on these nodes. */
type MayMeet = (nodesOf: ReadonlyMap<Kind, readonly NodeInfo[]>) => boolean;

/** Needs count each shape by itself, though pods of several may want the same nodes. */
function mayShare(session: Session, { batches, pods }: Level, { nodes }: Domain, mayMeet?: MayMeet): boolean {
  if (batches.length === 1 && !mayMeet) return true;
  session.spend(batches.length * nodes.length);
  const nodesFor = ([task]: Kind) => {
    const search = session.search(task!);
    return nodes.filter((node) => search.isEligible(node));
  };
  const nodesOf = new Map(kindsOf(pods).map((kind) => [kind, nodesFor(kind)]));
  return mayPack(nodesOf, FREE_IF_EMPTY, session.cluster) && (mayMeet?.(nodesOf) ?? true);
}

/** False only if no domain could hold these pods, even with nothing running. `mayMeet` is asked about the whole gang. */
export function fitsSomeDomain(
  session: Session,
  job: Job,
  tasks: readonly Task[],
  mayMeet?: MayMeet,
): boolean {
  const gang = levelsOf(session, job, tasks, { alone: true });
  const fits = (level: Level): boolean => {
    const needs = level.needs('ifEmpty');
    // The cluster as a whole is judged by the caller.
    const mayHold = (domain: Domain): boolean =>
      !domain.parent ||
      (mayShare(session, level, domain, level === gang ? mayMeet : undefined) &&
        !exceedsModels(session, job, level.pods, domain.nodes));
    for (const domain of level.allowed) if (meets(domain, needs) && mayHold(domain)) return true;
    return false;
  };
  return !gang || (fits(gang) && gang.parts.every(fits));
}

/** How many pods like these the largest domain within the gang's hard limit could hold. */
export function mostInOneDomain(session: Session, job: Job, pods: readonly Task[]): number {
  const gang = isHard(job.topology) ? levelsOf(session, job, pods, { alone: true }) : undefined;
  if (!gang) return Infinity;
  const counts = gang.main.places.ifEmpty;
  return [...gang.allowed].reduce((most, { index }) => Math.max(most, counts[index]!), 0);
}
