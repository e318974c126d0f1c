import { describe, expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { formatTime } from '../../../pkg/api/time.ts';
import { nextStep } from '../../../pkg/sandbox/pod-script.ts';
import {
  creatingStatus,
  exitedStatus,
  runningStatus,
  settledStatus,
} from '../../../pkg/sandbox/pod-status.ts';
import { useWorld, type World } from '../../support/controller-world.ts';
import { job, task } from '../../support/jobs.ts';
import { node } from '../../support/objects.ts';

let world: World;
useWorld((fresh: World) => {
  world = fresh;
});

const on = (event: string, action: string, timeout?: string) => ({ event, action, timeout });

/** Lets the sandbox's kubelet write all that these annotations ask for, before the controller sees any of it. */
function play(name: string, script: Record<string, string> = {}, inherited = false): void {
  const annotations = Object.fromEntries(
    Object.entries(script).map(([key, value]) => [`rota.sh/${key}`, value]),
  );
  const stored = world.get(Pods, name);
  const spec = stored.spec.nodeName ? undefined : { nodeName: 'node' };
  const tracked = { pod: world.patch(Pods, name, { metadata: { annotations }, spec }), inherited };
  for (let step = nextStep(tracked, Date.now()); step === 'delete' || 'status' in step; ) {
    if (step === 'delete') world.api.delete(Pods, tracked.pod.metadata, { gracePeriodSeconds: 0 });
    else world.patch(Pods, name, step);
    tracked.pod = world.get(Pods, name);
    if (!tracked.pod) return;
    step = nextStep(tracked, Date.now());
  }
}

function deleteWithNode(name: string): void {
  const condition = { type: 'DisruptionTarget', status: 'True', reason: 'DeletionByPodGC' };
  const conditions = [...(world.get(Pods, name).status.conditions ?? []), condition];
  world.patch(Pods, name, { status: { phase: 'Failed', conditions } });
  world.delete(Pods, name);
}

describe('a pod that is taken away', () => {
  const WAYS = [
    ['its kubelet preempts it', (name: string) => play(name, { fault: 'Preempted', 'stop-code': '0' })],
    ['its node is deleted', deleteWithNode],
  ] as const;

  test.each(WAYS)('runs again at no retry if %s', async (_, takeAway) => {
    await world.run(job('j', undefined, { policies: [on('PodFailed', 'TerminateJob')] }));
    takeAway('j-main-0');
    await world.flow();
    expect(world.incarnations('j-main-0')).toBe(2);
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 1, retryCount: 0 });
  });

  test.each(WAYS)('raises PodEvicted if %s', async (_, takeAway) => {
    await world.run(job('j', [task('w', 2)], { policies: [on('PodEvicted', 'RestartJob')] }));
    takeAway('j-w-0');
    await world.flow();
    expect(world.incarnations('j-w-1')).toBe(2);
    expect(world.status('j')).toMatchObject({ phase: 'Running', retryCount: 1 });
  });

  test.each([
    ['Preempted', undefined],
    ['Reclaimed', undefined],
    ['Preempted', '1s'],
  ])('uses up no retry if it is %s by Rota (timeout: %s)', async (reason, timeout) => {
    await world.run(
      job('j', [task('w', 2)], {
        policies: [on('PodFailed', 'RestartJob'), on('PodEvicted', 'RestartJob', timeout)],
      }),
    );
    for (let round = 0; round < 4; round++) {
      world.evict('j-w-0', reason);
      if (!timeout) world.endPod('j-w-1', 1);
      await world.settle(2000);
      await world.flow();
    }
    expect(world.incarnations('j-w-1')).toBe(5);
    expect(world.status('j')).toMatchObject({ phase: 'Running', retryCount: 0 });
  });
});

