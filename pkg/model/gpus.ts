/** GPUs of either kind, whole or shared: what a pod asks for, what a node has, and how much of that is stranded. */
import { type CardRequest, VGPU_NUMBER } from '../api/vgpu.ts';
import { type Card, memoryOn } from './cards.ts';
import type { NodeInfo } from './node.ts';
import type { Shape } from './shape.ts';

/** `number` whole GPUs of a resource or, with `part`, a part of so many cards. */
export interface GpuAsk {
  readonly resource: string;
  readonly number: number;
  readonly part: CardRequest | undefined;
}

export const isGpu = (resource: string): boolean => resource.endsWith('/gpu');

/** A pod with several containers that ask for cards is known by its first. */
export function gpuAskOf({ cards, others }: Shape): GpuAsk | undefined {
  const part = cards?.requests[0];
  if (part) return { resource: VGPU_NUMBER, number: part.number, part };
  const whole = others.find(({ resource }) => isGpu(resource));
  return whole && { resource: whole.resource, number: whole.amount, part: undefined };
}

/** The resource under which the node offers whole GPUs, or else the empty string. */
export function gpuResourceOf({ allocatable }: NodeInfo): string {
  for (const [resource, amount] of allocatable) if (amount > 0 && isGpu(resource)) return resource;
  return '';
}

export const isInService = ({ spec }: Card): boolean => spec.healthy && !spec.mig && spec.memory > 0;

/** A card as it is, or as it would be. */
export type CardRoom = Pick<Card, 'spec' | 'free' | 'cores' | 'tenants'>;

/** How many more such parts the card has room for. All of the cores is a claim to the whole card. */
export function partsThatFit({ spec, free, cores, tenants }: CardRoom, part: CardRequest): number {
  const memory = Math.max(1, memoryOn(spec, part));
  if (memory > free || cores >= 100 || (part.cores === 100 && tenants > 0)) return 0;
  const byCores = part.cores > 0 ? (100 - cores) / part.cores : spec.slots;
  return Math.max(0, Math.floor(Math.min(free / memory, byCores, spec.slots - tenants)));
}

const freeOn = (cards: readonly Card[]): number =>
  cards.reduce((sum, { free, spec }) => sum + Math.max(0, free) / spec.memory, 0);

export const gpusOn = (node: NodeInfo): number =>
  node.meter(gpuResourceOf(node)).offered + node.cards.filter(isInService).length;

/** A part of a card counts by its memory. */
export const freeGpusOn = (node: NodeInfo): number =>
  Math.max(0, node.meter(gpuResourceOf(node)).free) + freeOn(node.cards.filter(isInService));

/**
 * The node's free GPUs that stay out of reach whichever of these shapes fills it: for lack of CPU or memory, or
 * because too few GPUs, or too little of a card, is left. A part of a card counts by its memory. Node selectors
 * are not read. Without a shape that asks for its kind of GPU, a node has none stranded.
 */
export function strandedGpus(node: NodeInfo, shapes: Iterable<Shape>): number {
  const resource = gpuResourceOf(node);
  const whole = Math.max(0, node.meter(resource).free);
  const cards = node.cards.filter(isInService);
  const shared = freeOn(cards);
  let lostWhole: number | undefined;
  let lostShared: number | undefined;
  for (const shape of whole + shared > 0 ? shapes : []) {
    const ask = gpuAskOf(shape);
    if (!ask) continue;
    const { number, part } = ask;
    const fit = (free: number, wanted: number): number => (wanted > 0 ? free / wanted : Infinity);
    const room = Math.min(fit(node.cpu.free, shape.cpu), fit(node.memory.free, shape.memory), node.pods.free);
    const reach = (gpus: number): number => number * Math.max(0, Math.floor(Math.min(room, gpus / number)));
    if (part) {
      const open = cards.filter((card) => partsThatFit(card, part) > 0).sort((a, b) => b.free - a.free);
      const reached = reach(open.length < number ? 0 : Infinity);
      lostShared = Math.min(lostShared ?? shared, shared - freeOn(open.slice(0, reached)));
    } else if (ask.resource === resource) lostWhole = Math.min(lostWhole ?? whole, whole - reach(whole));
    if ((whole === 0 || lostWhole === 0) && (shared === 0 || lostShared === 0)) break;
  }
  return (lostWhole ?? 0) + Math.max(0, lostShared ?? 0);
}
