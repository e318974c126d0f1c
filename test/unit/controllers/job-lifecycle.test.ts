import { describe, expect, test } from 'vitest';
import { Commands, Jobs } from '../../../pkg/api/batch.ts';
import { Pods } from '../../../pkg/api/core.ts';
import { NEXT_ATTEMPT, REQUEUE_COUNT, REQUEUE_REQUEST } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { useWorld } from '../../support/controller-world.ts';
import { command, job, task } from '../../support/jobs.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const restartOnAnything = { policies: [{ event: '*', action: 'RestartJob' }] };

async function scale(name, replicas) {
  const [first, ...rest] = world.get(Jobs, name).spec.tasks;
  world.patch(Jobs, name, { spec: { tasks: [{ ...first, replicas }, ...rest] } });
  await world.flow();
}

describe('from apply to the end', () => {
  test('the PodGroup comes first, pods once admitted, and the spec stays as written', async () => {
    const [{ spec }] = await world.apply(job('j', [task('w', 2)]));
    expect(world.status('j')).toMatchObject({
      phase: 'Pending',
      reason: 'WaitingForAdmission',
      minAvailable: 2,
    });
    expect(world.names(Pods)).toEqual([]);

    await world.admit('j');
    expect(world.names(Pods)).toEqual(['j-w-0', 'j-w-1']);
    world.startPod('j-w-0');
    await world.settle();
    expect(world.status('j')).toMatchObject({ phase: 'Pending', pending: 1, running: 1 });

    await world.flow();
    await world.finish('j-w-0');
    expect(world.status('j')).toMatchObject({
      phase: 'Running',
      taskStatusCount: { w: { phase: { Running: 1, Succeeded: 1 } } },
    });

    await world.finish('j-w-1');
    expect(world.status('j')).toMatchObject({
      phase: 'Completed',
      succeeded: 2,
      runningDuration: expect.stringMatching(/^\d+s$/),
    });
    expect(world.status('j').conditions.map(({ status }) => status)).toEqual([
      'Pending',
      'Running',
      'Completed',
    ]);
    expect(world.group('j')).toBeUndefined();
    expect(world.names(Pods)).toEqual(['j-w-0', 'j-w-1']);
    expect(world.get(Jobs, 'j').spec).toEqual(spec);
    expect(world.events).toEqual(['j PodsSucceeded: 2 of 2 pods succeeded']);
  });

  test('in a burst, a Job costs one write before its pod, and its status follows', async () => {
    world.add(Array.from({ length: 40 }, (_, index) => job(`j${index}`)));
    await world.settle(200);
    for (const { metadata } of world.api.list(Jobs)) world.setGroup(metadata.name, { phase: 'Inqueue' });
    await world.settle(200);
    const writes = world.writes.filter((write) => write !== 'patch Queue');
    expect(writes).toEqual([...Array(40).fill('create PodGroup'), ...Array(40).fill('create Pod')]);

    await world.settle(3000);
    expect(world.writes.filter((write) => write === 'replace Job')).toHaveLength(40);
  });

  test('a settled Job gets no writes, not even after a restart of the controller', async () => {
    await world.run(job('j', [task('w', 2)], { plugins: { svc: [] }, labels: { a: 'b' } }));
    world.writes = [];
    world.kill();
    await world.settle(3_600_000);
    expect(world.writes).toEqual([]);
  });

  test.each([
    [
      'all are needed',
      {},
      {},
      [0, 1, 0],
      'Failed',
      /2 of 3 pods succeeded and 1 failed, but minAvailable is 3/,
    ],
    ['minAvailable is met', { minAvailable: 2 }, {}, [1, 0, 0], 'Completed', /2 of 3/],
    ['minSuccess is met early', { minSuccess: 1 }, {}, [0], 'Completed', /1 of 3/],
    ['minSuccess is missed', { minSuccess: 3, minAvailable: 1 }, {}, [0, 0, 1], 'Failed', /minSuccess is 3/],
    [
      "a task's minimum is missed",
      { minAvailable: 2 },
      { minAvailable: 1 },
      [1, 0, 0],
      'Failed',
      /of task a is 1/,
    ],
  ])('the outcome when %s', async (_, spec, ofB, exitCodes, phase, message) => {
    await world.run(job('j', [task('a'), task('b', 2, ofB)], spec));
    for (const [index, exitCode] of exitCodes.entries())
      await world.finish(['j-a-0', 'j-b-0', 'j-b-1'][index], exitCode);
    await world.flow();
    expect(world.status('j')).toMatchObject({ phase, message: expect.stringMatching(message) });
    expect(world.names(Pods)).toHaveLength(exitCodes.length);
  });

  test('a Job without replicas stays Running', async () => {
    await world.run(job('j', [task('w', 0)]));
    expect(world.status('j').phase).toBe('Running');
  });

  test('the TTL deletes a finished Job on time across a restart, and spares a suspended one', async () => {
    await world.run(['done', 'held'].map((name) => job(name, undefined, { ttlSecondsAfterFinished: 60 })));
    world.add(command('AbortJob', 'held'));
    await world.finish('done-main-0');
    await world.flow();
    world.kill();
    await world.settle(50_000);
    expect(world.names(Jobs)).toEqual(['done', 'held']);
    await world.settle(10_000);
    expect(world.names(Jobs)).toEqual(['held']);
  });

  test('scaling adds and removes the highest indexes, which is no eviction', async () => {
    await world.run(job('j', [task('w', 2)], restartOnAnything));
    await scale('j', 4);
    expect(world.names(Pods)).toEqual(['j-w-0', 'j-w-1', 'j-w-2', 'j-w-3']);
    expect(world.group('j').spec.minMember).toBe(4);
    await scale('j', 1);
    expect(world.names(Pods)).toEqual(['j-w-0']);
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 1, retryCount: 0 });
    expect(world.incarnations('j-w-0')).toBe(1);
  });
});

