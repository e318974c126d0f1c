/** Eviction and reservation on a real API server, starting from their examples. */
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Namespaces, PodDisruptionBudgets, Pods } from '../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL, GROUP_NAME, SLOTS } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { VGPU_IDS } from '../../pkg/api/vgpu.ts';
import { rota } from '../support/cli.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { budget, high, low } from '../support/eviction.ts';
import { jobStories } from '../support/job-stories.ts';
import { gang, pod, priorityClass, queue } from '../support/objects.ts';

const cluster = useCluster({ controllers: ['disruption'] });
const { until, reaches, hears, podsOf } = jobStories(cluster);
const read = (example, file) => readFileSync(`deploy/examples/${example}/${file}`, 'utf8');
const start = (example) => cluster.startScheduler({ config: read(example, 'scheduler.conf') });

beforeAll(() => Promise.all([cluster.addNodes(3, { cpu: 8 }), cluster.startController()]));

async function play(example, job, running) {
  const [scheduler] = await Promise.all([start(example), cluster.apply(read(example, '1-running.yaml'))]);
  await reaches(job, 'Running', { running });
  await cluster.apply(read(example, '2-arriving.yaml'));
  return scheduler;
}

test('preempt admits a Job against what it may evict, and takes two elastic pods', async () => {
  await play('preempt', 'routine', 6);
  await reaches('hotfix', 'Running', { running: 2 });
  await reaches('routine', 'Running', { running: 4, pending: 2 });
  await hears(
    'routine-main-5',
    /Evict: Preempted: .*hotfix.* with priority 1000 needs its place in queue "team"/,
  );
});

test('reclaim takes back what another branch of the tree borrowed', async () => {
  await play('capacity', 'sweep', 6);
  await reaches('release', 'Running', { running: 2 });
  await reaches('sweep', 'Running', { running: 4, pending: 2 });
});

test('a reservation keeps its room across a restart, and the gang starts when that has drained', async () => {
  const scheduler = await play('reservation', 'early', 3);
  await expect.poll(() => scheduler.metric('rota_reserved_idle', { resource: 'cpu' })).toBe(12);
  const { uid } = (await reaches('large', 'Pending')).metadata;
  const annotations = { 'scheduler.rota.sh/reserved-nodes': 'node-0,node-1,node-2' };
  await until(PodGroups, `large-${uid}`, { metadata: { annotations } });
  await scheduler.stop();
  await cluster.create(gang('late', 1, { cpu: 1 }));
  await start('reservation');
  await until(Pods, 'late-0', { status: { conditions: [{ type: 'PodScheduled', status: 'False' }] } });
  for (const { metadata } of await podsOf('early')) await cluster.finishPod(metadata.name);
  await reaches('large', 'Running', { running: 3 });
});

