/** What is wrong with a pod that has a node, in its kubelet's terms. For a Job's status and `rota explain`. */
import type { Node, Pod } from './core.ts';
import { EVICTION_REASON } from './names.ts';
import { type ContainerStatus, disruptionOf, endOf, failuresOf, type PodEnd } from './pod-end.ts';
import { parseTime } from './time.ts';

export interface Trouble {
  reason: string;
  message: string;
}

export const NODE_LOST = 'NodeLost';

const ROUTINE_WAITS = ['ContainerCreating', 'PodInitializing'];
const MAX_QUOTE = 512;

const quote = (text: string | undefined): string => (text ? `: ${text.trim().slice(0, MAX_QUOTE)}` : '');

function describeExit(
  { spec }: Pod,
  { name, exitCode, reason }: ReturnType<typeof failuresOf>[number],
): string {
  const where = spec.containers.length > 1 || spec.initContainers?.length ? ` in container ${name}` : '';
  return `exit code ${exitCode}${reason && reason !== 'Error' ? ` (${reason})` : ''}${where}`;
}

function failure(pod: Pod): Trouble {
  const { reason, message } = pod.status ?? {};
  if (reason) return { reason, message: `failed (${reason})${quote(message)}` };
  const failures = failuresOf(pod);
  const exit = failures.find((each) => each.reason !== 'Error') ?? failures[0];
  if (!exit) return { reason: 'Error', message: 'failed' };
  const detail = exit.reason === 'StartError' ? quote(exit.message) : '';
  return { reason: exit.reason ?? 'Error', message: `failed with ${describeExit(pod, exit)}${detail}` };
}

function ending(pod: Pod, end: Exclude<PodEnd, 'Finished'>): Trouble {
  const { metadata, spec, status: { reason = end, message } = {} } = pod;
  switch (end) {
    case 'Failed':
      return failure(pod);
    case 'Evicted':
      return { reason, message: `was evicted by node ${spec.nodeName}${quote(message)}` };
    case 'Rejected':
      return { reason: end, message: `was refused by node ${spec.nodeName} (${reason})${quote(message)}` };
    case 'Preempted':
      return { reason: end, message: `was ${metadata.annotations?.[EVICTION_REASON]?.toLowerCase()}` };
    case 'BrokenGang':
      return { reason: end, message: 'was evicted, since its gang had lost a member' };
    case 'Disrupted':
      return {
        reason: end,
        message: `was evicted or deleted${quote(disruptionOf(pod)?.message ?? message)}`,
      };
  }
}

/** A kubelet alternates between an attempt's error and the backoff after it. Both get the name of the backoff. */
function wait(pod: Pod, { name, image, state, restartCount }: ContainerStatus): Trouble | undefined {
  const { reason, message } = state?.waiting ?? {};
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff')
    return { reason: 'ImagePullBackOff', message: `cannot pull the image ${image}${quote(message)}` };
  const exit = failuresOf(pod).find((each) => each.name === name);
  if (reason === 'CrashLoopBackOff' || (exit && restartCount > 0)) {
    const how = exit ? `, last with ${describeExit(pod, exit)}` : `, in container ${name}`;
    return { reason: 'CrashLoopBackOff', message: `keeps crashing${how}` };
  }
  if (!reason || ROUTINE_WAITS.includes(reason)) return undefined;
  return { reason, message: `cannot start container ${name}${quote(message)}` };
}

/** Undefined for a pod that has finished, or that is starting or running as it should. */
export function troubleOf(pod: Pod): Trouble | undefined {
  const end = endOf(pod);
  if (end === 'Finished') return undefined;
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const found = end
    ? ending(pod, end)
    : [...initContainerStatuses, ...containerStatuses].map((each) => wait(pod, each)).find(Boolean);
  return found && { reason: found.reason, message: `pod ${pod.metadata.name} ${found.message}` };
}

/**
 * For a deleted pod whose node is not Ready: the time from which it counts as stuck, since only its kubelet
 * can confirm that it has stopped. That is the end of its grace period, or the node's failure if that came later.
 */
export function stuckFrom({ metadata }: Pod, node: Node | undefined): number | undefined {
  const ready = node?.status?.conditions?.find(({ type }) => type === 'Ready');
  if (!metadata.deletionGracePeriodSeconds || !ready || ready.status === 'True') return undefined;
  return Math.max(Date.parse(metadata.deletionTimestamp!), parseTime(ready.lastTransitionTime) ?? 0);
}

export function nodeLost({ metadata, spec: { nodeName } }: Pod): Trouble {
  const message =
    `pod ${metadata.name} cannot stop, because node ${nodeName} is not Ready. ` +
    `Bring the node back or, if the machine is off, run: kubectl delete node ${nodeName}`;
  return { reason: NODE_LOST, message };
}