describe('pods that are deleted', () => {
  test.each([
    ['up', () => world.settle()],
    ['down', () => world.kill()],
  ])('finished work is not run again, with the controller %s', async (_, meanwhile) => {
    await world.run(job('j', [task('w', 2)], restartOnAnything));
    world.endPod('j-w-0');
    await meanwhile();
    world.delete(Pods, 'j-w-0');
    await world.flow();
    expect(world.names(Pods)).toEqual(['j-w-1']);
    await world.finish('j-w-1');
    expect(world.status('j')).toMatchObject({ phase: 'Completed', succeeded: 2, retryCount: 0 });
  });

  test.each([
    ['a deleted pod that exits cleanly', () => world.delete(Pods, 'j-main-0'), 0],
    [
      'a deleted pod that an older kubelet kills',
      () => world.delete(Pods, 'j-main-0'),
      143,
      { observedGeneration: null },
    ],
    [
      'an evicted pod that an older kubelet stops cleanly',
      () => world.evict('j-main-0'),
      0,
      { observedGeneration: null },
    ],
  ])('%s while the controller is down is replaced', async (_, remove, exitCode, status = {}) => {
    await world.run(job('j'));
    world.kill();
    remove();
    world.reap(exitCode);
    world.patch(Pods, 'j-main-0', { status });
    await world.flow();
    expect(world.incarnations('j-main-0')).toBe(2);
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 1 });
  });

  test("a predecessor's pods do not count, and make way", async () => {
    await world.run(job('j', [task('w', 2)]));
    await world.finish('j-w-0', 1);
    world.delete(Jobs, 'j');
    await world.apply(job('j', [task('w', 2)], restartOnAnything));
    await world.admit('j');
    expect(world.status('j').failed).toBeUndefined();
    await world.flow();
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 2, retryCount: 0 });
  });

  test('the pods of a deleted Job lose their finalizer', async () => {
    await world.run(job('j', [task('w', 2)]));
    world.delete(Jobs, 'j');
    await world.flow();
    expect([...world.names(Pods), ...world.names(PodGroups)]).toEqual([]);
  });
});

