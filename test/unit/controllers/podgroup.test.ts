import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { GROUP_NAME } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ownedBy } from '../../../pkg/controllers/objects.ts';
import { useWorld } from '../../support/controller-world.ts';
import { pod } from '../../support/objects.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const MIN_MEMBER = 'scheduling.volcano.sh/group-min-member';
const ReplicaSets = { apiVersion: 'apps/v1', kind: 'ReplicaSet', namespaced: true };
const groupOf = (name) => world.get(PodGroups, world.get(Pods, name).metadata.annotations[GROUP_NAME] ?? '');

/** An owner named `o` with the pods o-0 and o-1. */
async function workload(kind, annotations, { spec = { replicas: 2 }, ...options } = {}) {
  const [owner] = world.add({ ...kind, metadata: { name: 'o', annotations, labels: { user: 'u' } }, spec });
  const members = ['o-0', 'o-1'].map((name) => pod(name, { cpu: 2, ...options }));
  for (const { metadata } of members) metadata.ownerReferences = ownedBy(kind, owner.metadata);
  await world.apply(members);
  return owner.metadata.uid;
}

test('only a pod that names this scheduler and no group gets one', async () => {
  const [{ metadata }] = await world.apply(
    pod('bare', { cpu: 1 }),
    pod('grouped', { group: 'g' }),
    pod('foreign', { schedulerName: 'other' }),
  );
  expect(world.names(PodGroups)).toEqual([`podgroup-${metadata.uid}`]);
  expect(groupOf('bare')).toMatchObject({
    metadata: { ownerReferences: [{ kind: 'Pod', uid: metadata.uid }] },
    spec: { minMember: 1, queue: 'default', minResources: { cpu: '1' } },
  });
});

test.each([
  ['apps/v1', 'ReplicaSet'],
  ['apps/v1', 'StatefulSet'],
  ['apps/v1', 'DaemonSet'],
  ['batch/v1', 'Job'],
])('one annotation on a %s %s makes a gang', async (apiVersion, kind) => {
  const annotations = { [MIN_MEMBER]: ' 2 ', 'volcano.sh/inqueue-timeout': '1m', other: 'x' };
  const ofPods = { annotations: { 'scheduling.volcano.sh/queue-name': 'q' }, priorityClassName: 'high' };
  const uid = await workload({ apiVersion, kind }, annotations, ofPods);
  expect(groupOf('o-0')).toBe(groupOf('o-1'));
  expect(groupOf('o-0')).toMatchObject({
    metadata: {
      name: `podgroup-${uid}`,
      labels: { user: 'u' },
      annotations: { 'volcano.sh/inqueue-timeout': '1m' },
    },
    spec: { minMember: 2, queue: 'q', priorityClassName: 'high', minResources: { cpu: '4' } },
  });
  expect(groupOf('o-0').metadata.annotations).not.toHaveProperty('other');
});

test("under any other owner, the pods' own annotation counts", async () => {
  await workload({ apiVersion: 'example.com/v1', kind: 'Flow' }, {}, { annotations: { [MIN_MEMBER]: '2' } });
  expect(groupOf('o-1').spec.minMember).toBe(2);
});

test('a size that is no number holds the pods until it is mended', async () => {
  await workload(ReplicaSets, { [MIN_MEMBER]: 'two' });
  expect(world.events).toEqual([expect.stringMatching(/^o InvalidMinMember: .* is "two"/)]);
  expect(world.names(PodGroups)).toEqual([]);
  world.patch(ReplicaSets, 'o', { metadata: { annotations: { [MIN_MEMBER]: '2' } } });
  await world.settle();
  expect(groupOf('o-0').spec.minMember).toBe(2);
});

test('a StatefulSet that makes pods one at a time is told why it waits', async () => {
  await workload(
    { apiVersion: 'apps/v1', kind: 'StatefulSet' },
    { [MIN_MEMBER]: '3' },
    { spec: { podManagementPolicy: 'OrderedReady' } },
  );
  expect(world.events).toEqual([expect.stringContaining('set podManagementPolicy: Parallel')]);
});

test('the group outlasts its pods, but not a scale to zero', async () => {
  await workload(ReplicaSets, {});
  for (const name of world.names(Pods)) world.delete(Pods, name);
  await world.settle();
  expect(world.names(PodGroups)).toHaveLength(1);
  world.patch(ReplicaSets, 'o', { spec: { replicas: 0 } });
  await world.settle();
  expect(world.names(PodGroups)).toEqual([]);
});

test.each(
  [1, 2, 3, 4].flatMap((write) => [
    [write, 'before'],
    [write, 'after'],
  ]),
)('a crash at write %i, %s it, leaves one group and then no more writes', async (write, when) => {
  world.crashes.set(write, when);
  await workload(ReplicaSets, { [MIN_MEMBER]: '2' });
  expect([groupOf('o-0'), groupOf('o-1')]).toEqual([
    ...world.api.list(PodGroups),
    ...world.api.list(PodGroups),
  ]);
  world.writes = [];
  world.kill();
  await world.settle(60_000);
  expect(world.writes).toEqual([]);
});

test.each([
  [{ mode: ' Soft' }, { mode: 'soft' }],
  [{ 'highest-tier': '2' }, { mode: 'hard', highestTierAllowed: 2 }],
  [{ mode: 'strict' }, undefined],
  [{ 'highest-tier': 'rack' }, undefined],
])('the topology annotations %j give %j, or else no group', async (given, topology) => {
  const annotations = Object.fromEntries(
    Object.entries(given).map(([key, value]) => [`volcano.sh/network-topology-${key}`, value]),
  );
  await world.apply(pod('bare', { annotations }));
  expect(groupOf('bare')?.spec.networkTopology).toEqual(topology);
  expect(!!groupOf('bare')).toBe(!!topology);
});
