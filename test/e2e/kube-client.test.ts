import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Pods } from '../../pkg/api/core.ts';
import { ConnectionError, isTransient, WriteRefused } from '../../pkg/kube/client.ts';
import { useCluster } from '../support/e2e.ts';
import { gate } from '../support/fault-proxy.ts';
import { ConfigMaps, configMap, connect, proxied } from '../support/kube.ts';
import { pod } from '../support/objects.ts';

const cluster = useCluster({ simulate: false });
const a = { name: 'a' };

describe('objects', () => {
  test('an object is created, patched, replaced and deleted', async () => {
    const { client } = cluster;
    await client.create(ConfigMaps, configMap('a'), { dryRun: true });
    expect(await client.get(ConfigMaps, a)).toBeUndefined();

    const created = await client.create(ConfigMaps, configMap('a', { text: 'größe 日本' }));
    expect(created.metadata.namespace).toBe(cluster.namespace);
    await client.patch(ConfigMaps, a, { data: { merged: '1' } });
    const operations = [{ op: 'add', path: '/data/added', value: '2' }];
    const patched = await client.patch(ConfigMaps, a, operations, { type: 'json' });
    expect(patched.data).toEqual({ text: 'größe 日本', merged: '1', added: '2' });

    await expect(client.replace(ConfigMaps, created)).rejects.toMatchObject({
      code: 409,
      reason: 'Conflict',
    });
    await client.replace(ConfigMaps, { ...patched, data: { only: '3' } });
    expect((await client.get(ConfigMaps, a)).data).toEqual({ only: '3' });

    await expect(client.delete(ConfigMaps, a, { uid: 'another' })).rejects.toMatchObject({ code: 409 });
    await client.delete(ConfigMaps, a, { uid: created.metadata.uid });
    await expect(client.delete(ConfigMaps, a)).rejects.toThrow('configmaps "a" not found');
  });

  test('a pod is bound once, and a strategic patch keeps its other conditions', async () => {
    const { client } = cluster;
    const { metadata } = await client.create(Pods, pod('a'));
    const binding = { metadata: { name: 'a', uid: metadata.uid }, target: { name: 'node-0' } };
    await client.post(Pods, metadata, 'binding', binding);
    await expect(client.post(Pods, metadata, 'binding', binding)).rejects.toThrow('already assigned');

    const patch = { status: { conditions: [{ type: 'Ready', status: 'False' }] } };
    const { status } = await client.patch(Pods, metadata, patch, {
      type: 'strategic',
      subresource: 'status',
    });
    expect(status.conditions.map(({ type }) => type).sort()).toEqual(['PodScheduled', 'Ready']);
    await client.delete(Pods, metadata, { gracePeriodSeconds: 0 });
    expect(await client.get(Pods, metadata)).toBeUndefined();
  });

  test('no name reaches another object or the whole collection', async () => {
    const { client } = cluster;
    await client.create(ConfigMaps, configMap('a'));
    for (const name of ['', '.', '..', 'b/../a']) {
      await expect(client.delete(ConfigMaps, { name })).rejects.toThrow('is not a valid name');
    }
    await expect(client.delete(ConfigMaps, { name: 'a?x=1' })).rejects.toMatchObject({ code: 404 });
    expect(await client.get(ConfigMaps, a)).toBeDefined();
  });

  test('a burst beyond the pool shares a few connections, and comes back as one paged list', async () => {
    const { client, proxy } = await proxied(cluster);
    const maps = Array.from({ length: 520 }, (_, index) => configMap(`m-${index}`, {}, { burst: 'yes' }));
    await Promise.all([...maps, configMap('other')].map((map) => client.create(ConfigMaps, map)));
    expect(proxy.connections).toBeLessThanOrEqual(4);

    const listed = await client.list(ConfigMaps, { labelSelector: 'burst in (yes)' });
    expect(listed).toHaveLength(520);
    expect(listed[0]).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap' });
    expect(proxy.seen({ verb: 'list' })).toHaveLength(2);
  });
});

