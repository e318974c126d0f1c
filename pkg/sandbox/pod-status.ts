/** The statuses that a kubelet would report, for containers that do not exist. */
import type { Container, Pod } from '../api/core.ts';
import { formatTime } from '../api/time.ts';

export type PodStatus = NonNullable<Pod['status']>;

export function runningStatus(pod: Pod, now: number): PodStatus {
  const startedAt = formatTime(now);
  return status(pod, 'Running', startedAt, { running: { startedAt } });
}

export function finishedStatus(pod: Pod, now: number, exitCode: number): PodStatus {
  const finishedAt = formatTime(now);
  const terminated = ended(exitCode, pod.status?.startTime ?? finishedAt, finishedAt);
  return status(pod, exitCode === 0 ? 'Succeeded' : 'Failed', finishedAt, terminated);
}

function ended(exitCode: number, startedAt: string, finishedAt: string) {
  return { terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', startedAt, finishedAt } };
}

function status(pod: Pod, phase: string, time: string, state: object): PodStatus {
  const startTime = pod.status?.startTime ?? time;
  const running = phase === 'Running';
  const restarts = new Map(pod.status?.containerStatuses?.map((old) => [old.name, old.restartCount]));
  const container = ({ name, image = '' }: Container) => ({
    name,
    image,
    imageID: '',
    ready: running,
    started: running,
    restartCount: restarts.get(name) ?? 0,
    state,
  });
  const initContainer = (spec: Container) =>
    spec.restartPolicy === 'Always'
      ? container(spec)
      : { ...container(spec), ready: true, started: false, state: ended(0, startTime, startTime) };
  const ready = { status: running ? 'True' : 'False', lastTransitionTime: time };
  return {
    phase,
    observedGeneration: pod.metadata.generation,
    startTime,
    conditions: [
      { type: 'Initialized', status: 'True', lastTransitionTime: startTime },
      { type: 'ContainersReady', ...ready },
      { type: 'Ready', ...ready },
    ],
    initContainerStatuses: pod.spec.initContainers?.map(initContainer),
    containerStatuses: pod.spec.containers.map(container),
  };
}
