import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { Pods } from '../../pkg/api/core.ts';
import { NEXT_ATTEMPT, REQUEUE_COUNT } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { Events } from '../../pkg/kube/events.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { gang, nodes, pod, queue } from '../support/objects.ts';
import { configWith } from '../support/world.ts';

const cluster = useCluster();

const status = async (name) => (await cluster.get(PodGroups, name)).status;
const phase = async (name) => (await status(name))?.phase;
const condition = async (name, type) => (await status(name))?.conditions?.find((each) => each.type === type);
const reasons = async (name) =>
  (await cluster.list(Events)).filter((each) => each.involvedObject.name === name).map((each) => each.reason);

/** Three half-used nodes and a queue capped at 8 CPU: `big` is admitted and fits nowhere, and `small` waits. */
async function applyExample() {
  const others = [0, 1, 2].map((i) =>
    pod(`other-${i}`, { cpu: 4, nodeName: `node-${i}`, schedulerName: 'default-scheduler' }),
  );
  await cluster.create(nodes(3, { cpu: 8 }), others);
  await cluster.apply(queue('q', { capability: { cpu: 8 } }), gang('big', 1, { cpu: 6, queue: 'q' }));
  await expect.poll(() => phase('big')).toBe('Inqueue');
  // Once `small` runs, the cap would not let `big` use a new node.
  await expect
    .poll(async () => (await cluster.get(Pods, 'big-0')).status.conditions)
    .toMatchObject([{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }]);
  await cluster.apply(gang('small', 2, { cpu: 2, queue: 'q' }));
}

test('a job that holds quota in vain is requeued, and the other runs', async () => {
  const config = configWith({ unplaceable: {} }, undefined, { requeue: { 'backoff-base': '10m' } });
  const scheduler = await cluster.startScheduler({ config });
  await applyExample();

  await expect.poll(() => Promise.all([phase('big'), phase('small')])).toEqual(['Pending', 'Running']);
  expect(await condition('big', 'Requeued')).toMatchObject({ status: 'True', reason: 'Unplaceable' });
  await expect.poll(() => reasons('big')).toContain('Requeued');
  await expect.poll(() => reasons('small-0')).toContain('Scheduled');
  await expect.poll(() => reasons('big-0')).toContain('FailedScheduling');
  expect(await scheduler.metric('rota_requeues_total', { queue: 'q', reason: 'Unplaceable' })).toBe(1);
  expect(await scheduler.metric('volcano_queue_allocated_milli_cpu', { queue_name: 'q' })).toBe(4000);
  expect(await cluster.get(Queues, 'default')).toBeDefined();

  // The backoff survives a restart, and ends early once the job fits.
  const { annotations } = (await cluster.get(PodGroups, 'big')).metadata;
  expect(annotations).toMatchObject({ [REQUEUE_COUNT]: '1', [NEXT_ATTEMPT]: expect.any(String) });
  expect(await scheduler.stop()).toBe(0);
  await Promise.all([cluster.finishPod('small-0'), cluster.finishPod('small-1')]);
  await cluster.startScheduler({ config });
  await expect.poll(() => phase('small')).toBe('Completed');
  expect((await cluster.get(PodGroups, 'big')).metadata.annotations).toEqual(annotations);
  await cluster.finishPod('other-1');
  await expect.poll(() => phase('big')).toBe('Running');
});

