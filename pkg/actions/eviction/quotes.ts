/** The prices of nodes from earlier plans of one pass, so that a run of preemptors that are alike prices each node once. */
import { type Amounts, sameAmounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';

interface Quote {
  readonly changedAt: number;
  readonly shape: Shape;
  readonly lack: Amounts;
  readonly price: number[] | undefined;
}

/** A quote may be too low, as when a disruption budget has been spent since. It is never too high. */
export class Quotes {
  readonly #known = new Map<NodeInfo, Quote>();
  #key: string | undefined;

  /** Begins a plan. Those with the same key share their quotes, and one without has none. */
  for(key: string | undefined): Quotes | undefined {
    if (key !== this.#key) this.#known.clear();
    this.#key = key;
    return key === undefined ? undefined : this;
  }

  get(node: NodeInfo, shape: Shape, lack: Amounts): number[] | undefined {
    const quote = this.#known.get(node);
    const holds =
      quote?.changedAt === node.changedAt && quote.shape === shape && sameAmounts(quote.lack, lack);
    return holds ? quote.price : undefined;
  }

  set(node: NodeInfo, shape: Shape, lack: Amounts, price: number[] | undefined): void {
    this.#known.set(node, { changedAt: node.changedAt, shape, lack, price });
  }

  /** A job that has lost pods is cheaper to stop, on each of its nodes. */
  forgetNodesOf({ tasks }: Job): void {
    for (const { node } of tasks) if (node) this.#known.delete(node);
  }
}
