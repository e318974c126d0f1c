/** How many pods of one shape each domain has room for. The counts are upper bounds: only placement proves room. */
import QuickLRU from 'quick-lru';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import {
  FREE_IF_EMPTY,
  FREE_NOW,
  type Free,
  isOnePerNode,
  type Kind,
  kindsOf,
  placesWithDevices,
} from '../placement/counting.ts';
import { wantsDevices } from '../placement/devices.ts';
import type { Ranking } from '../placement/ranking.ts';
import { allowedBy, EXCLUDED } from '../placement/rules.ts';
import { topologyOf } from '../topology/of-cluster.ts';
import { Sums } from '../topology/sums.ts';
import type { Topology } from '../topology/tree.ts';
import { freeWith, type Room } from './room.ts';
import type { Session } from './session.ts';

/** Counts outlast sessions for so many shapes. */
const KEPT_SHAPES = 256;
/** Units of work for counting one node: as it is, and without the pods that could go. */
const [NODE_COST, CLEARED_NODE_COST] = [4, 30];

const kept = new WeakMap<Topology, QuickLRU<Ranking, Map<string, Sums>>>();

/** Each getter gives the counts by the index of a domain. */
export class Places {
  readonly task: Task;
  readonly #session: Session;
  readonly #topology: Topology;
  readonly #ranking: Ranking;
  readonly #perNode: number;
  #exact: Sums | undefined;
  #cleared: Sums | undefined;

  constructor(
    session: Session,
    pods: Kind,
    readonly room: Room | undefined,
  ) {
    this.task = pods[0]!;
    this.#session = session;
    this.#topology = topologyOf(session.cluster);
    this.#ranking = session.search(this.task).ranking;
    const isUniform =
      this.task.shape.hostPorts.length > 0 || (!!this.task.peers && kindsOf(pods).length === 1);
    this.#perNode = isUniform && isOnePerNode(pods, session.cluster) ? 1 : Infinity;
  }

  /** With nothing running. */
  get ifEmpty(): Float64Array {
    const { mask } = this.#ranking;
    return this.#kept(
      'empty',
      placesBy(this.#session.cluster, this.task, mask, this.#perNode, FREE_IF_EMPTY),
    ).current(this.#spend);
  }

  /** Beside what runs, and what is reserved for others. */
  get now(): Float64Array {
    const { cluster } = this.#session;
    if (wantsDevices(this.task, cluster)) {
      // Devices are not in a node's meters, so each node is asked whether it has any left.
      const search = this.#session.search(this.task);
      const isSure = !this.task.peers;
      this.#exact ??= this.#sums((node) => (isSure && !search.fits(node) ? 0 : this.nowOn(node)));
      return this.#exact.current(this.#spend);
    }
    const { mask, rules } = this.#ranking;
    const sums = this.#kept(
      'now',
      placesBy(
        cluster,
        this.task,
        mask,
        this.#perNode,
        FREE_NOW,
        rules.filters.filter((each) => !each.mask),
      ),
    );
    const counts = sums.current(this.#spend);
    if (cluster.reserved.size === 0) return counts;
    const nodes = new Set([...cluster.reserved].map(({ node }) => node));
    this.#spend(nodes.size);
    return sums.except(nodes, (node) => Math.min(sums.measure(node), this.nowOn(node)));
  }

  /** With the room made that can be. */
  get cleared(): Float64Array {
    this.#cleared ??= this.#sums((node) => this.clearedOn(node));
    return this.#cleared.current((nodes) => this.#session.spend(CLEARED_NODE_COST * nodes));
  }

  nowOn(node: NodeInfo): number {
    return this.#on(node, FREE_NOW);
  }

  clearedOn(node: NodeInfo): number {
    return this.#on(node, freeWith(this.room));
  }

  /** What the node lacks for so many of the pods. */
  lackOn(node: NodeInfo, count: number): Map<string, number> {
    const free = this.#session.fit(this.task).besideReserved(FREE_NOW);
    const lack = [...this.task.shape.requests].map(
      ([resource, amount]) => [resource, count * amount - free(node, resource)] as const,
    );
    return new Map(lack.filter(([, missing]) => missing > 0));
  }

  #on(node: NodeInfo, free: Free): number {
    const left = node.reserved.size > 0 ? this.#session.fit(this.task).besideReserved(free) : free;
    return placesBy(this.#session.cluster, this.task, this.#ranking.mask, this.#perNode, left)(node);
  }

  readonly #spend = (nodes: number): void => this.#session.spend(NODE_COST * nodes);

  #sums(measure: (node: NodeInfo) => number): Sums {
    return new Sums(this.#topology, this.#session.cluster.nodes, measure);
  }

  #kept(name: string, measure: (node: NodeInfo) => number): Sums {
    const shapes =
      kept.get(this.#topology) ?? new QuickLRU<Ranking, Map<string, Sums>>({ maxSize: KEPT_SHAPES });
    kept.set(this.#topology, shapes);
    const known = shapes.get(this.#ranking) ?? new Map<string, Sums>();
    const key = name + this.#perNode;
    if (!known.has(key)) shapes.set(this.#ranking, known.set(key, this.#sums(measure)));
    return known.get(key)!;
  }
}

/** The result holds on to no session and no pod, so it can be kept. */
function placesBy(
  cluster: Cluster,
  { shape }: Task,
  mask: Float64Array,
  perNode: number,
  free: Free,
  filters: Ranking['rules']['filters'] = [],
) {
  return (node: NodeInfo): number => {
    if ((mask[node.index] ?? EXCLUDED) === EXCLUDED) return 0;
    const places = Math.min(perNode, placesWithDevices(node, shape, free, cluster));
    return places > 0 && allowedBy(filters, node) ? places : 0;
  };
}
