import { expect, test } from 'vitest';
import { ConnectionError } from '../../pkg/kube/client.ts';
import { EventRecorder, Events } from '../../pkg/kube/events.ts';
import { Store } from '../../pkg/kube/store.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { ConfigMaps, configMap, connect, recordingLog } from '../support/kube.ts';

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
