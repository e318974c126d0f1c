/** What pods that are alike for placement have in common. */
import type { Pod, PodSpec, StringMap } from '../api/core.ts';
import { SLOTS, STRATEGY_TYPE, STRATEGY_WEIGHTS } from '../api/names.ts';
import { parseQuantity } from '../api/quantity.ts';
import { podRequests } from '../api/requests.ts';
import { chargeForCards, VGPU_MEMORY } from '../api/vgpu.ts';
import { type Amounts, Total } from './amounts.ts';
import { CARD_ANNOTATIONS, type CardWish, cardWish, memoryOn } from './cards.ts';

export type NodeAffinity = NonNullable<NonNullable<PodSpec['affinity']>['nodeAffinity']>;
export type Toleration = NonNullable<PodSpec['tolerations']>[number];

export interface HostPort {
  ip: string;
  port: number;
  protocol: string;
}

/** Everything about a pod that decides, node by node, where it may go and where it would rather go. */
export interface Shape {
  readonly key: string;
  /** What the pod takes from its node, without zeros, with `pods: 1`. */
  readonly requests: Amounts;
  /** What it counts as in queues and shares: a slot pod is charged slots in place of CPU and memory. */
  readonly charge: Amounts;
  /** @internal The charge with CPU and memory, where slots do not stand in for them. */
  readonly fullCharge: Amounts;
  readonly cpu: number;
  readonly memory: number;
  /** The requests besides cpu, memory and pods. */
  readonly others: readonly { resource: string; amount: number }[];
  readonly slots: number;
  /** @internal What it asks of GPUs that pods share. */
  readonly cards?: CardWish;
  /** @internal Set by `forCardSize`. */
  readonly sized?: { readonly base: Shape; readonly size: number };
  /** @internal For a pod with resource claims: the shape without what they are expected to take. */
  readonly plain?: Shape;
  /** It requests nothing, so `backfill` places it. */
  readonly bestEffort: boolean;
  readonly nodeSelector: StringMap | undefined;
  readonly nodeAffinity: NodeAffinity | undefined;
  readonly tolerations: readonly Toleration[];
  readonly hostPorts: readonly HostPort[];
  /** One for each container. */
  readonly images: readonly string[];
  /** @internal The sums of its containers' limits. A container without one adds its request. */
  readonly limits: { readonly cpu: number; readonly memory: number };
  /** @internal The pod's annotations that scores depend on. */
  readonly annotations: StringMap;
  /** Why the requests cannot be read. */
  readonly problem: string | undefined;
}

/** Beyond this many, the table starts again. That costs speed for a moment, never correctness. */
const MAX_SHAPES = 20_000;

const SCORED_ANNOTATIONS = [STRATEGY_TYPE, STRATEGY_WEIGHTS];

/** Gives pods that are alike the same Shape object. */
export class Shapes {
  readonly #known = new Map<string, Shape>();

  of({ metadata, spec, status }: Pod, slots: number): Shape {
    const annotations = [...SCORED_ANNOTATIONS, ...CARD_ANNOTATIONS]
      .filter((name) => metadata.annotations?.[name] !== undefined)
      .map((name) => [name, metadata.annotations![name]!]);
    const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
    const key = JSON.stringify([
      spec.containers.map((c) => [c.image, c.resources, c.ports]),
      spec.initContainers?.map((c) => [c.image, c.resources, c.ports, c.restartPolicy]),
      statuses.map((s) => [s.resources, s.allocatedResources]),
      status?.conditions?.find((c) => c.type === 'PodResizePending')?.reason,
      [spec.resources, spec.overhead, slots],
      annotations,
      [spec.nodeSelector, spec.affinity?.nodeAffinity, spec.tolerations],
    ]);
    let shape = this.#known.get(key);
    if (!shape) {
      if (this.#known.size >= MAX_SHAPES) this.#known.clear();
      shape = buildShape(key, spec, status, slots, Object.fromEntries(annotations));
      this.#known.set(key, shape);
    }
    return shape;
  }
}

/** How many pods have each shape. */
export class ShapeCounts extends Map<Shape, number> {
  /** Rises when a shape comes or goes. */
  version = 0;
  /** Rises with every count. */
  edits = 0;

