/** The examples of the policy plugins, run as their headers say. */
import { readFileSync } from 'node:fs';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { QUEUE_GATE } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { cardNode, hasSwapped, MEMORY, part, partsOf } from '../support/cards.ts';
import { useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { gang, pod, queue } from '../support/objects.ts';
import { slotGang } from '../support/policies.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { configWith } from '../support/world.ts';

const cluster = useCluster();
const { hears, podsOf } = jobStories(cluster);

beforeEach(() => cluster.addNodes(3));

async function runExample(name) {
  const read = (file) => readFileSync(`deploy/examples/${name}/${file}`, 'utf8');
  const config = read('scheduler.conf');
  const started = Promise.all([cluster.startScheduler({ config }), cluster.startController()]);
  for (const [, command] of read('jobs.yaml').matchAll(/^# {3}kubectl (.*)$/gm)) {
    if (command.startsWith('apply')) await started;
    await cluster.kubectl(...command.split(' '));
  }
  return (await started)[0];
}

const isLive = ({ spec, status }) => spec.nodeName && status.phase !== 'Succeeded';
const nodesOf = async (job) =>
  (await podsOf(job))
    .filter(isLive)
    .map(({ spec }) => spec.nodeName)
    .sort();
const patchNode = (name, patch) => cluster.client.patch(Nodes, { name }, patch);
const messageOf = async (pod) => (await cluster.get(Pods, pod)).status.conditions?.[0].message ?? '';

test('fairshare: three users get 4, 4 and 2 cores, and what one frees goes to the others', async () => {
  // Until all three have their pods: nothing is evicted from a user who is first by a moment.
  const taint = (taints) => Promise.all([0, 1, 2].map((i) => patchNode(`node-${i}`, { spec: { taints } })));
  await taint([{ key: 'closed', effect: 'NoSchedule' }]);
  const scheduler = await runExample('fairshare');
  await expect.poll(() => scheduler.metric('rota_pending_pods')).toBe(42);
  await taint(null);
  const counts = () =>
    Promise.all(['sweep', 'search', 'check'].map(async (job) => (await nodesOf(job)).length));
  await expect.poll(counts).toEqual([4, 4, 2]);
  expect(await scheduler.metric('rota_fairshare_grant', { queue: 'shared', user: 'vision' })).toBeCloseTo(
    0.4,
  );

  await cluster.finishPod('check-worker-0');
  await cluster.finishPod('check-worker-1');
  await expect.poll(counts).toEqual([5, 5, 0]);
});

test('slots: tasks get zero requests, and run within the limits of nodes and queue', async () => {
  const scheduler = await runExample('slots');
  await expect.poll(() => nodesOf('copy')).toEqual(['node-0', 'node-0', 'node-1', 'node-1']);
  expect((await cluster.get(Pods, 'copy-worker-0')).spec.containers[0].resources).toEqual({
    requests: { cpu: '0', memory: '0' },
    limits: { cpu: '16', memory: '1Gi' },
  });
  const waiting = (await podsOf('copy')).find(({ spec }) => !spec.nodeName);
  await expect.poll(() => messageOf(waiting.metadata.name)).toContain('rota.sh/slots: cap 8, 8 in use');
  expect(await scheduler.metric('rota_slots', { state: 'used' })).toBe(8);
  expect(await scheduler.metric('rota_slots', { state: 'total' })).toBe(10);

  await patchNode('node-2', { metadata: { annotations: { 'rota.sh/slots': 'many' } } });
  await hears('node-2', /InvalidAnnotation: .*"many" is not an integer/);
});

test('spreadfirst: a gang takes the warm node, then the other host', async () => {
  const scheduler = await runExample('spreadfirst');
  await expect.poll(() => nodesOf('align')).toEqual(['node-1', 'node-2']);
  expect(await scheduler.metric('rota_spread_busy_hosts', { class: 'disk-heavy' })).toBe(2);
});

test("pools: the cap follows the pool's nodes, and falls back when it has none", async () => {
  const scheduler = await runExample('pools');
  const figure = async () => [
    await scheduler.metric('rota_pool_live', { queue: 'render' }),
    await scheduler.metric('rota_pool_capability', { queue: 'render', resource: 'cpu' }),
  ];
  const label = (name, value) => patchNode(name, { metadata: { labels: { 'example.com/pool': value } } });
  await expect.poll(() => nodesOf('frames')).toEqual(['node-0', 'node-0', 'node-1', 'node-1']);
  const messages = async () =>
    (await podsOf('frames')).map(({ status }) => status.conditions?.[0].message).join();
  await expect.poll(messages).toContain('cap 16 (the live figure of pool');
  await label('node-2', 'render');
  await expect.poll(() => nodesOf('frames')).toHaveLength(6);
  expect(await figure()).toEqual([1, 24]);

  for (const i of [0, 1, 2]) await label(`node-${i}`, null);
  await expect.poll(figure).toEqual([0, 4]);
  await hears('render', /PoolFallback: its cap is spec.capability/);
});

test('together: a gang that fits no slot node is requeued, and two users share the pool', async () => {
  const marks = (host) => ({ labels: { pool: 'io', 'rota.sh/host': host, 'rota.sh/slots': '2' } });
  await patchNode('node-0', { metadata: marks('a') });
  await patchNode('node-1', { metadata: marks('b') });
  const of = (user, name, size, slots) => {
    const [group, ...pods] = slotGang(name, size, slots, {
      queue: 'io',
      annotations: { 'rota.sh/spread-class': name },
    });
    return [{ ...group, metadata: { name, labels: { user } } }, ...pods];
  };
  await cluster.create(queue('io', { annotations: { 'rota.sh/pool': 'pool=io' } }), of('x', 'big', 1, 4));
  const config = configWith({
    fairshare: { 'user-label': 'user' },
    slots: {},
    spreadfirst: {},
    pools: {},
    unplaceable: {},
  });
  const first = await cluster.startScheduler({ config });
  const phase = async (name) => (await cluster.get(PodGroups, name)).status?.phase;
  await expect.poll(() => phase('big')).toBe('Inqueue');
  await first.stop();

  await cluster.create(
    of('y', 'y1', 2, 1),
    of('y', 'y2', 2, 1),
    of('z', 'z1', 2, 1),
    gang('plain', 1, { cpu: 1 }),
  );
  await cluster.startScheduler({ config });
  const phases = () => Promise.all(['big', 'y1', 'y2', 'z1', 'plain'].map(phase));
  await expect.poll(phases).toEqual(['Pending', 'Running', 'Pending', 'Running', 'Running']);
  const placed = (await cluster.list(Pods))
    .filter(isLive)
    .map(({ metadata, spec }) => `${metadata.name[0]} ${spec.nodeName}`);
  expect(placed.sort()).toEqual(['p node-2', 'y node-0', 'y node-1', 'z node-0', 'z node-1']);
});

test('usage: pods avoid the nodes that a real Prometheus calls busy, also while it is down', async () => {
  const prometheus = await startPrometheus({
    'node-0': { cpu: 0.9, memory: 0.1 },
    'node-1': { cpu: 0.1, memory: 0.95 },
    'node-2:9100': { cpu: 0.5, memory: 0.5 },
  });
  onTestFinished(prometheus.stop);
  const metrics = { type: 'prometheus', address: prometheus.address, interval: '1s' };
  const scheduler = await cluster.startScheduler({ config: { ...configWith({ usage: {} }), metrics } });
  await expect.poll(() => scheduler.metric('rota_usage_nodes', { state: 'overloaded' })).toBe(2);
  await prometheus.server.stop();
  await expect.poll(() => scheduler.logs()).toContain('cannot measure the load of nodes');

  await cluster.apply(gang('calm', 2, { cpu: 1 }));
  for (const name of ['calm-0', 'calm-1'])
    await expect.poll(async () => (await cluster.get(Pods, name)).spec.nodeName).toBe('node-2');
  await expect
    .poll(() => scheduler.metric('volcano_e2e_job_scheduling_duration', { job_name: 'calm' }))
    .toBeGreaterThan(0);
  scheduler.setConfig(configWith({ usage: {} }));
  await expect.poll(() => scheduler.metric('rota_usage_nodes', { state: 'unmeasured' })).toBe(3);
});

test('the queue-allocation gate is lifted for a bind or to ask for nodes', async () => {
  const annotations = { [QUEUE_GATE]: 'true', 'volcano.sh/resource-group': 'x' };
  const gated = (name, options) =>
    gang(name, 1, {
      cpu: 2,
      queue: 'gated',
      annotations,
      schedulingGates: [{ name: QUEUE_GATE }],
      ...options,
    });
  await cluster.apply(queue('gated', { capability: { cpu: 3 } }), gated('first'));
  await cluster.startScheduler({ args: ['--feature-gates=SchedulingGatesQueueAdmission=true'] });
  const conditionOf = async (name) =>
    (await cluster.get(Pods, name)).status.conditions.find(({ type }) => type === 'PodScheduled');
  await expect
    .poll(() => conditionOf('first-0'))
    .toMatchObject({ status: 'True', lastTransitionTime: expect.any(String) });
  await hears('first-0', /NoEffect: volcano.sh\/resource-group has no effect/);

  await cluster.apply(gated('full'), gated('elsewhere', { cpu: 1, nodeSelector: { pool: 'new' } }));
  await expect.poll(() => conditionOf('elsewhere-0')).toMatchObject({ reason: 'Unschedulable' });
  expect(await conditionOf('full-0')).toMatchObject({ reason: 'SchedulingGated' });
  await cluster.finishPod('first-0');
  await expect.poll(() => conditionOf('full-0')).toMatchObject({ status: 'True' });
});

test('vgpu: pods get their own cards in turn, and a pod that is never served holds nobody up', async () => {
  const handedOver = {
    'volcano.sh/vgpu-node': 'cards',
    'volcano.sh/vgpu-time': '1',
    'volcano.sh/devices-to-allocate': 'GPU-cards-0,NVIDIA,1,0:',
  };
  await cluster.create(
    cardNode('cards', 2, { card: { memory: 16_000 } }),
    pod('stale', { schedulerName: 'other', annotations: handedOver }),
  );
  await runExample('vgpu');
  const running = async (job) => (await podsOf(job)).filter(({ status }) => status.phase === 'Running');
  await expect.poll(() => running('notebooks')).toHaveLength(4);
  expect((await running('notebooks')).filter(hasSwapped)).toEqual([]);
  expect((await cluster.get(Pods, 'stale')).metadata.annotations['volcano.sh/bind-phase']).toBe('failed');
  const fifth = async () => (await podsOf('notebooks')).find(({ spec }) => !spec.nodeName).metadata.name;
  await expect
    .poll(async () => messageOf(await fifth()))
    .toContain(`the nearest miss is card GPU-cards-0 of cards, with ${MEMORY} 4000 free`);

  await cluster.create(gang('quarter', 1, part(undefined, { number: 2, percent: 25 })));
  await expect.poll(async () => (await cluster.get(Pods, 'quarter-0')).status.phase).toBe('Running');
  expect(partsOf(await cluster.get(Pods, 'quarter-0')).map(({ memory }) => memory)).toEqual([4000, 4000]);
  await expect
    .poll(async () => (await cluster.client.get(Queues, { name: 'default' })).status.allocated[MEMORY])
    .toMatch(/^32(000|k)$/);
});
