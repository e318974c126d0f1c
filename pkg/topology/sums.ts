/** A number for each node, summed for each domain. The sums catch up from the journal of changed nodes. */
import type { NodeInfo } from '../model/node.ts';
import type { Nodes } from '../model/nodes.ts';
import type { Topology } from './tree.ts';

/** Valid for one layout of nodes. */
export class Sums {
  /** By the index of a node. */
  readonly #values: Float64Array;
  readonly #sums: Float64Array;
  #seen: number | undefined;

  constructor(
    readonly topology: Topology,
    readonly nodes: Nodes,
    readonly measure: (node: NodeInfo) => number,
  ) {
    this.#values = new Float64Array(nodes.list.length);
    this.#sums = new Float64Array(topology.domains.length);
  }

  /** The sums as they are now, by the index of a domain. `spend` is told how many nodes were looked at. */
  current(spend?: (nodes: number) => void): Float64Array {
    const { nodes } = this;
    if (this.#seen === nodes.position) return this.#sums;
    const changed = this.#seen === undefined ? nodes.list : nodes.changedSince(this.#seen);
    for (const node of changed) {
      const value = this.measure(node);
      this.#shift(this.#sums, node, value);
      this.#values[node.index] = value;
    }
    this.#seen = nodes.position;
    spend?.(changed.length);
    return this.#sums;
  }

  /** A copy of `current`, with other values for a few nodes. */
  except(nodes: Iterable<NodeInfo>, other: (node: NodeInfo) => number): Float64Array {
    const sums = this.current().slice();
    for (const node of nodes) this.#shift(sums, node, other(node));
    return sums;
  }

  #shift(sums: Float64Array, node: NodeInfo, value: number): void {
    const change = value - this.#values[node.index]!;
    if (change) for (const { index } of this.topology.around(node)) sums[index]! += change;
  }
}
