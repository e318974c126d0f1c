/** The GPUs that pods are confined to: by their resource, node selector, affinity, tolerations or card type. */
import { type GpuAsk, gpuResourceOf, gpusOn } from '../../model/gpus.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Nodes } from '../../model/nodes.ts';
import type { Shape } from '../../model/shape.ts';
import { allowedBy, type Filter } from '../../placement/rules.ts';
import { isAllowed } from '../deviceshare/fit.ts';

export const MOST_SCARCITY = 16;

export class Pin {
  readonly #nodes: Nodes;
  readonly #allows: (node: NodeInfo) => boolean;
  #layout = -1;
  #allowed = new Uint8Array();
  #scarcity = 0;

  constructor(
    readonly key: string,
    nodes: Nodes,
    allows: (node: NodeInfo) => boolean,
  ) {
    this.#nodes = nodes;
    this.#allows = allows;
  }

  /** 1 for each node that the pods may use, by index. */
  get allowed(): Uint8Array {
    this.#survey();
    return this.#allowed;
  }

  /** 1 if the pods may use every GPU, 4 if a quarter of them, and 0 if none. */
  get scarcity(): number {
    this.#survey();
    return this.#scarcity;
  }

  #survey(): void {
    const { layout, list } = this.#nodes;
    if (this.#layout === layout) return;
    this.#layout = layout;
    this.#allowed = new Uint8Array(list.length);
    let [all, own] = [0, 0];
    for (const node of list) {
      const gpus = node.schedulable ? gpusOn(node) : 0;
      all += gpus;
      if (gpus === 0 || !this.#allows(node)) continue;
      own += gpus;
      this.#allowed[node.index] = 1;
    }
    this.#scarcity = own > 0 ? Math.min(MOST_SCARCITY, all / own) : 0;
  }
}

export class Pins {
  readonly #known = new Map<string, Pin>();

  constructor(
    readonly nodes: Nodes,
    readonly filtersOf: (shape: Shape) => readonly Filter[],
  ) {}

  of(shape: Shape, { resource }: GpuAsk): Pin {
    const wish = shape.cards;
    // The filters of a pod with cards depend on the size of its part, so they are asked for as if it had none.
    const filters = this.filtersOf({ ...shape, cards: undefined }).filter(({ mask }) => mask !== undefined);
    const lists = wish && [wish.useTypes, wish.shunTypes, wish.useIds, wish.shunIds];
    const key = JSON.stringify([resource, filters.map(({ mask }) => mask), lists]);
    const hasGpus = (node: NodeInfo): boolean =>
      wish ? node.cards.some(({ spec }) => isAllowed(spec, wish)) : gpuResourceOf(node) === resource;
    if (!this.#known.has(key))
      this.#known.set(key, new Pin(key, this.nodes, (node) => hasGpus(node) && allowedBy(filters, node)));
    return this.#known.get(key)!;
  }
}
