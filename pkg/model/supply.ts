/** What a set of nodes offers to Rota's pods, and how much of that is taken. */
import { type Amounts, excess, NOTHING, Total } from './amounts.ts';
import type { Flavors } from './flavors.ts';
import type { NodeInfo } from './node.ts';
import type { Task } from './task.ts';

/** The resources of a node that no pod placed there is charged. It must depend on the Node object alone. */
export type Withheld = (node: NodeInfo) => readonly string[] | undefined;

export class Supply {
  /** What Ready, schedulable nodes offer, and what Rota's pods still use beyond that. */
  readonly capacity = new Total();
  /** The part of `capacity` that pods take, those of other schedulers too. */
  readonly used = new Total();
  /** @internal The part of `used` that pods of other schedulers take. */
  readonly foreign = new Total();

  /** How many schedulable nodes reach each set of devices. It counts once. */
  readonly #reaching = new Map<Amounts, number>();

  /** @internal */
  readonly flavors: Flavors | undefined;

  constructor(
    readonly withheld?: Withheld,
    flavors?: Flavors,
  ) {
    this.flavors = flavors;
  }

  /** @internal These amounts, with what they count as under the node's model. */
  onModel(node: NodeInfo, amounts: Amounts): Amounts {
    return this.flavors?.isAskedBy(amounts) ? this.flavors.on(this.flavors.modelOf(node), amounts) : amounts;
  }

  countNode(node: NodeInfo, sign: 1 | -1): void {
    this.capacity.add(this.#offered(node, this.onModel(node, node.allocatable)), sign);
    for (const set of node.schedulable ? node.deviceSets : []) {
      const before = this.#reaching.get(set) ?? 0;
      if (before + sign > 0) this.#reaching.set(set, before + sign);
      else this.#reaching.delete(set);
      if (before === 0 || before + sign === 0) this.capacity.add(set, sign);
    }
  }

  countTask({ job, assignment }: Task, node: NodeInfo, sign: 1 | -1): void {
    const { charge } = assignment!;
    const offered = this.#offered(node, charge);
    for (const { lost } of assignment!.devices ?? [])
      if (lost) this.capacity.add(this.#offered(node, lost), sign);
    this.used.add(job ? charge : offered, sign);
    if (!job) this.foreign.add(offered, sign);
    else if (offered !== charge) this.capacity.add(excess(charge, offered), sign);
  }

  #offered(node: NodeInfo, amounts: Amounts): Amounts {
    if (!node.schedulable) return NOTHING;
    const withheld = this.withheld?.(node);
    return withheld ? new Map([...amounts].filter(([resource]) => !withheld.includes(resource))) : amounts;
  }
}