describe('Commands', () => {
  test('five suspensions cost no retry and repeat no finished work', async () => {
    await world.run(job('j', [task('w', 3)], { maxRetry: 2, ...restartOnAnything }));
    await world.finish('j-w-0');
    world.delete(Pods, 'j-w-0');
    for (let round = 0; round < 5; round++) {
      await world.apply(command('AbortJob', 'j'));
      expect(world.status('j')).toMatchObject({ phase: 'Aborting', terminating: 2 });
      await world.flow();
      expect(world.status('j').phase).toBe('Aborted');
      expect(world.group('j')).toBeUndefined();
      await world.run(command('ResumeJob', 'j'));
      expect(world.status('j')).toMatchObject({ phase: 'Running', running: 2, succeeded: 1, retryCount: 0 });
      // The scheduler cannot know of the pod that is gone.
      expect(world.group('j').spec.minMember).toBe(2);
    }
    expect(world.incarnations('j-w-0')).toBe(1);
  });

  test.each([
    ['TerminateJob', { phase: 'Terminated' }],
    ['CompleteJob', { phase: 'Completed' }],
    ['RestartJob', { phase: 'Running', retryCount: 1, version: 1 }],
  ])('%s', async (action, status) => {
    await world.run(job('j'));
    await world.run(command(action, 'j'));
    expect(world.status('j')).toMatchObject(status);
    expect(world.names(Commands)).toEqual([]);
  });

  test('several are carried out in order', async () => {
    await world.run(job('j'));
    await world.run(['AbortJob', 'ResumeJob', 'AbortJob'].map((action) => command(action, 'j')));
    expect(world.status('j')).toMatchObject({ phase: 'Aborted', version: 2 });
  });

  test.each([
    [command('ResumeJob', 'j'), 'the Job is Running'],
    [command('AbortJob', 'j', { uid: 'other' }), 'it names the UID of another Job'],
    [command('SuspendJob', 'j'), 'that is not an action for a Job'],
    [command('AbortJob', 'typo'), 'there is no Job typo'],
  ])('one that cannot apply says why and is deleted: %#', async (sent, why) => {
    await world.run(job('j'));
    await world.run(sent);
    expect(world.events).toEqual([expect.stringContaining(`has no effect: ${why}`)]);
    expect(world.names(Commands)).toEqual([]);
    expect(world.status('j').phase).toBe('Running');
  });
});

describe('requeue', () => {
  const marks = { [REQUEUE_COUNT]: '2', [NEXT_ATTEMPT]: '2030-03-01T13:00:00Z', [REQUEUE_REQUEST]: 'x' };
  const requeue = (reason) =>
    world.setGroup(
      'j',
      { phase: 'Pending', conditions: [{ type: 'Requeued', status: 'True', reason, message: 'no room' }] },
      marks,
    );

  test('it shows with its reason and next attempt, and keeps the pending pods', async () => {
    await world.apply(job('j'));
    await world.admit('j');
    requeue('InqueueTimeout');
    await world.settle();
    const message = 'requeue 2 (InqueueTimeout), next attempt at 2030-03-01T13:00:00Z: no room';
    expect(world.status('j')).toMatchObject({ phase: 'Pending', reason: 'Requeued', message });
    expect(world.events).toEqual([`j Requeued: ${message}`]);

    await world.admit('j');
    await world.flow();
    expect(world.status('j')).toMatchObject({ phase: 'Running', retryCount: 0 });
    expect(world.incarnations('j-main-0')).toBe(1);
  });

  test("a broken gang's evictions are no failures, and its pods return on admission", async () => {
    await world.run(job('j', [task('w', 2)], restartOnAnything));
    requeue('BrokenGang');
    for (const name of world.names(Pods)) world.evict(name, 'BrokenGang');
    await world.flow();
    expect(world.status('j')).toMatchObject({ phase: 'Pending', reason: 'Requeued' });
    expect(world.names(Pods)).toEqual([]);

    await world.admit('j');
    await world.flow();
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 2, retryCount: 0 });
  });

  test("the scheduler's annotations survive an update of the group", async () => {
    await world.apply(job('j', [task('w')], { annotations: { old: '1' } }));
    requeue('Unplaceable');
    world.patch(Jobs, 'j', { metadata: { annotations: { old: null, new: '1', [REQUEUE_COUNT]: '0' } } });
    await scale('j', 3);
    expect(world.group('j')).toMatchObject({
      metadata: { annotations: { ...marks, new: '1' } },
      spec: { minMember: 3 },
      status: { phase: 'Pending' },
    });
    expect(world.group('j').metadata.annotations).not.toHaveProperty('old');
  });
});

