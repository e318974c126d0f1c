/** Jobs from `kubectl apply` to their end, under the real scheduler and garbage collector. */
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Jobs } from '../../pkg/api/batch.ts';
import { defineKind, Nodes, PersistentVolumeClaims, Pods, ResourceQuotas } from '../../pkg/api/core.ts';
import { JobFlows, JobTemplates } from '../../pkg/api/flow.ts';
import { REQUEUE_REQUEST } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { rota } from '../support/cli.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { command, job, jobFlow, jobTemplate, task } from '../support/jobs.ts';
import { pod, podGroup, queue } from '../support/objects.ts';

const cluster = useCluster({
  controllers: ['deployment', 'replicaset', 'statefulset', 'job', 'resourcequota'],
});
const { until, reaches, gone, podsOf, hears } = jobStories(cluster);
const [Services, ConfigMaps, Secrets] = ['Service', 'ConfigMap', 'Secret'].map((kind) =>
  defineKind('v1', kind, `${kind.toLowerCase()}s`, 'Namespaced'),
);
const example = (name) => join(ROOT, 'deploy/examples/jobs', `${name}.yaml`);
const restartOnAnything = { policies: [{ event: '*', action: 'RestartJob' }] };
let controller;

beforeAll(async () => {
  await cluster.addNodes(3, { cpu: 8 });
  const config = `
actions: enqueue, allocate, backfill, requeue
tiers:
  - plugins: [{name: gang, arguments: {broken-gang-timeout: 2s}}, {name: inqueuetimeout}]
  - plugins: [{name: predicates}, {name: proportion}, {name: nodeorder}]
configurations: [{name: requeue, arguments: {backoff-base: 4s, backoff-max: 4s}}]`;
  [controller] = await Promise.all([cluster.startController(), cluster.startScheduler({ config })]);
});

const FRAMEWORKS = [
  {
    name: 'pytorch',
    size: 3,
    finishers: ['master-0', 'worker-0', 'worker-1'],
    shows: ['worker-1', 'MASTER_ADDR', 'pytorch-master-0.pytorch'],
  },
  {
    name: 'tensorflow',
    size: 3,
    finishers: ['worker-0', 'worker-1'],
    shows: ['ps-0', 'TF_CONFIG', '"task":{"type":"ps","index":0}'],
  },
  {
    name: 'mpi',
    size: 3,
    finishers: ['master-0'],
    shows: ['master-0', 'MPI_HOST', 'mpi-worker-0.mpi,mpi-worker-1.mpi'],
  },
  { name: 'ray', size: 4, finishers: ['driver-0'], shows: ['driver-0', 'VC_WORKER_NUM', 'ray-svc'] },
];

test('PyTorch, TensorFlow, MPI and Ray Jobs pass through a requeue and a restart to Completed', async () => {
  const taint = (taints) =>
    Promise.all(
      [0, 1, 2].map((index) => cluster.client.patch(Nodes, { name: `node-${index}` }, { spec: { taints } })),
    );
  await taint([{ key: 'repair', effect: 'NoSchedule' }]);
  const apply = () =>
    cluster.kubectl('apply', ...FRAMEWORKS.map(({ name }) => `--filename=${example(name)}`));
  try {
    await apply();
    await Promise.all(
      FRAMEWORKS.map(async ({ name }) => {
        const { metadata } = await reaches(name, 'Pending', {
          reason: 'PodGroupPending',
          message: /repair|taint/,
        });
        await cluster.client.patch(
          PodGroups,
          { name: `${name}-${metadata.uid}` },
          { metadata: { annotations: { [REQUEUE_REQUEST]: '1' } } },
        );
        await hears(name, /Requeued: requeue 1 \(Requested\), next attempt at 2\d+-/);
      }),
    );
  } finally {
    await taint(null);
  }

  await Promise.all(
    FRAMEWORKS.map(async ({ name, size, finishers, shows: [member, variable, value] }) => {
      const { status } = await reaches(name, 'Running', { running: size });
      expect(status.retryCount).toBeUndefined();
      const { env } = (await cluster.get(Pods, `${name}-${member}`)).spec.containers[0];
      const found = env.find((each) => each.name === variable);
      expect(found.value ?? found.valueFrom.configMapKeyRef.name).toContain(value);
      expect(await cluster.get(Services, name)).toMatchObject({ spec: { clusterIP: 'None' } });

      await cluster.finishPod(`${name}-worker-1`, 1);
      await reaches(name, 'Running', { running: size, retryCount: 1 });
      await hears(name, `because pod ${name}-worker-1 failed with exit code 1`);
      for (const finisher of finishers) await cluster.finishPod(`${name}-${finisher}`);
      await reaches(name, 'Completed', { succeeded: finishers.length, retryCount: 1 });
      await gone(Services, name);
    }),
  );
  expect(await cluster.list(PodGroups)).toEqual([]);
  expect(await cluster.kubectl('get', 'vcjob', 'mpi')).toMatch(/mpi\s+Completed\s+3\s.*TaskCompleted/);
  expect((await apply()).match(/unchanged/g)).toHaveLength(4);
  expect(await controller.metric('rota_jobs_finished_total', { phase: 'Completed' })).toBe(4);
});

