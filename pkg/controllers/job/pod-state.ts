/** Reads what has become of a Job's pod. */
import type { Pod } from '../../api/core.ts';
import { EVICTION_REASON } from '../../api/names.ts';
import { hasEnded, isDeleting, sum } from '../objects.ts';
import { TRACKING } from './names.ts';

export const isTracked = (pod: Pod): boolean => pod.metadata.finalizers?.includes(TRACKING) ?? false;
export const isLive = (pod: Pod): boolean => !hasEnded(pod) && !isDeleting(pod);
export const isBound = (pod: Pod): boolean => Boolean(pod.spec.nodeName);
export const phaseOf = (pod: Pod): string => pod.status?.phase ?? 'Pending';

export const isReady = ({ status }: Pod): boolean =>
  status?.phase === 'Running' &&
  !status.conditions?.some((condition) => condition.type === 'Ready' && condition.status !== 'True') &&
  (status.containerStatuses ?? []).every((container) => container.ready);

export const restartsOf = ({ status }: Pod): number =>
  sum(
    [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])],
    (each) => each.restartCount,
  );

/** A kubelet lists statuses by name, not in the order of the spec. */
export function exitCodeOf({ spec, status }: Pod): number | undefined {
  const first = status?.containerStatuses?.find(({ name }) => name === spec.containers[0]?.name);
  return first?.state?.terminated?.exitCode;
}

/** A kubelet removes a pod that it has stopped within this long, and its request resets the deletion's time. */
const REMOVAL_TIME = 10_000;

/** A deleted pod ends too, and even succeeds if it exits cleanly on SIGTERM. That is not finished work. */
function endedBeforeDeletion(pod: Pod): boolean {
  const { metadata, status } = pod;
  // The API server gives no grace period to a pod that has already ended.
  if (!hasEnded(pod) || metadata.deletionGracePeriodSeconds) return false;
  // A deletion raises the generation, so a kubelet that reports this one had seen it. Those before 1.34 report none.
  if (status?.observedGeneration && metadata.generation)
    return status.observedGeneration < metadata.generation;
  const ends = (status?.containerStatuses ?? []).map(({ state }) =>
    Date.parse(state?.terminated?.finishedAt ?? ''),
  );
  const endedBefore = (time: number) => ends.length > 0 && ends.every((end) => end < time);
  const disruption = status?.conditions?.find(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  );
  if (disruption) return endedBefore(Date.parse(disruption.lastTransitionTime!));
  const deletedAt = Date.parse(metadata.deletionTimestamp!);
  // In doubt, a success stands and a failure is run again.
  return phaseOf(pod) === 'Succeeded'
    ? !ends.some((end) => end > deletedAt)
    : endedBefore(deletedAt - REMOVAL_TIME);
}

/** Undefined while the pod lives, once its end is accounted for, and if its gang was broken up. */
export function fateOf(pod: Pod): 'Succeeded' | 'Failed' | 'Evicted' | undefined {
  const ending = phaseOf(pod) === 'Succeeded' ? 'Succeeded' : 'Failed';
  if (!isDeleting(pod)) return hasEnded(pod) ? ending : undefined;
  if (!isTracked(pod)) return undefined;
  const eviction = pod.metadata.annotations?.[EVICTION_REASON];
  if (endedBeforeDeletion(pod) && !(eviction && ending === 'Failed')) return ending;
  return eviction === 'BrokenGang' ? undefined : 'Evicted';
}