describe('dependsOn', () => {
  const after = (name, iteration) => ({ cpu: 1, dependsOn: { name, iteration } });

  test('held pods are left out of the minimum, but not out of the quota', async () => {
    await world.apply(job('j', [task('db', 1, { cpu: 1 }), task('w', 2, after(['db']))]));
    await world.admit('j');
    expect(world.names(Pods)).toEqual(['j-db-0']);
    expect(world.group('j').spec).toMatchObject({ minMember: 1, minResources: { cpu: '3' } });
    expect(world.status('j')).toMatchObject({
      reason: 'WaitingForDependency',
      message: 'task w waits for db',
    });

    await world.flow();
    expect(world.group('j').spec).toMatchObject({ minMember: 3, minTaskMember: { db: 1, w: 2 } });
    expect(world.status('j')).toMatchObject({ phase: 'Running', running: 3 });
  });

  test('any needs one task, and all needs each', async () => {
    await world.apply(
      job('j', [
        task('a'),
        task('b'),
        task('any', 1, after(['a', 'b'], 'any')),
        task('all', 1, after(['a', 'b'])),
      ]),
    );
    await world.admit('j');
    world.startPod('j-a-0');
    await world.settle();
    expect(world.names(Pods)).toEqual(['j-a-0', 'j-any-0', 'j-b-0']);
  });

  test('a Job with a task that can never start is not Completed, however low its minimum', async () => {
    const stages = [task('a'), task('b', 1, after(['a'])), task('c', 1, after(['b']))];
    await world.apply(job('j', stages, { minAvailable: 1 }));
    await world.admit('j');
    await world.finish('j-a-0');
    await world.finish('j-b-0', 1);
    expect(world.status('j')).toMatchObject({ phase: 'Failed', reason: 'DependencyFailed' });
  });

  test('a Job whose dependency fails does not wait for ever', async () => {
    await world.apply(job('j', [task('db'), task('w', 1, after(['db']))]));
    await world.admit('j');
    await world.finish('j-db-0', 1);
    expect(world.status('j')).toMatchObject({ phase: 'Failed', reason: 'DependencyFailed' });
  });
});

describe('what a Job owns', () => {
  const ConfigMaps = { apiVersion: 'v1', kind: 'ConfigMap', namespaced: true };

  test('the hosts follow scaling, go with a suspension and return with the Job', async () => {
    await world.run(job('j', [task('w')], { plugins: { svc: [] } }));
    world.patch(Jobs, 'j', { spec: { tasks: [task('w', 2)] } });
    await world.flow();
    expect(world.get(ConfigMaps, 'j-svc').data.VC_W_NUM).toBe('2');
    expect(world.status('j').controlledResources).toEqual({ 'plugin-svc': 'svc' });
    await world.run(command('AbortJob', 'j'));
    expect(world.names(ConfigMaps)).toEqual([]);
    await world.run(command('ResumeJob', 'j'));
    expect(world.names(ConfigMaps)).toEqual(['j-svc']);
  });

  test('pods name the first scheduler that is served', async () => {
    world.schedulerNames = ['batch'];
    await world.run(job('j'));
    expect(world.get(Pods, 'j-main-0').spec.schedulerName).toBe('batch');
  });
});