test('a broken gang is requeued at no cost, and runs again without its finished member', async () => {
  await cluster.create(queue('shrinking', { capability: { cpu: 3 } }));
  await cluster.apply(
    job('gang', [task('w', 3, { cpu: 1 })], {
      queue: 'shrinking',
      policies: [{ event: 'PodFailed', action: 'TerminateJob' }],
    }),
  );
  const { uid } = (await reaches('gang', 'Running', { running: 3 })).metadata;
  expect((await cluster.get(PodGroups, `gang-${uid}`)).metadata).not.toHaveProperty('managedFields');
  await cluster.finishPod('gang-w-0');
  await reaches('gang', 'Running', { succeeded: 1 });

  const setCap = (cpu) =>
    cluster.client.patch(Queues, { name: 'shrinking' }, { spec: { capability: { cpu } } });
  await setCap(1);
  await cluster.kubectl('delete', 'pod', 'gang-w-0', 'gang-w-1', '--wait=false');
  await reaches('gang', 'Pending', { reason: 'Requeued', message: /BrokenGang/ });
  await gone(Pods, 'gang-w-2');
  await setCap(3);
  const { status } = await reaches('gang', 'Running', { running: 2, succeeded: 1 });
  expect([status.retryCount, status.failed]).toEqual([undefined, undefined]);
  expect(await cluster.get(Pods, 'gang-w-0')).toBeUndefined();
});

test('a Job is scaled, suspended and resumed, and a stage follows one that has finished', async () => {
  const tasks = (replicas) => [
    task('prepare', 1, { runTime: '0s' }),
    task('w', replicas, { cpu: 1, dependsOn: { name: ['prepare'] } }),
  ];
  await cluster.apply(job('j', tasks(1), restartOnAnything));
  await reaches('j', 'Running', { running: 1, succeeded: 1 });
  await cluster.apply(job('j', tasks(3), restartOnAnything));
  await reaches('j', 'Running', { running: 3 });
  await until(Queues, 'default', { status: { running: 1, allocated: { cpu: '3' } } });
  expect(await cluster.kubectl('get', 'queue', 'default')).toMatch(
    /RUNNING\s+CPU.*\ndefault\s.*Open\s+0\s+0\s+1\s+3\s/,
  );

  await cluster.create(command('AbortJob', 'j'));
  await reaches('j', 'Aborted');
  await cluster.client.delete(Pods, { name: 'j-prepare-0' });
  await expect.poll(() => podsOf('j')).toEqual([]);
  await cluster.create(command('ResumeJob', 'j'));
  const { status } = await reaches('j', 'Running', { running: 3, succeeded: 1 });
  expect(status.retryCount).toBeUndefined();
  expect(await podsOf('j')).toHaveLength(3);
});

test('under a namespace quota of 6 pods, two Jobs of 4 run one after the other', async () => {
  await cluster.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'pods' },
    spec: { hard: { pods: '6' } },
  });
  await until(ResourceQuotas, 'pods', { status: { used: { pods: '0' } } });
  await cluster.apply(['a', 'b'].map((name) => job(name, [task('w', 4, { cpu: 1 })])));
  const first = await eventually(async () => {
    const running = (await cluster.list(Jobs)).filter(({ status }) => status?.running === 4);
    expect(running).toHaveLength(1);
    return running[0].metadata.name;
  });
  const second = first === 'a' ? 'b' : 'a';
  await reaches(second, 'Pending', { reason: 'FailedCreate', message: /exceeded quota: pods/ });
  for (const { metadata } of await podsOf(first)) await cluster.finishPod(metadata.name);
  await reaches(second, 'Running', { running: 4 });
});

