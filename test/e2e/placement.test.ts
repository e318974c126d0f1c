import { beforeAll, expect, test } from 'vitest';
import { PersistentVolumeClaims, Pods, ResourceQuotas } from '../../pkg/api/core.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { SELECTED_NODE } from '../../pkg/placement/storage.ts';
import { eventually, useCluster } from '../support/e2e.ts';
import { gang, pod, podGroup } from '../support/objects.ts';
import { app, HOST, required, spread, term, ZONE, zones } from '../support/peers.ts';
import { claim, mounts, nodeTerms, storageClass, volume } from '../support/storage.ts';
import { configWith } from '../support/world.ts';

// Kubernetes' own controllers complete the binding of claims, and keep the quotas.
const cluster = useCluster({ controllers: ['persistentvolume-binder', 'resourcequota'] });

beforeAll(() =>
  cluster.create(zones({ a: 2, b: 3 }), storageClass('fast'), storageClass('local', { provisioner: false })),
);

const start = (predicates = {}) =>
  cluster.startScheduler({ config: configWith({ predicates, resourcequota: {} }) });
const placed = async (selector) => (await cluster.list(Pods, selector)).map(({ spec }) => spec.nodeName);
const waitOf = async (name) =>
  (await cluster.get(PodGroups, name)).status?.conditions?.find(
    ({ type, status }) => type === 'Unschedulable' && status === 'True',
  );
const member = (name, options) => pod(name, { group: 'g', cpu: 8, volumes: mounts(name), ...options });

/** Acts as the provisioner, once the scheduler has selected a node. Resolves to that node. */
async function provision(name) {
  const { annotations, namespace, uid } = await eventually(async () => {
    const { metadata } = await cluster.get(PersistentVolumeClaims, name);
    expect(metadata.annotations).toHaveProperty([SELECTED_NODE]);
    return metadata;
  });
  const on = nodeTerms(HOST, annotations[SELECTED_NODE]);
  await cluster.create(
    volume(`${namespace}-${name}`, { class: 'fast', on, claimRef: { namespace, name, uid } }),
  );
  await expect.poll(async () => (await cluster.get(PersistentVolumeClaims, name)).status.phase).toBe('Bound');
  return annotations[SELECTED_NODE];
}

test('gangs keep together, apart and level', async () => {
  const affinity = {
    podAffinity: required(term('ring', ZONE)),
    podAntiAffinity: required(term('ring', HOST)),
  };
  await cluster.create(gang('ring', 3, { cpu: 1, ...app('ring'), affinity }));
  await cluster.create(gang('web', 4, { cpu: 1, ...app('web'), ...spread('web', ZONE) }));
  await start();

  await expect.poll(async () => (await placed('app=ring')).sort()).toEqual(['b-0', 'b-1', 'b-2']);
  await expect
    .poll(async () => (await placed('app=web')).map((name) => name?.[0]).sort())
    .toEqual(['a', 'a', 'b', 'b']);
});

test('a gang is bound once its static and provisioned volumes are', async () => {
  await cluster.create(volume('disk', { class: 'local', on: nodeTerms(HOST, 'b-2') }));
  await cluster.create(claim('g-0', { class: 'local' }), claim('g-1', { class: 'fast' }));
  await cluster.create(podGroup('g', { minMember: 2 }), member('g-0'), member('g-1'));
  await start();

  await expect
    .poll(() => cluster.get(PersistentVolumeClaims, 'g-0'))
    .toMatchObject({ spec: { volumeName: 'disk' }, status: { phase: 'Bound' } });
  expect(await placed()).toEqual([undefined, undefined]);
  const selected = await provision('g-1');
  await expect.poll(placed).toEqual(['b-2', selected]);
});

test('a gang whose volume never comes gives up its nodes', async () => {
  const pinned = { nodeSelector: { [ZONE]: 'a' } };
  await cluster.create(claim('g-0', { class: 'fast' }), podGroup('g', { minMember: 2 }));
  await cluster.create(member('g-0', pinned), member('g-1', { ...pinned, volumes: [] }));
  await cluster.create(gang('next', 2, { cpu: 8, ...pinned }));
  await start({ 'volumebinding.bindTimeoutSeconds': 1 });

  await expect.poll(() => waitOf('g')).toMatchObject({ reason: 'VolumeBindFailed' });
  await expect.poll(placed).toEqual([undefined, undefined, 'a-0', 'a-1']);
});

test('a ResourceQuota admits one job after the other', async () => {
  await cluster.client.create(ResourceQuotas, { metadata: { name: 'team' }, spec: { hard: { pods: '6' } } });
  await expect
    .poll(async () => (await cluster.get(ResourceQuotas, 'team')).status.used)
    .toEqual({ pods: '0' });
  const [first, ...pods] = gang('first', 4, { cpu: 1 });
  await cluster.create(first, podGroup('second', { minMember: 4 }));
  await start();

  await expect.poll(() => waitOf('second')).toMatchObject({ reason: 'ResourceQuotaExceeded' });
  await cluster.create(pods);
  for (const { metadata } of pods) await cluster.finishPod(metadata.name);
  await expect.poll(async () => (await cluster.get(PodGroups, 'second')).status.phase).toBe('Inqueue');
});
