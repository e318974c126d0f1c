/** What the free room of a node is worth to the mix: the GPUs that its pods could still use there. */
import type { CardRequest } from '../../api/vgpu.ts';
import { Card, type CardUse, memoryOn } from '../../model/cards.ts';
import { partsThatFit } from '../../model/gpus.ts';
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
  readonly cards: readonly Card[];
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

export function worth(demand: Demand, room: Room): number {
  let sum = 0;
  for (const { number, part, sizes } of demand) {
    // The GPUs with room for one such pod, what is free on them, and how many parts of what size fill them.
    let gpus = part ? 0 : room.whole;
    let free = gpus;
    let parts = gpus;
    let filled = gpus;
    if (part) {
      for (const card of room.cards) {
        const fitting = partsThatFit(card, part);
        if (fitting === 0) continue;
        const left = card.free / card.spec.memory;
        const size = Math.max(memoryOn(card.spec, part) / card.spec.memory, part.cores / 100);
        gpus++;
        free += left;
        parts += fitting;
        filled += Math.min(left, fitting * size);
      }
    }
    if (gpus < number) continue;
    const most = Math.floor(parts / number);
    const each = (filled * number) / parts;
    for (const { cpu, memory, weight } of sizes) {
      if (cpu > room.cpu || memory > room.memory) continue;
      let pods = most;
      if (pods * cpu > room.cpu) pods = room.cpu / cpu;
      if (pods * memory > room.memory) pods = room.memory / memory;
      sum += weight * ((1 - FILL) * free + FILL * pods * each);
    }
  }
  return sum;
}

/** The cards as they would be with this part on one of them. */
export function withPart(cards: readonly Card[], index: number, part: CardRequest): Card[] {
  const { spec, uses } = cards[index]!;
  const use = { memory: memoryOn(spec, part), cores: part.cores } as CardUse;
  return cards.with(index, new Card(spec, [...uses, use]));
}

const areAlike = (a: Card, b: Card): boolean =>
  a.free === b.free &&
  a.cores === b.cores &&
  a.uses.length === b.uses.length &&
  a.spec.memory === b.spec.memory;

/** What a pod takes. */
export interface Take {
  readonly cpu: number;
  readonly memory: number;
  readonly whole: number;
  readonly parts: readonly CardRequest[];
}

/** The worth that is left if the pod takes the best cards, one by one. 0 if it does not fit. */
export function worthAfter(demand: Demand, before: Room, take: Take): number {
  if (take.whole > before.whole) return 0;
  const room = {
    cpu: Math.max(0, before.cpu - take.cpu),
    memory: Math.max(0, before.memory - take.memory),
    whole: before.whole - take.whole,
    cards: before.cards,
  };
  let best = take.parts.length > 0 ? 0 : worth(demand, room);
  for (const part of take.parts) {
    const start = room.cards;
    for (let taken = 0; taken < part.number; taken++) {
      const { cards } = room;
      let chosen: readonly Card[] | undefined;
      let last: Card | undefined;
      for (const [index, card] of cards.entries()) {
        if (card !== start[index] || (last && areAlike(last, card)) || partsThatFit(card, part) === 0)
          continue;
        last = card;
        room.cards = withPart(cards, index, part);
        const left = worth(demand, room);
        if (!chosen || left > best) [chosen, best] = [room.cards, left];
      }
      if (!chosen) return 0;
      room.cards = chosen;
    }
  }
  return best;
}
