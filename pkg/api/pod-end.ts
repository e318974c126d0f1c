/** How a pod ended: it finished, failed by itself, or was taken away. The controller and the scheduler both ask here. */
import type { Container, Pod } from './core.ts';
import { EVICTION_REASON } from './names.ts';

export type PodEnd =
  | 'Finished'
  | 'Failed'
  /** Its kubelet killed it for want of memory or disk, which may be the pod's own fault. */
  | 'Evicted'
  // The rest were taken away.
  /** Its kubelet refused to start it. */
  | 'Rejected'
  /** Rota made room for another job, by preemption or reclaim. */
  | 'Preempted'
  /** Rota evicted it with the rest of a gang that had lost a member. */
  | 'BrokenGang'
  /** Anyone else deleted or stopped it. */
  | 'Disrupted';

type PodStatus = NonNullable<Pod['status']>;
export type ContainerStatus = NonNullable<PodStatus['containerStatuses']>[number];

/** These only announce a deletion, which may never come. Whoever sets another reason stops the pod directly. */
const BEFORE_DELETION = ['EvictionByEvictionAPI', 'PreemptionByScheduler', 'DeletionByTaintManager'];
/** A kubelet removes a pod that it has stopped within this long, and its request resets the deletion's time. */
const REMOVAL_TIME = 10_000;

export const hasEnded = ({ status }: Pod): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === 'Always';

const conditionOf = ({ status }: Pod, type: string, value: 'True' | 'False') =>
  status?.conditions?.find((each) => each.type === type && each.status === value);

export const disruptionOf = (pod: Pod) => conditionOf(pod, 'DisruptionTarget', 'True');

/** NaN for a time that is missing, so that no comparison with it holds. */
const timeOf = (text: string | undefined): number => Date.parse(text ?? '');

/** NaN unless all its containers have ended. */
export function finishedAt({ status }: Pod): number {
  const times = (status?.containerStatuses ?? []).map(({ state }) => timeOf(state?.terminated?.finishedAt));
  return times.length > 0 ? Math.max(...times) : NaN;
}

const stoppedAt = (pod: Pod): number =>
  timeOf(conditionOf(pod, 'PodReadyToStartContainers', 'False')?.lastTransitionTime);

/**
 * When containers exit by themselves, a kubelet reports the pod unready, and stops its sandbox afterwards.
 * When it kills them, it reports both in one update, unless a probe or another container made the pod unready.
 */
function exitedUnasked(pod: Pod): boolean {
  const { containers, initContainers = [] } = pod.spec;
  if ([...containers, ...initContainers].some((each) => each.readinessProbe || each.startupProbe))
    return false;
  const unreadyAt = timeOf(conditionOf(pod, 'Ready', 'False')?.lastTransitionTime);
  const startedAt = timeOf(pod.status?.containerStatuses?.[0]?.state?.terminated?.startedAt);
  const tooShortToBeReady = containers.length === 1 && unreadyAt <= startedAt;
  return unreadyAt < stoppedAt(pod) && (finishedAt(pod) <= unreadyAt || tooShortToBeReady);
}

/** A kubelet sets the phase a second or more after a pod's work is done. The pod may be deleted in between. */
function finishedUnasked(pod: Pod): boolean {
  const { metadata, spec } = pod;
  if (conditionOf(pod, 'Ready', 'False')?.reason !== 'PodCompleted' || spec.restartPolicy === 'Always')
    return false;
  const grace = 1000 * (metadata.deletionGracePeriodSeconds ?? 0);
  const exitedFirst = finishedAt(pod) <= (timeOf(metadata.deletionTimestamp) - grace || Infinity);
  // Times have whole seconds, so a quick exit on SIGTERM also looks like that. But a kill stops the sandbox too.
  const isSandboxUp = !!conditionOf(pod, 'PodReadyToStartContainers', 'True');
  return exitedFirst && (isSandboxUp || (grace > 0 && exitedUnasked(pod)));
}

/** A deleted pod ends too, and even succeeds if it exits cleanly on SIGTERM. That is not finished work. */
function endedBeforeDeletion(pod: Pod): boolean {
  const { metadata, status = {} } = pod;
  // The API server gives no grace period to a pod that has already ended.
  if (!hasEnded(pod) || metadata.deletionGracePeriodSeconds) return false;
  // Kubernetes gives up the pods of a node that is out of service by setting their phase alone.
  if (status.phase === 'Failed' && status.containerStatuses?.some(({ state }) => state?.running))
    return false;
  const deletedAt = timeOf(metadata.deletionTimestamp);
  const disruption = disruptionOf(pod);
  const endedLongBefore = !disruption && (stoppedAt(pod) || finishedAt(pod)) < deletedAt - REMOVAL_TIME;
  if (status.observedGeneration && metadata.generation) {
    // A deletion raises the generation. A kubelet reports the new one if it stops the pod, but also if it restarts.
    return status.observedGeneration < metadata.generation || exitedUnasked(pod) || endedLongBefore;
  }
  // Kubelets before 1.34 report no generation. In doubt, a success stands and a failure is run again.
  if (disruption) return finishedAt(pod) < timeOf(disruption.lastTransitionTime);
  return status.phase === 'Succeeded' ? !(finishedAt(pod) > deletedAt) : endedLongBefore;
}

/** Undefined while the pod lives. One that is being deleted has ended, though its containers may still run. */
export function endOf(pod: Pod): PodEnd | undefined {
  const { metadata, status: { phase, reason = '', message = '', containerStatuses = [] } = {} } = pod;
  const deleted = metadata.deletionTimestamp !== undefined;
  if (!deleted && !hasEnded(pod)) return undefined;
  if (!reason && finishedUnasked(pod)) return 'Finished';
  const failed = phase === 'Failed';
  if (failed && (reason.startsWith('OutOf') || message.startsWith('Pod was rejected'))) {
    // A kubelet that restarts admits its running pods anew, and may refuse one.
    return containerStatuses.some((each) => each.containerID) ? 'Disrupted' : 'Rejected';
  }
  const cutShort = deleted && !endedBeforeDeletion(pod);
  const mark = metadata.annotations?.[EVICTION_REASON];
  // A member often fails because its peers have gone, before its own eviction reaches it.
  if (mark && (cutShort || (failed && deleted))) return mark === 'BrokenGang' ? mark : 'Preempted';
  if (cutShort) return 'Disrupted';
  if (failed && reason === 'Evicted') return 'Evicted';
  const disruption = disruptionOf(pod);
  if (disruption && !BEFORE_DELETION.includes(disruption.reason ?? '')) return 'Disrupted';
  return failed ? 'Failed' : 'Finished';
}

/** The containers that exited with an error. Sidecars are left out, since their kubelet kills them at the end. */
export function failuresOf({ spec, status }: Pod) {
  const sidecars = spec.initContainers?.filter(isSidecar).map(({ name }) => name);
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.flatMap((container) => {
    const { state, lastState, name } = container;
    const exit = state?.waiting ? lastState?.terminated : state?.terminated;
    return exit?.exitCode && !sidecars?.includes(name) ? [{ ...exit, name }] : [];
  });
}
