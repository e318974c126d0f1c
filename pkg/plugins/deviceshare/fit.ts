/** Which cards of a node can take a pod. */
import { type CardRequest, type CardSpec, VGPU_CORES, VGPU_MEMORY } from '../../api/vgpu.ts';
import type { Amounts } from '../../model/amounts.ts';
import { CARDS, Card, type CardOrder, type CardUse, type CardWish, memoryOn } from '../../model/cards.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import type { NearMiss } from '../../model/wait.ts';

export const FULLEST: CardOrder = (card) => -card.memory;

/** Each completes "3 nodes …". A node is described by the card that gets furthest down the list. */
const BARS = [
  'with too few cards',
  'with cards in MIG mode, which Rota does not support',
  'with too few cards of an allowed type',
  'with too few cards of an allowed UUID',
  'with too few healthy cards',
  `with cards that are too small`,
  'with too few cards that have a free slot',
  `with too few cards that have enough ${VGPU_MEMORY} free`,
  `with too few cards that have enough ${VGPU_CORES} free`,
  'with too few cards that are free of the pods that it must avoid',
] as const;
const [NO_CARD, MIG, TYPE, UUID, HEALTH, SIZE, SLOT, MEMORY, CORES, TENANT, FITS] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
];

const NVIDIA = ['NVIDIA'];

function isOfType({ type }: CardSpec, parts: readonly string[]): boolean {
  for (const part of parts) if (type.includes(part) || type.toUpperCase().includes(part)) return true;
  return false;
}

/** The first rule that keeps the request off the card, whatever runs there. */
function lastingBar(spec: CardSpec, wish: CardWish, request?: CardRequest): number {
  if (spec.mig) return MIG;
  if (!isOfType(spec, NVIDIA) || isOfType(spec, wish.shunTypes)) return TYPE;
  if (wish.useTypes.length > 0 && !isOfType(spec, wish.useTypes)) return TYPE;
  if (wish.shunIds.includes(spec.uuid) || (wish.useIds.length > 0 && !wish.useIds.includes(spec.uuid)))
    return UUID;
  if (!spec.healthy) return HEALTH;
  return spec.slots === 0 || (request && memoryOn(spec, request) > spec.memory) ? SIZE : FITS;
}

function roomBar(card: Card, request: CardRequest): number {
  if (card.uses.length >= card.spec.slots) return SLOT;
  if (memoryOn(card.spec, request) > card.free) return MEMORY;
  // All of the cores is a claim to the whole card, which also keeps off pods that ask for none.
  const isTaken =
    request.cores === 100 ? card.uses.length > 0 : card.cores + Math.max(1, request.cores) > 100;
  return isTaken ? CORES : FITS;
}

/** Whether the card would serve a small enough part. */
export const isAllowed = (spec: CardSpec, wish: CardWish): boolean => lastingBar(spec, wish) === FITS;

/** A pod's shape is charged `expected`, and its card the rest. */
export const chargeBeyond = (memory: number, expected: number): Amounts | undefined =>
  memory > expected ? new Map([[VGPU_MEMORY, memory - expected]]) : undefined;

export interface Fitting {
  readonly wish: CardWish;
  /** Missing for a question about a shape. */
  readonly pod?: Task;
  /** Whether the pod may not share a card with this one. */
  readonly avoids?: (tenant: Task) => boolean;
}

function barOf(card: Card, { wish, pod, avoids }: Fitting, request: CardRequest): number {
  const bar = Math.min(lastingBar(card.spec, wish, request), roomBar(card, request));
  return bar === FITS && avoids && card.uses.some((use) => use.pod && use.pod !== pod && avoids(use.pod))
    ? TENANT
    : bar;
}

const takes = (card: Card, fitting: Fitting, request: CardRequest): boolean =>
  roomBar(card, request) === FITS && barOf(card, fitting, request) === FITS;

/** Container by container, each takes its first cards in `order`. `short` is the request that found too few. */
export function pickCards(
  start: readonly Card[],
  fitting: Fitting,
  order: CardOrder,
): { uses: CardUse[]; short?: CardRequest; cards: readonly Card[] } {
  const cards = [...start];
  const uses: CardUse[] = [];
  for (const request of fitting.wish.requests) {
    const open: number[] = [];
    for (let index = 0; index < cards.length; index++)
      if (takes(cards[index]!, fitting, request)) open.push(index);
    if (open.length < request.number) return { uses, short: request, cards };
    if (open.length > request.number) {
      const ranks = cards.map((card, index) =>
        open.includes(index) ? order(card, request, index, cards) : 0,
      );
      open.sort((a, b) => ranks[a]! - ranks[b]! || a - b);
    }
    for (const index of open.slice(0, request.number)) {
      const { spec, uses: tenants } = cards[index]!;
      const memory = memoryOn(spec, request);
      const { container, cores } = request;
      const charge = chargeBeyond(memory, memoryOn({ memory: fitting.pod?.shape.sized?.size ?? 0 }, request));
      const use: CardUse = {
        kind: CARDS,
        id: spec.uuid,
        container,
        memory,
        cores,
        charge,
        pod: fitting.pod,
      };
      uses.push(use);
      cards[index] = new Card(spec, [...tenants, use]);
    }
  }
  return { uses, cards };
}

export function fitsCards(cards: readonly Card[], fitting: Fitting): boolean {
  const { requests } = fitting.wish;
  if (requests.length !== 1) return !pickCards(cards, fitting, FULLEST).short;
  const request = requests[0]!;
  let lacking = request.number;
  for (const card of cards) if (takes(card, fitting, request) && --lacking === 0) return true;
  return false;
}

/** Why the pod does not fit these cards of the node. */
export function explainCards(
  node: NodeInfo,
  start: readonly Card[],
  fitting: Fitting,
): { reason: string; miss?: NearMiss } {
  if (start.length === 0) return { reason: 'without shared GPUs' };
  const { requests } = fitting.wish;
  const { short, cards } =
    requests.length === 1 ? { short: requests[0], cards: start } : pickCards(start, fitting, FULLEST);
  const request = short!;
  const freeOn = (card: Card, bar: number): number => (bar === CORES ? 100 - card.cores : card.free);
  // The best card among those that it still lacks.
  const passed: Card[] = [];
  let card: Card | undefined;
  let bar = NO_CARD;
  for (let nth = 0; nth < request.number && request.number <= cards.length; nth++) {
    if (card) passed.push(card);
    bar = NO_CARD;
    for (const each of cards) {
      const its = passed.includes(each) ? NO_CARD : barOf(each, fitting, request);
      if (its < bar || its === NO_CARD || (its === bar && freeOn(each, its) <= freeOn(card!, bar))) continue;
      card = each;
      bar = its;
    }
  }
  const reason = BARS[bar]!;
  if (!card || ![SIZE, MEMORY, CORES].includes(bar)) return { reason };
  const [resource, wanted] =
    bar === CORES ? [VGPU_CORES, Math.max(1, request.cores)] : [VGPU_MEMORY, memoryOn(card.spec, request)];
  return {
    reason,
    miss: { node: node.name, device: `card ${card.spec.uuid}`, resource, wanted, free: freeOn(card, bar) },
  };
}
