/** Reads what has become of a Job's pod. */
import type { Pod } from '../../api/core.ts';
import { hasEnded } from '../../api/pod-end.ts';
import { isDeleting, sum } from '../objects.ts';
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