describe.each(['Evicted', 'MemoryPressure'])('a pod that its kubelet evicts (%s)', (fault) => {
  test.each([
    [[on('PodFailed', 'TerminateJob'), on('PodEvicted', 'AbortJob')], 'Aborted', 'PodEvicted'],
    [[on('PodFailed', 'TerminateJob')], 'Terminated', 'PodFailed'],
    [undefined, 'Failed', 'PodsFailed'],
  ])('under the policies %j leaves the Job %s', async (policies, phase, reason) => {
    await world.run(job('j', undefined, { policies }));
    play('j-main-0', { fault });
    await world.flow();
    expect(world.status('j')).toMatchObject({
      phase,
      reason,
      message: expect.stringMatching('evicted by node'),
    });
  });
});

test('a rejected pod is replaced after a backoff that doubles, and outlasts the controller', async () => {
  await world.apply(job('j', [task('w', 2)], { maxRetry: 1, policies: [on('*', 'RestartJob')] }));
  await world.admit('j');
  world.startPod('j-w-1');
  for (const [index, backoff] of [2000, 4000, 8000].entries()) {
    play('j-w-0', { fault: 'OutOfcpu' });
    await world.settle(1000);
    world.kill();
    await world.settle(backoff - 1100);
    expect(world.status('j')).toMatchObject({
      reason: 'Rejected',
      message: expect.stringMatching('OutOfcpu'),
    });
    expect(world.incarnations('j-w-0')).toBe(index + 1);
    await world.settle(1000);
    expect(world.incarnations('j-w-0')).toBe(index + 2);
  }
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Running', running: 2, retryCount: 0 });
  expect(world.incarnations('j-w-1')).toBe(1);
});

test('while the controller is down and the kubelet restarts, finished work stays done and killed work does not', async () => {
  await world.run(job('j', [task('done'), task('killed')]));
  world.kill();
  play('j-done-0', { 'run-time': '0s' });
  for (const name of world.names(Pods)) world.delete(Pods, name);
  play('j-killed-0', { 'stop-code': '0' });
  play('j-done-0', {}, true);
  for (const { metadata, status } of world.api.list(Pods))
    expect(status).toMatchObject({ phase: 'Succeeded', observedGeneration: metadata.generation });

  await world.flow();
  expect([world.incarnations('j-done-0'), world.incarnations('j-killed-0')]).toEqual([1, 2]);
  expect(world.status('j')).toMatchObject({ succeeded: 1, running: 1 });
});

describe.each(['Running', 'Pending'])('a pod whose containers have exited while it is still %s', (phase) => {
  const report = (status) =>
    world.patch(Pods, 'j-w-0', { status: status(world.get(Pods, 'j-w-0'), Date.now()) });
  const deleted = () => world.delete(Pods, 'j-w-0');
  const STEPS = {
    'it is deleted': [deleted],
    'it is deleted, and gets its phase': [deleted, () => report(settledStatus)],
    'it is deleted, and its kubelet removes it': [deleted, () => play('j-w-0')],
    'its node is deleted': [() => deleteWithNode('j-w-0')],
  };

  async function exitThen(code, steps) {
    await world.apply(job('j', [task('w', 2)]));
    await world.admit('j');
    world.startPod('j-w-1');
    world.patch(Pods, 'j-w-0', { spec: { nodeName: 'node' } });
    report(phase === 'Running' ? runningStatus : creatingStatus);
    await world.settle(5000);
    world.kill();
    if (code !== undefined) report((pod, now) => exitedStatus(pod, now, { code }));
    for (const step of steps) step();
    await world.settle();
    if (world.get(Pods, 'j-w-0')?.metadata.deletionTimestamp) play('j-w-0');
    await world.flow();
  }

  test.each(Object.keys(STEPS))('is not run again after a success if %s', async (what) => {
    await exitThen(0, STEPS[what]);
    expect(world.incarnations('j-w-0')).toBe(1);
    expect(world.status('j')).toMatchObject({ succeeded: 1, running: 1 });
  });

  test('is run again if it exits with 0 only after its deletion', async () => {
    await exitThen(undefined, [
      deleted,
      () => report((pod, now) => exitedStatus(pod, now + 5000, { code: 0 })),
    ]);
    expect(world.incarnations('j-w-0')).toBe(2);
  });

  test('is run again after a failure if it is deleted', async () => {
    await exitThen(1, [deleted]);
    expect(world.incarnations('j-w-0')).toBe(2);
  });
});

