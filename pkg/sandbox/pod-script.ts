/** What a simulated kubelet does with a pod next, as the pod's annotations ask. */
import type { Pod } from '../api/core.ts';
import { hasEnded, isSidecar } from '../api/pod-end.ts';
import { parseDuration } from '../api/time.ts';
import {
  backingOffStatus,
  conditionOf,
  crashedStatus,
  creatingStatus,
  type Exit,
  evictedStatus,
  exitedStatus,
  expiredStatus,
  finishedStatus,
  initializedStatus,
  KILLED_BY_SIGTERM,
  killedStatus,
  overdueStatus,
  type PodStatus,
  pullingStatus,
  rejectedStatus,
  runningStatus,
  settledStatus,
  withDisruption,
} from './pod-status.ts';

/** Pod annotation: how long the pod runs. Without it, until it is deleted. */
const RUN_TIME = 'rota.sh/run-time';
/** Pod annotation: the status that its containers exit with, or `NAME=CODE` for one container. */
const EXIT_CODE = 'rota.sh/exit-code';
/** Pod annotation: how long the pod stays Terminating. */
const STOP_TIME = 'rota.sh/stop-time';
/** Pod annotation: the status that its containers exit with on SIGTERM. */
const STOP_CODE = 'rota.sh/stop-code';
/** Pod annotation: what goes wrong with the pod, at its start or after its run time. */
export const FAULT = 'rota.sh/fault';

const FAULTS = [
  'OutOfcpu',
  'ImagePullBackOff',
  'StartError',
  'CrashLoopBackOff',
  'OOMKilled',
  'DeadlineExceeded',
  'Evicted',
  'MemoryPressure',
  'Preempted',
  'Reboot',
] as const;

const FIRST_BACKOFF = 10_000;
const LAST_BACKOFF = 300_000;
const NOTHING = { wait: Number.POSITIVE_INFINITY };

interface Script {
  runTime: number;
  /** Its `activeDeadlineSeconds` cuts its run short. */
  overdue: boolean;
  exit: Exit;
  stopTime: number;
  stopCode: number;
  fault?: (typeof FAULTS)[number];
}

/** The latest version of a pod, and when it was first seen running and terminating. */
export interface Tracked {
  pod: Pod;
  runningSince?: number;
  stoppingSince?: number;
  /** It had ended before this kubelet started. */
  inherited?: boolean;
}

type Step = { wait: number } | { status: PodStatus } | 'delete';

const readCode = (text: string): number | undefined =>
  /^\s*\d+\s*$/.test(text) && Number(text) <= 255 ? Number(text) : undefined;

/** What the pod's annotations ask for, or what is wrong with them. */
function readScript({ metadata, spec }: Pod): Script | string {
  const {
    [FAULT]: named,
    [RUN_TIME]: run,
    [EXIT_CODE]: exit = '0',
    [STOP_TIME]: stop = '0',
    [STOP_CODE]: onStop = `${KILLED_BY_SIGTERM}`,
  } = metadata.annotations ?? {};
  const fault = FAULTS.find((each) => each === named?.trim());
  const runTime = run === undefined ? (fault ? 0 : Number.POSITIVE_INFINITY) : parseDuration(run);
  const stopTime = parseDuration(stop);
  const split = exit.indexOf('=');
  const container = split < 0 ? undefined : exit.slice(0, split).trim();
  const [code, stopCode] = [readCode(exit.slice(split + 1)), readCode(onStop)];
  if (runTime === undefined) return `${RUN_TIME} is "${run}", not a duration such as 90s`;
  if (stopTime === undefined) return `${STOP_TIME} is "${stop}", not a duration such as 90s`;
  if (code === undefined) return `${EXIT_CODE} is "${exit}", not a number from 0 to 255`;
  if (stopCode === undefined) return `${STOP_CODE} is "${onStop}", not a number from 0 to 255`;
  if (named !== undefined && !fault) return `${FAULT} is "${named}", not one of ${FAULTS.join(', ')}`;
  if (fault === 'CrashLoopBackOff' && spec.restartPolicy === 'Never')
    return `${FAULT} is ${fault}, which needs the restartPolicy OnFailure or Always`;
  if (container !== undefined) {
    const found = [...(spec.initContainers ?? []), ...spec.containers].find(({ name }) => name === container);
    if (!found || isSidecar(found))
      return `${EXIT_CODE} names "${container}", which is no container that exits`;
  }
  const deadline = 1000 * (spec.activeDeadlineSeconds ?? Number.POSITIVE_INFINITY);
  const overdue = deadline < runTime;
  return {
    runTime: Math.min(runTime, deadline),
    overdue,
    stopTime,
    stopCode,
    fault: overdue && !fault ? 'DeadlineExceeded' : fault,
    exit: { code, container: code === 0 ? undefined : container },
  };
}

const failsAtInit = ({ spec }: Pod, { container }: Exit) =>
  spec.initContainers?.some(({ name }) => name === container);

const runsSidecar = ({ status }: Pod) => status?.initContainerStatuses?.some(({ state }) => state?.running);

function invalid(pod: Pod, now: number, message: string): Step {
  return { status: { ...finishedStatus(pod, now, { code: 1 }), reason: 'InvalidAnnotation', message } };
}

const at = (time: number, now: number, status: () => PodStatus): Step =>
  now < time ? { wait: time - now } : { status: status() };