  count(shape: Shape, sign: 1 | -1): void {
    this.edits++;
    const count = (this.get(shape) ?? 0) + sign;
    if (count === 0 || !this.has(shape)) this.version++;
    if (count === 0) this.delete(shape);
    else this.set(shape, count);
  }
}

const lastSized = new WeakMap<Shape, Shape>();

/**
 * What a whole card or a percentage of one comes to is known only once the card is. Until then, queues count
 * on a card of this size: the smallest, so that placing the pod can only add to its charge.
 */
export function forCardSize(shape: Shape, sizeOf: () => number): Shape {
  const base = shape.sized?.base ?? shape;
  const relative = base.cards?.requests.filter(({ memory }) => memory === undefined);
  if (!relative?.length || shape.plain) return shape;
  const size = sizeOf();
  if (lastSized.get(base)?.sized?.size !== size) {
    const memory = relative.reduce((sum, each) => sum + each.number * memoryOn({ memory: size }, each), 0);
    const plus = (amounts: Amounts): Amounts =>
      new Total().add(amounts).add(new Map([[VGPU_MEMORY, memory]]));
    lastSized.set(base, {
      ...base,
      charge: plus(base.charge),
      fullCharge: plus(base.fullCharge),
      sized: { base, size },
    });
  }
  return lastSized.get(base)!;
}

/** For room that is kept for a pod that does not exist. */
export function shapeOfRequests(requests: Amounts, charge = requests): Shape {
  return {
    ...buildShape('', { containers: [] }, undefined, 0),
    requests,
    charge,
    fullCharge: charge,
  };
}

function buildShape(
  key: string,
  spec: PodSpec,
  status: Pod['status'],
  slots: number,
  annotations: StringMap = {},
): Shape {
  let requests = new Map<string, number>();
  const limits = { cpu: 0, memory: 0 };
  let cards: CardWish | undefined;
  let problem: string | undefined;
  try {
    requests = new Map([...podRequests(spec, status)].filter(([, amount]) => amount > 0));
    for (const { resources } of spec.resources?.limits ? [spec] : spec.containers) {
      for (const name of ['cpu', 'memory'] as const)
        limits[name] += parseQuantity(name, resources?.limits?.[name] ?? resources?.requests?.[name] ?? 0);
    }
    cards = cardWish(spec, annotations);
  } catch (error) {
    problem = (error as Error).message;
  }
  if (slots > 0) requests.set(SLOTS, slots);
  const bestEffort = requests.size === 0;
  requests.set('pods', 1);
  const uncharged = (resource: string): boolean => resource === 'cpu' || resource === 'memory';
  const whole = chargeForCards(requests, cards?.requests ?? []);
  const all = [...(spec.initContainers ?? []), ...spec.containers];
  const lasting = [
    ...(spec.initContainers?.filter((c) => c.restartPolicy === 'Always') ?? []),
    ...spec.containers,
  ];
  return {
    key,
    requests,
    charge: slots > 0 ? new Map([...whole].filter(([resource]) => !uncharged(resource))) : whole,
    fullCharge: whole,
    cpu: requests.get('cpu') ?? 0,
    memory: requests.get('memory') ?? 0,
    others: [...requests]
      .filter(([resource]) => !uncharged(resource) && resource !== 'pods')
      .map(([resource, amount]) => ({ resource, amount })),
    slots,
    cards,
    bestEffort,
    nodeSelector: spec.nodeSelector,
    nodeAffinity: spec.affinity?.nodeAffinity,
    tolerations: spec.tolerations ?? [],
    hostPorts: lasting
      .flatMap((container) => container.ports ?? [])
      .filter((port) => port.hostPort)
      .map((port) => ({
        ip: port.hostIP || '0.0.0.0',
        port: port.hostPort!,
        protocol: port.protocol ?? 'TCP',
      })),
    images: all.map((container) => container.image ?? ''),
    limits,
    annotations,
    problem,
  };
}

/** A card whose cores are all taken is closed even to parts that ask for none, so those must come first. */
export const byCores = (a: Shape, b: Shape): number => Number(asksNoCores(b)) - Number(asksNoCores(a));

const asksNoCores = ({ cards }: Shape): boolean => !!cards?.requests.some(({ cores }) => cores === 0);
