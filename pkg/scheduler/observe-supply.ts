/** Nodes and Queues → the model. Both change often in ways that no decision reads, and those wake nobody. */
import { isDeepStrictEqual } from 'node:util';
import { distance } from 'fastest-levenshtein';
import type { Node, StringMap } from '../api/core.ts';
import { SLOTS } from '../api/names.ts';
import { parseAmounts } from '../api/requests.ts';
import type { Queue } from '../api/scheduling.ts';
import { nodeSlots } from '../api/slots.ts';
import { readTenancy, TENANCY_KEYS } from '../api/tenancy.ts';
import { parseTime } from '../api/time.ts';
import { HANDSHAKE, REGISTER, readCards } from '../api/vgpu.ts';
import type { Tiers } from '../framework/tiers.ts';
import { NOTHING } from '../model/amounts.ts';
import type { NodeFacts } from '../model/node.ts';
import { MISSING_QUEUE, type QueueFacts } from '../model/queue.ts';
import type { Context } from './context.ts';
import { keysOf, reportIdleKeys } from './idle-keys.ts';
import { lean } from './lean.ts';

const OVERSUBSCRIBED = Object.entries({ cpu: 'millicores', memory: 'bytes' });

/** Adds what a node's annotations offer beyond its allocatable. Returns what is wrong with them. */
function oversubscribe(allocatable: Map<string, number>, annotations: StringMap = {}): string[] {
  return OVERSUBSCRIBED.flatMap(([resource, unit]) => {
    const key = `volcano.sh/oversubscription-${resource}`;
    const text = annotations[key]?.trim();
    if (!text) return [];
    if (!/^\d{1,15}(\.\d*)?$/.test(text))
      return [`${key}: "${text.slice(0, 64)}" is not a number of ${unit}, and is ignored`];
    allocatable.set(resource, (allocatable.get(resource) ?? 0) + Math.floor(Number(text)));
    return [];
  });
}

/**
 * What decisions can read of a node's annotations, beyond those that add to its allocatable. The vGPU device
 * plugin rewrites its own twice a minute, and may list the same cards in another order.
 */
function readOf({ [HANDSHAKE]: _, [REGISTER]: cards, ...rest }: StringMap, tiers: Tiers): unknown {
  const named = tiers.all('nodeAnnotations').flatMap((hook) => hook());
  return [tiers.areBuiltIn ? named.map((key) => rest[key]) : rest, cards?.split(':').sort()];
}

/** Returns whether anything changed that a decision reads. */
export function upsertNode(context: Context, object: Node): boolean {
  const { cluster } = context;
  const { tiers } = context.engine.config;
  const { metadata, spec, status } = lean(object);
  const node = cluster.nodes.named(metadata.name);
  const allocatable = parseAmounts(status?.allocatable);
  const { slots, problem } = nodeSlots(metadata);
  if (slots > 0) allocatable.set(SLOTS, slots);
  const unreadable = oversubscribe(allocatable, metadata.annotations);
  const registered = readCards(metadata.annotations);
  const facts: NodeFacts = {
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    taints: spec?.taints ?? [],
    ready: (status?.conditions?.find(({ type }) => type === 'Ready')?.status ?? 'True') === 'True',
    cordoned: spec?.unschedulable ?? false,
    allocatable,
  };
  const changed = (Object.keys(facts) as (keyof NodeFacts)[]).some((key) =>
    key === 'annotations'
      ? !isDeepStrictEqual(readOf(facts[key], tiers), readOf(node[key], tiers))
      : !isDeepStrictEqual(facts[key], node[key]),
  );
  if (changed) cluster.setNode(node, { ...facts, cardSpecs: registered.cards });
  const hasNewKeys = Object.keys(facts.annotations).some((key) => !(key in node.annotations));
  // A later config may read them.
  Object.assign(node, { annotations: facts.annotations });
  const images = new Map(
    status?.images?.flatMap(({ names = [], sizeBytes = 0 }) =>
      names.map((name) => [name, sizeBytes] as const),
    ),
  );
  if (images.size + node.images.size > 0 && !isDeepStrictEqual(images, node.images)) {
    node.images = images.size > 0 ? images : NOTHING;
    cluster.nodes.touch(node);
  }
  for (const each of [problem, registered.problem, ...unreadable])
    if (each) context.report(node, 'InvalidAnnotation', each);
  if (changed || hasNewKeys) reportIdleKeys(context, 'Node', node, keysOf(metadata));
  return changed;
}

/** Returns whether anything changed that a decision reads. */
export function upsertQueue(context: Context, object: Queue): boolean {
  const { cluster } = context;
  const { metadata, spec = {} } = lean(object);
  const queue = cluster.queues.named(metadata.name);
  const inputs = ({ metadata: { uid, labels, annotations }, spec, status }: Queue): unknown => [
    [uid, labels, annotations],
    [spec, status?.state || 'Open'],
  ];
  if (queue.object && isDeepStrictEqual(inputs(queue.object), inputs(object))) return false;

  const facts: QueueFacts = {
    ...MISSING_QUEUE,
    object,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    weight: Math.max(1, spec.weight ?? 1),
    priority: spec.priority ?? 0,
    tenancy: readTenancy(metadata.annotations),
  };
  try {
    facts.capability = parseAmounts(spec.capability);
    facts.deserved = parseAmounts(spec.deserved);
    facts.guarantee = parseAmounts(spec.guarantee?.resource);
  } catch (error) {
    facts.problem = (error as Error).message;
  }
  cluster.setQueue(queue, facts);
  if (facts.problem) context.report(queue, 'InvalidQueue', facts.problem);
  for (const key of new Set([
    ...facts.capability.keys(),
    ...facts.deserved.keys(),
    ...facts.guarantee.keys(),
  ]))
    if (key.includes('.deviceclass/'))
      context.report(
        queue,
        'NoEffect',
        `${key} has no effect: consumable capacity is alpha, and not supported`,
      );
  const fields = spec.extendClusters?.length ? ['spec.extendClusters'] : [];
  reportIdleKeys(context, 'Queue', queue, [...keysOf(metadata), ...fields]);
  if (facts.tenancy.problem)
    context.report(
      queue,
      'InvalidAnnotation',
      `${facts.tenancy.problem}; its jobs wait until that is mended`,
    );
  // A limit with a slip in its name would leave the queue open.
  for (const key of Object.keys(queue.annotations)) {
    const meant =
      !TENANCY_KEYS.includes(key) && TENANCY_KEYS.find((each) => distance(each, key.toLowerCase()) <= 2);
    if (meant) context.report(queue, 'InvalidAnnotation', `${key} has no effect; did you mean ${meant}?`);
  }
  return true;
}
