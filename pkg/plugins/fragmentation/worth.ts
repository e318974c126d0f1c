/** What the free room of a node is worth to the mix: the GPUs that its pods could still use there. */
import type { CardRequest } from '../../api/vgpu.ts';
import { memoryOn } from '../../model/cards.ts';
import { type CardRoom, partsThatFit } from '../../model/gpus.ts';
import type { PodClass } from './mix.ts';

/**
 * Two measures count alike. What the next pod could choose from is the measure of Weng et al. What pods of one
 * class would take if they filled the node sees CPU or memory running short before the last pod does.
 */
const FILL = 0.5;

/** What is free on a node. */
export interface Room {
  readonly cpu: number;
  readonly memory: number;
  readonly whole: number;
  readonly cards: readonly CardRoom[];
}

export type Want = Pick<PodClass, 'askKey' | 'number' | 'part' | 'cpu' | 'memory'>;

/** What a pod takes. */
export interface Take {
  readonly cpu: number;
  readonly memory: number;
  readonly whole: number;
  readonly parts: readonly CardRequest[];
  /** How many GPUs it touches. */
  readonly gpus: number;
}

export const roomOf = ({ spec, free, cores, tenants }: CardRoom): CardRoom => ({
  spec,
  free,
  cores,
  tenants,
});

/** Equal for cards that are alike. */
export const keyOf = ({ spec, free, cores, tenants }: CardRoom): string =>
  `${free}/${spec.memory} ${cores} ${tenants}/${spec.slots}`;

/** The sums that are kept for each ask: the GPUs with room for it, what is free on them, and the parts that fill them. */
const [GPUS, FREE, PARTS, FILLED, SUMS] = [0, 1, 2, 3, 4];
/** Beyond this many, the table of cards starts again. */
const MAX_CARDS = 2000;

/** Stands for all cards that are alike. */
interface Rated {
  readonly card: CardRoom;
  /** What such a card adds to the sums of its node. */
  readonly sums: readonly number[];
  readonly withPart: WeakMap<CardRequest, Rated>;
}

interface Ask {
  readonly number: number;
  readonly part: CardRequest | undefined;
  readonly sizes: { readonly cpu: number; readonly memory: number; weight: number }[];
}

/** The classes that may use a node, by what they ask of GPUs. */
export class Demand {
  readonly asks: readonly Ask[];
  /** Of all of them together. */
  readonly weight: number;
  /** The sums of no card at all. */
  readonly zeros: readonly number[];
  readonly #rated = new Map<string, Rated>();

  constructor(weights: Iterable<readonly [Want, number]>) {
    const asks = new Map<string, Ask>();
    for (const [{ askKey, number, part, cpu, memory }, weight] of weights) {
      const { sizes } = asks.get(askKey) ?? asks.set(askKey, { number, part, sizes: [] }).get(askKey)!;
      const same = sizes.find((size) => size.cpu === cpu && size.memory === memory);
      if (same) same.weight += weight;
      else sizes.push({ cpu, memory, weight });
    }
    this.asks = [...asks.values()];
    this.weight = this.asks.flatMap(({ sizes }) => sizes).reduce((sum, { weight }) => sum + weight, 0);
    this.zeros = new Array<number>(SUMS * asks.size).fill(0);
  }

