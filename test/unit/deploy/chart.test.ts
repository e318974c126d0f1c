import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { findTool, runTool } from '../../../hack/tools.ts';
import { readDiscovery } from '../../../pkg/controllers/hypernode/config.ts';

const INSTALL_TIMEOUT = 600_000;

async function render(...args) {
  const text = await runTool('helm', 'template', 'rota', 'deploy/chart', '--namespace=batch', ...args);
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  return (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
}

beforeAll(() => findTool('helm'), INSTALL_TIMEOUT);

test('the chart passes helm lint and has the version of the package', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

  expect(await runTool('helm', 'lint', '--strict', 'deploy/chart')).toMatch('0 chart(s) failed');
  expect(parse(readFileSync('deploy/chart/Chart.yaml', 'utf8'))).toMatchObject({
    version,
    appVersion: version,
  });
});

test('a mistyped value is refused by name', async () => {
  await expect(render('--set=scheduler.replica=3')).rejects.toThrow('replica');
  await expect(render('--set=monitoring.alerts=yes')).rejects.toThrow('alerts');
});

test('values reach the pods, and text stays text', async () => {
  const config = '  # {{ not a template }}\r\nactions: "enqueue"\n---\n';
  const find = await render(
    `--set-json=${JSON.stringify({
      image: { repository: 'example.com/rota', tag: '1.10', pullSecrets: ['pull'] },
      scheduler: {
        config,
        extraArgs: ['--x=a: b'],
        nodeSelector: { pool: 'true' },
        plugins: { mine: '// code' },
      },
      controller: { replicas: 0, priorityClassName: '' },
    })}`,
  );
  const scheduler = find('Deployment', 'rota-scheduler').spec.template;

  expect(find('ConfigMap', 'rota-scheduler').data).toEqual({
    'scheduler.yaml': config,
    'mine.js': '// code',
  });
  expect(scheduler.spec).toMatchObject({
    nodeSelector: { pool: 'true' },
    imagePullSecrets: [{ name: 'pull' }],
  });
  expect(scheduler.spec.containers[0].image).toBe('example.com/rota:1.10');
  expect(scheduler.spec.containers[0].args.slice(-2)).toEqual(['--plugin=/app/config/mine.js', '--x=a: b']);
  expect(scheduler.metadata.annotations).toHaveProperty(['rota.sh/plugins-checksum']);
  expect(find('Deployment', 'rota-controller').spec.replicas).toBe(0);
  expect(find('Deployment', 'rota-controller').spec.template.spec).not.toHaveProperty('priorityClassName');
});

test('pods take labels, variables, a digest and a spread of their own', async () => {
  const digest = `sha256:${'a'.repeat(64)}`;
  const zones = { topologyKey: 'zone', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' };
  const racks = { ...zones, topologyKey: 'rack', labelSelector: { matchLabels: { team: 'true' } } };
  const extraEnv = [{ name: 'PORT', value: '80' }];
  const scheduler = { podLabels: { team: 'true' }, extraEnv, topologySpreadConstraints: [zones, racks] };
  const find = await render(`--set-json=${JSON.stringify({ image: { tag: '1', digest }, scheduler })}`);
  const { selector, template } = find('Deployment', 'rota-scheduler').spec;

  expect(selector.matchLabels).not.toHaveProperty('team');
  expect(template.metadata.labels).toEqual({ ...selector.matchLabels, team: 'true' });
  expect(template.spec.containers[0]).toMatchObject({ image: `rota:1@${digest}`, env: extraEnv });
  expect(template.spec.topologySpreadConstraints).toEqual([{ ...zones, labelSelector: selector }, racks]);
  expect(find('Deployment', 'rota-controller').spec.template.spec.topologySpreadConstraints).toMatchObject([
    { topologyKey: 'kubernetes.io/hostname' },
  ]);
  await expect(render('--set=image.digest=abc')).rejects.toThrow('digest');
  await expect(render('--set-json=controller.podLabels={"app.kubernetes.io/name":"x"}')).rejects.toThrow(
    'selects the pods',
  );
});

test('the uninstall hook can run wherever the controller can', async () => {
  const image = { digest: `sha256:${'a'.repeat(64)}`, pullSecrets: ['login'] };
  const controller = {
    podLabels: { egress: 'api' },
    podAnnotations: { mesh: 'off' },
    extraEnv: [{ name: 'NO_PROXY', value: '*' }],
    nodeSelector: { pool: 'system' },
    tolerations: [{ operator: 'Exists' }],
  };
  const find = await render(`--set-json=${JSON.stringify({ image, controller })}`);
  const needs = ({ metadata, spec: { containers, nodeSelector, tolerations, imagePullSecrets } }) => [
    [metadata.labels.egress, metadata.annotations],
    [containers[0].image, containers[0].env, nodeSelector, tolerations, imagePullSecrets],
  ];

  expect(needs(find('Job', 'rota-release-pods').spec.template)).toEqual(
    needs(find('Deployment', 'rota-controller').spec.template),
  );
});

test('the scheduler may renew the lease that its names give it', async () => {
  const lease = (find) =>
    find('Role', 'rota-scheduler').rules.findLast(({ resources }) => resources.includes('leases'))
      .resourceNames;

  expect(lease(await render())).toEqual(['volcano']);
  expect(lease(await render('--set=schedulerNames={rota}'))).toEqual(['rota']);
});

test('monitoring is off until asked for, then carries the rules and the dashboard unchanged', async () => {
  expect((await render())('ServiceMonitor', 'rota')).toBeUndefined();

  const monitoring = { serviceMonitor: true, alerts: true, dashboard: true, labels: { release: 'metrics' } };
  const find = await render(`--set-json=${JSON.stringify({ monitoring })}`);
  const { metadata, spec } = find('ServiceMonitor', 'rota');

  expect(metadata.labels.release).toBe('metrics');
  for (const name of ['rota-scheduler', 'rota-controller']) {
    expect(find('Service', name).metadata.labels).toMatchObject(spec.selector.matchLabels);
    expect(find('Service', name).spec.ports[0].name).toBe(spec.endpoints[0].port);
  }
  expect(find('PrometheusRule', 'rota').spec).toEqual(
    parse(readFileSync('deploy/chart/alerts.yaml', 'utf8')),
  );
  expect(find('ConfigMap', 'rota-dashboard').data['dashboard.json'].trim()).toBe(
    readFileSync('deploy/chart/dashboard.json', 'utf8').trim(),
  );
});

test("controller.topology becomes settings that the controller reads, in place of Volcano's", async () => {
  const find = await render(
    '--set-json=controller.topology={"gke": ["example.com/block", "example.com/rack"]}',
  );
  const text = find('ConfigMap', 'rota-controller-configmap').data['volcano-controller.conf'];

  expect(readDiscovery(text, 'conf')).toEqual({
    types: new Map([['gke', ['example.com/rack', 'example.com/block']]]),
    warnings: [],
  });
  expect(find('Deployment', 'rota-controller').spec.template.spec.containers[0].env).toEqual([
    { name: 'HELM_RELEASE_NAME', value: 'rota' },
  ]);
});
