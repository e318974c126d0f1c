/** What follows from the Queue objects alone. It is built again when one changes. */
import { ROOT_QUEUE } from '../api/names.ts';
import { describeAmount } from '../api/quantity.ts';
import { type Amounts, atLeast, NOTHING, Total } from '../model/amounts.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Queues } from '../model/queues.ts';

export interface Branch {
  /** Undefined for the root, which need not exist as an object. */
  readonly queue: QueueInfo | undefined;
  readonly parent: Branch | undefined;
  /** Itself, then its ancestors, without the root. */
  readonly path: readonly Branch[];
  readonly children: Branch[];
  /** What its children are guaranteed, together. */
  readonly granted: Total;
  /** Its own guarantee, or `granted` where that is more. */
  guarantee: Amounts;
  /** A resource that only a sibling names is 0 here. */
  deserved: Amounts;
}

/** Why the queue has no path to the root. */
function breakAbove({ path, tooDeep }: QueueInfo): string | undefined {
  if (tooDeep) return tooDeep;
  const last = path.at(-1)!;
  const parent = last.object?.spec?.parent || ROOT_QUEUE;
  if (last.name === ROOT_QUEUE || parent === ROOT_QUEUE) return undefined;
  const names = path.map(({ name }) => name);
  return names.includes(parent)
    ? `its parents form a cycle (${[...names.slice(0, 8), parent].join(' → ')})`
    : `the parent "${parent}" of queue "${last.name}" does not exist`;
}

export class Tree {
  readonly version: number;
  readonly root: Branch = newBranch(undefined, undefined);
  readonly branches = new Map<QueueInfo, Branch>();
  /** Queues that are cut off from the root, and why. */
  readonly broken = new Map<QueueInfo, string>();
  /** Parents that promise their children more than they have themselves. */
  readonly overpromised = new Map<QueueInfo, string>();

  constructor(queues: Queues) {
    this.version = queues.version;
    for (const queue of queues.list.toSorted((a, b) => a.path.length - b.path.length)) {
      const problem = breakAbove(queue);
      if (problem) this.broken.set(queue, problem);
      if (problem || queue.name === ROOT_QUEUE) continue;
      const parent = this.branches.get(queue.path[1]!) ?? this.root;
      this.branches.set(queue, newBranch(queue, parent));
    }
    for (const branch of [...[...this.branches.values()].reverse(), this.root]) this.#sum(branch);
  }

  /** Its children have been summed already. */
  #sum(branch: Branch): void {
    const { queue, children, granted } = branch;
    const deserved = new Total();
    for (const child of children) {
      granted.add(child.guarantee);
      deserved.add(child.queue!.deserved);
    }
    const zeros = [...deserved.keys()].map((resource) => [resource, 0] as const);
    for (const child of children) {
      const own = child.queue!.deserved;
      child.deserved = zeros.every(([resource]) => own.has(resource)) ? own : new Map([...zeros, ...own]);
    }
    if (!queue) return;
    branch.guarantee = atLeast(queue.guarantee, granted);
    for (const [field, sum] of [['deserved', deserved] as const, ['guarantee', granted] as const]) {
      for (const [resource, own] of queue[field]) {
        if (sum.of(resource) <= own) continue;
        const [wanted, has] = [sum.of(resource), own].map((amount) => describeAmount(resource, amount));
        this.overpromised.set(
          queue,
          `its children's ${field} ${resource} adds up to ${wanted}; its own is ${has}`,
        );
      }
    }
  }
}

const trees = new WeakMap<Queues, Tree>();

export function treeOf({ cluster: { queues } }: { cluster: { queues: Queues } }): Tree {
  if (trees.get(queues)?.version !== queues.version) trees.set(queues, new Tree(queues));
  return trees.get(queues)!;
}

function newBranch(queue: QueueInfo | undefined, parent: Branch | undefined): Branch {
  const path: Branch[] = [];
  const branch = {
    queue,
    parent,
    path,
    children: [],
    granted: new Total(),
    guarantee: NOTHING,
    deserved: NOTHING,
  };
  if (parent) path.push(branch, ...parent.path);
  parent?.children.push(branch);
  return branch;
}
