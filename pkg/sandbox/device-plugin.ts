/** Plays Volcano's vGPU device plugin, and the kubelet's calls to it. */
import type { Pod, StringMap } from '../api/core.ts';
import {
  type CardSpec,
  cardRequests,
  doneWith,
  formatCards,
  REGISTER,
  readParts,
  TO_ALLOCATE,
  unservedOn,
  VGPU_CORES,
  VGPU_MEMORY,
  VGPU_NUMBER,
  VGPU_TIME,
} from '../api/vgpu.ts';
import { type PodStatus, rejectedStatus } from './pod-status.ts';

/** Pod annotation: what its containers were really given, in the form of `TO_ALLOCATE`. */
export const RECEIVED = 'rota.sh/received-cards';

const SLOTS_PER_CARD = 10;

interface Manifest {
  metadata: { name: string; annotations?: StringMap };
  status: Record<'capacity' | 'allocatable', StringMap>;
}

/** Adds to a node what the device plugin would publish for so many cards. */
export function withCards<Node extends Manifest>(
  node: Node,
  count: number,
  card: Partial<CardSpec> & { memory: number },
): Node {
  if (count === 0) return node;
  const { metadata, status } = node;
  const spec = { slots: SLOTS_PER_CARD, type: 'NVIDIA-Simulated', healthy: true, mig: false, ...card };
  const cards = Array.from({ length: count }, (_, index) => ({
    ...spec,
    uuid: `GPU-${metadata.name}-${index}`,
  }));
  const offer = {
    [VGPU_NUMBER]: `${count * spec.slots}`,
    [VGPU_MEMORY]: `${count * spec.memory}`,
    [VGPU_CORES]: `${count * 100}`,
  };
  return {
    ...node,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [REGISTER]: formatCards(cards) } },
    status: {
      ...status,
      capacity: { ...status.capacity, ...offer },
      allocatable: { ...status.allocatable, ...offer },
    },
  };
}

/** The kubelet has yet to admit the pod, and must call the device plugin for it. */
export const awaitsCards = ({ metadata, spec, status }: Pod): boolean =>
  (status?.phase ?? 'Pending') === 'Pending' &&
  !status?.startTime &&
  !metadata.deletionTimestamp &&
  !metadata.annotations?.[RECEIVED] &&
  cardRequests(spec).some(({ served }) => served);

export interface Admission {
  /** New annotations for pods, by the pod. The admitted pod's come last. */
  readonly writes: ReadonlyMap<Pod, StringMap>;
  /** Set if the kubelet rejects the pod. */
  readonly status?: PodStatus;
}

/**
 * The kubelet asks for a number of cards for each container, and does not say for which pod. The plugin serves
 * the oldest among `all` pods that names its node, whatever that pod's phase or real node.
 */
export function admit(pod: Pod, all: readonly Pod[], now: number): Admission {
  const writes = new Map<Pod, StringMap>();
  const annotationsOf = (each: Pod): StringMap => ({ ...each.metadata.annotations, ...writes.get(each) });
  const rejection = (cause: string): Admission => {
    const message = `Pod was rejected: Allocate failed due to ${cause}`;
    return { writes, status: { ...rejectedStatus(pod, now), reason: 'UnexpectedAdmissionError', message } };
  };
  const received = new Array<string>(pod.spec.containers.length).fill('');
  for (const { container, number } of cardRequests(pod.spec).filter(({ served }) => served)) {
    const [oldest] = all
      .filter((each) => unservedOn(annotationsOf(each)) === pod.spec.nodeName)
      .sort((a, b) => Number(annotationsOf(a)[VGPU_TIME]) - Number(annotationsOf(b)[VGPU_TIME]));
    if (!oldest) return rejection('no pod that waits for cards on this node');
    const annotations = annotationsOf(oldest);
    const segments = (annotations[TO_ALLOCATE] ?? '').split(';');
    const next = segments.findIndex(Boolean);
    if (readParts(segments[next]).length !== number) {
      writes.set(oldest, doneWith(annotations, 'failed'));
      return rejection('a number of cards that differs from that of the oldest pod');
    }
    received[container] = segments.splice(next, 1, '')[0]!;
    writes.set(
      oldest,
      segments.some(Boolean) ? { [TO_ALLOCATE]: segments.join(';') } : doneWith(annotations, 'success'),
    );
  }
  const own = all.find(({ metadata }) => metadata.uid === pod.metadata.uid) ?? pod;
  const last = { ...writes.get(own), [RECEIVED]: received.join(';') };
  writes.delete(own);
  return { writes: writes.set(own, last) };
}
