import { fileURLToPath } from 'node:url';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { Events } from '../../pkg/kube/events.ts';
import { Leases } from '../../pkg/kube/lease.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { gate } from '../support/fault-proxy.ts';
import { job } from '../support/jobs.ts';
import { ConfigMaps, configMap, proxied } from '../support/kube.ts';
import { queue } from '../support/objects.ts';
import { parseMetrics, rotaProcess } from '../support/process.ts';

const TICKER = fileURLToPath(new URL('../support/ticker-daemon.js', import.meta.url));
/** Outlasts any test, so only a release can hand the lease over. */
const LONG_LEASE = ['--leader-elect-lease-duration=15m', '--leader-elect-renew-deadline=10m'];

const cluster = useCluster({ simulate: false });
beforeEach(async () => {
  await cluster.client.create(ConfigMaps, configMap('ticks'));
});

async function startTicker(kubeconfig, ...args) {
  const child = await cluster.supervisor.spawn('ticker', process.execPath, [
    TICKER,
    `--kubeconfig=${kubeconfig}`,
    '--listen-address=127.0.0.1:0',
    `--leader-elect-resource-namespace=${cluster.namespace}`,
    '--leader-elect-retry-period=100ms',
    ...LONG_LEASE,
    ...args,
  ]);
  onTestFinished(() => child.kill());
  return rotaProcess(child);
}

const ticking = async () => Number((await cluster.get(ConfigMaps, 'ticks')).data?.pid);
const holder = async () => (await cluster.get(Leases, 'ticker'))?.spec.holderIdentity;

test('a standby is ready and idle, and takes over when the leader stops cleanly', async () => {
  const leader = await startTicker(cluster.kubeconfig);
  await expect.poll(ticking).toBe(leader.pid);
  const { proxy } = await proxied(cluster);
  const standby = await startTicker(proxy.kubeconfig);
  await standby.ready();
  expect([await leader.metric('rota_leader'), await standby.metric('rota_leader')]).toEqual([1, 0]);
  expect(await leader.metric('rota_api_requests_total', { verb: 'POST', code: '201' })).toBe(1);
  expect(await leader.metric('rota_watch_stale', { resource: 'configmaps' })).toBe(0);
  expect(proxy.seen({ resource: 'configmaps' })).toEqual([]);

  expect(await leader.stop()).toBe(0);
  expect(await cluster.list(Events)).toMatchObject([{ reason: 'Stopped' }]);
  await expect.poll(ticking).toBe(standby.pid);
});

test('a leader frozen past its lease starts no write when it wakes, and exits', async () => {
  const { proxy, client } = await proxied(cluster);
  const brief = ['--leader-elect-lease-duration=3s', '--leader-elect-renew-deadline=2.9s'];
  const leader = await startTicker(proxy.kubeconfig, ...brief);
  await expect.poll(holder).toBeDefined();
  await expect.poll(ticking).toBe(leader.pid);
  leader.kill('SIGSTOP');

  const standby = await startTicker(cluster.kubeconfig);
  await expect.poll(ticking).toBe(standby.pid);
  const woken = Date.now();
  leader.kill('SIGCONT');
  expect(await leader.exited).toBe(1);
  expect(leader.logs()).toContain('lost lease');

  await client.get(ConfigMaps, { name: 'ticks' });
  expect(proxy.writes().filter(({ body }) => body.data.at >= woken)).toEqual([]);
});

test('while it syncs a leader is healthy but not ready, and a signal still frees the lease', async () => {
  const { proxy } = await proxied(cluster);
  const slowList = proxy.inject({ verb: 'list' }, gate());
  const leader = await startTicker(proxy.kubeconfig);
  await expect.poll(() => slowList.hits).toBe(1);
  expect((await leader.fetch('/healthz')).status).toBe(200);
  expect(await (await leader.fetch('/readyz')).text()).toBe('syncing\n');

  leader.kill('SIGINT');
  expect(await leader.exited).toBe(0);
  expect(await holder()).toBe('');
});

test('a service that cannot start frees the lease and fails', async () => {
  await cluster.client.delete(ConfigMaps, { name: 'ticks' });
  const leader = await startTicker(cluster.kubeconfig);
  expect(await leader.exited).toBe(1);
  expect(leader.logs()).toContain('nothing to tick on');
  expect(await holder()).toBe('');
});

test('a dry run takes no lease and writes nothing', async () => {
  const { proxy } = await proxied(cluster);
  const dry = await startTicker(proxy.kubeconfig, '--dry-run');
  await dry.ready();
  expect(await dry.stop()).toBe(0);
  expect(proxy.requests.filter(({ verb }) => verb !== 'list' && verb !== 'watch')).toEqual([]);
});

test("given Volcano's flags, it serves health at their address and warns of those without effect", async () => {
  const ticker = await startTicker(cluster.kubeconfig, '--healthz-address=127.0.0.1:0', '--logtostderr');
  await ticker.ready();
  const [, [, second]] = ticker.logs().matchAll(/"url":"(.*?)"/g);

  expect((await fetch(`${second}/healthz`)).status).toBe(200);
  expect(ticker.logs()).toContain('--logtostderr has no effect');
});

test('a burst of Jobs that the API server throttles does not touch the leases', async () => {
  const flowControl = (kind, spec) => ({
    apiVersion: 'flowcontrol.apiserver.k8s.io/v1',
    kind,
    metadata: { name: 'tight' },
    spec,
  });
  const everything = {
    apiGroups: ['*'],
    resources: ['*'],
    namespaces: ['*'],
    verbs: ['get', 'create', 'update'],
  };
  const quick = ['--leader-elect-retry-period=100ms'];
  const controller = await cluster.startController({ elect: true, args: quick });
  await cluster.create(
    queue('q'),
    flowControl('PriorityLevelConfiguration', {
      type: 'Limited',
      limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } },
    }),
    // It stands in for the built-in schema of service accounts, on a server with no room to spare.
    flowControl('FlowSchema', {
      matchingPrecedence: 8999,
      priorityLevelConfiguration: { name: 'tight' },
      rules: [
        {
          subjects: [{ kind: 'Group', group: { name: 'system:serviceaccounts' } }],
          resourceRules: [everything],
        },
      ],
    }),
  );
  const counted = async (name, flow_schema) =>
    parseMetrics(await cluster.client.request({ method: 'GET', path: '/metrics' }))
      .filter((sample) => sample.name === `apiserver_flowcontrol_${name}_requests_total`)
      .filter(({ labels }) => labels.flow_schema === flow_schema)
      .reduce((sum, { value }) => sum + value, 0);

  let jobs = 0;
  await eventually(async () => {
    await Promise.all(
      Array.from({ length: 30 }, () => cluster.create(job(`j-${jobs++}`, undefined, { queue: 'q' }))),
    );
    expect(await controller.metric('rota_api_requests_total', { code: '429' })).toBeGreaterThan(20);
  });
  const before = await counted('dispatched', 'rota-leader-election');
  await expect.poll(() => counted('dispatched', 'rota-leader-election')).toBeGreaterThan(before + 4);
  expect(await counted('rejected', 'rota-leader-election')).toBe(0);
  expect(await controller.metric('rota_leader')).toBe(1);
});