  rate(card: CardRoom): Rated {
    const key = keyOf(card);
    const known = this.#rated.get(key);
    if (known) return known;
    if (this.#rated.size >= MAX_CARDS) this.#rated.clear();
    const { spec } = card;
    const left = card.free / spec.memory;
    const sums = this.zeros.slice();
    for (let at = 0; at < sums.length; at += SUMS) {
      const { part } = this.asks[at / SUMS]!;
      const fitting = part ? partsThatFit(card, part) : 0;
      if (fitting === 0) continue;
      const size = Math.max(memoryOn(spec, part!) / spec.memory, part!.cores / 100);
      sums[at + GPUS] = 1;
      sums[at + FREE] = left;
      sums[at + PARTS] = fitting;
      sums[at + FILLED] = Math.min(left, fitting * size);
    }
    const rated = { card: roomOf(card), sums, withPart: new WeakMap() };
    this.#rated.set(key, rated);
    return rated;
  }

  withPart({ card, withPart }: Rated, part: CardRequest): Rated {
    let next = withPart.get(part);
    if (!next) {
      const { spec, free, cores, tenants } = card;
      next = this.rate({
        spec,
        free: free - memoryOn(spec, part),
        cores: cores + part.cores,
        tenants: tenants + 1,
      });
      withPart.set(part, next);
    }
    return next;
  }

  /** The worth of a room with these sums, if one card with the sums `less` had the sums `more`. */
  worthOf(room: Omit<Room, 'cards'>, sums: readonly number[], less = this.zeros, more = this.zeros): number {
    const { cpu: freeCpu, memory: freeMemory, whole } = room;
    const sumAt = (at: number): number => sums[at]! - less[at]! + more[at]!;
    let worth = 0;
    for (let at = 0; at < sums.length; at += SUMS) {
      const { number, part, sizes } = this.asks[at / SUMS]!;
      if ((part ? sumAt(at + GPUS) : whole) < number) continue;
      const free = part ? sumAt(at + FREE) : whole;
      const places = part ? sumAt(at + PARTS) : whole;
      const most = Math.floor(places / number);
      const each = part ? (number * sumAt(at + FILLED)) / places : number;
      for (const { cpu, memory, weight } of sizes) {
        if (cpu > freeCpu || memory > freeMemory) continue;
        let pods = most;
        if (pods * cpu > freeCpu) pods = freeCpu / cpu;
        if (pods * memory > freeMemory) pods = freeMemory / memory;
        worth += weight * ((1 - FILL) * free + FILL * pods * each);
      }
    }
    return worth;
  }
}

/** The worth of one room, and of that room less a pod. */
export class Appraisal {
  #worth: number | undefined;
  readonly #room: Room;
  readonly #cards: readonly Rated[];
  readonly #sums: number[];

  constructor(
    readonly demand: Demand,
    room: Room,
  ) {
    const sums = demand.zeros.slice();
    this.#room = room;
    this.#cards = room.cards.map((card) => demand.rate(card));
    for (const card of this.#cards) for (let at = 0; at < sums.length; at++) sums[at]! += card.sums[at]!;
    this.#sums = sums;
  }

  get worth(): number {
    this.#worth ??= this.demand.worthOf(this.#room, this.#sums);
    return this.#worth;
  }

  /** What is left if the pod takes the best cards, one by one. Nothing, if it finds too few. */
  after(take: Take): number {
    const { demand } = this;
    const { cpu, memory, whole } = this.#room;
    const room = { cpu: cpu - take.cpu, memory: memory - take.memory, whole: whole - take.whole };
    let sums = this.#sums;
    let cards = this.#cards;
    let best = take.parts.length > 0 ? 0 : demand.worthOf(room, sums);
    for (const part of take.parts) {
      const start = cards;
      for (let taken = 1; taken <= part.number; taken++) {
        let last: Rated | undefined;
        let chosen = -1;
        for (let index = 0; index < cards.length; index++) {
          const each = cards[index]!;
          if (each === last || each !== start[index] || partsThatFit(each.card, part) === 0) continue;
          last = each;
          const left = demand.worthOf(room, sums, each.sums, demand.withPart(each, part).sums);
          if (chosen >= 0 && left <= best) continue;
          chosen = index;
          best = left;
        }
        if (chosen < 0) return 0;
        if (taken === part.number && part === take.parts.at(-1)) break;
        const [before, next] = [cards[chosen]!, demand.withPart(cards[chosen]!, part)];
        sums = sums.map((sum, at) => sum - before.sums[at]! + next.sums[at]!);
        cards = cards.with(chosen, next);
      }
    }
    return best;
  }

  /** What is left if one of the room's cards takes this part. */
  afterPart(room: CardRoom, part: CardRequest): number {
    const { demand } = this;
    const card = this.#cards[this.#room.cards.indexOf(room)] ?? demand.rate(room);
    return demand.worthOf(this.#room, this.#sums, card.sums, demand.withPart(card, part).sums);
  }
}