test('a gang is evicted only when its budget allows all of it, and its room is promised', async () => {
  const labels = { app: 'db' };
  const { status, ...manifest } = budget('db', labels, 2);
  const allows = (disruptionsAllowed) =>
    until(PodDisruptionBudgets, 'db', { status: { disruptionsAllowed } });
  const spec = { selector: manifest.spec.selector, minAvailable: 1 };
  await cluster.create(priorityClass('low', 1), priorityClass('high', 10), { ...manifest, spec });
  await Promise.all([start('preempt'), cluster.create(low('db', 3, { cpu: 8, labels, stopTime: '1h' }))]);
  await allows(2);

  await cluster.create(high('urgent', 1, { cpu: 8 }));
  await until(Pods, 'urgent-0', { status: { conditions: [{ type: 'PodScheduled', status: 'False' }] } });
  expect((await cluster.list(Pods)).filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
  await cluster.client.patch(PodDisruptionBudgets, { name: 'db' }, { spec: { minAvailable: 0 } });
  await until(Pods, 'urgent-0', { status: { nominatedNodeName: 'node-0' } });
  await allows(0);
  const annotations = { 'rota.sh/stop-time': '0s' };
  for (const i of [0, 1, 2])
    await cluster.client.patch(Pods, { name: `db-${i}` }, { metadata: { annotations } });
  await until(PodGroups, 'urgent', { status: { phase: 'Running' } });
});

test('usage survives a stop and the deletion of the job, and the next leader adds to it', async () => {
  const usage = async () => {
    const { stdout } = await rota('usage --by namespace --since 1h -o json', {
      kubeconfig: cluster.kubeconfig,
    });
    return JSON.parse(stdout).items.find(({ namespace }) => namespace === cluster.namespace).hours.cpu * 3600;
  };
  let recorded = 0;
  for (const name of ['first', 'second']) {
    const scheduler = await cluster.startScheduler();
    const began = Date.now();
    await cluster.create(gang(name, 1, { cpu: 4 }));
    const counted = () => scheduler.metric('rota_usage_seconds_total', { resource: 'cpu' });
    await expect.poll(counted).toBeGreaterThan(2);
    await cluster.client.delete(Pods, { name: `${name}-0` }, { gracePeriodSeconds: 0 });
    await expect.poll(() => scheduler.metric('volcano_queue_allocated_milli_cpu')).toBe(0);
    const seconds = await counted();
    expect(seconds).toBeLessThan((4 * (Date.now() - began)) / 1000);
    await scheduler.stop();
    recorded += seconds;
    expect(await usage()).toBeCloseTo(recorded, 6);
  }
});

test("a Namespace's queue takes its Jobs, limits their run time, keeps their charge, and cannot be deleted while in use", async () => {
  const limits = {
    'rota.sh/max-run-time': '12h',
    'rota.sh/namespaces': `kubernetes.io/metadata.name=${cluster.namespace}`,
  };
  await cluster.create(
    queue('org', { annotations: limits }),
    queue('team', { parent: 'org', capability: { cpu: 2 } }),
  );
  const annotations = { 'scheduling.volcano.sh/queue-name': 'team' };
  await cluster.client.patch(Namespaces, { name: cluster.namespace }, { metadata: { annotations } });
  await cluster.startScheduler();
  const { kubeconfig } = cluster;
  for (const name of ['first', 'second']) {
    await rota(`job run ${name} --image busybox --cpu 2 -- true`, { kubeconfig });
    await reaches('first', 'Running');
  }
  await until(Queues, 'team', { status: { running: 1, pending: 1 } });
  await expect.poll(async () => (await podsOf('first'))[0].spec.activeDeadlineSeconds).toBe(43_200);

  const { name: running } = (await podsOf('first'))[0].metadata;
  const annotate = (change) => cluster.kubectl('annotate', 'pod', running, '--overwrite', change);
  for (const change of [`${GROUP_NAME}=other`, `${GROUP_NAME}-`, `${SLOTS}=1`, `${VGPU_IDS}=`])
    await expect(annotate(change)).rejects.toThrow('cannot change once the pod has a node');
  await annotate('note=any');
  const { nodeName } = (await podsOf('first'))[0].spec;
  await cluster.create(pod('placed', { nodeName, annotations: { [GROUP_NAME]: '' } }));
  const groupOf = async (name) => (await cluster.client.get(Pods, { name })).metadata.annotations[GROUP_NAME];
  await expect.poll(() => groupOf('placed')).toMatch(/^podgroup-/);

  const remove = (name) => cluster.client.delete(Queues, { name });
  await expect(remove('default')).rejects.toThrow('root and default cannot be deleted');
  await expect(remove('team')).rejects.toThrow('the queue still has jobs');
  await cluster.create(queue('empty'), queue('leaf', { parent: 'empty' }));
  const dryRun = () => cluster.kubectl('delete', 'queue', 'empty', '--dry-run=server');
  await eventually(() => expect(dryRun()).rejects.toThrow('the queue leaf is below it'));
  await remove('leaf');
  await eventually(() => remove('empty'));
});

test('three teams borrow and take back two GPU models, as docs/queues.md tells', async () => {
  for (const model of ['H100', 'A100'])
    await cluster.addNodes(2, { prefix: model.toLowerCase(), gpu: 8, labels: { [GPU_MODEL_LABEL]: model } });
  const scheduler = await start('teams');
  const usedBy = (name, model) =>
    scheduler.metric('rota_queue_model_used', { queue: name, resource: `${GPU}.${model}` });
  const uses = (name, a100, h100) =>
    expect.poll(() => Promise.all([usedBy(name, 'A100'), usedBy(name, 'H100')])).toEqual([a100, h100]);
  const apply = (file) => cluster.kubectl('apply', '--filename', resolve('deploy/examples/teams', file));
  await apply('1-queues.yaml');
  await apply('2-running.yaml');
  await uses('vision', 12, 8);
  await apply('3-arriving.yaml');
  await uses('language', 0, 16);
  await uses('product', 8, 0);
  await uses('vision', 8, 0);
});
