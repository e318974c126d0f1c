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

/** The classes that may use a node, by what they ask of GPUs. */
export type Demand = readonly {
  readonly number: number;
  readonly part: CardRequest | undefined;
  readonly sizes: readonly { readonly cpu: number; readonly memory: number; weight: number }[];
}[];

export function demandOf(weights: Iterable<readonly [Want, number]>): Demand {
  const asks = new Map<string, Demand[number] & { sizes: Demand[number]['sizes'][number][] }>();
  for (const [{ askKey, number, part, cpu, memory }, weight] of weights) {
    const { sizes } = asks.get(askKey) ?? asks.set(askKey, { number, part, sizes: [] }).get(askKey)!;
    const same = sizes.find((size) => size.cpu === cpu && size.memory === memory);
    if (same) same.weight += weight;
    else sizes.push({ cpu, memory, weight });
  }
  return [...asks.values()];
}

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

const withPart = ({ spec, free, cores, tenants }: CardRoom, part: CardRequest): CardRoom => ({
  spec,
  free: free - memoryOn(spec, part),
  cores: cores + part.cores,
  tenants: tenants + 1,
});

const areAlike = (a: CardRoom, b: CardRoom): boolean =>
  a.free === b.free && a.cores === b.cores && a.tenants === b.tenants && a.spec.memory === b.spec.memory;

/** The sums that are kept for each ask: the GPUs with room for it, what is free on them, and the parts that fill them. */
const [GPUS, FREE, PARTS, FILLED, SUMS] = [0, 1, 2, 3, 4];

/** The worth of one room, and of that room less a pod. */
export class Appraisal {
  readonly worth: number;
  readonly #demand: Demand;
  readonly #room: Room;
  readonly #sums: number[];

  constructor(demand: Demand, room: Room) {
    this.#demand = demand;
    this.#room = room;
    this.#sums = new Array<number>(SUMS * demand.length).fill(0);
    for (const card of room.cards) this.#count(this.#sums, card, 1);
    this.worth = this.#worthOf(this.#sums, room.cpu, room.memory, room.whole);
  }

  /** What is left if the pod takes the best cards, one by one. Nothing, if it finds too few. */
  after(take: Take): number {
    const room = this.#room;
    const [cpu, memory, whole] = [room.cpu - take.cpu, room.memory - take.memory, room.whole - take.whole];
    let [sums, { cards }] = [this.#sums, room];
    let best = take.parts.length > 0 ? 0 : this.#worthOf(sums, cpu, memory, whole);
    for (const part of take.parts) {
      const start = cards;
      for (let taken = 0; taken < part.number; taken++) {
        const before = sums;
        let [last, chosen] = [-1, -1];
        for (let index = 0; index < cards.length; index++) {
          const card = cards[index]!;
          if (card !== start[index] || partsThatFit(card, part) === 0) continue;
          if (last >= 0 && areAlike(cards[last]!, card)) continue;
          last = index;
          const trial = this.#sumsWith(before, card, part);
          const left = this.#worthOf(trial, cpu, memory, whole);
          if (chosen >= 0 && left <= best) continue;
          chosen = index;
          best = left;
          sums = trial;
        }
        if (chosen < 0) return 0;
        cards = cards.with(chosen, withPart(cards[chosen]!, part));
      }
    }
    return best;
  }

  /** What is left if one of the room's cards takes this part. */
  afterPart(card: CardRoom, part: CardRequest): number {
    const { cpu, memory, whole } = this.#room;
    return this.#worthOf(this.#sumsWith(this.#sums, roomOf(card), part), cpu, memory, whole);
  }

  #sumsWith(before: number[], card: CardRoom, part: CardRequest): number[] {
    const sums = before.slice();
    this.#count(sums, card, -1);
    this.#count(sums, withPart(card, part), 1);
    return sums;
  }

  #count(sums: number[], card: CardRoom, sign: 1 | -1): void {
    const { spec } = card;
    const left = card.free / spec.memory;
    let at = -SUMS;
    for (const { part } of this.#demand) {
      at += SUMS;
      const fitting = part ? partsThatFit(card, part) : 0;
      if (fitting === 0) continue;
      const size = Math.max(memoryOn(spec, part!) / spec.memory, part!.cores / 100);
      sums[at + GPUS]! += sign;
      sums[at + FREE]! += sign * left;
      sums[at + PARTS]! += sign * fitting;
      sums[at + FILLED]! += sign * Math.min(left, fitting * size);
    }
  }

  #worthOf(sums: readonly number[], freeCpu: number, freeMemory: number, whole: number): number {
    let sum = 0;
    let at = -SUMS;
    for (const { number, part, sizes } of this.#demand) {
      at += SUMS;
      if ((part ? sums[at + GPUS]! : whole) < number) continue;
      const free = part ? sums[at + FREE]! : whole;
      const most = Math.floor((part ? sums[at + PARTS]! : whole) / number);
      const each = part ? (number * sums[at + FILLED]!) / sums[at + PARTS]! : number;
      for (const { cpu, memory, weight } of sizes) {
        if (cpu > freeCpu || memory > freeMemory) continue;
        let pods = most;
        if (pods * cpu > freeCpu) pods = freeCpu / cpu;
        if (pods * memory > freeMemory) pods = freeMemory / memory;
        sum += weight * ((1 - FILL) * free + FILL * pods * each);
      }
    }
    return sum;
  }
}
