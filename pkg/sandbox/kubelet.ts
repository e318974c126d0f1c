/** Plays the kubelet: starts bound pods, finishes them on time, and completes their deletion. */
import { type Pod, Pods } from '../api/core.ts';
import { parseDuration } from '../api/time.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { watch } from '../kube/watch.ts';
import type { Logger } from '../telemetry/log.ts';
import { finishedStatus, type PodStatus, runningStatus } from './pod-status.ts';

/** Pod annotation: how long the pod runs. Without it, until it is deleted. */
const RUN_TIME = 'rota.sh/run-time';
/** Pod annotation: the status that its containers exit with. */
const EXIT_CODE = 'rota.sh/exit-code';
/** Pod annotation: how long the pod stays Terminating. */
const STOP_TIME = 'rota.sh/stop-time';

const KILLED_BY_SIGTERM = 143;
const RETRY_AFTER = 1000;
const LONGEST_TIMER = 2 ** 31 - 1;

interface Script {
  runTime: number;
  exitCode: number;
  stopTime: number;
}

/** The latest version of a pod, and when it was first seen running and terminating. */
interface Tracked {
  pod: Pod;
  runningSince?: number;
  stoppingSince?: number;
  timer?: NodeJS.Timeout;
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
function nextStep(tracked: Tracked, now: number): { wait: number } | { status: PodStatus } | 'delete' {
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

/** Serves the pods on every node for which `isSimulated` holds, until the returned function is called. */
export async function simulateKubelets(
  client: KubeClient,
  log: Logger,
  isSimulated: (node: string) => boolean = () => true,
): Promise<() => void> {
  const pods = new Map<string, Tracked>();

  function later(tracked: Tracked, wait: number): void {
    if (Number.isFinite(wait)) tracked.timer = setTimeout(advance, Math.min(wait, LONGEST_TIMER), tracked);
  }

  async function advance(tracked: Tracked): Promise<void> {
    clearTimeout(tracked.timer);
    const { pod } = tracked;
    const { uid, name, resourceVersion } = pod.metadata;
    const step = nextStep(tracked, Date.now());
    try {
      if (step === 'delete') await client.delete(Pods, pod.metadata, { uid, gracePeriodSeconds: 0 });
      else if ('wait' in step) later(tracked, step.wait);
      else {
        const patch = { metadata: { resourceVersion }, status: step.status };
        await client.patch(Pods, pod.metadata, patch, { type: 'strategic', subresource: 'status' });
      }
    } catch (error) {
      // The watch brings whatever changed the pod under us.
      if (isApiError(error, 404) || isApiError(error, 409) || pods.get(uid)?.pod !== pod) return;
      log.warn(`cannot update pod ${name}, and will keep trying: ${error}`);
      later(tracked, RETRY_AFTER);
    }
  }

  function remove({ uid }: { uid: string }): void {
    clearTimeout(pods.get(uid)?.timer);
    pods.delete(uid);
  }

  function upsert(pod: Pod): void {
    if (!isSimulated(pod.spec.nodeName!)) return;
    const tracked = Object.assign(pods.get(pod.metadata.uid) ?? {}, { pod });
    pods.set(pod.metadata.uid, tracked);
    void advance(tracked);
  }

  const bound = watch(client, Pods, { upsert, remove }, { log, fieldSelector: 'spec.nodeName!=' });
  await bound.synced;
  return () => {
    bound.stop();
    for (const uid of pods.keys()) remove({ uid });
  };
}
