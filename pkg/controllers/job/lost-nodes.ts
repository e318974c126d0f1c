/** A Job's pods that stay Terminating, because their node has died. */
import type { Pod } from '../../api/core.ts';
import { nodeLost, stuckFrom } from '../../api/pod-trouble.ts';
import { parseDuration } from '../../api/time.ts';
import type { Cause } from '../objects.ts';
import { LOST_NODE_TIMEOUT } from './names.ts';
import type { Run } from './run.ts';

/** Read in each run, since a new annotation does not raise the Job's generation. */
const settingOf = (run: Run) => run.observed.job.metadata.annotations?.[LOST_NODE_TIMEOUT];
const timeoutOf = (run: Run) => parseDuration(settingOf(run) ?? '');

function stuckFor(run: Run, duration: number): Pod[] {
  return run.observed.pods.filter((pod) => {
    const from = pod.spec.nodeName ? stuckFrom(pod, run.observed.nodeOf?.(pod.spec.nodeName)) : undefined;
    return from !== undefined && run.reached(from + duration);
  });
}

/** The pods to delete without their kubelet's word. */
export function abandonedPods(run: Run): Pod[] {
  const timeout = timeoutOf(run);
  return timeout === undefined ? [] : stuckFor(run, timeout);
}

export function lostNode(run: Run): Cause | undefined {
  const [pod] = stuckFor(run, 0);
  if (!pod) return undefined;
  const { reason, message } = nodeLost(pod);
  const otherwise =
    timeoutOf(run) === undefined
      ? `To go on without such pods, annotate the Job with ${LOST_NODE_TIMEOUT}=5m`
      : `The Job goes on without the pod after ${settingOf(run)}`;
  return { reason, message: `${message}. ${otherwise}` };
}

export function timeoutNotices(run: Run): string[] {
  const setting = settingOf(run);
  if (setting === undefined || timeoutOf(run) !== undefined) return [];
  return [`${LOST_NODE_TIMEOUT} is "${setting.slice(0, 64)}", which is not a duration such as 5m`];
}
