/** The ways in which a pod ends: what a kubelet writes, and what its Job then says. Real and simulated kubelets are both held to this. */

import { pino } from 'pino';
import { type Pod, Pods } from '../../pkg/api/core.ts';
import type { ContainerStatus } from '../../pkg/api/pod-end.ts';
import type { KubeClient } from '../../pkg/kube/client.ts';
import { watch } from '../../pkg/kube/watch.ts';

function describeState({ state = {} }: ContainerStatus): string {
  if (state.terminated) return `${state.terminated.reason}(${state.terminated.exitCode})`;
  return state.waiting?.reason ?? 'running';
}

/** One update of a pod in a line: its phase and reason, its containers' states, and the marks that it carries. */
export function describeUpdate({ metadata, status = {} }: Pod): string {
  const { phase, reason, initContainerStatuses = [], containerStatuses = [], conditions = [] } = status;
  const disruption = conditions.find(({ type }) => type === 'DisruptionTarget');
  const deletion = metadata.deletionGracePeriodSeconds ? 'terminating' : 'deleted';
  return [
    phase,
    reason,
    ...[...initContainerStatuses, ...containerStatuses].map(describeState),
    disruption?.reason,
    metadata.deletionTimestamp && `${deletion} ${metadata.generation}/${status.observedGeneration}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Watches all pods. `of(name)` has one list for each pod of that name, of its distinct updates on a node. */
export async function recordUpdates(client: KubeClient) {
  const seen = new Map<string, { name: string; lines: string[] }>();
  function upsert(pod: Pod): void {
    const { uid, name } = pod.metadata;
    const { lines } = seen.get(uid) ?? seen.set(uid, { name, lines: [] }).get(uid)!;
    if (pod.status?.startTime && lines.at(-1) !== describeUpdate(pod)) lines.push(describeUpdate(pod));
  }
  const watching = watch(client, Pods, { upsert, remove() {} }, { log: pino({ level: 'silent' }) });
  await watching.synced;
  return {
    of: (name: string) => [...seen.values()].filter((each) => each.name === name).map(({ lines }) => lines),
    stop: () => watching.stop(),
  };
}

export interface Ending {
  /** Annotations that make the sandbox play it, without their prefix. */
  simulated: Record<string, string>;
  /** The name of an init container beside `main`. `sidecar` goes on running. */
  init?: 'setup' | 'sidecar';
  updates: string[];
  /** The state of a Job that has this one pod and no policy. Without it, the pod is replaced. */
  job?: { phase: string; reason?: string; message?: RegExp };
}

const CREATING = 'Pending ContainerCreating';
const STARTS = [CREATING, 'Running running'];
const UNKNOWN = 'ContainerStatusUnknown(137)';
const COMPLETED = { phase: 'Completed' };
const failed = (message: RegExp) => ({ phase: 'Failed', reason: 'PodsFailed', message });
const exits = (state: string, phase = 'Failed') => [...STARTS, `Running ${state}`, `${phase} ${state}`];

export const ENDINGS = {
  success: { simulated: { 'run-time': '10ms' }, updates: exits('Completed(0)', 'Succeeded'), job: COMPLETED },
  failure: {
    simulated: { 'run-time': '10ms', 'exit-code': '1' },
    updates: exits('Error(1)'),
    job: failed(/failed with exit code 1($| \(PodsFailed)/),
  },
  oom: {
    simulated: { fault: 'OOMKilled' },
    updates: exits('OOMKilled(137)'),
    job: failed(/exit code 137 \(OOMKilled\)/),
  },
  'no-command': {
    simulated: { fault: 'StartError' },
    updates: [CREATING, 'Pending StartError(128)', 'Failed StartError(128)'],
    job: failed(/exit code 128 \(StartError\): ./),
  },
  'init-failure': {
    simulated: { 'exit-code': 'setup=7' },
    init: 'setup',
    updates: [
      'Pending PodInitializing PodInitializing',
      'Pending Error(7) PodInitializing',
      'Failed Error(7) PodInitializing',
    ],
    job: failed(/exit code 7 in container setup/),
  },
  sidecar: {
    simulated: { 'run-time': '10ms' },
    init: 'sidecar',
    updates: [
      'Pending PodInitializing PodInitializing',
      'Pending running PodInitializing',
      'Running running running',
      'Running running Completed(0)',
      'Running Error(143) Completed(0)',
      'Succeeded Error(143) Completed(0)',
    ],
    job: COMPLETED,
  },
  'crash-loop': {
    simulated: { fault: 'CrashLoopBackOff' },
    updates: [
      ...STARTS,
      'Running Error(1)',
      'Running running',
      'Running Error(1)',
      'Running CrashLoopBackOff',
    ],
    job: { phase: 'Running', reason: 'CrashLoopBackOff', message: /keeps crashing, last with exit code 1/ },
  },
  'no-image': {
    simulated: { fault: 'ImagePullBackOff' },
    updates: [CREATING, 'Pending ErrImagePull', 'Pending ImagePullBackOff'],
    job: { phase: 'Pending', reason: 'ImagePullBackOff', message: /cannot pull the image/ },
  },
  deadline: {
    simulated: { fault: 'DeadlineExceeded', 'stop-code': '0' },
    updates: [...STARTS, 'Failed DeadlineExceeded Completed(0)'],
    job: failed(/DeadlineExceeded/),
  },
  'full-disk': {
    simulated: { fault: 'Evicted' },
    updates: [...STARTS, 'Failed Evicted ContainerCreating', `Failed Evicted ${UNKNOWN}`],
    job: failed(/was evicted by node .*ephemeral/),
  },
  'memory-pressure': {
    simulated: { fault: 'MemoryPressure' },
    updates: [
      ...STARTS,
      'Failed Evicted ContainerCreating TerminationByKubelet',
      `Failed Evicted ${UNKNOWN} TerminationByKubelet`,
    ],
    job: failed(/was evicted by node .*memory/),
  },
  reboot: { simulated: { fault: 'Reboot' }, updates: exits('Unknown(255)'), job: failed(/exit code 255/) },
  displaced: {
    simulated: { fault: 'Preempted', 'stop-code': '0' },
    updates: [...STARTS, 'Succeeded Completed(0) TerminationByKubelet'],
  },
  rejected: { simulated: { fault: 'OutOfcpu' }, updates: ['Failed OutOfcpu'] },
} satisfies Record<string, Ending>;

/** What follows the deletion of a pod that runs and exits with 0 on SIGTERM, and of one that never started. */
export const DELETIONS = {
  running: [
    'Running running terminating 2/1',
    'Running running terminating 2/2',
    'Succeeded Completed(0) terminating 2/2',
    'Succeeded Completed(0) deleted 2/2',
  ],
  unstarted: [`Failed ${UNKNOWN} terminating 2/2`, `Failed ${UNKNOWN} deleted 2/2`],
  /** The second update comes only when the kubelet restarts. */
  ended: ['Succeeded Completed(0) deleted 2/1', 'Succeeded Completed(0) deleted 2/2'],
};

/** Options for `task` and `pod`. */
export function simulatedPod({ simulated, init }: Pick<Ending, 'simulated' | 'init'>) {
  const annotations = Object.entries(simulated).map(([key, value]) => [`rota.sh/${key}`, value]);
  const restartPolicy = init === 'sidecar' ? 'Always' : undefined;
  return {
    annotations: Object.fromEntries(annotations),
    restartPolicy: simulated.fault === 'CrashLoopBackOff' ? 'OnFailure' : 'Never',
    initContainers: init && [{ name: init, image: 'busybox', restartPolicy }],
  };
}
