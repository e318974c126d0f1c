/** The CRDs and the controller alone: what is refused, what is reported, and what a kill leaves. */
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Commands, CronJobs, Jobs } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { Store } from '../../pkg/kube/store.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { createLogger } from '../../pkg/telemetry/log.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { command, cronJob, job, task } from '../support/jobs.ts';
import { queue } from '../support/objects.ts';

const cluster = useCluster();
const { until, reaches, gone, podsOf, hears } = jobStories(cluster);
const policy = (fields) => ({ policies: [{ action: 'AbortJob', ...fields }] });

beforeAll(async () => {
  await cluster.addNodes(1);
  if (!(await cluster.get(Queues, 'default'))) await cluster.create(queue('default'));
});

describe('the API server', () => {
  test('refuses what can never run', async () => {
    const on = (event, other) => [
      { action: 'AbortJob', event },
      { action: 'RestartJob', events: [other] },
    ];
    const onExit = (exitCode) => ({ action: 'RestartPod', exitCode });
    const refusals = [
      ['at most 50000 replicas', job('j', [task('a', 25_000), task('b', 25_001)])],
      ["minAvailable must not exceed the tasks' replicas", job('j', undefined, { minAvailable: 2 })],
      ["a task's minAvailable must not exceed", job('j', [task('a', 1, { minAvailable: 2 })])],
      ['minSuccess must not exceed', job('j', undefined, { minSuccess: 2 })],
      ['task names must differ', job('j', [task('a'), task('a')])],
      ['must not exceed 63 characters', job('j'.repeat(59), [task('a', 11)])],
      ['should have at least 1 items', job('j', [])],
      ['unknown plugin', job('j', undefined, { plugins: { horovod: [] } })],
      [
        'events or an exitCode, but not both',
        job('j', undefined, policy({ event: 'PodFailed', exitCode: 1 })),
      ],
      ['exitCode 0 is not a failure', job('j', undefined, policy({ exitCode: 0 }))],
      ['each event only once', job('j', undefined, { policies: on('PodFailed', 'PodFailed') })],
      ['* excludes other events', job('j', [task('a', 1, { policies: on('*', 'PodEvicted') })])],
      ['each exitCode only once', job('j', undefined, { policies: [onExit(1), onExit(1)] })],
      ['timeout in body should match', job('j', undefined, policy({ event: 'PodFailed', timeout: '5' }))],
      ['needs volumeClaim or volumeClaimName', job('j', undefined, { volumes: [{ mountPath: '/a' }] })],
      [
        'Duplicate value',
        job('j', undefined, {
          volumes: ['x', 'y'].map((volumeClaimName) => ({ mountPath: '/a', volumeClaimName })),
        }),
      ],
      [
        'replicas must equal',
        job('j', [task('a', 3, { partitionPolicy: { totalPartitions: 2, partitionSize: 2 } })]),
      ],
      ['put the time zone in timeZone', cronJob('c', 'TZ=UTC * * * * *')],
      ['a schedule has five fields', cronJob('c', '* * * *')],
      ['timeZone must be a name', cronJob('c', '@daily', { timeZone: 'Mars/Olympus' })],
      ['must not exceed 52 characters', cronJob('c'.repeat(53), '@daily')],
      ['<cronjob>-<minute>-<task>-<index>', cronJob('c'.repeat(48), '@daily')],
      ['does not apply to this kind', { ...command('AbortJob', 'j'), action: 'CloseQueue' }],
    ];
    for (const [message, object] of refusals)
      await expect(cluster.create(object), message).rejects.toThrow(message);
    await cluster.create(job('j'.repeat(59), [task('a', 10)]), job('largest', [task('a', 50_000)]));
    const exits = Array.from({ length: 30 }, (_, code) => onExit(code + 1));
    const policies = [...on('PodFailed', 'PodEvicted'), ...exits];
    const tasks = Array.from({ length: 128 }, (_, index) => task(`t${index}`, 1, { policies }));
    await cluster.create(job('widest', tasks), cronJob('c'.repeat(47), '@daily', { suspend: true }));
  });

  test('lets only the size and the priority of a Job change', async () => {
    await cluster.create(job('j', [task('w', 2)]));
    const change = (changed) => cluster.client.patch(Jobs, { name: 'j' }, { spec: changed.spec });
    await change(
      job('j', [task('w', 4, { minAvailable: 3 })], { minAvailable: 3, priorityClassName: 'high' }),
    );
    await expect(change(job('j', [task('w', 4)], { maxRetry: 9 }))).rejects.toThrow('can be changed');
    await expect(change(job('j', [task('renamed', 4)]))).rejects.toThrow('in tasks, only');
  });
});

