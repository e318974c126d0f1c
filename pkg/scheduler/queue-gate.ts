/**
 * The queue-allocation gate hides a pod from autoscalers. Such a pod is scheduled like any other, and
 * its gate is lifted when it is bound, or when more nodes would help it.
 */
import { type Pod, Pods } from '../api/core.ts';
import { QUEUE_GATE } from '../api/names.ts';
import type { Task } from '../model/task.ts';
import type { Context } from './context.ts';
import { type Flow, send } from './outbox.ts';

export const QUEUE_GATE_FEATURE = 'SchedulingGatesQueueAdmission';

const asks = ({ metadata }: Pod): boolean =>
  metadata.annotations?.[QUEUE_GATE]?.trim().toLowerCase() === 'true';

export const hasOnlyQueueGate = (pod: Pod): boolean =>
  pod.spec.schedulingGates?.length === 1 && pod.spec.schedulingGates[0]!.name === QUEUE_GATE && asks(pod);

/** Why the pod has a queue gate that will never be lifted. */
export function queueGateProblem(pod: Pod, enabled: boolean): string | undefined {
  if (!pod.spec.schedulingGates?.some(({ name }) => name === QUEUE_GATE) || (enabled && asks(pod)))
    return undefined;
  const needed = enabled
    ? 'an annotation of the same name that is "true"'
    : `the scheduler's flag --feature-gates=${QUEUE_GATE_FEATURE}=true`;
  return `the scheduling gate ${QUEUE_GATE} is lifted only with ${needed}`;
}

export function* liftQueueGate(context: Context, task: Task): Flow<Error | undefined> {
  // Gates cannot be added to a pod, so this removes no other.
  const body = { metadata: { uid: task.uid }, spec: { schedulingGates: null } };
  const { answer, error } = yield* send<Pod>({ verb: 'patch', kind: Pods, ref: task, body });
  if (answer && task.queueGated && context.cluster.tasks.has(task.uid)) context.upsert(Pods, answer);
  return error;
}
