/** GPUs that pods share: what a pod asks of them, and what is taken of each. */
import type { PodSpec, StringMap } from '../api/core.ts';
import { VGPU_PERCENTAGE } from '../api/names.ts';
import {
  asksForCards,
  type CardPart,
  type CardRequest,
  type CardSpec,
  cardRequests,
  VGPU_CORES,
} from '../api/vgpu.ts';
import type { DeviceUse } from './devices.ts';
import type { Task } from './task.ts';

export const CARDS = 'vgpu';

const USE_TYPES = 'nvidia.com/use-gputype';
const SHUN_TYPES = 'nvidia.com/nouse-gputype';
const USE_IDS = 'volcano.sh/vgpu-use-gpuuuid';
const SHUN_IDS = 'volcano.sh/vgpu-nouse-gpuuuid';
const MODE = 'volcano.sh/vgpu-mode';
const GROUP_POLICY = 'volcano.sh/vgpu-podgroup-policy';
export const CARD_ANNOTATIONS = [USE_TYPES, SHUN_TYPES, USE_IDS, SHUN_IDS, MODE, GROUP_POLICY];

export interface CardUse extends DeviceUse, CardPart {
  readonly kind: typeof CARDS;
  /** A lost member's room has none after a restart. */
  readonly pod?: Task;
}

/** A card, and its tenants. */
export class Card {
  memory = 0;
  cores = 0;
  readonly uses: CardUse[] = [];

  constructor(
    readonly spec: CardSpec,
    uses: readonly CardUse[] = [],
  ) {
    for (const use of uses) this.count(use, 1);
  }

  get free(): number {
    return this.spec.memory - this.memory;
  }

  get tenants(): number {
    return this.uses.length;
  }

  count(use: CardUse, sign: 1 | -1): void {
    this.memory += sign * use.memory;
    this.cores += sign * use.cores;
    if (sign > 0) this.uses.push(use);
    else this.uses.splice(this.uses.indexOf(use), 1);
  }
}

/** Lower goes first. Of equals, the earlier card does. */
export type CardOrder = (card: Card, request: CardRequest, index: number, cards: readonly Card[]) => number;

/** All that a pod asks of cards. */
export interface CardWish {
  /** Equal for pods that ask the same. */
  readonly key: string;
  readonly requests: readonly CardRequest[];
  /** How many containers the pod has. */
  readonly containers: number;
  /** Parts of a card's type, in upper case. */
  readonly useTypes: readonly string[];
  readonly shunTypes: readonly string[];
  readonly useIds: readonly string[];
  readonly shunIds: readonly string[];
  /** It shares no card with a pod of its own PodGroup. */
  readonly apart: boolean;
  /** Why no node can serve it. */
  readonly problem: string | undefined;
}

function problemOf(
  spec: PodSpec,
  requests: readonly CardRequest[],
  mode: string,
  policy: string,
): string | undefined {
  const early = spec.initContainers?.find(asksForCards);
  if (early)
    return `init container ${early.name} asks for a vGPU, and the device plugin serves only regular containers`;
  if (requests.some(({ cores }) => cores > 100))
    return `${VGPU_CORES} is over 100, and it is a percentage of one card`;
  if (requests.some(({ percent }) => percent > 100)) return `${VGPU_PERCENTAGE} is over 100`;
  if (mode === 'mig') return `${MODE} is mig, and Rota does not support dynamic MIG`;
  if (mode && mode !== 'hami-core') return `${MODE} is "${mode.slice(0, 64)}", and not hami-core`;
  return policy && policy !== 'spread'
    ? `${GROUP_POLICY} is "${policy.slice(0, 64)}", and not spread`
    : undefined;
}

export function cardWish(spec: PodSpec, annotations: StringMap = {}): CardWish | undefined {
  const requests = cardRequests(spec);
  if (requests.length === 0 && !spec.initContainers?.some(asksForCards)) return undefined;
  const word = (key: string): string => (annotations[key] ?? '').trim().toLowerCase();
  const list = (text = ''): string[] => text.split(/[,;\n]/).flatMap((item) => item.trim() || []);
  const useTypes = list(annotations[USE_TYPES]?.toUpperCase());
  const wish = {
    requests,
    containers: spec.containers.length,
    useTypes,
    shunTypes: useTypes.length > 0 ? [] : list(annotations[SHUN_TYPES]?.toUpperCase()),
    useIds: list(annotations[USE_IDS]),
    shunIds: list(annotations[SHUN_IDS]),
    apart: word(GROUP_POLICY) === 'spread',
    problem: problemOf(spec, requests, word(MODE), word(GROUP_POLICY)),
  };
  return { ...wish, key: JSON.stringify(wish) };
}

/** The memory that a request takes of this card. */
export const memoryOn = (card: Pick<CardSpec, 'memory'>, { memory, percent }: CardRequest): number =>
  memory ?? Math.floor((card.memory * percent) / 100);
