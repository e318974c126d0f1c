import { expect, test } from 'vitest';
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { ConnectionError } from '../../pkg/kube/client.ts';
import { EventRecorder, Events } from '../../pkg/kube/events.ts';
import { Store } from '../../pkg/kube/store.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { backUp } from '../support/etcd-backup.ts';
import { jobStories } from '../support/job-stories.ts';
import { job, task } from '../support/jobs.ts';
import { ConfigMaps, configMap, connect, recordingLog } from '../support/kube.ts';
import { node } from '../support/objects.ts';

const cluster = useCluster({ sandbox: {}, simulate: false });

async function storeOn(client) {
  const store = new Store(client, ConfigMaps, {
    log: recordingLog().log,
    namespace: cluster.namespace,
    staleAfter: 1,
  });
  await store.synced;
  return store;
}

const names = (store) => [...store.values()].map(({ metadata }) => metadata.name);

test('requests, watches and events carry on after the API server restarts', async () => {
  const { client } = cluster;
  const { metadata } = await client.create(ConfigMaps, configMap('before'));
  const store = await storeOn(client);
  const events = new EventRecorder(client, { component: 'test', log: recordingLog().log });

  await cluster.sandbox.restartApiServer(async () => {
    events.record({ apiVersion: 'v1', kind: 'ConfigMap', ...metadata }, 'Normal', 'WhileDown', 'recorded');
    await expect(client.get(ConfigMaps, metadata)).rejects.toThrow(ConnectionError);
    await expect.poll(() => store.stale).toBe(true);
  });

  await client.delete(ConfigMaps, metadata);
  await client.create(ConfigMaps, configMap('after'));
  await events.flush();
  expect(await cluster.list(Events)).toMatchObject([{ reason: 'WhileDown' }]);
  await expect.poll(() => [names(store), store.stale]).toEqual([['after'], false]);
});

test('a frozen server is noticed by its pings, long before a request would time out', async () => {
  const client = await connect({ kubeconfig: cluster.kubeconfig, pingInterval: 300 });
  const store = await storeOn(client);

  cluster.sandbox.apiServer.kill('SIGSTOP');
  try {
    await expect(client.get(ConfigMaps, { name: 'a' })).rejects.toThrow('the server does not answer');
    await expect.poll(() => store.stale).toBe(true);
  } finally {
    cluster.sandbox.apiServer.kill('SIGCONT');
  }

  await cluster.client.create(ConfigMaps, configMap('thawed'));
  await eventually(() => expect(names(store)).toEqual(['thawed']));
});

test('after a restore of etcd, the scheduler and the controller carry on from the backup', async () => {
  const { reaches } = jobStories(cluster);
  await cluster.create(
    node('a', { cpu: 2, taints: [{ key: 'repair', effect: 'NoSchedule' }] }),
    job('old', [task('w', 1, { cpu: 1 })]),
  );
  // An API server that has just started refuses all but an administrator, until it has read the roles.
  const { kubeconfig } = cluster;
  await Promise.all([cluster.startScheduler({ kubeconfig }), cluster.startController({ kubeconfig })]);
  await reaches('old', 'Pending', { pending: 1 });
  const restore = await backUp(cluster.sandbox);

  const untaint = () => cluster.client.patch(Nodes, { name: 'a' }, { spec: { taints: null } });
  const run = () =>
    cluster.client.patch(
      Pods,
      { name: 'old-w-0' },
      { status: { phase: 'Running' } },
      { subresource: 'status' },
    );
  const placed = async () =>
    (await cluster.list(Pods)).map(({ metadata, spec }) => [metadata.name, spec.nodeName]);
  await untaint();
  await cluster.create(job('lost', [task('w', 1, { cpu: 1 })]));
  await expect.poll(placed).toEqual([
    ['lost-w-0', 'a'],
    ['old-w-0', 'a'],
  ]);
  await run();
  await reaches('old', 'Running');

  await restore();
  await untaint();
  await cluster.create(job('new', [task('w', 1, { cpu: 1 })]));
  await expect.poll(placed).toEqual([
    ['new-w-0', 'a'],
    ['old-w-0', 'a'],
  ]);
  expect(await cluster.list(PodGroups)).toHaveLength(2);
  await run();
  expect((await reaches('old', 'Running', { running: 1 })).status.retryCount).toBeUndefined();
});
