import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { KubeClient } from '../../pkg/kube/client.ts';
import { useCluster } from '../support/e2e.ts';
import { pod, podGroup } from '../support/objects.ts';

const cluster = useCluster({ sandbox: { audit: 'Metadata' }, controllers: [] });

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

test('after a restart of the API server the data is there, and kube-scheduler and the nodes run a pod', async () => {
  await cluster.addNodes(1);
  await cluster.create(pod('patient', { schedulerName: 'default-scheduler' }));
  await cluster.sandbox.restartApiServer(() => expect(cluster.list(Pods)).rejects.toThrow());
  await cluster.sandbox.startKubeScheduler({ clientConnection: { qps: 100, burst: 100 } });

  await expect.poll(() => cluster.get(Pods, 'patient')).toMatchObject({ status: { phase: 'Running' } });
});
