/** What it would cost to make room for a level in each domain. It is an estimate: only a plan finds the victims. */
import TinyQueue from 'tinyqueue';
import type { NodeInfo } from '../model/node.ts';
import type { Domain } from '../topology/tree.ts';
import { type Level, meets } from './levels.ts';
import type { Places } from './places.ts';
import { compareItems, type Room } from './room.ts';
import type { Session } from './session.ts';

/** A node could take so many of the pods, at this price. */
interface Offer {
  readonly node: NodeInfo;
  readonly count: number;
  readonly price: readonly number[];
}

/** What is known of one shape. An answer holds until a node that it rests on changes. */
interface Known {
  readonly nodes: Map<NodeInfo, { at: number; now: number; most: number; offers: (Offer | undefined)[] }>;
  readonly domains: Map<Domain, { at: number; count: number; price: readonly number[] }>;
}

/** For a domain whose room cannot be priced by counting. It is still tried, last. */
const UNKNOWN = [Infinity];

export class DomainPrices {
  readonly #known = new Map<Places, Known>();

  constructor(
    readonly session: Session,
    readonly room: Room,
  ) {}

  /** Those of the domains that could have room. Where the harm is equal, the lower tier wins. */
  cheapestFirst(level: Level, domains: readonly Domain[]): readonly Domain[] {
    if (domains.length < 2) return domains;
    const needs = level.needs('cleared');
    const { harm } = this.room;
    const priced = domains
      .filter((domain) => meets(domain, needs))
      .map((domain) => {
        const price = this.#priceOf(domain, level.main.places, level.main.pods.length);
        return { domain, price: [...price.slice(0, harm), domain.tier, ...price.slice(harm)] };
      });
    return priced.sort((a, b) => compareItems(a.price, b.price)).map(({ domain }) => domain);
  }

  #priceOf(domain: Domain, places: Places, count: number): readonly number[] {
    const known = this.#known.get(places) ?? { nodes: new Map(), domains: new Map() };
    this.#known.set(places, known);
    const at = domain.nodes.reduce((latest, node) => Math.max(latest, node.changedAt), -1);
    this.session.spend(domain.nodes.length >> 2);
    const last = known.domains.get(domain);
    if (last?.at === at && last.count === count) return last.price;
    const price = this.#estimate(domain, places, count, known);
    known.domains.set(domain, { at, count, price });
    return price;
  }

  /** Takes the places that are free, and then the cheapest, one at a time. */
  #estimate(domain: Domain, places: Places, wanted: number, { nodes }: Known): readonly number[] {
    const { room, session } = this;
    const about = (node: NodeInfo) => {
      if (nodes.get(node)?.at !== node.changedAt)
        nodes.set(node, {
          at: node.changedAt,
          now: places.nowOn(node),
          most: places.clearedOn(node),
          offers: [],
        });
      return nodes.get(node)!;
    };
    const offers = new TinyQueue<Offer>(
      [],
      (a, b) => compareItems(a.price, b.price) || a.node.index - b.node.index,
    );
    const offer = (node: NodeInfo, count: number): void => {
      const { most, offers: made } = about(node);
      if (count > most) return;
      if (!(count in made)) {
        session.spend(20 + 3 * node.tasks.size);
        const price = room.price(new Map([[node, places.lackOn(node, count)]]), places.task);
        made[count] = price && { node, count, price };
      }
      if (made[count]) offers.push(made[count]);
    };
    let left = wanted - domain.nodes.reduce((sum, node) => sum + about(node).now, 0);
    for (const node of left > 0 ? domain.nodes : []) offer(node, about(node).now + 1);
    const lacks = new Map<NodeInfo, Map<string, number>>();
    for (; left > 0 && offers.length > 0; left--) {
      const { node, count } = offers.pop()!;
      lacks.set(node, places.lackOn(node, count));
      offer(node, count + 1);
    }
    session.spend(20 * lacks.size);
    return (left === 0 && lacks.size > 0 && room.price(lacks, places.task)) || UNKNOWN;
  }
}
