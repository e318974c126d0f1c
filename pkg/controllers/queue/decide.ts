/** The status that each Queue should have, without I/O. */
import type { Pod } from '../../api/core.ts';
import { GROUP_NAME, MAX_QUEUE_DEPTH, ROOT_QUEUE } from '../../api/names.ts';
import { hasEnded } from '../../api/pod-end.ts';
import { type Amounts, addAmounts, podRequests } from '../../api/requests.ts';
import { countByClass, type ResourceClaim } from '../../api/resource.ts';
import type { PodGroup, Queue, QueueStatus } from '../../api/scheduling.ts';
import { podSlots } from '../../api/slots.ts';
import { recordedQueue } from '../../api/tenancy.ts';
import { readParts, VGPU_IDS, VGPU_MEMORY, VGPU_NUMBER } from '../../api/vgpu.ts';
import { queueCharge, toResourceList } from '../min-resources.ts';

/** Annotation: the queue is closed only because an ancestor is, and opens again with it. */
export const CLOSED_BY_PARENT = 'volcano.sh/closed-by-parent';

const PHASES = ['pending', 'inqueue', 'running', 'unknown', 'completed'] as const;

export interface Wanted {
  queue: Queue;
  status: Pick<QueueStatus, 'state' | 'allocated' | (typeof PHASES)[number]>;
  /** The ancestor that keeps the queue closed, unless it is closed in its own right. */
  closedBy?: string;
}

export const followsParent = (queue: Queue): boolean =>
  queue.metadata.annotations?.[CLOSED_BY_PARENT] === 'true';

/** The cache replaces a pod that changes, so its charge is worked out once. */
const charges = new WeakMap<Pod, Amounts>();

function chargeOf(pod: Pod): Amounts {
  if (!charges.has(pod)) {
    const { metadata, spec, status } = pod;
    const charge = queueCharge(spec, podRequests(spec, status), podSlots(metadata).slots).set('pods', 1);
    // What a percentage or a whole card comes to depends on the card.
    const memory = readParts(metadata.annotations?.[VGPU_IDS]).reduce((sum, part) => sum + part.memory, 0);
    charges.set(pod, charge.has(VGPU_NUMBER) && memory > 0 ? charge.set(VGPU_MEMORY, memory) : charge);
  }
  return charges.get(pod)!;
}

/** The group that a pod's requests count against, as `namespace/name`. */
export function chargedGroupOf(pod: Pod): string | undefined {
  const name = pod.metadata.annotations?.[GROUP_NAME];
  return name && pod.spec.nodeName && !hasEnded(pod) ? `${pod.metadata.namespace}/${name}` : undefined;
}

/** A claim's devices, with the group of the first pod that it is reserved for and that is on a node. */
export function* claimCharges(
  claims: Iterable<ResourceClaim>,
  podAt: (ref: { namespace?: string; name: string }) => Pod | undefined,
): Iterable<[group: string, charge: Amounts]> {
  for (const claim of claims) {
    const { allocation, reservedFor = [] } = claim.status ?? {};
    const payer = reservedFor
      .map(({ name, uid }) => ({ uid, pod: podAt({ namespace: claim.metadata.namespace, name }) }))
      .find(({ uid, pod }) => pod?.metadata.uid === uid && pod.spec.nodeName && !hasEnded(pod))?.pod;
    const group = payer && chargedGroupOf(payer);
    if (group) yield [group, countByClass(claim, allocation)];
  }
}

/** `orders` holds the queues that a Command closes (true) or opens (false). */
export function decide(
  queues: Queue[],
  groups: Iterable<PodGroup>,
  podsOf: (group: string) => Pod[],
  claims: ReturnType<typeof claimCharges>,
  orders = new Map<string, boolean>(),
): Wanted[] {
  const devices = new Map<string, Amounts>();
  for (const [group, charge] of claims)
    addAmounts(devices.get(group) ?? devices.set(group, new Map()).get(group)!, charge);
  const tally = (queue: Queue) => ({
    queue,
    allocated: new Map() as Amounts,
    counts: { pending: 0, inqueue: 0, running: 0, unknown: 0, completed: 0 },
  });
  const tallies = new Map(queues.map((queue) => [queue.metadata.name, tally(queue)]));
  /** The queue and its ancestors. A cycle, a missing parent or too great a depth ends it; the scheduler reports those. */
  const lineage = (name: string) => {
    const line = new Set<ReturnType<typeof tally>>();
    for (
      let each = tallies.get(name);
      each && !line.has(each) && line.size <= MAX_QUEUE_DEPTH;
      each = tallies.get(each.queue.spec?.parent || ROOT_QUEUE)
    )
      line.add(each);
    return [...line];
  };
  for (const { metadata, spec, status } of groups) {
    const phase = PHASES.find((each) => each === (status?.phase || 'Pending').toLowerCase()) ?? 'unknown';
    const key = `${metadata.namespace}/${metadata.name}`;
    const pods = podsOf(key);
    for (const { counts, allocated } of lineage(recordedQueue({ metadata, spec }))) {
      counts[phase]++;
      for (const pod of pods) addAmounts(allocated, chargeOf(pod));
      if (devices.has(key)) addAmounts(allocated, devices.get(key)!);
    }
  }
  const isShut = (queue: Queue) =>
    queue.metadata.name !== ROOT_QUEUE &&
    (orders.get(queue.metadata.name) ??
      (['Closing', 'Closed'].includes(queue.status?.state ?? '') && !followsParent(queue)));
  return [...tallies].map(([name, { queue, counts, allocated }]) => {
    const shut = lineage(name).find((each) => isShut(each.queue))?.queue;
    const state = !shut ? 'Open' : Object.values(counts).some(Boolean) ? 'Closing' : 'Closed';
    const closedBy = shut === queue ? undefined : shut?.metadata.name;
    return { queue, closedBy, status: { state, allocated: toResourceList(allocated), ...counts } };
  });
}