test('without a requeue plugin the job stays Inqueue, until a ConfigMap brings one', async () => {
  // The kubelet's layout: the file is a link through `..data`, and that link is swapped.
  const directory = join(cluster.supervisor.dir, 'mounted');
  let version = 0;
  const mount = (config) => {
    mkdirSync(join(directory, `..${++version}`), { recursive: true });
    writeFileSync(join(directory, `..${version}`, 'conf'), stringify(config));
    symlinkSync(`..${version}`, join(directory, '..next'));
    renameSync(join(directory, '..next'), join(directory, '..data'));
  };
  mount(configWith());
  symlinkSync('..data/conf', join(directory, 'conf'));
  const scheduler = await cluster.startScheduler({ args: [`--scheduler-conf=${directory}/conf`] });
  await applyExample();
  await expect
    .poll(() => condition('small', 'Unschedulable'))
    .toMatchObject({
      reason: 'QueueFull',
      message: expect.stringMatching(/cap 8, 0 in use, 6 held by admitted jobs, 4 wanted.* big$/),
    });

  mount(configWith({ unplacable: {} }));
  await expect.poll(() => scheduler.metric('rota_config_valid')).toBe(0);
  expect(scheduler.logs()).toMatch(/last good one stays: .*unplacable.*unplaceable/);
  expect([await phase('big'), await phase('small')]).toEqual(['Inqueue', 'Pending']);

  mount(configWith({ unplaceable: {} }));
  await expect.poll(() => phase('small')).toBe('Running');
  expect(await scheduler.metric('rota_config_valid')).toBe(1);
});

test('a bad config ends start-up', async () => {
  const scheduler = await cluster.startScheduler({ config: 'actions: "enqueue, prempt"', wait: false });
  expect(await scheduler.exited).toBe(1);
  expect(scheduler.logs()).toMatch(/^error: .*yaml:1:1: actions: .*"prempt".*\n$/);
});

test('nothing is written before every list is in, or once the cluster has settled', async ({
  onTestFinished,
}) => {
  await cluster.create(nodes(1), gang('runs', 2, { cpu: 1 }), gang('waits', 1, { cpu: 9 }));
  const proxy = await startFaultProxy(
    cluster.writeKubeconfig({ user: { token: await cluster.token('rota-scheduler') } }),
  );
  onTestFinished(() => proxy.close());
  let deliver;
  proxy.inject({ verb: 'list', resource: 'pods' }, { delay: new Promise((resolve) => (deliver = resolve)) });
  const writes = () => proxy.requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
  const scheduler = await cluster.startScheduler({ kubeconfig: proxy.kubeconfig, wait: false });
  await eventually(() => {
    const watched = proxy.requests.filter(({ verb }) => verb === 'watch').map(({ resource }) => resource);
    expect(watched).toEqual(expect.arrayContaining(['nodes', 'queues', 'podgroups']));
  });
  expect([(await scheduler.fetch('/readyz')).status, (await scheduler.fetch('/healthz')).status]).toEqual([
    503, 200,
  ]);
  expect(writes()).toEqual([]);

  deliver();
  await expect.poll(() => status('runs')).toMatchObject({ phase: 'Running', running: 2 });
  await expect.poll(() => condition('waits', 'Unschedulable')).toMatchObject({ reason: 'QueueTooSmall' });
  await expect
    .poll(async () => (await cluster.get(Pods, 'waits-0')).status.conditions?.[0].message)
    .toContain('too little cpu');
  const settled = writes().length;
  // A job that runs from start to end shows that cycles went on. The overview counts that job too.
  await cluster.create(nodes(1, { prefix: 'useless', cpu: '10m' }), gang('marker', 1, { runTime: '1s' }));
  await expect.poll(() => phase('marker')).toBe('Completed');
  expect(
    writes()
      .slice(settled)
      .filter(({ resource, name }) => resource !== 'events' && !/^(marker|rota-overview)/.test(name)),
  ).toEqual([]);
});

test('a gang that stays broken is evicted and requeued', async () => {
  await cluster.create(nodes(1), gang('g', 3, { cpu: 1 }));
  await cluster.startScheduler({ config: configWith({ gang: { 'broken-gang-timeout': '1s' } }) });
  await expect.poll(() => phase('g')).toBe('Running');
  await cluster.client.delete(Pods, { name: 'g-1' });
  await expect.poll(() => cluster.list(Pods)).toEqual([]);
  await expect.poll(() => condition('g', 'Requeued')).toMatchObject({ status: 'True', reason: 'BrokenGang' });
  await expect.poll(() => reasons('g-0')).toContain('Evict');
});