describe('faults', () => {
  test('a 429 is retried, though not for ever, and not when it is the answer', async () => {
    const { client, proxy } = await proxied(cluster);
    proxy.inject({ verb: 'create', times: 2 }, { status: 429, retryAfter: 0 });
    await client.create(ConfigMaps, configMap('a'));
    expect(proxy.requests.map(({ status }) => status)).toEqual([429, 429, 201]);

    const always = proxy.inject({}, { status: 429, retryAfter: 0 });
    await expect(client.get(ConfigMaps, a)).rejects.toMatchObject({ code: 429 });
    expect(always.hits).toBe(6);

    const budget = proxy.inject({ resource: 'pods/eviction' }, { status: 429, retryAfter: 10 });
    const eviction = client.post(Pods, a, 'eviction', {}, { retryThrottled: false });
    await expect(eviction).rejects.toMatchObject({ code: 429, retryAfter: 10_000 });
    expect(budget.hits).toBe(1);
  });

  test('a write of unknown outcome is reported, never repeated', async () => {
    const { client, proxy } = await proxied(cluster);
    proxy.inject({ name: 'a' }, 'lose-reply');
    proxy.inject({ name: 'b' }, { status: 503 });
    proxy.inject({ name: 'c' }, 'silence');
    await expect(client.create(ConfigMaps, configMap('a'))).rejects.toThrow(ConnectionError);
    await expect(client.create(ConfigMaps, configMap('b'))).rejects.toSatisfy(isTransient);
    await expect(client.create(ConfigMaps, configMap('c'), { timeout: 100 })).rejects.toThrow(
      'silent for 0.1s',
    );

    expect(proxy.seen({ name: ['a', 'b'] })).toHaveLength(2);
    expect(await cluster.get(ConfigMaps, 'a')).toBeDefined();
  });

  test('after GOAWAY, open requests finish and refused ones move to a new connection', async () => {
    const { client, proxy } = await proxied(cluster);
    const { delay, open } = gate();
    const held = proxy.inject({ name: 'a' }, { delay });
    const first = client.create(ConfigMaps, configMap('a'));
    await expect.poll(() => held.hits).toBe(1);

    proxy.goAway();
    proxy.inject({ name: 'b', times: 1 }, 'refuse-stream');
    await client.create(ConfigMaps, configMap('b'));
    open();
    expect((await first).metadata.name).toBe('a');
    expect(proxy.connections).toBe(2);
  });

  test('closing fails the requests in flight and later ones', async () => {
    const { client, proxy } = await proxied(cluster);
    const rule = proxy.inject({}, 'silence');
    const hanging = client.get(ConfigMaps, a);
    await expect.poll(() => rule.hits).toBe(1);
    client.close();
    await expect(hanging).rejects.toThrow(ConnectionError);
    await expect(client.get(ConfigMaps, a)).rejects.toThrow('the client is closed');
  });
});

describe('the fence', () => {
  test('a read-only client reads, and sends no write', async () => {
    const { client, proxy } = await proxied(cluster, { readOnly: true });
    await expect(client.create(ConfigMaps, configMap('a'))).rejects.toThrow(WriteRefused);
    expect(await client.get(ConfigMaps, a)).toBeUndefined();
    expect(proxy.writes()).toEqual([]);
  });

  test('once it closes, neither a queued write nor a retry goes out', async () => {
    const { client, proxy } = await proxied(cluster);
    const { delay, open } = gate();
    const held = proxy.inject({ verb: 'get' }, { delay });
    const reads = Array.from({ length: 399 }, () => client.request({ method: 'GET', path: '/version' }));
    await expect.poll(() => held.hits).toBe(399);

    const closeFence = () => {
      client.fence = () => false;
      return true;
    };
    proxy.inject({ verb: 'create', when: closeFence }, { status: 429, retryAfter: 0 });
    const writes = ['throttled', 'queued'].map((name) => client.create(ConfigMaps, configMap(name)));
    for (const { reason } of await Promise.allSettled(writes)) expect(reason).toBeInstanceOf(WriteRefused);
    expect(proxy.writes().map(({ name }) => name)).toEqual(['throttled']);
    open();
    await Promise.all(reads);
  });
});

describe('credentials', () => {
  const as = (user) => connect({ kubeconfig: cluster.writeKubeconfig({ user }) });
  const whoAmI = async (client) => {
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    return JSON.parse(await client.request({ method: 'POST', path, body: {} })).status.userInfo;
  };

  test('a rotated token file is read again as soon as the old token is refused', async () => {
    const client = await as({ tokenFile: cluster.writeFile('token', 'expired\n') });
    await expect(whoAmI(client)).rejects.toMatchObject({ code: 401 });

    cluster.writeFile('token', `${await cluster.token('rota-scheduler')}\n`);
    expect((await whoAmI(client)).username).toBe('system:serviceaccount:volcano-system:rota-scheduler');
  });

  test('a burst runs an exec plugin once, and once more if its token is refused before it expires', async () => {
    const runs = cluster.writeFile('runs', '');
    const issue = (token) => {
      const status = { token, expirationTimestamp: '2999-01-01T00:00:00Z' };
      return cluster.writeFile('credential', JSON.stringify({ status }));
    };
    const args = ['-c', 'echo "$KUBERNETES_EXEC_INFO" >> "$0"; cat "$1"', runs, issue('revoked')];
    const client = await as({ exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args } });

    issue(await cluster.token('rota-controller'));
    const users = await Promise.all(Array.from({ length: 10 }, () => whoAmI(client)));
    expect(users[9].username).toContain('rota-controller');
    const infos = readFileSync(runs, 'utf8').trim().split('\n');
    expect(infos.map((info) => JSON.parse(info).kind)).toEqual(['ExecCredential', 'ExecCredential']);
  });

  test('impersonation is passed on', async () => {
    const client = await as({ ...cluster.admin.users[0].user, as: 'someone', 'as-groups': ['red', 'blue'] });
    expect(await whoAmI(client)).toMatchObject({
      username: 'someone',
      groups: ['red', 'blue', 'system:authenticated'],
    });
  });

  test('a server whose certificate is not trusted is refused', async () => {
    const kubeconfig = cluster.writeKubeconfig({ cluster: { server: cluster.client.server } });
    await expect(whoAmI(await connect({ kubeconfig }))).rejects.toThrow(/cannot connect to .*certificate/);
  });
});