describe('with one controller', () => {
  let controller;
  beforeAll(async () => {
    controller = await cluster.startController();
    return () => controller.stop();
  });

  test('what CEL cannot see is named in the status and in events', async () => {
    await cluster.apply(
      job('lost', undefined, { queue: 'nowhere' }),
      job('cycle', [task('a', 1, { dependsOn: { name: ['a'] } })]),
      job('imageless', [task('a', 1, { container: { image: '' } })]),
      job('typo', [task('a', 1, { nodeSelecter: { a: 'b' } })]),
      job('numa', [task('a', 1, { topologyPolicy: 'restricted' })]),
    );
    for (const [name, phase, message] of [
      ['lost', 'Pending', /queue nowhere does not exist/],
      ['cycle', 'Failed', /dependsOn has a cycle: a -> a/],
      ['imageless', 'Failed', /pod of task a: .*image: Required value/],
      ['typo', 'Failed', /unknown field "spec.nodeSelecter"/],
      ['numa', 'Pending', /does not act on topologyPolicy/],
    ]) {
      await reaches(name, phase, { message });
      await hears(name, message);
    }
    expect(await cluster.list(Pods)).toEqual([]);
  });

  test('a CronJob makes up for its latest run, in its time zone', async () => {
    await cluster.kubectl('apply', '--filename', join(ROOT, 'deploy/examples/jobs/cronjob.yaml'));
    const status = { lastScheduleTime: '2020-01-01T00:00:00Z' };
    await cluster.client.patch(CronJobs, { name: 'nightly' }, { status }, { subresource: 'status' });
    const nightly = await until(CronJobs, 'nightly', { status: { active: [{ kind: 'Job' }] } });
    const due = new Date(nightly.status.lastScheduleTime);
    expect(due.toLocaleTimeString('en-GB', { timeZone: 'Europe/Paris' })).toBe('03:30:00');

    const name = `nightly-${due.getTime() / 60_000}`;
    await cluster.create(command('CompleteJob', name));
    await until(CronJobs, 'nightly', { status: { lastSuccessfulTime: expect.any(String) } });
    expect((await cluster.list(Jobs)).map(({ metadata }) => metadata.name)).toEqual([name]);
  });

  test('a queue closes and opens by a Command in the install namespace, and in no other', async () => {
    const order = (action) => cluster.create(command(action, 'q', { namespace: 'volcano-system' }));
    await cluster.create(queue('q'), job('first', undefined, { queue: 'q' }));
    const [{ metadata }] = await cluster.create(command('CloseQueue', 'q'));
    await hears(metadata.name, 'counts only in the namespace volcano-system');
    await gone(Commands, metadata.name);
    await until(Queues, 'q', { status: { state: 'Open', pending: 1 } });

    await order('CloseQueue');
    await until(Queues, 'q', { status: { state: 'Closing' } });
    await cluster.create(command('TerminateJob', 'first'));
    await until(Queues, 'q', { status: { state: 'Closed' } });
    await cluster.create(job('second', undefined, { queue: 'q' }));
    await reaches('second', 'Pending', { reason: 'QueueNotOpen' });
    await order('OpenQueue');
    await reaches('second', 'Pending', { reason: 'WaitingForAdmission' });
  });
});

test('a controller that is killed while it creates pods, and while they end, repeats and loses nothing', async () => {
  const pods = new Store(cluster.client, Pods, {
    namespace: cluster.namespace,
    log: createLogger('test', 'silent'),
  });
  const created = [];
  pods.onChange((old, pod) => old || created.push(pod.metadata.name));
  await pods.synced;
  let controller = await cluster.startController();
  const first = controller;
  pods.onChange(() => created.length === 1 && first.kill());

  const policies = [{ event: 'PodFailed', action: 'RestartPod' }];
  const [{ metadata }] = await cluster.create(
    job('j', [task('w', 40, { nodeName: 'node-0' })], { policies }),
  );
  await eventually(() =>
    cluster.client.patch(PodGroups, { name: `j-${metadata.uid}` }, { status: { phase: 'Inqueue' } }),
  );
  await first.exited;
  controller = await cluster.startController();
  await reaches('j', 'Running', { running: 40 });
  controller.kill();
  await controller.exited;

  // One succeeds and is then deleted, one fails, and one is deleted as it runs.
  await cluster.finishPod('j-w-0');
  await cluster.finishPod('j-w-1', 1);
  await until(Pods, 'j-w-0', { status: { phase: 'Succeeded' } });
  for (const name of ['j-w-0', 'j-w-2']) await cluster.client.delete(Pods, { name });
  await until(Pods, 'j-w-2', { metadata: { deletionGracePeriodSeconds: 0 } });
  await cluster.startController();

  await reaches('j', 'Running', { running: 39, succeeded: 1, retryCount: 1 });
  await expect.poll(() => created.slice(40).sort()).toEqual(['j-w-1', 'j-w-2']);
  expect(await podsOf('j')).toHaveLength(39);
  pods.stop();
});