test.each([
  ['second=17', 17, 'Terminated'],
  ['setup=17', 17, 'Terminated'],
  ['second=1', 143, 'Failed'],
])(
  'after the exit %s, a policy for %i leaves the Job %s: a sidecar does not count',
  async (exit, exitCode, phase) => {
    const containers = [{ name: 'first' }, { name: 'second' }];
    const initContainers = [{ name: 'setup' }, { name: 'sidecar', restartPolicy: 'Always' }];
    const policies = [{ exitCode, action: 'TerminateJob' }];
    await world.apply(job('j', [task('w', 1, { containers, initContainers })], { policies }));
    await world.admit('j');
    play('j-w-0', { 'run-time': '0s', 'exit-code': exit });
    await world.flow();
    expect(world.status('j').phase).toBe(phase);
  },
);

test('a Job warns once of an image that cannot be pulled, and forgets it when the pod runs', async () => {
  await world.apply(job('j'));
  await world.admit('j');
  play('j-main-0', { fault: 'ImagePullBackOff' });
  await world.settle();
  const containerStatuses = [{ name: 'main', state: { waiting: { reason: 'ErrImagePull' } } }];
  world.patch(Pods, 'j-main-0', { status: { containerStatuses } });
  await world.settle();
  expect(world.status('j')).toMatchObject({ phase: 'Pending', reason: 'ImagePullBackOff' });
  expect(world.events).toEqual([
    'j ImagePullBackOff: pod j-main-0 cannot pull the image busybox: no such image',
  ]);

  world.startPod('j-main-0');
  await world.settle();
  expect(world.status('j').phase).toBe('Running');
  expect(world.status('j').reason).toBeUndefined();
});

describe('a pod that stays Terminating', () => {
  function setReady(status: string): void {
    const conditions = [{ type: 'Ready', status, lastTransitionTime: formatTime(Date.now()) }];
    world.api.patch(Nodes, { name: 'node' }, { status: { conditions } });
  }
  async function restartWithoutKubelet(timeout?: string): Promise<void> {
    world.api.create(Nodes, node('node'));
    const annotations = { 'rota.sh/lost-node-timeout': timeout };
    await world.run(job('j', undefined, { annotations, policies: [on('PodEvicted', 'RestartJob')] }));
    world.delete(Pods, 'j-main-0');
  }

  test('has its node named once that is not Ready and the grace period is over, and until it is back', async () => {
    await restartWithoutKubelet();
    setReady('Unknown');
    await world.settle(28_000);
    expect(world.status('j')).toMatchObject({ phase: 'Restarting', reason: 'PodEvicted' });
    await world.settle(3_600_000);
    expect(world.status('j')).toMatchObject({
      phase: 'Restarting',
      reason: 'NodeLost',
      message: expect.stringMatching(/kubectl delete node node.*lost-node-timeout/),
    });
    setReady('True');
    await world.settle();
    expect(world.status('j')).toMatchObject({ phase: 'Restarting', reason: 'PodEvicted' });
  });

  test("is given up after the Job's time-out, which counts only while the node is not Ready", async () => {
    await restartWithoutKubelet('5m');
    await world.settle(3_600_000);
    setReady('Unknown');
    await world.settle(298_000);
    expect(world.get(Pods, 'j-main-0').metadata.deletionTimestamp).toBeDefined();
    await world.settle(3000);
    await world.admit('j');
    expect(world.incarnations('j-main-0')).toBe(2);
    expect(world.events).toContain(
      'j PodAbandoned: deleted pod j-main-0 without waiting any longer for node node',
    );
  });

  test('a time-out that is no duration is reported', async () => {
    await world.run(job('j'));
    world.patch(Jobs, 'j', { metadata: { annotations: { 'rota.sh/lost-node-timeout': 'soon' } } });
    await world.settle();
    expect(world.status('j')).toMatchObject({
      reason: 'NotActedOn',
      message: expect.stringMatching('"soon"'),
    });
  });
});
