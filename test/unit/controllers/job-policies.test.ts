import { expect, test } from 'vitest';
import { Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { useWorld } from '../../support/controller-world.ts';
import { command, job, task } from '../../support/jobs.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const on = (event, action, timeout) => ({ policies: [{ event, action, timeout }] });
const messageOf = (name) => world.get(Jobs, name).status.state.message;
const rerun = () => world.names(Pods).filter((name) => world.incarnations(name) > 1);

async function fail(name, exitCode = 1) {
  world.endPod(name, exitCode);
  await world.flow();
}

test.each([
  ['RestartPod', ['j-w-2']],
  ['RestartPartition', ['j-w-2', 'j-w-3']],
  ['RestartTask', ['j-w-0', 'j-w-1', 'j-w-2', 'j-w-3']],
  ['RestartJob', ['j-ps-0', 'j-w-0', 'j-w-1', 'j-w-2', 'j-w-3']],
])('%s reruns its scope for one retry', async (action, pods) => {
  const partitionPolicy = { totalPartitions: 2, partitionSize: 2 };
  await world.run(job('j', [task('ps'), task('w', 4, { partitionPolicy })], on('*', action)));
  const { uid } = world.group('j').metadata;
  await fail('j-w-2');
  expect(rerun()).toEqual(pods);
  expect(world.status('j')).toMatchObject({ phase: 'Running', running: 5, retryCount: 1 });
  expect(world.get(Pods, 'j-w-2').metadata.annotations['volcano.sh/job-retry-count']).toBe('1');
  expect(world.group('j').metadata.uid === uid, 'the admission survives').toBe(action !== 'RestartJob');
  expect(world.events).toEqual([`j ExecuteAction: ${action}, because pod j-w-2 failed with exit code 1`]);
});

test.each([
  ['AbortJob', 'Aborted'],
  ['TerminateJob', 'Terminated'],
  ['CompleteJob', 'Completed'],
])('%s removes the live pods and keeps the finished ones', async (action, phase) => {
  await world.run(job('j', [task('w', 2)], on('PodFailed', action)));
  await fail('j-w-0');
  expect(world.status('j')).toMatchObject({ phase, reason: 'PodFailed', failed: 1, version: 1 });
  expect(world.names(Pods)).toEqual(['j-w-0']);
});

test('maxRetry 3 allows two reruns, and the last failed pod stays for its logs', async () => {
  await world.run(job('j', [task('w', 2)], on('PodFailed', 'RestartJob')));
  for (let attempt = 0; attempt < 3; attempt++) await fail('j-w-0');
  expect(world.status('j')).toMatchObject({ phase: 'Failed', reason: 'MaxRetryReached', retryCount: 3 });
  expect(messageOf('j')).toBe('gave up after 3 attempts: pod j-w-0 failed with exit code 1');
  expect(world.incarnations('j-w-0')).toBe(3);
  expect(world.names(Pods)).toEqual(['j-w-0']);
});

test('the state says in plain words why a Job was suspended, or has failed', async () => {
  await world.run([
    job('asked', [task('w')]),
    job('held', [task('w')], on('PodFailed', 'AbortJob')),
    job('once', [task('w')], { maxRetry: 1, ...on('PodFailed', 'RestartJob') }),
  ]);
  await world.run({ ...command('AbortJob', 'asked'), message: 'power cut' });
  await fail('held-w-0', 2);
  await fail('once-w-0', 3);
  expect(['asked', 'held', 'once'].map(messageOf)).toEqual([
    'suspended, because that was requested (power cut)',
    'suspended, because pod held-w-0 failed with exit code 2',
    'gave up after one attempt: pod once-w-0 failed with exit code 3',
  ]);
});

test('pods that fail together cost one retry', async () => {
  await world.run(job('j', [task('w', 3)], on('PodFailed', 'RestartPod')));
  world.endPod('j-w-0', 1);
  await fail('j-w-1');
  expect(world.status('j')).toMatchObject({ running: 3, retryCount: 1 });
});

test("a task's policy precedes the Job's, and an exit code must match", async () => {
  const policies = [{ exitCode: 75, action: 'RestartPod' }];
  await world.run(job('j', [task('w', 1, { policies })], on('PodFailed', 'TerminateJob')));
  await fail('j-w-0', 75);
  expect(world.status('j')).toMatchObject({ phase: 'Running', retryCount: 1 });
  await fail('j-w-0', 1);
  expect(world.status('j').phase).toBe('Terminated');
});

test('a finished master outranks the workers that fail with it', async () => {
  await world.run(
    job('j', [task('m', 1, on('TaskCompleted', 'CompleteJob')), task('w')], on('*', 'RestartJob')),
  );
  world.endPod('j-m-0');
  await fail('j-w-0');
  expect(world.status('j')).toMatchObject({ phase: 'Completed', retryCount: 0 });
});

test('without a policy, a deleted pod is replaced and a failed one is not', async () => {
  await world.run(job('j', [task('w', 3)], { minAvailable: 1 }));
  await fail('j-w-0');
  world.delete(Pods, 'j-w-0');
  world.delete(Pods, 'j-w-1');
  await world.flow();
  expect(world.names(Pods)).toEqual(['j-w-1', 'j-w-2']);
  expect(world.status('j')).toMatchObject({ phase: 'Running', failed: 1, retryCount: 0 });
});

test('a preemption raises PodEvicted and not PodFailed', async () => {
  const policies = [...on('PodFailed', 'TerminateJob').policies, ...on('PodEvicted', 'RestartJob').policies];
  await world.run(job('j', [task('w', 2)], { policies }));
  world.evict('j-w-0', 'Preempted');
  await world.flow();
  expect(world.events).toEqual(['j ExecuteAction: RestartJob, because pod j-w-0 was preempted']);
});

test('TaskFailed counts the restarts of containers', async () => {
  await world.run(job('j', [task('w', 2, { maxRetry: 3 })], on('TaskFailed', 'AbortJob')));
  const crash = (name, restartCount) => {
    world.patch(Pods, name, { status: { containerStatuses: [{ name: 'main', restartCount }] } });
    return world.flow();
  };
  await crash('j-w-0', 2);
  expect(world.status('j').phase).toBe('Running');
  await crash('j-w-1', 1);
  expect(world.status('j')).toMatchObject({ phase: 'Aborted', reason: 'TaskFailed' });
});

test('Unknown is raised once for a gang that has lost a member', async () => {
  await world.run(job('j', [task('w', 2)], on('Unknown', 'RestartJob')));
  world.setGroup('j', { phase: 'Unknown' });
  await world.settle();
  expect(world.status('j').retryCount, 'the phase only trails').toBe(0);
  world.delete(Pods, 'j-w-0');
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Running', retryCount: 1 });
});

test('a timeout runs on across a restart of the controller', async () => {
  await world.run(job('j', [task('w', 2)], on('PodFailed', 'RestartJob', '1m')));
  await world.finish('j-w-0', 1);
  await world.settle(30_000);
  world.kill();
  await world.settle(28_000);
  expect(world.status('j').retryCount).toBe(0);
  await world.settle(2000);
  expect(world.status('j')).toMatchObject({ phase: 'Restarting', retryCount: 1 });
});

test.each([
  ['runs in time', true, 'Running'],
  ['stays pending', false, 'Terminated'],
])('a PodEvicted timeout, when the replacement %s', async (_, starts, phase) => {
  await world.run(job('j', undefined, on('PodEvicted', 'TerminateJob', '1m')));
  world.evict('j-main-0');
  world.reap();
  await world.settle(30_000);
  if (starts) world.startPod('j-main-0');
  await world.settle(60_000);
  expect(world.status('j').phase).toBe(phase);
});

test('a PodPending timeout hits only the pod that is still pending', async () => {
  await world.apply(job('j', [task('w', 2)], on('PodPending', 'RestartPod', '1m')));
  await world.admit('j');
  world.startPod('j-w-0');
  await world.settle(58_000);
  expect(rerun()).toEqual([]);
  await world.settle(2000);
  expect(rerun()).toEqual(['j-w-1']);
});

test.each([
  ['Requeued', [{ type: 'Requeued', status: 'True' }]],
  ['WaitingForAdmission', []],
])('a pod whose Job has lost its admission uses up no retry: %s', async (reason, conditions) => {
  await world.apply(job('j', undefined, on('PodPending', 'RestartPod', '1m')));
  await world.admit('j');
  world.setGroup('j', { phase: 'Pending', conditions });
  await world.settle(600_000);
  expect(world.status('j')).toMatchObject({ reason, retryCount: 0 });
});

test('a Job that loses its pods and its admission to a preemption is Pending, and says why', async () => {
  await world.run(job('j', [task('w', 2)]));
  const full = { type: 'Unschedulable', status: 'True', reason: 'QueueFull', message: 'no quota' };
  world.setGroup('j', { phase: 'Pending', conditions: [full] });
  for (const name of world.names(Pods)) world.evict(name, 'Preempted');
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Pending', message: 'QueueFull: no quota' });

  await world.admit('j');
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Running', running: 2, retryCount: 0 });
});

test('a gang that cannot succeed fails once its other members are released', async () => {
  await world.run(job('j', [task('w', 2)]));
  await fail('j-w-0');
  expect(world.group('j').spec.minMember, 'so that the scheduler sees it as broken').toBe(2);
  world.evict('j-w-1', 'BrokenGang');
  await world.flow();
  expect(world.status('j')).toMatchObject({ phase: 'Failed', reason: 'PodsFailed' });
});

test('a pod that fails for good does not keep the rest of its partition from starting again', async () => {
  const partitionPolicy = { totalPartitions: 3, partitionSize: 2, minPartitions: 1 };
  await world.run(job('j', [task('w', 6, { partitionPolicy })]));
  const policy = () => world.group('j').spec.subGroupPolicy[0];
  expect(policy()).toMatchObject({ subGroupSize: 2, minSubGroups: 1 });
  await fail('j-w-2');
  expect(policy()).toMatchObject({ subGroupSize: 1, minSubGroups: 1 });
});
