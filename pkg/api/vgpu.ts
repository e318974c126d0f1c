/** The resources and annotations of Volcano's vGPU device plugin, which shares GPUs (cards) between pods. */
import type { Container, PodSpec, StringMap } from './core.ts';
import { VGPU_PERCENTAGE } from './names.ts';
import { type Amounts, parseAmounts } from './requests.ts';

/** Limits of a container. All but the first are per card. */
export const VGPU_NUMBER = 'volcano.sh/vgpu-number';
export const VGPU_MEMORY = 'volcano.sh/vgpu-memory';
export const VGPU_CORES = 'volcano.sh/vgpu-cores';

/** Node annotations: its cards, and a heartbeat that needs no answer. */
export const REGISTER = 'volcano.sh/node-vgpu-register';
export const HANDSHAKE = 'volcano.sh/node-vgpu-handshake';

/** Pod annotations that hand the chosen cards over to the device plugin. */
export const VGPU_NODE = 'volcano.sh/vgpu-node';
export const VGPU_TIME = 'volcano.sh/vgpu-time';
export const VGPU_IDS = 'volcano.sh/vgpu-ids-new';
export const TO_ALLOCATE = 'volcano.sh/devices-to-allocate';
export const BIND_PHASE = 'volcano.sh/bind-phase';
export const BIND_TIME = 'volcano.sh/bind-time';
/** The `VGPU_TIME` of a pod that the device plugin is done with. */
export const SERVED = '18446744073709551615';

const RESOURCES = [VGPU_NUMBER, VGPU_MEMORY, VGPU_CORES, VGPU_PERCENTAGE];
export const MAX_CARDS = 256;

export interface CardSpec {
  readonly uuid: string;
  /** How many containers may share it. */
  readonly slots: number;
  readonly memory: number;
  readonly type: string;
  readonly healthy: boolean;
  /** The device plugin splits it by dynamic MIG. */
  readonly mig: boolean;
}

/** What one container asks of each of `number` cards. Without `memory`, it asks for `percent` of the card's. */
export interface CardRequest {
  /** Its place in `spec.containers`. */
  readonly container: number;
  readonly number: number;
  readonly memory: number | undefined;
  readonly percent: number;
  readonly cores: number;
  /** Without `VGPU_NUMBER`, the kubelet never calls the device plugin for it. */
  readonly served: boolean;
}

/** What one container has of one card. */
export interface CardPart {
  readonly container: number;
  readonly id: string;
  readonly memory: number;
  readonly cores: number;
}

const readCount = (text = ''): number => (/^\d{1,15}$/.test(text) ? Number(text) : Number.NaN);
const fieldsOf = (list: string): string[][] =>
  list
    .split(':')
    .filter((entry) => entry.trim())
    .map((entry) => entry.split(',').map((field) => field.trim()));

/** The cards of a node. One that cannot be read is left out, and named in `problem`. */
export function readCards(annotations: StringMap | undefined): { cards: CardSpec[]; problem?: string } {
  const entries = fieldsOf(annotations?.[REGISTER] ?? '');
  if (entries.length > MAX_CARDS)
    return { cards: [], problem: `${REGISTER}: over the limit of ${MAX_CARDS} cards` };
  const cards: CardSpec[] = [];
  let problem: string | undefined;
  for (const fields of entries) {
    const [uuid = '', slotsText, memoryText, type = '', health = '', mode = ''] = fields;
    const [slots, memory] = [readCount(slotsText), readCount(memoryText)];
    const isValid = uuid && slots + memory >= 0 && /^(true|false)$/i.test(health);
    if (isValid && !cards.some((card) => card.uuid === uuid))
      cards.push({ uuid, slots, memory, type, healthy: /true/i.test(health), mig: /^mig$/i.test(mode) });
    else
      problem ??= `${REGISTER}: "${fields.join().slice(0, 100)}" is left out: it ${isValid ? 'repeats a UUID' : 'is not uuid,slots,memory,type,healthy,mode'}`;
  }
  return { cards, problem };
}

export const formatCards = (cards: readonly CardSpec[]): string =>
  cards
    .map(
      (card) =>
        `${card.uuid},${card.slots},${card.memory},${card.type},${card.healthy},${card.mig ? 'mig' : 'hami-core'}:`,
    )
    .join('');

const limitsOf = ({ resources }: Container) => ({ ...resources?.requests, ...resources?.limits });

export const asksForCards = ({ resources }: Container): boolean =>
  RESOURCES.some((name) => Number(resources?.limits?.[name] ?? resources?.requests?.[name] ?? 0) !== 0);

export function cardRequests({ containers = [] }: PodSpec): CardRequest[] {
  return containers.flatMap((each, container) => {
    if (!asksForCards(each)) return [];
    const limits = parseAmounts(limitsOf(each));
    const [number, memory, cores = 0, percent] = RESOURCES.map((name) => limits.get(name));
    // A number of 0 turns the rest off, which charts do to leave out the GPU.
    if (number === 0 || !(number || memory || percent)) return [];
    const size = { memory: (!percent && memory) || undefined, percent: percent || 100 };
    return { container, number: number ?? 1, ...size, cores, served: !!number };
  });
}

/** A kubelet counts each limit once. Queues count it for each card, and `memory` only where it is known. */
export function chargeForCards(requests: Amounts, wanted: readonly CardRequest[]): Amounts {
  if (wanted.length === 0) return requests;
  const charge = new Map([...requests].filter(([resource]) => !RESOURCES.includes(resource)));
  for (const { number, memory = 0, cores } of wanted) {
    for (const [resource, amount] of [
      [VGPU_NUMBER, 1],
      [VGPU_MEMORY, memory],
      [VGPU_CORES, cores],
    ] as const)
      if (amount > 0) charge.set(resource, (charge.get(resource) ?? 0) + number * amount);
  }
  return charge;
}

/** Reads `VGPU_IDS` or `TO_ALLOCATE`. Of an instance of dynamic MIG, `uuid[group-position]`, it gives the card. */
export function readParts(text: string | undefined = ''): CardPart[] {
  return text.split(';').flatMap((segment, container) =>
    fieldsOf(segment)
      .map(([id = '', , memory, cores]) => ({
        container,
        id: id.split('[', 1)[0]!,
        memory: readCount(memory),
        cores: readCount(cores),
      }))
      .filter(({ memory, cores }) => memory + cores >= 0),
  );
}

/** The device plugin matches segments to containers by position, so one without a card gets an empty segment. */
export function formatParts(parts: readonly CardPart[], containers: number): string {
  const segments = new Array<string>(containers).fill('');
  for (const { container, id, memory, cores } of parts)
    segments[container] += `${id},NVIDIA,${memory},${cores}:`;
  return segments.join(';');
}

/** The node whose device plugin would take this pod for the next one that its kubelet starts. */
export function unservedOn(annotations: StringMap | undefined): string | undefined {
  return annotations?.[VGPU_TIME] === SERVED ? undefined : annotations?.[VGPU_NODE];
}

/** The annotations of a pod that the device plugin is done with. */
export const doneWith = (annotations: StringMap | undefined, phase: 'success' | 'failed'): StringMap => ({
  [TO_ALLOCATE]: (annotations?.[TO_ALLOCATE] ?? '').replace(/[^;]/g, ''),
  [BIND_PHASE]: phase,
  [VGPU_TIME]: SERVED,
});
