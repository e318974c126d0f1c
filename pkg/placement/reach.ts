/** The nodes that no running or waiting pod of Rota may use, such as tainted control planes. Their room is not shared out. */
import { Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { allowedBy, type Filter } from './rules.ts';

/** With more distinct sets of rules than this, every node counts as within reach. */
const MAX_RULE_SETS = 256;

export class Reach {
  /** For one epoch, since a rule about devices holds what the nodes had then. */
  #known = new WeakMap<Shape, readonly [key: string, rules: Filter[]]>();
  #keys = new Set<string>();
  #versions = { shapes: -1, epoch: -1 };
  #outside: NodeInfo[] = [];

  constructor(
    readonly cluster: Cluster,
    readonly filtersOf: (shape: Shape) => Filter[],
  ) {}

  /** Follows the pods and nodes that exist. True if other nodes are within reach now. */
  update(): boolean {
    const { liveShapes: shapes, wakeups, nodes } = this.cluster;
    const before = this.#versions;
    if (before.shapes === shapes.version && before.epoch === wakeups.epoch) return false;
    if (before.epoch !== wakeups.epoch) this.#known = new WeakMap();
    this.#versions = { shapes: shapes.version, epoch: wakeups.epoch };
    const sets = new Map([...shapes.keys()].map((shape) => this.#rulesOf(shape)));
    const isSame = sets.size === this.#keys.size && [...this.#keys].every((key) => sets.has(key));
    if (isSame && before.epoch === wakeups.epoch) return false;
    this.#keys = new Set(sets.keys());
    const rules = [...sets.values()].sort((a, b) => a.length - b.length);
    const isOutside = (node: NodeInfo): boolean => !rules.some((each) => allowedBy(each, node));
    const outside = this.#outside;
    this.#outside = sets.size === 0 || sets.size > MAX_RULE_SETS ? [] : nodes.list.filter(isOutside);
    return outside.length !== this.#outside.length || outside.some((node, i) => node !== this.#outside[i]);
  }

  /** The part of the cluster's capacity that is free, and out of reach. */
  readonly idle = (): Total => {
    const idle = new Total();
    for (const node of this.#outside) {
      const withheld = this.cluster.supply.withheld?.(node);
      for (const resource of node.schedulable ? node.allocatable.keys() : [])
        if (!withheld?.includes(resource))
          idle.set(resource, idle.of(resource) + Math.max(0, node.meter(resource).free));
    }
    return idle;
  };

  /** Those that read the Node object alone. */
  #rulesOf(shape: Shape): readonly [string, Filter[]] {
    if (!this.#known.has(shape)) {
      const rules = this.filtersOf(shape).filter(({ mask }) => mask);
      this.#known.set(shape, [rules.map(({ mask }) => mask).join('\n'), rules]);
    }
    return this.#known.get(shape)!;
  }
}
