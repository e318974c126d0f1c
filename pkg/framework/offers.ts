/** The nodes on which room could be made for pods that are alike, the cheapest to clear first. */
import TinyQueue from 'tinyqueue';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import type { Filter } from '../placement/rules.ts';
import { compareItems, type Room } from './room.ts';
import type { Session } from './session.ts';

/** Nodes are compared this many at a time, those that lack least first. */
const BATCH = 200;

type IsOpen = (node: NodeInfo) => boolean;

/** A priority queue of nodes, of which some can be set aside for a time. */
class Line<Entry extends { node: NodeInfo }> {
  open: TinyQueue<Entry>;
  #closed: Entry[] = [];
  readonly #compare: (a: Entry, b: Entry) => number;

  constructor(entries: Entry[], compare: (a: Entry, b: Entry) => number) {
    this.#compare = (a, b) => compare(a, b) || a.node.index - b.node.index;
    this.open = new TinyQueue(entries, this.#compare);
  }

  /** Returns how many nodes it has looked at. */
  divide(isOpen: IsOpen | undefined): number {
    if (!isOpen && this.#closed.length === 0) return 0;
    const [open, closed]: [Entry[], Entry[]] = [[], []];
    for (const entry of [...this.open.data, ...this.#closed])
      (isOpen?.(entry.node) === false ? closed : open).push(entry);
    [this.open, this.#closed] = [new TinyQueue(open, this.#compare), closed];
    return open.length + closed.length;
  }
}

export class Offers {
  readonly #session: Session;
  readonly #room: Room;
  readonly #unpriced: Line<{ node: NodeInfo; shortfall: number }>;
  readonly #priced = new Line<{ node: NodeInfo; price: readonly number[]; isQuote: boolean }>([], (a, b) =>
    compareItems(a.price, b.price),
  );
  /** It is offered again, at its new price. */
  #served: NodeInfo | undefined;

  constructor(
    session: Session,
    readonly task: Task,
    room: Room,
    within?: Filter,
  ) {
    this.#session = session;
    this.#room = room;
    const shortfall = (node: NodeInfo): number => {
      let most = 0;
      for (const [resource, amount] of task.shape.requests)
        most = Math.max(most, 1 - node.meter(resource).free / amount);
      return most;
    };
    const eligible = session.search(task, within).eligible();
    session.spend(5 * eligible.length);
    this.#unpriced = new Line(
      eligible.map((node) => ({ node, shortfall: shortfall(node) })),
      (a, b) => a.shortfall - b.shortfall,
    );
  }

  /** For one pod, which takes the last node that it asks for. The others that it saw are not offered again. */
  *to(member: Task, scope: Filter | undefined): Generator<NodeInfo> {
    if (this.#served) this.#offer(this.#served, false);
    const byRules = this.#session.fit(member).openNodes(this.#room.mayGo);
    const isOpen = scope ? (node: NodeInfo) => scope.allows(node) && (byRules?.(node) ?? true) : byRules;
    this.#session.spend(this.#unpriced.divide(isOpen) + this.#priced.divide(isOpen));
    const [unpriced, priced] = [this.#unpriced.open, this.#priced.open];
    for (;;) {
      while (priced.length < BATCH && unpriced.length > 0) this.#offer(unpriced.pop()!.node, true);
      const cheapest = priced.pop();
      this.#served = cheapest?.node;
      if (!cheapest) return;
      if (cheapest.isQuote) this.#offer(cheapest.node, false);
      else yield cheapest.node;
    }
  }

  #offer(node: NodeInfo, mayQuote: boolean): void {
    const [session, task, room] = [this.#session, this.task, this.#room];
    session.spend(20 + 3 * node.tasks.size);
    const lack = session.fit(task).lackOn(node);
    const quote = mayQuote ? room.quote?.(node, lack, task) : undefined;
    const price = quote ?? room.price(new Map([[node, lack]]), task);
    if (price) this.#priced.open.push({ node, price, isQuote: !!quote });
  }
}