test('deletion and the TTL leave nothing behind, and orphaned pods are let go', async () => {
  const volumes = [
    {
      mountPath: '/out',
      volumeClaim: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    },
  ];
  const plugins = { svc: [], ssh: [] };
  await cluster.apply(
    ['background', 'foreground', 'orphan'].map((name) =>
      job(name, [task('w', 2)], name === 'orphan' ? {} : { plugins }),
    ),
    job('claim', undefined, { volumes }),
    job('ttl', [task('w', 2, { runTime: '0s' })], { ttlSecondsAfterFinished: 0 }),
  );
  await Promise.all([
    ...['background', 'foreground', 'orphan'].map(async (name) => {
      await reaches(name, 'Running');
      await cluster.kubectl('delete', 'vcjob', name, `--cascade=${name}`);
    }),
    gone(Jobs, 'ttl'),
    expect.poll(() => cluster.list(PersistentVolumeClaims)).toHaveLength(1),
  ]);
  await cluster.client.delete(Jobs, { name: 'claim' });
  const left = async () => {
    const lists = await Promise.all(
      [Pods, Services, ConfigMaps, Secrets, PersistentVolumeClaims].map((kind) =>
        cluster.list(kind, 'volcano.sh/job-name'),
      ),
    );
    return lists
      .flat()
      .filter(({ kind, metadata }) => kind === 'Pod' || !metadata.deletionTimestamp)
      .map(({ metadata }) => [metadata.name, metadata.finalizers]);
  };
  await expect.poll(left).toEqual([
    ['orphan-w-0', undefined],
    ['orphan-w-1', undefined],
  ]);
  await expect
    .poll(() => cluster.list(PodGroups))
    .toMatchObject([{ metadata: { name: expect.stringMatching(/^orphan-/) } }]);
});

test('one annotation makes a gang of a Deployment, a StatefulSet and a batch/v1 Job', async () => {
  const workload = (apiVersion, kind, name, size, spec) => {
    const { spec: template } = pod(name, { cpu: 5, restartPolicy: kind === 'Job' ? 'Never' : 'Always' });
    const annotations = { 'scheduling.volcano.sh/group-min-member': `${size}` };
    return {
      apiVersion,
      kind,
      metadata: { name, annotations },
      spec: { ...spec, template: { metadata: { labels: { app: name } }, spec: template } },
    };
  };
  const phases = async (app) =>
    (await cluster.list(Pods, `app=${app}`)).map(({ status }) => status.phase).join();
  await cluster.kubectl('apply', '--filename', example('deployment'));
  await cluster.create(workload('batch/v1', 'Job', 'pair', 2, { parallelism: 2 }));
  await expect.poll(() => phases('shards')).toBe('Running,Running,Running');
  await expect.poll(() => phases('pair')).toBe('Running,Running');

  // One node has room for one of its pods.
  const set = { replicas: 2, podManagementPolicy: 'Parallel', selector: { matchLabels: { app: 'set' } } };
  const [{ metadata }] = await cluster.create(workload('apps/v1', 'StatefulSet', 'set', 2, set));
  await hears(`podgroup-${metadata.uid}`, 'room for 1 of the 2 pods');
  expect(await phases('set')).toBe('Pending,Pending');
  for (const each of await cluster.list(Pods, 'app=pair')) await cluster.finishPod(each.metadata.name);
  await expect.poll(() => phases('set')).toBe('Running,Running');

  await cluster.kubectl('scale', 'deployment', 'shards', '--replicas=0');
  await expect
    .poll(() => cluster.list(PodGroups))
    .toMatchObject([{ metadata: { name: `podgroup-${metadata.uid}` } }]);
});

