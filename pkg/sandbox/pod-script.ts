/** What a simulated kubelet does with a pod next, as the pod's annotations ask. */
import type { Pod } from '../api/core.ts';
import { parseDuration } from '../api/time.ts';
import { finishedStatus, type PodStatus, runningStatus } from './pod-status.ts';

/** Pod annotation: how long the pod runs. Without it, until it is deleted. */
const RUN_TIME = 'rota.sh/run-time';
/** Pod annotation: the status that its containers exit with. */
const EXIT_CODE = 'rota.sh/exit-code';
/** Pod annotation: how long the pod stays Terminating. */
const STOP_TIME = 'rota.sh/stop-time';

const KILLED_BY_SIGTERM = 143;

interface Script {
  runTime: number;
  exitCode: number;
  stopTime: number;
}

/** The latest version of a pod, and when it was first seen running and terminating. */
export interface Tracked {
  pod: Pod;
  runningSince?: number;
  stoppingSince?: number;
}

/** What the pod's annotations ask for, or what is wrong with them. */
function readScript(pod: Pod): Script | string {
  const {
    [RUN_TIME]: run,
    [STOP_TIME]: stop = '0',
    [EXIT_CODE]: code = '0',
  } = pod.metadata.annotations ?? {};
  const runTime = run === undefined ? Number.POSITIVE_INFINITY : parseDuration(run);
  const stopTime = parseDuration(stop);
  if (runTime === undefined) return `${RUN_TIME} is "${run}", not a duration such as 90s`;
  if (stopTime === undefined) return `${STOP_TIME} is "${stop}", not a duration such as 90s`;
  if (!/^\s*\d+\s*$/.test(code) || Number(code) > 255)
    return `${EXIT_CODE} is "${code}", not a number from 0 to 255`;
  return { runTime, stopTime, exitCode: Number(code) };
}

/** The next thing to do to the pod, now or after a wait. */
export function nextStep(tracked: Tracked, now: number): { wait: number } | { status: PodStatus } | 'delete' {
  const { pod } = tracked;
  const stopping = pod.metadata.deletionTimestamp !== undefined;
  if (pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed') {
    // With no grace period left, only finalizers keep the pod.
    return stopping && pod.metadata.deletionGracePeriodSeconds
      ? 'delete'
      : { wait: Number.POSITIVE_INFINITY };
  }
  const script = readScript(pod);
  if (typeof script === 'string') {
    return { status: { ...finishedStatus(pod, now, 1), reason: 'InvalidAnnotation', message: script } };
  }
  const finishAt = (time: number, exitCode: number) =>
    now < time ? { wait: time - now } : { status: finishedStatus(pod, now, exitCode) };
  if (stopping) {
    // Like a real kubelet, report the end before removing the pod.
    tracked.stoppingSince ??= now;
    return finishAt(tracked.stoppingSince + script.stopTime, KILLED_BY_SIGTERM);
  }
  if (pod.status?.phase !== 'Running') return { status: runningStatus(pod, now) };
  tracked.runningSince ??= now;
  return finishAt(tracked.runningSince + script.runTime, script.exitCode);
}
