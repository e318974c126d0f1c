/** Rota on CRDs like Volcano's, from which the API server prunes other fields, and the move between the two. */
import { expect, test } from 'vitest';
import { findTool } from '../../hack/tools.ts';
import { Jobs } from '../../pkg/api/batch.ts';
import { defineKind, Pods } from '../../pkg/api/core.ts';
import { REQUEUE_COUNT } from '../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../pkg/api/scheduling.ts';
import { rota } from '../support/cli.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { job, task } from '../support/jobs.ts';
import { ConfigMaps } from '../support/kube.ts';
import { gang, nodes, queue } from '../support/objects.ts';
import { shellWith, stepsOf, VOLCANO_CONFIG } from '../support/volcano.ts';
import { configWith } from '../support/world.ts';

const cluster = useCluster({ sandbox: {}, controllers: ['job'] });
const Deployments = defineKind('apps/v1', 'Deployment', 'deployments', 'Namespaced');

const [string, integer, boolean] = ['string', 'integer', 'boolean'].map((type) => ({ type }));
const object = (properties) => ({ type: 'object', properties });
const amounts = { type: 'object', additionalProperties: { 'x-kubernetes-int-or-string': true } };
const condition = object({
  type: string,
  status: string,
  transitionID: string,
  lastTransitionTime: { type: 'string', format: 'date-time' },
  reason: string,
  message: string,
});
const SCHEMAS = {
  podgroups: object({
    spec: object({ minMember: integer, queue: string, priorityClassName: string, minResources: amounts }),
    status: object({
      phase: string,
      conditions: { type: 'array', items: condition },
      running: integer,
      succeeded: integer,
      failed: integer,
    }),
  }),
  queues: object({
    spec: object({ weight: integer, reclaimable: boolean, parent: string, capability: amounts }),
    status: object({ state: string, allocated: amounts }),
  }),
};

test('a requeue is stored whole, survives a restart, and starts no write loop', async () => {
  for (const [plural, value] of Object.entries(SCHEMAS)) {
    const patch = JSON.stringify([{ op: 'replace', path: '/spec/versions/0/schema/openAPIV3Schema', value }]);
    await cluster.kubectl('patch', 'crd', `${plural}.scheduling.volcano.sh`, '--type=json', '-p', patch);
  }
  await eventually(async () => {
    const probe = queue('probe', { dequeueStrategy: 'fifo' });
    expect((await cluster.client.create(Queues, probe, { dryRun: true })).spec).toEqual({});
  });
  const config = configWith({ unplaceable: {} }, undefined, { requeue: { 'backoff-base': '10m' } });
  const group = (name) => cluster.get(PodGroups, name);
  await cluster.create(nodes(3, { gpu: 2 }), queue('q', { capability: { gpu: 6 } }));
  await cluster.create(gang('a', 1, { gpu: 5, queue: 'q' }));
  const first = await cluster.startScheduler({ config });
  await expect.poll(() => group('a')).toMatchObject({ status: { phase: 'Inqueue' } });
  await cluster.create(gang('b', 2, { gpu: 1, queue: 'q' }));
  await expect.poll(() => group('b')).toMatchObject({ status: { phase: 'Running', running: 2 } });
  await expect
    .poll(async () => (await group('a')).status.conditions.map(({ reason }) => reason).sort())
    .toEqual(['RequeueBackoff', 'Unplaceable']);
  const requeued = await group('a');
  expect(requeued).toMatchObject({
    metadata: { annotations: { [REQUEUE_COUNT]: '1' } },
    status: { phase: 'Pending' },
  });

  await first.stop();
  await cluster.startScheduler({ config });
  await cluster.create(gang('marker', 1, { runTime: '1s' }));
  await expect.poll(() => group('marker')).toMatchObject({ status: { phase: 'Completed' } });
  expect(await group('a')).toEqual(requeued);
});

/** What Volcano's webhooks and controller leave in the API server, and Rota's CRDs would not take as new. */
function storedByVolcano() {
  const volumeClaim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const volumes = [{ mountPath: '/out', volumeClaim, volumeClaimName: 'old-pvc-a1b2c3d4e5f6' }];
  return [
    queue('root', { capability: { cpu: '0.5' } }),
    queue('kept', { guarantee: { cpu: 2 } }),
    queue('lopsided', { deserved: { cpu: 4 }, capability: { cpu: 2 } }),
    job('old', [task('w', 1)], { queue: 'kept', volumes, minSuccess: 3 }),
  ];
}

