import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Jobs } from '../../pkg/api/batch.ts';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { KubeClient } from '../../pkg/kube/client.ts';
import { serveLogs } from '../../pkg/sandbox/logs.ts';
import { addResearcher } from '../../pkg/sandbox/researcher.ts';
import { rota } from '../support/cli.ts';
import { useCluster } from '../support/e2e.ts';
import { nodes, pod, podGroup, podTemplate } from '../support/objects.ts';

const cluster = useCluster({
  sandbox: { audit: 'Metadata' },
  controllers: ['clusterrole-aggregation', 'deployment', 'replicaset'],
});

test('a ServiceAccount gets what RBAC grants it and no more, and the audit log says who asked', async () => {
  const kubeconfig = cluster.writeKubeconfig({ user: { token: await cluster.token('rota-scheduler') } });
  const client = await KubeClient.connect({ kubeconfig });

  expect(await client.list(Pods)).toEqual([]);
  await expect(client.create(Pods, pod('intruder'))).rejects.toMatchObject({ code: 403 });
  client.close();
  await expect
    .poll(() => readFileSync(cluster.sandbox.auditLog, 'utf8'))
    .toMatch(/"verb":"create","user":\{"username":"system:serviceaccount:volcano-system:rota-scheduler"/);
});

test('the garbage collector deletes what a deleted object owned', async () => {
  const [{ apiVersion, kind, metadata }] = await cluster.create(podGroup('owner'));
  const owned = pod('owned');
  owned.metadata.ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  await cluster.create(owned);
  await cluster.client.delete(PodGroups, metadata);

  await expect.poll(() => cluster.list(Pods)).toEqual([]);
});

test('a user with only the role edit takes a job from submission to its logs and its exit status', async () => {
  const logs = await serveLogs(cluster.client, cluster.sandbox);
  onTestFinished(logs.stop);
  const [kubeconfig] = await Promise.all([
    addResearcher(cluster.sandbox),
    cluster.create(nodes(1).map((node) => ({ ...node, status: { ...node.status, ...logs.status } }))),
    cluster.startScheduler(),
    cluster.startController(),
  ]);
  const said = ({ stdout, stderr }) => stdout + stderr;
  const user = (args) => rota(args, { kubeconfig });
  const admin = (args) => rota(args, { kubeconfig: cluster.kubeconfig }).then(said);
  const train = { namespace: 'research', name: 'train' };
  const labels = { app: 'serve' };
  await cluster.create({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { ...train, name: 'serve' },
    spec: {
      selector: { matchLabels: labels },
      template: podTemplate({ cpu: 99, labels, restartPolicy: 'Always', schedulerName: 'rota' }),
    },
  });

  expect(await admin('queue create tiny --capability cpu=1,memory=1Gi')).toBe('queue/tiny created\n');
  await expect.poll(() => user('get queues').then(said)).toContain('tiny');
  const submitted = await user('-n research job run train --image i --replicas 2 -q tiny -l a=b -- run -n 3');
  expect(said(submitted)).toBe('job/train created\n');
  await expect
    .poll(async () => (await cluster.client.get(Jobs, train)).status?.state.message)
    .toContain('QueueTooSmall');
  await expect.poll(() => user('get jobs').then(said)).toMatch(/\ntrain .* never +QueueTooSmall/);
  const [astray, offered, queues, waiting, explained, busy, updated] = await Promise.all([
    user('job move train --queue tinny').then(said),
    user('__complete job move train --queue t').then(said),
    user('get queues').then(said),
    user('get jobs --queue tiny --phase pending -l a=b').then(said),
    user('explain deploy/serve').then(said),
    admin('queue delete tiny'),
    admin('queue update tiny --capability memory- -o json'),
  ]);
  expect([astray, offered]).toEqual(['error: queue tinny does not exist\n', 'tiny\n']);
  expect(queues).toMatch(/\n +tiny +Open +1 +0 +0 +cpu +0 +0 +1 /);
  expect(waiting).toMatch(/^NAME.*\ntrain +tiny +Pending .*QueueTooSmall\n$/);
  expect(explained).toMatch(/^deployment\/serve is Pending.*cpu/s);
  expect(busy).toContain('still has jobs');
  expect(JSON.parse(updated).spec.capability).toEqual({ cpu: '1' });

  const [followed, waited] = [user('job logs train -f'), user('job wait train')];
  expect(said(await user('job move train --queue default'))).toBe(
    'job/train moved from queue tiny to default\n',
  );
  await expect.poll(async () => (await cluster.client.get(Jobs, train)).status.state.phase).toBe('Running');
  await expect(cluster.client.patch(Jobs, train, { spec: { queue: 'tiny' } })).rejects.toThrow('only while');
  expect(said(await user('get pods --job train'))).toMatch(
    /\ntrain-worker-0 +train +Running +node-0 .*\ntrain-worker-1 /,
  );

  const annotations = { 'rota.sh/run-time': '0s', 'rota.sh/exit-code': '42' };
  await cluster.client.patch(Pods, { ...train, name: 'train-worker-1' }, { metadata: { annotations } });
  expect(await waited).toMatchObject({ status: 42, stdout: expect.stringMatching(/^job\/train Failed/) });
  expect((await followed).stdout.split('\n').filter((line) => line.startsWith('[worker-1]'))).toEqual([
    '[worker-1] simulated on node-0: run -n 3',
    '[worker-1] simulated exit with code 42',
  ]);
  expect(await Promise.all([user('job delete train serve').then(said), admin('queue delete tiny')])).toEqual([
    'job/train deleted\nerror: "serve" is a Deployment; to delete it, say deployment/serve\n',
    'queue/tiny deleted\n',
  ]);
});

test('after a restart of the API server the data is there, and kube-scheduler and the nodes run a pod', async () => {
  await cluster.addNodes(1);
  await cluster.create(pod('patient', { schedulerName: 'default-scheduler' }));
  await cluster.sandbox.restartApiServer(() => expect(cluster.list(Pods)).rejects.toThrow());
  await cluster.sandbox.startKubeScheduler({ clientConnection: { qps: 100, burst: 100 } });

  await expect.poll(() => cluster.get(Pods, 'patient')).toMatchObject({ status: { phase: 'Running' } });
});
