import { expect, test, vi } from 'vitest';
import { defineKind, optionalKind } from '../../pkg/api/core.ts';
import { Store } from '../../pkg/kube/store.ts';
import { watch } from '../../pkg/kube/watch.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { ConfigMaps, configMap, connect, proxied, recordingLog } from '../support/kube.ts';

const cluster = useCluster({ simulate: false });
const labelSelector = 'watched';
const create = (name, data) => cluster.client.create(ConfigMaps, configMap(name, data, { watched: 'yes' }));
const remove = (name) => cluster.client.delete(ConfigMaps, { name });

/** Watches config maps, and notes each delivery as `+name` or `-name`. */
async function follow(client, options) {
  const { log, messages } = recordingLog();
  const changes = [];
  const removed = [];
  const handlers = {
    upsert({ metadata, data }) {
      if (data?.poison) throw new Error('poisoned');
      changes.push(`+${metadata.name}`);
    },
    remove(ref, last) {
      changes.push(`-${ref.name}`);
      removed.push({ ref, last });
    },
  };
  const watcher = watch(client, ConfigMaps, handlers, { log, labelSelector, ...options });
  await watcher.synced;
  return { watcher, changes, removed, messages };
}

const untilWatching = (proxy) =>
  expect.poll(() => proxy.seen({ verb: 'watch', status: 200 })).not.toEqual([]);

test('it lists, then follows changes of any size, past a handler that throws', async () => {
  await create('listed');
  const { changes, removed, messages } = await follow(cluster.client);
  expect(changes).toEqual(['+listed']);

  const text = '日本語'.repeat(100_000);
  await create('bad', { poison: 'yes' });
  await create('large', { text });
  await remove('large');
  await expect.poll(() => changes).toEqual(['+listed', '+large', '-large']);
  expect(removed[0].last.data.text === text).toBe(true);
  expect(messages).toEqual(['cannot handle a change to configmaps']);
});

test('a cut watch resumes where it was, with no new list', async () => {
  const { client, proxy } = await proxied(cluster);
  const { changes } = await follow(client);
  await create('a');
  await expect.poll(() => changes).toEqual(['+a']);

  const outage = proxy.inject({ verb: 'watch' }, { status: 503 });
  proxy.disconnect();
  await remove('a');
  await create('b');
  outage.remove();
  await expect.poll(() => changes).toEqual(['+a', '-a', '+b']);
  expect(proxy.seen({ verb: 'list', when: ({ query }) => query.limit !== '1' })).toHaveLength(1);
});

test('after 410 it lists again, and tells a deletion and a recreation in the gap by UID', async () => {
  const { client, proxy } = await proxied(cluster);
  const gone = await create('gone');
  const reborn = await create('reborn');
  const outage = proxy.inject({ verb: 'watch' }, 'cut');
  const { changes, removed } = await follow(client);

  await remove('gone');
  await remove('reborn');
  await create('reborn');
  proxy.inject({ verb: 'watch', times: 1 }, 'expire');
  outage.remove();
  await expect.poll(() => changes.slice(2)).toEqual(['-reborn', '+reborn', '-gone']);
  expect(removed).toEqual(
    [reborn, gone].map(({ metadata: { namespace, name, uid } }) => ({ ref: { namespace, name, uid } })),
  );
});

test('a stream that falls silent on a live connection is replaced', async () => {
  const { client, proxy } = await proxied(cluster);
  const { changes } = await follow(client, { streamSeconds: 1 });
  await untilWatching(proxy);
  const connections = proxy.connections;

  proxy.silenceWatches();
  await create('a');
  await expect.poll(() => changes).toEqual(['+a']);
  expect(proxy.connections).toBe(connections);
});

test('it is stale while it keeps failing, warns once, and recovers though nothing changes', async () => {
  const { client, proxy } = await proxied(cluster);
  const states = [];
  const { watcher, messages } = await follow(client, { staleAfter: 1, onStale: (is) => states.push(is) });
  await untilWatching(proxy);
  expect(watcher.stale).toBe(false);

  const outage = proxy.inject({ verb: 'watch' }, { status: 500 });
  proxy.cutWatches();
  await expect.poll(() => outage.hits).toBeGreaterThan(1);
  expect(watcher.stale).toBe(true);
  outage.remove();
  await expect.poll(() => states).toEqual([true, false]);
  expect(messages.filter((text) => text.includes('injected 500'))).toHaveLength(1);
});

test('it is not synced until a list succeeds, and delivers nothing once stopped', async () => {
  const { client, proxy } = await proxied(cluster);
  await create('a');
  proxy.inject({ verb: 'list', times: 1 }, { status: 500 });
  const stopped = await follow(client);
  expect(stopped.changes).toEqual(['+a']);

  const running = await follow(client);
  stopped.watcher.stop();
  await create('b');
  await expect.poll(() => running.changes).toEqual(['+a', '+b']);
  expect(stopped.changes).toEqual(['+a']);
});

