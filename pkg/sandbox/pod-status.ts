/** The statuses that a kubelet reports, for containers that do not exist. `npm run test:kubelet` holds them to a real one. */
import type { Container, Pod } from '../api/core.ts';
import { type ContainerStatus, isSidecar } from '../api/pod-end.ts';
import { formatTime } from '../api/time.ts';

export type PodStatus = NonNullable<Pod['status']>;
type Condition = NonNullable<PodStatus['conditions']>[number];
type Report = Pick<ContainerStatus, 'state' | 'lastState'> & { restartCount?: number };

export interface Exit {
  code: number;
  reason?: string;
  message?: string;
  /** The only container that gets the code. Without it, all but the init containers do. */
  container?: string;
}

export const KILLED_BY_SIGTERM = 143;

const UNKNOWN = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };

const waiting = (reason: string, message?: string): Report => ({ state: { waiting: { reason, message } } });

export const conditionOf = ({ status }: Pod, type: string): Condition | undefined =>
  status?.conditions?.find((each) => each.type === type);

const storedReport = ({ status }: Pod, { name }: Container): ContainerStatus | undefined =>
  status?.containerStatuses?.find((each) => each.name === name) ??
  status?.initContainerStatuses?.find((each) => each.name === name);

function terminated(pod: Pod, container: Container, now: number, { code, reason, message }: Exit): Report {
  const finishedAt = formatTime(now);
  const startedAt = storedReport(pod, container)?.state?.running?.startedAt ?? finishedAt;
  reason ??= code === 0 ? 'Completed' : 'Error';
  return { state: { terminated: { exitCode: code, reason, message, startedAt, finishedAt } } };
}

interface Update {
  phase: string;
  /** Whether the pod's sandbox is up, from what time if not now, and why the pod is not ready if it is not. */
  sandbox: boolean;
  sandboxAt?: number;
  unready?: 'ContainersNotReady' | 'PodCompleted' | 'PodFailed';
  /** Undefined leaves the container as it is. */
  report?(container: Container, isInit: boolean): Report | undefined;
}

function update(pod: Pod, now: number, { phase, sandbox, sandboxAt, unready, report }: Update): PodStatus {
  const describe = (isInit: boolean) => (container: Container) => {
    const { name, image = '' } = container;
    const stored = storedReport(pod, container);
    const { state, lastState, restartCount = 0 } = { ...stored, ...report?.(container, isInit) };
    const started = state?.running !== undefined;
    const ready = started || (isInit && state?.terminated?.exitCode === 0);
    return { name, image, imageID: '', ready, started, restartCount, state, lastState };
  };
  const initContainerStatuses = pod.spec.initContainers?.map(describe(true));
  const condition = (type: string, holds: boolean, reason?: string, at = now): Condition => {
    const [old, status] = [conditionOf(pod, type), holds ? 'True' : 'False'];
    const lastTransitionTime = old?.status === status ? old.lastTransitionTime : formatTime(at);
    return { type, status, reason, lastTransitionTime };
  };
  const own = [
    condition('PodReadyToStartContainers', sandbox, undefined, sandboxAt),
    condition('Initialized', phase !== 'Pending' || !initContainerStatuses?.some(({ ready }) => !ready)),
    condition('Ready', !unready, unready),
    condition('ContainersReady', !unready, unready),
  ];
  const others = pod.status?.conditions?.filter(({ type }) => !own.some((each) => each.type === type)) ?? [];
  return {
    phase,
    observedGeneration: pod.metadata.generation,
    startTime: pod.status?.startTime ?? formatTime(now),
    conditions: [...own, ...others],
    initContainerStatuses,
    containerStatuses: pod.spec.containers.map(describe(false)),
  };
}