function stop(tracked: Tracked, now: number, { stopTime, stopCode }: Script): Step {
  tracked.stoppingSince ??= now;
  return at(tracked.stoppingSince + stopTime, now, () => killedStatus(tracked.pod, now, stopCode));
}

/** With no grace period left, only finalizers keep the pod. */
const remove = ({ metadata }: Pod): Step => (metadata.deletionGracePeriodSeconds ? 'delete' : NOTHING);

function start(pod: Pod, now: number, { fault, exit, runTime }: Script): Step {
  const { startTime, initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  if (!startTime) return { status: (fault === 'OutOfcpu' ? rejectedStatus : creatingStatus)(pod, now) };
  if (fault === 'ImagePullBackOff') {
    const reason = [...initContainerStatuses, ...containerStatuses][0]?.state?.waiting?.reason;
    if (reason === fault) return NOTHING;
    return { status: pullingStatus(pod, now, reason === 'ErrImagePull' ? fault : 'ErrImagePull') };
  }
  if (fault === 'StartError')
    return { status: exitedStatus(pod, now, { code: 128, reason: fault, message: 'no such command' }) };
  if (failsAtInit(pod, exit)) return { status: exitedStatus(pod, now, exit) };
  if (pod.spec.initContainers?.some(isSidecar) && !runsSidecar(pod))
    return { status: initializedStatus(pod, now) };
  // A pod that exits at once is never seen Running.
  return { status: runTime === 0 && !fault ? exitedStatus(pod, now, exit) : runningStatus(pod, now) };
}

/** The first restart comes at once, and each later one after a longer backoff. */
function restart(pod: Pod, now: number): Step {
  const { state, lastState, restartCount } = pod.status!.containerStatuses![0]!;
  if (state?.terminated && restartCount > 0) return { status: backingOffStatus(pod, now) };
  const backoff = Math.min(FIRST_BACKOFF * 2 ** (restartCount - 1), LAST_BACKOFF);
  const due = state?.waiting ? Date.parse(lastState?.terminated?.finishedAt ?? '') + backoff : now;
  return at(due, now, () => runningStatus(pod, now));
}

function end(pod: Pod, now: number, { fault, exit, stopCode }: Script): PodStatus {
  switch (fault) {
    case 'CrashLoopBackOff':
      return crashedStatus(pod, now, { code: exit.code || 1 });
    case 'OOMKilled':
      return exitedStatus(pod, now, { code: 137, reason: fault });
    case 'Reboot':
      return exitedStatus(pod, now, { code: 255, reason: 'Unknown' }, false);
    case 'DeadlineExceeded':
      return overdueStatus(pod, now);
    case 'Evicted':
      return evictedStatus(pod, now, 'it used more ephemeral storage than its limit');
    case 'MemoryPressure': {
      const message = 'the node was low on memory';
      return withDisruption(evictedStatus(pod, now, message), now, message);
    }
    case 'Preempted':
      return withDisruption(
        killedStatus(pod, now, stopCode),
        now,
        'its kubelet made room for a critical pod',
      );
    default:
      return exitedStatus(pod, now, exit);
  }
}

/** The next thing to do to the pod, now or after a wait. The updates are a real kubelet's, one for one. */
export function nextStep(tracked: Tracked, now: number): Step {
  const { pod } = tracked;
  const { metadata, status = {} } = pod;
  const first = status.containerStatuses?.[0]?.state;
  const behind = (status.observedGeneration ?? Number.NaN) < metadata.generation!;
  const acknowledge = { status: { observedGeneration: metadata.generation } };
  if (hasEnded(pod)) {
    if (status.reason === 'Evicted' && first?.waiting)
      return { status: evictedStatus(pod, now, status.message ?? '') };
    return tracked.inherited && behind ? acknowledge : remove(pod);
  }
  const script = readScript(pod);
  if (typeof script === 'string') return invalid(pod, now, script);
  const unready = conditionOf(pod, 'Ready')?.reason;
  if (unready === 'PodCompleted' || unready === 'PodFailed') {
    if (first?.running) return { status: expiredStatus(pod, now, script.stopCode) };
    return { status: { ...settledStatus(pod, now), ...(runsSidecar(pod) && { phase: status.phase }) } };
  }
  if (metadata.deletionTimestamp) return behind ? acknowledge : stop(tracked, now, script);
  if (status.phase !== 'Running') return start(pod, now, script);
  if (unready === 'ContainersNotReady' && first && !first.running) {
    tracked.runningSince = undefined;
    return restart(pod, now);
  }
  tracked.runningSince ??= now;
  return at(tracked.runningSince + script.runTime, now, () => end(pod, now, script));
}

/** For the simulator: only the updates that change the phase, and no faults, which could repeat for ever. */
export function nextPhase(tracked: Tracked, now: number): Step {
  const { pod } = tracked;
  if (hasEnded(pod)) return remove(pod);
  const script = readScript(pod);
  if (typeof script === 'string') return invalid(pod, now, script);
  if (pod.metadata.deletionTimestamp) return stop(tracked, now, script);
  const finish = () => finishedStatus(pod, now, script.exit);
  if (pod.status?.phase !== 'Running')
    return { status: failsAtInit(pod, script.exit) ? finish() : runningStatus(pod, now) };
  tracked.runningSince ??= now;
  const expire = () => expiredStatus(pod, now, script.stopCode);
  return at(tracked.runningSince + script.runTime, now, script.overdue ? expire : finish);
}
