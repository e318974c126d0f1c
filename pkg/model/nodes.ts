/** All nodes, in a fixed order, with a journal of those that changed: what cached placement rests on. */
import { type MeasuredLoad, NodeInfo } from './node.ts';
import { compareText } from './task.ts';

export class Nodes {
  /** Rises when a node joins, leaves or changes its facts. Indexes hold only within one layout. */
  layout = 0;
  /** The node watch is not keeping up, so the nodes here may be out of date. */
  stale = false;
  /** @internal The last measurement, by name. It may come before the nodes do. */
  loads: ReadonlyMap<string, MeasuredLoad> = new Map();
  readonly #byName = new Map<string, NodeInfo>();
  #list: NodeInfo[] | undefined;
  #smallestCard: number | undefined;
  /** The journal is a linked list that has each node once, the one that changed last in front. */
  #latest: NodeInfo | undefined;
  #position = 0;

  get(name: string): NodeInfo | undefined {
    return this.#byName.get(name);
  }

  /** Pods can arrive before their node, so this makes an entry if there is none. */
  named(name: string): NodeInfo {
    let node = this.#byName.get(name);
    if (!node) {
      node = new NodeInfo(name);
      node.load = this.loads.get(name);
      this.#byName.set(name, node);
    }
    return node;
  }

  /** The registered nodes, by name. */
  get list(): readonly NodeInfo[] {
    if (!this.#list) {
      for (const node of this.#byName.values()) node.index = -1;
      this.#list = [...this.#byName.values()].filter((node) => node.uid !== undefined);
      this.#list.sort((a, b) => compareText(a.name, b.name));
      for (const [index, node] of this.#list.entries()) node.index = index;
    }
    return this.#list;
  }

  /** @internal */
  setLoads(loads: ReadonlyMap<string, MeasuredLoad>): void {
    this.loads = loads;
    for (const node of this.#byName.values()) {
      node.load = loads.get(node.name);
      this.touch(node);
    }
  }

  /** @internal The memory of the smallest GPU that pods can share, or 0 if there is none. */
  get smallestCard(): number {
    this.#smallestCard ??= this.list
      .flatMap(({ cards }) => cards)
      .reduce((least, { spec }) => Math.min(least || Infinity, spec.memory || least), 0);
    return this.#smallestCard;
  }

  changeLayout(): void {
    this.layout++;
    this.#list = undefined;
    this.#smallestCard = undefined;
  }

  dropIfUnused(node: NodeInfo): void {
    if (node.uid !== undefined) return;
    this.#unlink(node);
    if (node.tasks.size + node.reserved.size === 0) this.#byName.delete(node.name);
  }

  /** The end of the journal. */
  get position(): number {
    return this.#position;
  }

  /** Notes that what the node holds has changed. */
  touch(node: NodeInfo): void {
    if (node.uid === undefined) return;
    node.changedAt = this.#position++;
    if (node === this.#latest) return;
    this.#unlink(node);
    node.earlier = this.#latest;
    if (this.#latest) this.#latest.later = node;
    this.#latest = node;
  }

  /** The nodes touched since a position of this layout, each once. All nodes, if those are more than `most`. */
  changedSince(position: number, most = Infinity): readonly NodeInfo[] {
    const changed: NodeInfo[] = [];
    for (let node = this.#latest; node && node.changedAt >= position; node = node.earlier)
      if (changed.push(node) > most) return this.list;
    return changed;
  }

  #unlink(node: NodeInfo): void {
    const { earlier, later } = node;
    if (earlier) earlier.later = later;
    if (later) later.earlier = earlier;
    if (node === this.#latest) this.#latest = earlier;
    node.earlier = node.later = undefined;
  }
}
