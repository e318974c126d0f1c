/** Rota reaches a cluster by every route that kubectl does. The sandbox lends the proxies its certificate. */
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ConnectionError } from '../../pkg/kube/client.ts';
import { Store } from '../../pkg/kube/store.ts';
import { findBinary } from '../../pkg/sandbox/binaries.ts';
import { rota } from '../support/cli.ts';
import { useCluster } from '../support/e2e.ts';
import { ConfigMaps, configMap, connect, recordingLog } from '../support/kube.ts';
import { gateway, httpProxy, overIpv6, socksProxy } from '../support/proxies.ts';

const cluster = useCluster({ sandbox: {}, simulate: false });
/** Only a proxy can resolve it. */
const HIDDEN = 'api.invalid';
const hidden = { server: `https://${HIDDEN}:6443`, 'tls-server-name': 'kubernetes' };

const kubeconfigFor = (fields, user) =>
  cluster.writeKubeconfig({
    namespace: cluster.namespace,
    cluster: { ...cluster.admin.clusters[0].cluster, ...fields },
    user,
  });
const via = (fields) => connect({ kubeconfig: kubeconfigFor(fields) });

/** Lists, watches, writes in a burst, and reads an error. */
async function expectToWork(client, count = 5) {
  const labelSelector = `batch=${count}`;
  const store = new Store(client, ConfigMaps, { log: recordingLog().log, labelSelector });
  await store.synced;
  const maps = Array.from({ length: count }, (_, index) =>
    configMap(`m-${count}-${index}`, { text: '日本' }, { batch: `${count}` }),
  );
  await Promise.all(maps.map((map) => client.create(ConfigMaps, map)));
  await expect(client.create(ConfigMaps, maps[0])).rejects.toMatchObject({ reason: 'AlreadyExists' });
  await client.delete(ConfigMaps, maps[0].metadata);
  await expect
    .poll(() => [...store.values()].map(({ data }) => data.text))
    .toEqual(Array(count - 1).fill('日本'));
  store.stop();
}

test('kubectl proxy, directly and through an HTTP proxy', async () => {
  const args = ['proxy', '--port=0', `--kubeconfig=${cluster.kubeconfig}`];
  const child = await cluster.supervisor.spawn('kubectl-proxy', await findBinary('kubectl'), args);
  onTestFinished(() => child.kill());
  const server = `http://${await child.until(() => /127\.0\.0\.1:\d+/.exec(child.logs())?.[0])}`;
  await expectToWork(await via({ server }));

  const { url, asked } = await httpProxy(server);
  await expectToWork(await via({ server: `http://${HIDDEN}`, 'proxy-url': url }), 2);
  expect(asked[0]).toMatch(`http://${HIDDEN}/api/v1/configmaps`);
});

test('a gateway that speaks only HTTP/1.1 gets a bounded number of connections', async () => {
  const { server, url } = await gateway(cluster.sandbox);
  let connections = 0;
  server.on('secureConnection', () => connections++);
  await expectToWork(await via({ server: url }), 50);
  // One is the watch's.
  expect(connections).toBeLessThanOrEqual(33);
});

test('over HTTP/1.1, a read survives a closed connection, and a write of unknown outcome is not repeated', async () => {
  const faults = [];
  const { url } = await gateway(cluster.sandbox, (_, response) => faults.shift()?.(response));
  const client = await via({ server: url });
  const hangUp = (response) => response.destroy();
  await client.create(ConfigMaps, configMap('a'));

  faults.push(hangUp);
  expect(await client.get(ConfigMaps, { name: 'a' })).toBeDefined();
  faults.push(hangUp);
  await expect(client.create(ConfigMaps, configMap('b'))).rejects.toThrow(ConnectionError);
  expect(await cluster.get(ConfigMaps, 'b')).toBeUndefined();

  faults.push(() => true);
  await expect(client.get(ConfigMaps, { name: 'a' }, { timeout: 1000 })).rejects.toThrow('silent for 1s');
  faults.push((response) => response.writeHead(200).write('{"cut', () => response.destroy()) || true);
  await expect(client.get(ConfigMaps, { name: 'a' })).rejects.toThrow('the connection was lost');
  faults.push((response) => response.writeHead(429, { 'retry-after': 0, connection: 'close' }).end());
  expect((await client.create(ConfigMaps, configMap('c'))).metadata.name).toBe('c');
});

test.each([
  ['http', (sandbox) => httpProxy(sandbox.server)],
  ['https', (sandbox) => httpProxy(sandbox.server, sandbox)],
  ['socks5', (sandbox) => socksProxy(sandbox.server)],
])('a proxy-url that starts with %s', async (_, start) => {
  const { url, asked } = await start(cluster.sandbox);
  await expectToWork(await via({ ...hidden, 'proxy-url': url }));
  expect(new Set(asked)).toEqual(new Set([`${HIDDEN}:6443`]));
});

test("HTTPS_PROXY is used, its refusal is named, and the server's certificate is still checked", async () => {
  const { url } = await httpProxy(cluster.sandbox.server);
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ['NO_PROXY', 'no_proxy']) vi.stubEnv(name, '');
  vi.stubEnv('HTTPS_PROXY', url);
  await expectToWork(await via(hidden));
  await expect((await via({ server: hidden.server })).list(ConfigMaps)).rejects.toThrow('altnames');

  vi.stubEnv('HTTPS_PROXY', new URL(url).host);
  await expect((await via(hidden)).list(ConfigMaps)).rejects.toThrow(/through the proxy .* answered 407/);
});

test('an IPv6 address', async () => {
  const server = await overIpv6(cluster.sandbox.server);
  await expectToWork(await via({ server, 'tls-server-name': 'kubernetes' }));
  await expect((await via({ server })).list(ConfigMaps)).rejects.toThrow("IP: ::1 is not in the cert's list");
});

test("an exec plugin gets its cluster's config, and what it says reaches the user", async () => {
  const info = cluster.writeFile('info', '');
  const answer = JSON.stringify({ status: { token: cluster.sandbox.token } });
  const login = (script, more) => {
    const exec = { command: 'sh', args: ['-c', script, info, answer], provideClusterInfo: true, ...more };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'rota' } }];
    return rota('get jobs', { kubeconfig: kubeconfigFor({ extensions }, { exec }) });
  };
  const [granted, denied, terminal] = await Promise.all([
    login('echo "$KUBERNETES_EXEC_INFO" > "$0"; echo Open your browser >&2; echo "$1"'),
    login('echo Your session has ended >&2; exit 4'),
    login('true', { interactiveMode: 'Always' }),
  ]);
  expect(granted).toMatchObject({ status: 0, stderr: expect.stringContaining('Open your browser') });
  expect(JSON.parse(readFileSync(info, 'utf8')).spec).toEqual({
    interactive: false,
    cluster: { ...cluster.admin.clusters[0].cluster, config: { audience: 'rota' } },
  });
  expect(denied.stderr).toMatch(/^Your session has ended\n.*the exec plugin sh failed with exit code 4\n$/);
  expect(terminal.stderr).toMatch('needs a terminal');
});