export function creatingStatus(pod: Pod, now: number): PodStatus {
  const report = () => waiting(pod.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating');
  return update(pod, now, { phase: 'Pending', sandbox: false, unready: 'ContainersNotReady', report });
}

export function pullingStatus(pod: Pod, now: number, reason: 'ErrImagePull' | 'ImagePullBackOff'): PodStatus {
  const [first] = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
  const report = (each: Container) => (each === first ? waiting(reason, 'no such image') : undefined);
  return update(pod, now, { phase: 'Pending', sandbox: true, unready: 'ContainersNotReady', report });
}

/** A container that has run before counts a restart. */
export function runningStatus(pod: Pod, now: number): PodStatus {
  const report = (container: Container, isInit: boolean): Report | undefined => {
    const { state, lastState, restartCount = 0 } = storedReport(pod, container) ?? {};
    if (state?.running || state?.terminated?.exitCode === 0) return undefined;
    if (isInit && !isSidecar(container)) return terminated(pod, container, now, { code: 0 });
    const last = state?.terminated ? state : lastState;
    const restarts = restartCount + (last?.terminated ? 1 : 0);
    return { state: { running: { startedAt: formatTime(now) } }, lastState: last, restartCount: restarts };
  };
  return update(pod, now, { phase: 'Running', sandbox: true, report });
}

/** Sidecars start before the other containers. */
export function initializedStatus(pod: Pod, now: number): PodStatus {
  const { initContainerStatuses } = runningStatus(pod, now);
  const report = ({ name }: Container) => initContainerStatuses?.find((each) => each.name === name);
  return update(pod, now, { phase: 'Pending', sandbox: true, unready: 'ContainersNotReady', report });
}

/** The containers have exited by themselves. The phase follows in `settledStatus`. */
export function exitedStatus(pod: Pod, now: number, exit: Exit, sandbox = true): PodStatus {
  const initContainers = pod.spec.initContainers ?? [];
  const failing = initContainers.findIndex(({ name }) => name === exit.container);
  const report = (container: Container, isInit: boolean) => {
    const reached = failing < 0 || (isInit && initContainers.indexOf(container) <= failing);
    if (!reached || (isInit && (isSidecar(container) || storedReport(pod, container)?.state?.terminated)))
      return undefined;
    const chosen = exit.container ? container.name === exit.container : !isInit;
    return terminated(pod, container, now, chosen ? exit : { code: 0 });
  };
  const unready = exit.code === 0 ? 'PodCompleted' : 'PodFailed';
  return update(pod, now, { phase: pod.status?.phase ?? 'Pending', sandbox, unready, report });
}

/** The containers have exited and will be restarted. */
export function crashedStatus(pod: Pod, now: number, exit: Exit): PodStatus {
  const report = (each: Container, isInit: boolean) =>
    isInit ? undefined : terminated(pod, each, now, exit);
  return update(pod, now, { phase: 'Running', sandbox: true, unready: 'ContainersNotReady', report });
}

export function backingOffStatus(pod: Pod, now: number): PodStatus {
  const report = (each: Container, isInit: boolean) =>
    isInit ? undefined : { ...waiting('CrashLoopBackOff'), lastState: storedReport(pod, each)?.state };
  return update(pod, now, { phase: 'Running', sandbox: true, unready: 'ContainersNotReady', report });
}

const stopRunning = (pod: Pod, now: number, code: number) => (container: Container) =>
  storedReport(pod, container)?.state?.running ? terminated(pod, container, now, { code }) : undefined;

export function settledStatus(pod: Pod, now: number): PodStatus {
  const ready = conditionOf(pod, 'Ready');
  const succeeded = ready?.reason === 'PodCompleted';
  return update(pod, now, {
    phase: succeeded ? 'Succeeded' : 'Failed',
    sandbox: false,
    // A real kubelet takes a second or more to get here, and `endOf` reads that gap.
    sandboxAt: Math.max(now, Date.parse(ready!.lastTransitionTime!) + 1000),
    unready: succeeded ? 'PodCompleted' : 'PodFailed',
    report: stopRunning(pod, now, KILLED_BY_SIGTERM),
  });
}

/** `exitedStatus` and `settledStatus` in one update. */
export function finishedStatus(pod: Pod, now: number, exit: Exit): PodStatus {
  return settledStatus({ ...pod, status: exitedStatus(pod, now, exit) }, now);
}

/** The kubelet has stopped the pod, and its containers have answered SIGTERM with this code. */
export function killedStatus(pod: Pod, now: number, code: number): PodStatus {
  const ran = pod.status?.phase === 'Running';
  const report = (container: Container, isInit: boolean) => {
    const { state } = storedReport(pod, container) ?? {};
    if (state?.terminated || (isInit && !state?.running)) return undefined;
    return ran ? terminated(pod, container, now, { code }) : { state: UNKNOWN };
  };
  if (ran && code === 0)
    return update(pod, now, { phase: 'Succeeded', sandbox: false, unready: 'PodCompleted', report });
  const unready = ran ? 'PodFailed' : 'ContainersNotReady';
  return update(pod, now, { phase: 'Failed', sandbox: false, unready, report });
}

/** Past its deadline, the pod is unready while its containers still run. */
export const overdueStatus = (pod: Pod, now: number): PodStatus =>
  update(pod, now, { phase: 'Running', sandbox: true, unready: 'PodFailed' });

export const expiredStatus = (pod: Pod, now: number, code: number): PodStatus => ({
  ...update(pod, now, {
    phase: 'Failed',
    sandbox: false,
    unready: 'PodFailed',
    report: stopRunning(pod, now, code),
  }),
  reason: 'DeadlineExceeded',
  message: 'it ran past its deadline',
});

/** The kubelet removes the containers at once, so it loses their exit codes. It says so only in a second update. */
export function evictedStatus(pod: Pod, now: number, message: string): PodStatus {
  const current = pod.status?.phase === 'Failed' ? { state: UNKNOWN } : waiting('ContainerCreating');
  const report = (_: Container, isInit: boolean) =>
    isInit ? undefined : { ...current, lastState: UNKNOWN, restartCount: 1 };
  const status = update(pod, now, { phase: 'Failed', sandbox: false, unready: 'PodFailed', report });
  return { ...status, reason: 'Evicted', message };
}

export const rejectedStatus = (pod: Pod, now: number): PodStatus => ({
  phase: 'Failed',
  reason: 'OutOfcpu',
  message: 'Pod was rejected: the node has too little cpu',
  observedGeneration: pod.metadata.generation,
  startTime: formatTime(now),
  conditions: [],
});

export function withDisruption(status: PodStatus, now: number, message: string): PodStatus {
  const type = 'DisruptionTarget';
  const added = { type, status: 'True', reason: 'TerminationByKubelet', message };
  const others = status.conditions?.filter((each) => each.type !== type) ?? [];
  return { ...status, conditions: [...others, { ...added, lastTransitionTime: formatTime(now) }] };
}
