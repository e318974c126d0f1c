/** Figures of all nodes in flat arrays, by index. A pass over these is far faster than one over the nodes. */
import type { NodeInfo } from '../model/node.ts';
import type { Nodes } from '../model/nodes.ts';

/** At 10,000 nodes, an array takes 80 KiB. */
const MAX_KEPT = 256;

export type Meters = Record<'used' | 'offered' | 'unsized', Float64Array>;

/** Valid for one layout of the nodes. */
export class Columns {
  readonly #nodes: Nodes;
  /** The one used longest ago comes first. */
  readonly #kept = new Map<string, { columns: unknown; seen: number }>();

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
  }

  /** `read` may look at that node and its pods alone, and equal keys must read alike. */
  of(key: string, read: (node: NodeInfo) => number): Float64Array {
    const [values, outdated] = this.#take(`of ${key}`, (size) => new Float64Array(size));
    for (const node of outdated) values[node.index] = read(node);
    return values;
  }

  meters(resource: string): Meters {
    const [meters, outdated] = this.#take(`meters ${resource}`, (size) => ({
      used: new Float64Array(size),
      offered: new Float64Array(size),
      unsized: new Float64Array(size),
    }));
    for (const node of outdated) {
      const { used, offered, unsized } = node.meter(resource);
      meters.used[node.index] = used;
      meters.offered[node.index] = offered;
      meters.unsized[node.index] = unsized;
    }
    return meters;
  }

  #take<T>(key: string, make: (size: number) => T): [T, outdated: readonly NodeInfo[]] {
    const nodes = this.#nodes;
    const kept = this.#kept.get(key);
    const columns = (kept?.columns ?? make(nodes.list.length)) as T;
    this.#kept.delete(key);
    if (this.#kept.size >= MAX_KEPT) this.#kept.delete(this.#kept.keys().next().value!);
    this.#kept.set(key, { columns, seen: nodes.position });
    return [columns, kept ? nodes.changedSince(kept.seen) : nodes.list];
  }
}
