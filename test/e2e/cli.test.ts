/** The built program against a real API server, with the scheduler and the controller running. */
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Jobs } from '../../pkg/api/batch.ts';
import { ConfigMaps, Nodes, Pods } from '../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { rota } from '../support/cli.ts';
import { useCluster } from '../support/e2e.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { job, task } from '../support/jobs.ts';
import { gang, nodes, queue } from '../support/objects.ts';
import { REQUEUEING } from '../support/simulation.ts';
import { configWith } from '../support/world.ts';

const DUMP = /^kubectl (get .*) \| rota simulate/m.exec(readFileSync('docs/simulate.md', 'utf8'))[1];

const cluster = useCluster();
const run = (args, options) => rota(args, { kubeconfig: cluster.kubeconfig, ...options });
const json = async (args, options) => JSON.parse((await run(`${args} -o json`, options)).stdout);
const groupPhase = async (name) => (await cluster.get(PodGroups, name)).status?.phase;
const jobState = async (name) => (await cluster.get(Jobs, name)).status?.state;

/** `wide` fits no node and holds 9 of the queue's 10 cores, so the Job `small` waits. */
async function blockQueue() {
  await Promise.all([cluster.startScheduler({ config: configWith() }), cluster.startController()]);
  await cluster.create(
    nodes(2),
    queue('q', { capability: { cpu: 10 } }),
    gang('wide', 1, { cpu: 9, queue: 'q' }),
  );
  await expect.poll(() => groupPhase('wide')).toBe('Inqueue');
  await cluster.create(job('small', [task('w', 2, { cpu: 1 })], { queue: 'q' }));
  await expect.poll(async () => (await jobState('small'))?.message).toContain('QueueFull');
}

/** A kubeconfig that may read Jobs, PodGroups and pods in the test's namespace, and nothing else. */
async function tenant() {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'tenant' } };
  const { namespace } = cluster;
  await cluster.create(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'tenant' } },
    {
      ...rbac,
      kind: 'Role',
      rules: [{ apiGroups: ['*'], resources: ['jobs', 'podgroups', 'pods'], verbs: ['get', 'list'] }],
    },
    {
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { kind: 'Role', name: 'tenant' },
      subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace }],
    },
  );
  return cluster.writeKubeconfig({ namespace, user: { token: await cluster.token('tenant', namespace) } });
}

test('explain, get and simulate tell why a job waits, and a requeue lets it run', async () => {
  await blockQueue();
  const { namespace } = cluster;
  const published = () =>
    cluster.client.get(ConfigMaps, { namespace: 'volcano-system', name: 'rota-overview' });
  await expect.poll(async () => (await published()).data?.['overview.json']).toContain('"q":{"length":1');
  const [kubeconfig, dump] = await Promise.all([tenant(), cluster.kubectl(...DUMP.split(' '))]);
  const conf = cluster.writeFile('requeueing.yaml', REQUEUEING);
  // An existing cluster has the chart's config, which is not the one that this scheduler runs.
  const running = `--scheduler-conf ${cluster.writeFile('running.yaml', configWith())}`;
  const [small, wide, own, refused, queues, jobs, simulation] = await Promise.all([
    run(`-n ${namespace} explain job/small ${running}`),
    json(`explain pod wide-0 ${running}`),
    run('explain small', { kubeconfig }),
    run('get queues --rota-namespace elsewhere', { kubeconfig }),
    json('get queue/q'),
    run('get jobs', { kubeconfig }),
    json(`simulate -f - --scheduler-conf ${conf}`, { input: dump }),
  ]);

  expect(small.stdout).toContain('cap 10, 0 in use, 9 held by admitted jobs, 2 wanted');
  expect(small.stdout).toContain(`rota job requeue wide -n ${namespace}`);
  expect(wide).toMatchObject({
    why: { reason: 'NoNodeFits' },
    nodes: { excluded: { 'with too little cpu': 2 }, nearestMiss: { free: '8' } },
  });
  expect(own).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/cap 10.*by wide.*Place: +1 of 1 .*Note:/s),
    stderr: '',
  });
  expect(refused).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^error: "get queues" .* forbidden.*\n$/),
  });
  expect(queues.items).toMatchObject([
    { name: 'q', pending: 1, inqueue: 1, held: { cpu: 9 }, cap: { cpu: 10 } },
  ]);
  expect(jobs.stdout).toMatch(/^NAME .*\nsmall +q +Pending .* QueueFull\nwide +q +Inqueue .* NoNodeFits\n$/);
  expect(simulation.runs[0].summary).toMatchObject({ jobs: 2, started: 1, requeues: 1 });

  expect((await run('job requeue wide')).stdout).toMatch(/^job\/wide requeued; next attempt at /);
  await expect.poll(async () => (await jobState('small')).phase).toBe('Running');
  expect(await run('job requeue small nobody')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(
      /^error: job "small" is Running; only an Inqueue.*\nerror: job "nobody" not found/,
    ),
  });
});