test('a missing CRD and a missing permission are named', async () => {
  const { log, messages } = recordingLog();
  const nobody = { ...cluster.admin.users[0].user, as: 'nobody' };
  new Store(await connect({ kubeconfig: cluster.writeKubeconfig({ user: nobody }) }), ConfigMaps, { log });
  new Store(cluster.client, defineKind('example.com/v1', 'Thing', 'things', 'Cluster'), { log });

  await expect
    .poll(() => messages.toSorted())
    .toEqual([
      expect.stringMatching(/cannot watch configmaps.*"nobody" cannot list.*Grant/),
      expect.stringMatching(/cannot watch things.*no things in example.com\/v1/),
    ]);
});

test('an optional kind is empty while the server lacks it, and is picked up when it appears', async () => {
  const Definitions = defineKind(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'customresourcedefinitions',
    'Cluster',
  );
  const Gadgets = optionalKind(defineKind('example.com/v1', 'Gadget', 'gadgets', 'Cluster'));
  const { log, messages } = recordingLog();
  const store = new Store(cluster.client, Gadgets, { log, staleAfter: 1 });
  const names = () => [...store.values()].map(({ metadata }) => metadata.name);
  await store.synced;
  expect([names(), store.stale]).toEqual([[], false]);

  const metadata = { name: 'gadgets.example.com' };
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object' } },
  };
  const spec = {
    group: 'example.com',
    scope: 'Cluster',
    names: { kind: 'Gadget', plural: 'gadgets' },
    versions: [version],
  };
  await cluster.client.create(Definitions, { metadata, spec });
  await eventually(() => cluster.client.create(Gadgets, { metadata: { name: 'a' } }));
  await eventually(() => expect(names()).toEqual(['a']));

  await cluster.client.delete(Definitions, metadata);
  await eventually(() => expect(messages.filter((text) => text.includes('no gadgets'))).toHaveLength(2));
  expect([names(), store.stale]).toEqual([[], false]);
  store.stop();
});

test('an optional kind that the role forbids does not hold up the start', async () => {
  const { log, messages } = recordingLog();
  const nobody = { ...cluster.admin.users[0].user, as: 'nobody' };
  const client = await connect({ kubeconfig: cluster.writeKubeconfig({ user: nobody }) });
  await new Store(client, optionalKind(ConfigMaps), { log }).synced;
  expect(messages).toEqual([expect.stringMatching(/cannot watch configmaps.*Grant/)]);
});

test('a store keeps its indexes in step, and a relist tells listeners only what changed', async () => {
  const { client, proxy } = await proxied(cluster);
  await create('a', { teams: 'red blue' });
  const b = await create('b', { teams: 'red' });
  const store = new Store(client, ConfigMaps, { log: recordingLog().log, labelSelector });
  await store.synced;
  const byTeam = store.index(({ data }) => data?.teams?.split(' '));
  const names = (team) => byTeam(team).map(({ metadata }) => metadata.name);
  const heard = [];
  store.onChange((old, current) => heard.push([old?.data.teams, current?.data.teams]));
  expect([names('red'), names('blue')]).toEqual([['a', 'b'], ['a']]);

  await untilWatching(proxy);
  proxy.inject({ verb: 'watch', times: 1 }, 'expire');
  proxy.cutWatches();
  await expect.poll(() => proxy.seen({ verb: 'list', status: 200 })).toHaveLength(2);
  await cluster.client.patch(ConfigMaps, b.metadata, { data: { teams: 'green' } });
  await remove('a');
  await expect
    .poll(() => heard)
    .toEqual([
      ['red', 'green'],
      ['red blue', undefined],
    ]);
  expect([names('red'), names('blue'), names('green')]).toEqual([[], [], ['b']]);
  expect([...store.values()]).toEqual([store.get(b.metadata)]);
});

test('a watch that is ahead of its server lists again, and delivers each object as a new one', async () => {
  await create('a');
  const { client, proxy } = await proxied(cluster);
  const { request } = client;
  // The first list comes from a future that the server then turns out to have lost.
  vi.spyOn(client, 'request').mockImplementationOnce(async (list) => {
    const page = JSON.parse(await request.call(client, list));
    return JSON.stringify({ ...page, metadata: { resourceVersion: '999999999' } });
  });
  proxy.inject({ verb: 'watch', times: 1 }, 'cut');
  const { changes } = await follow(client);
  await expect.poll(() => changes).toEqual(['+a', '-a', '+a']);
  await create('b');
  await expect.poll(() => changes).toEqual(['+a', '-a', '+a', '+b']);
});