test.for(['helm3', 'helm'])('the documented move, there and back, loses nothing under %s', async (tool) => {
  const sh = await shellWith(await findTool(tool), cluster);
  const schemaOfJobs = () =>
    cluster.kubectl('get', 'crd', 'jobs.batch.volcano.sh', '--output=jsonpath={.spec.versions[0].schema}');
  const replicas = async () => {
    const deployments = await cluster.client.list(Deployments);
    return Object.fromEntries(deployments.map(({ metadata, spec }) => [metadata.name, spec.replicas]));
  };
  await sh(`
    kubectl delete -f deploy/rota.yaml -l app.kubernetes.io/name=rota --ignore-not-found --wait=false
    kubectl delete -f crds
    helm install volcano ./volcano -n volcano-system
    kubectl wait crd --all --for condition=Established`);
  const stored = await cluster.create(storedByVolcano());
  const volcanoSchema = await schemaOfJobs();

  await sh(stepsOf('Moving'));
  expect(await schemaOfJobs()).toBe(volcanoSchema);
  expect(await replicas()).toMatchObject({
    'volcano-scheduler': 0,
    'volcano-controllers': 0,
    'rota-scheduler': 2,
  });
  const { data } = await cluster.client.get(ConfigMaps, {
    namespace: 'volcano-system',
    name: 'rota-scheduler',
  });
  expect(data['scheduler.yaml']).toBe(VOLCANO_CONFIG);

  await sh(stepsOf('Removing Volcano'));
  expect(await replicas()).toEqual({ 'rota-scheduler': 2, 'rota-controller': 2 });
  expect(await cluster.kubectl('get', 'validatingwebhookconfigurations')).toBe('');
  await eventually(() =>
    expect(cluster.client.create(Jobs, job('empty', []), { dryRun: true })).rejects.toThrow('at least 1'),
  );
  for (const { kind, metadata } of stored) {
    await cluster.client.patch({ Job: Jobs, Queue: Queues }[kind], metadata, {
      metadata: { labels: { a: 'b' } },
    });
  }
  await cluster.client.patch(
    Queues,
    { name: 'root' },
    { spec: { capability: { cpu: '500m' }, guarantee: {} } },
  );
  await cluster.client.patch(Queues, { name: 'lopsided' }, { spec: { weight: 2 } });
  await cluster.client.patch(Jobs, { name: 'old' }, { spec: { tasks: [task('w', 2)] } });
  const controller = await cluster.startController();
  const group = { name: `old-${stored.at(-1).metadata.uid}` };
  await eventually(() => cluster.client.patch(PodGroups, group, { status: { phase: 'Inqueue' } }));
  await expect.poll(() => cluster.get(Jobs, 'old')).toMatchObject({ status: { pending: 2 } });
  const [{ spec }] = await cluster.list(Pods);
  expect(spec.volumes).toMatchObject([{ persistentVolumeClaim: { claimName: 'old-pvc-a1b2c3d4e5f6' } }]);
  await controller.stop();

  /** No node runs the uninstall hook here. */
  async function runHook() {
    const hook = await eventually(async () => {
      const [first] = await cluster.client.list(Pods, { namespace: 'volcano-system' });
      expect(first).toBeDefined();
      return first;
    });
    await rota(hook.spec.containers[0].args, { kubeconfig: cluster.kubeconfig });
    await cluster.client.patch(
      Pods,
      hook.metadata,
      { status: { phase: 'Succeeded' } },
      { subresource: 'status' },
    );
  }
  await Promise.all([sh(stepsOf('Going back')), runHook()]);
  expect(await schemaOfJobs()).toBe(volcanoSchema);
  expect(await replicas()).toEqual({
    'volcano-scheduler': 1,
    'volcano-controllers': 1,
    'volcano-admission': 1,
  });
  expect((await cluster.list(Pods)).map(({ metadata }) => metadata.finalizers)).toEqual([
    undefined,
    undefined,
  ]);
  const left = [...(await cluster.client.list(Queues)), ...(await cluster.list(Jobs))];
  const uids = (objects) => objects.map(({ metadata }) => metadata.uid).sort();
  expect(uids(left)).toEqual(uids(stored));
});
