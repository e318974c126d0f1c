/** Jobs as client libraries and launchers write them, and the pods that plugins make of any template. */
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { Jobs, MAX_TASKS } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { compile } from '../../pkg/controllers/job/blueprint.ts';
import { buildPod } from '../../pkg/controllers/job/pod.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { jobStories } from '../support/job-stories.ts';
import { job, task } from '../support/jobs.ts';
import { queue } from '../support/objects.ts';
import { PLUGINS, podSpecs, problemsOf } from '../support/pod-templates.ts';

const cluster = useCluster();
const { until, reaches, hears } = jobStories(cluster);

beforeAll(async () => {
  if (!(await cluster.get(Queues, 'default'))) await cluster.create(queue('default'));
  await cluster.startController();
});

/** A GET, a change and a PUT. */
const put = (name, change) =>
  eventually(async () => {
    const stored = await cluster.get(Jobs, name);
    change(stored);
    return cluster.client.replace(Jobs, stored);
  }, 20_000);

test("a Go client's GET and PUT is no change, and a real edit of a template is reported", async () => {
  const resources = { requests: { cpu: '0.5', memory: '1.5Gi' }, limits: { 'nvidia.com/gpu': 1 } };
  const containers = [
    { name: 'a', image: 'busybox', resources, args: [], stdin: false },
    { name: 'b', image: 'busybox', env: [{ name: 'EMPTY', value: '' }] },
  ];
  const claim = (storage) => ({ accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } });
  await cluster.create(
    job('j', [{ name: 'w', replicas: 1, maxRetry: 3, policies: [], template: { spec: { containers } } }], {
      schedulerName: '',
      runningEstimate: '90m',
      plugins: {},
      policies: [{ event: 'PodFailed', events: [], action: 'RestartJob', timeout: '90s' }],
      volumes: [{ mountPath: '/out', volumeClaim: claim('0.5Gi') }],
    }),
  );
  await reaches('j', 'Pending', { reason: 'WaitingForAdmission' });

  const { metadata } = await put('j', (stored) => {
    const canonical = { requests: { cpu: '500m', memory: '1536Mi' }, limits: { 'nvidia.com/gpu': '1' } };
    const rewritten = [
      { name: 'a', image: 'busybox', resources: canonical },
      { name: 'b', image: 'busybox', env: [{ name: 'EMPTY' }], resources: {} },
    ];
    const template = { metadata: { creationTimestamp: null }, spec: { containers: rewritten } };
    stored.metadata.labels = { added: 'yes' };
    stored.spec = {
      queue: 'default',
      maxRetry: 3,
      runningEstimate: '1h30m0s',
      policies: [{ event: 'PodFailed', action: 'RestartJob', timeout: '1m30s' }],
      volumes: [{ mountPath: '/out', volumeClaim: claim('512Mi') }],
      // The new size shows when the controller has seen this write.
      tasks: [{ name: 'w', replicas: 2, maxRetry: 3, template }],
    };
  });
  const { status } = await until(Jobs, 'j', { status: { minAvailable: 2 } });
  expect(status.state.message ?? '').not.toMatch('edited');

  await put('j', ({ spec }) => {
    spec.tasks[0].template.spec.containers[0].resources.requests.cpu = '501m';
  });
  await reaches('j', 'Pending', { message: /a template or a volume was edited/ });
  await hears('j', 'NotActedOn: a template or a volume was edited');
  await until(PodGroups, `j-${metadata.uid}`, { spec: { minResources: { cpu: '1002m' } } });
});

test('a Job may have a task for each replica, and a repeated name is refused wherever it is', async () => {
  const tasks = (count, options) =>
    Array.from({ length: count }, (_, index) => task(`trainer-${index}`, 1, options));
  const create = (list) => cluster.client.create(Jobs, job('j', list), { dryRun: true });
  for (const [first, second] of [
    [0, 256],
    [MAX_TASKS - 2, MAX_TASKS - 1],
  ]) {
    const list = tasks(second + 1);
    list[second].name = list[first].name;
    await expect(create(list)).rejects.toThrow('task names must differ');
  }
  await expect(create(tasks(MAX_TASKS + 1))).rejects.toThrow(`at most ${MAX_TASKS} items`);

  const policies = ['PodEvicted', 'PodFailed'].map((event) => ({ event, action: 'RestartJob' }));
  const plugins = { svc: [], env: [] };
  const [{ metadata }] = await cluster.create(job('j', tasks(1024, { policies }), { plugins }));
  await until(PodGroups, `j-${metadata.uid}`, { spec: { minMember: 1024 } });
  await reaches('j', 'Pending', { reason: 'WaitingForAdmission', minAvailable: 1024 });
});

test('each plugin makes valid, working pods of any valid template', async () => {
  const dryRun = (pod) => cluster.client.create(Pods, pod, { dryRun: true, strict: true });
  const property = fc.asyncProperty(podSpecs, fc.constantFrom(...PLUGINS), async (spec, plugins) => {
    await dryRun({ metadata: { name: 'plain' }, spec });
    const tasks = ['master', 'worker'].map((name) => ({ name, replicas: 1, template: { spec } }));
    const stored = job('j', tasks, { namespace: cluster.namespace, plugins });
    stored.metadata.uid = 'uid';
    const blueprint = compile(stored);
    expect(blueprint.problem).toBeUndefined();
    for (const member of blueprint.taskOf.keys()) {
      const pod = await dryRun(buildPod(stored, blueprint, member, 'volcano'));
      expect(problemsOf(pod.spec, spec, [...blueprint.plugins.keys()])).toEqual([]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