test('the verbs change a Job, a queue and a node, and explain reads the installed config', async () => {
  await Promise.all([cluster.startScheduler(), cluster.startController()]);
  const data = { 'scheduler.yaml': stringify(configWith({ proportion: false })) };
  await cluster.create(
    nodes(2),
    queue('q', { capability: { cpu: 1 } }),
    queue('idle'),
    job('train'),
    gang('large', 1, { cpu: 2, queue: 'q' }),
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'rota-scheduler' },
      data,
    },
  );
  await expect.poll(async () => (await jobState('train'))?.phase).toBe('Running');
  const outputs = async (...commands) =>
    (await Promise.all(commands.map((each) => run(each)))).map(({ stdout, stderr }) => stdout + stderr);

  expect(await outputs('job suspend job/train', 'queue close idle', 'node slots node-1 4')).toEqual([
    'job/train suspended\n',
    'queue/idle closed\n',
    'node/node-1 has 4 slots\n',
  ]);
  expect((await cluster.get(Queues, 'idle')).status.state).toBe('Closed');
  expect((await cluster.get(Nodes, 'node-1')).metadata.annotations['rota.sh/slots']).toBe('4');
  await expect.poll(async () => (await jobState('train')).phase).toBe('Aborted');

  const [suspended, listed, installed] = await outputs(
    'explain train',
    'get nodes',
    `explain pg/large --rota-namespace ${cluster.namespace}`,
  );
  expect(suspended).toMatch(/is Suspended.*rota job resume train/s);
  expect(listed).toMatch(/\nnode-1 .* 0 +4\n/);
  expect(installed).toMatch(/^podgroup.*Why: +it can be placed now.*Recorded: .*QueueTooSmall\)\n.*runs\n$/s);

  expect(await outputs('job resume train', 'queue open idle')).toEqual([
    'job/train resumed\n',
    'queue/idle opened\n',
  ]);
  await expect.poll(async () => (await jobState('train')).phase).toBe('Running');
});

test('a verb that no controller takes up says so', async () => {
  await cluster.create(job('train'));
  expect(await run('job suspend train --timeout 1ms')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('takes effect once "rota controller" runs'),
  });
});

test('a dry run beside a live scheduler logs what it would do, and writes nothing', async () => {
  const proxy = await startFaultProxy(cluster.kubeconfig);
  onTestFinished(() => proxy.close());
  const config = configWith({ unplaceable: {}, gang: { 'broken-gang-timeout': '1ms' } });
  await cluster.startScheduler();
  await cluster.create(
    nodes(2),
    queue('q', { capability: { cpu: 10 } }),
    gang('wide', 1, { cpu: 9, queue: 'q' }),
    gang('pair', 2, { cpu: 1 }),
  );
  await expect.poll(() => Promise.all(['wide', 'pair'].map(groupPhase))).toEqual(['Inqueue', 'Running']);
  const dry = await cluster.startScheduler({
    config,
    kubeconfig: proxy.kubeconfig,
    elect: true,
    args: ['--dry-run'],
  });
  await cluster.create(gang('small', 2, { cpu: 1, queue: 'q' }));
  await cluster.client.delete(Pods, { name: 'pair-1' });

  const decisions = () =>
    dry
      .logs()
      .split('\n')
      .filter((line) => line.includes('"would '))
      .map((line) => JSON.parse(line))
      .map(({ msg, pod, podgroup }) => `${msg} ${(pod ?? podgroup).split('/')[1]}`)
      .sort();
  await expect
    .poll(decisions)
    .toEqual([
      'would bind small-0',
      'would bind small-1',
      'would evict pair-0',
      'would requeue pair',
      'would requeue wide',
    ]);
  expect(await dry.stop()).toBe(0);
  expect(new Set(proxy.requests.map(({ verb }) => verb))).toEqual(new Set(['list', 'watch']));
  expect(await groupPhase('wide')).toBe('Inqueue');
});
