/** Installs Rota as an administrator would, and runs the processes exactly as its Deployments describe them. */
import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { findTool, runTool } from '../../hack/tools.ts';
import { Pods } from '../../pkg/api/core.ts';
import { TRACKING } from '../../pkg/controllers/job/names.ts';
import { rota } from '../support/cli.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { pod } from '../support/objects.ts';

const cluster = useCluster({ sandbox: {}, controllers: ['deployment', 'replicaset', 'job'] });
const RESTRICTED = 'pod-security.kubernetes.io/enforce=restricted';

const json = async (...args) => JSON.parse(await cluster.kubectl('get', ...args, '--output=json'));
const podsIn = async (namespace) =>
  (await cluster.client.list(Pods, { namespace })).map(({ spec }) => spec.serviceAccountName).sort();
const TWO_OF_EACH = ['rota-controller', 'rota-controller', 'rota-scheduler', 'rota-scheduler'];

/** Starts the Deployment's container as a local process, with its arguments, account, files and probes. */
async function startAsDeployed(role, namespace) {
  const { spec } = (await json('deployment', `rota-${role}`, '--namespace', namespace)).spec.template;
  const [container] = spec.containers;
  let args = container.args.slice(1);
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    const { data } = await json(
      'configmap',
      spec.volumes.find((volume) => volume.name === name).configMap.name,
      '--namespace',
      namespace,
    );
    const [file] = Object.entries(data).map(([key, text]) => cluster.writeFile(key, text));
    args = args.map((arg) => arg.replace(mountPath, dirname(file)));
  }
  const kubeconfig = cluster.writeKubeconfig({
    user: { token: await cluster.token(spec.serviceAccountName, namespace) },
  });
  const options = { kubeconfig, args: [...args, '--listen-address=127.0.0.1:0'] };
  const started = await (container.args[0] === 'scheduler'
    ? cluster.startScheduler(options)
    : cluster.startController(options));
  for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
    await expect.poll(async () => (await started.fetch(httpGet.path)).status).toBe(200);
  }
  return started;
}

// The harness has installed the roles, which here are the install's to make.
beforeAll(() =>
  cluster.kubectl(
    'delete',
    '--filename=deploy/rota.yaml',
    '--selector=app.kubernetes.io/name=rota',
    '--ignore-not-found',
  ),
);

test('the plain manifests apply, and their pods pass the restricted Pod Security profile', async () => {
  await cluster.kubectl('label', 'namespace', 'volcano-system', RESTRICTED);
  await cluster.kubectl('apply', '--filename=deploy/rota.yaml');

  await expect.poll(() => podsIn('volcano-system')).toEqual(TWO_OF_EACH);
});

test('installed by Helm in any namespace, Rota elects and runs a Job', async () => {
  const { namespace, kubeconfig } = cluster;
  await cluster.kubectl('label', 'namespace', namespace, RESTRICTED);
  await runTool(
    'helm',
    'install',
    'rota',
    'deploy/chart',
    `--kubeconfig=${kubeconfig}`,
    '--set=monitoring.dashboard=true',
  );
  await expect.poll(() => podsIn(namespace)).toEqual(TWO_OF_EACH);
  const processes = await Promise.all(
    ['scheduler', 'controller'].map((role) => startAsDeployed(role, namespace)),
  );

  await cluster.addNodes(1, { cpu: 8, gpu: 1 });
  await cluster.kubectl('apply', '--filename=hack/kind-job.yaml', '--namespace=default');
  await expect.poll(() => podsIn('default')).toHaveLength(2);
  await cluster.kubectl('annotate', 'pods', '--all', 'rota.sh/run-time=0s', '--namespace=default');
  await cluster.kubectl(
    'wait',
    'vcjob/hello',
    '--for=jsonpath={.status.state.phase}=Completed',
    '--namespace=default',
    '--timeout=60s',
  );
  expect(await cluster.kubectl('get', 'leases')).toMatch(/vc-controller-manager[\s\S]*volcano/);
  for (const each of processes) expect(each.logs()).not.toMatch('forbidden');
});

test('helm uninstall leaves no pod stuck on the finalizer', async () => {
  const { namespace, kubeconfig } = cluster;
  const helm = async (...args: string[]) =>
    promisify(execFile)(await findTool('helm'), [...args, `--kubeconfig=${kubeconfig}`]);
  await cluster.kubectl('label', 'namespace', namespace, RESTRICTED);
  await helm('install', 'rota', 'deploy/chart');
  const holding = (name: string, ...finalizers: string[]) => {
    const manifest = pod(name, { namespace: 'default' });
    return { ...manifest, metadata: { ...manifest.metadata, finalizers } };
  };
  await cluster.create(holding('stuck', TRACKING), holding('live', TRACKING, 'example.com/other'));
  await cluster.client.delete(Pods, { namespace: 'default', name: 'stuck' });

  const uninstalled = helm('uninstall', 'rota');
  const { metadata, spec } = await eventually(async () => {
    const [hook] = await cluster.list(Pods, 'app.kubernetes.io/component=release-pods');
    expect(hook).toBeDefined();
    return hook;
  });
  const token = await cluster.token(spec.serviceAccountName, namespace);
  const ran = await rota(spec.containers[0].args, {
    kubeconfig: cluster.writeKubeconfig({ user: { token } }),
  });
  await cluster.client.patch(Pods, metadata, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  await uninstalled;

  expect(ran).toEqual({ status: 0, stdout: 'released 2 pods\n', stderr: '' });
  expect(await cluster.client.list(Pods, { namespace: 'default' })).toMatchObject([
    { metadata: { name: 'live', finalizers: ['example.com/other'] } },
  ]);
  expect(await cluster.kubectl('get', 'clusterroles,clusterrolebindings')).not.toMatch('rota');
});