test('PodGroups that operators write are scheduled, and their updates start no loop', async () => {
  const member = (group, index) => pod(`${group}-${index}`, { group, cpu: 1 });
  const runs = (name, running) => until(PodGroups, name, { status: { phase: 'Running', running } });
  /** A PUT of the whole object. */
  const put = (name, change) =>
    eventually(async () => cluster.client.replace(PodGroups, change(await cluster.get(PodGroups, name))));
  const mpi = podGroup('mpi', { minMember: 2, queue: 'default', minResources: { cpu: 2 } });
  const stories = {
    // An empty spec, and executors that appear once the driver runs.
    async spark() {
      await cluster.create({ ...podGroup('spark'), spec: {} }, member('spark', 0));
      await runs('spark', 1);
      await cluster.create(member('spark', 1));
      await runs('spark', 2);
    },
    // Created with a phase, grown by PUT, and shrunk to nothing at the end.
    async ray() {
      await cluster.create(
        podGroup('ray', { minResources: { cpu: 2 }, status: { phase: 'Pending' } }),
        member('ray', 0),
      );
      await runs('ray', 1);
      await put('ray', (group) => ({ ...group, spec: { ...group.spec, minMember: 2 } }));
      await cluster.create(member('ray', 1));
      await runs('ray', 2);
      for (const name of ['ray-0', 'ray-1']) await cluster.client.delete(Pods, { name });
      await put('ray', (group) => ({ ...group, spec: { minMember: 0 } }));
      await until(PodGroups, 'ray', { status: { phase: 'Completed' } });
    },
    // Pods only after admission.
    async training() {
      await cluster.create(podGroup('training', { minMember: 2, minResources: { cpu: 2 } }));
      await until(PodGroups, 'training', { status: { phase: 'Inqueue' } });
      await cluster.create(member('training', 0), member('training', 1));
      await runs('training', 2);
    },
    // It would PUT again on any difference in the spec. This PUT also drops the status.
    async mpi() {
      await cluster.create(mpi, member('mpi', 0), member('mpi', 1));
      await runs('mpi', 2);
      await put('mpi', ({ metadata: { resourceVersion } }) => ({
        ...mpi,
        metadata: { name: 'mpi', resourceVersion },
      }));
      expect((await runs('mpi', 2)).spec).toEqual(mpi.spec);
    },
  };
  await Promise.all(Object.values(stories).map((story) => story()));

  const versions = async () =>
    Promise.all(
      Object.keys(stories).map(async (name) => (await cluster.get(PodGroups, name)).metadata.resourceVersion),
    );
  const before = await versions();
  // A whole life of another Job, so that the scheduler and every controller have had many turns.
  await cluster.create(job('probe', [task('w', 1, { runTime: '0s' })]));
  await reaches('probe', 'Completed');
  expect(await versions()).toEqual(before);
});

test('the example JobFlow runs in order, and a mistyped patch is reported', async () => {
  const ask = async (words) => (await rota(`${words} -n ${cluster.namespace}`, cluster)).stdout;
  await cluster.kubectl('apply', '--filename', example('jobflow'));
  await cluster.create(jobFlow('typo', { report: { patch: { jobSpec: { queu: 'q' } } } }));
  await hears('typo', /FailedCreate: step report: .*unknown field "spec.queu"/);
  expect(await ask('explain jobflow/typo')).toMatch(/report +Waiting +- +cannot create Job.*spec.queu/);

  const { status } = await until(JobFlows, 'pipeline', { status: { state: { phase: 'Succeed' } } });
  const [prepare, report, ...training] = status.jobStatusList;
  for (const { startTimestamp, endTimestamp } of training)
    expect(prepare.endTimestamp <= startTimestamp && endTimestamp <= report.startTimestamp).toBe(true);
  await reaches('pipeline-train-large', 'Completed', { succeeded: 2 });
  expect(await ask('get flows')).toMatch(/pipeline +Succeed +4\/4.*\ntypo +Pending +0\/1.*FailedCreate/);

  await cluster.client.delete(JobFlows, { name: 'pipeline' });
  await gone(Jobs, 'pipeline-report');
});

test('a flow waits out a cycle and a missing template, and runs a step once though its Job expires', async () => {
  const brief = [task('w', 1, { annotations: { 'rota.sh/run-time': '0s' } })];
  const stops = (reason) => until(JobFlows, 'f', { status: { state: { reason } } });
  await cluster.apply(
    jobTemplate('a', brief, { ttlSecondsAfterFinished: 0 }),
    jobFlow('f', { a: ['b'], b: ['a'] }),
  );
  await stops('InvalidSpec');
  await cluster.apply(jobFlow('f', { a: [], b: ['a'] }));
  await stops('TemplateNotFound');
  const { status } = await until(JobFlows, 'f', { status: { completedJobs: ['f-a'] } });
  await gone(Jobs, 'f-a');

  await cluster.apply(jobTemplate('b', brief));
  const ended = await until(JobFlows, 'f', { status: { state: { phase: 'Succeed' } } });
  expect(ended.status.jobStatusList[0]).toEqual(status.jobStatusList[0]);
  expect((await cluster.list(Jobs)).map(({ metadata }) => metadata.name)).toEqual(['f-b']);
  await until(JobTemplates, 'b', { status: { jobDependsOnList: ['f-b'] } });
});
