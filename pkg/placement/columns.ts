/** Figures of all nodes in flat arrays, by index. A pass over these is far faster than one over the nodes. */
import QuickLRU from 'quick-lru';
import type { NodeInfo } from '../model/node.ts';
import type { Nodes } from '../model/nodes.ts';

/** A table of arrays keeps this many, or up to twice as many. At 10,000 nodes, one takes 80 KiB. */
export const KEPT_ARRAYS = 256;

interface Column {
  readonly values: Float64Array;
  /** False only if every value is zero. */
  matters: boolean;
}

export interface Meters extends Readonly<Record<'used' | 'offered' | 'unsized', Float64Array>> {
  /** Every node has at least this much free. */
  headroom: number;
  /** @internal False only if every value of `unsized` is zero. */
  hasUnsized: boolean;
}

/** Valid for one layout of the nodes. */
export class Columns {
  /** @internal A place for each node, for one scorer at a time. */
  readonly scratch: Float64Array;
  readonly #nodes: Nodes;
  readonly #kept = new QuickLRU<string, { columns: unknown; seen: number }>({ maxSize: KEPT_ARRAYS });

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
    this.scratch = new Float64Array(nodes.list.length);
  }

  /** `read` may look at that node and its pods alone, and equal keys must read alike. */
  of(key: string, read: (node: NodeInfo) => number): Readonly<Column> {
    const [column, outdated] = this.#take<Column>(`of ${key}`, (size) => ({
      values: new Float64Array(size),
      matters: false,
    }));
    for (const node of outdated) {
      const value = read(node);
      column.values[node.index] = value;
      column.matters ||= value !== 0;
    }
    return column;
  }

  meters(resource: string): Readonly<Meters> {
    const [meters, outdated] = this.#take<Meters>(`meters ${resource}`, (size) => ({
      used: new Float64Array(size),
      offered: new Float64Array(size),
      unsized: new Float64Array(size),
      headroom: Infinity,
      hasUnsized: false,
    }));
    for (const node of outdated) {
      const { used, offered, unsized } = node.meter(resource);
      meters.used[node.index] = used;
      meters.offered[node.index] = offered;
      meters.unsized[node.index] = unsized;
      meters.headroom = Math.min(meters.headroom, offered - used);
      meters.hasUnsized ||= unsized > 0;
    }
    return meters;
  }

  #take<T>(key: string, make: (size: number) => T): [T, outdated: readonly NodeInfo[]] {
    const nodes = this.#nodes;
    const kept = this.#kept.get(key);
    const columns = (kept?.columns ?? make(nodes.list.length)) as T;
    this.#kept.set(key, { columns, seen: nodes.position });
    return [columns, kept ? nodes.changedSince(kept.seen) : nodes.list];
  }
}
