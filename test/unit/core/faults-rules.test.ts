/** Host ports, volumes and ResourceQuotas, together with eviction, reservation and feasibility. */
import { describe, expect, test } from 'vitest';
import { PersistentVolumes, Pods, ResourceQuotas } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { apart, app, HOST, resident, spread, term, ZONE, zones } from '../../support/peers.ts';
import { singles } from '../../support/policies.ts';
import {
  attachLimit,
  boundClaim,
  claim,
  mounts,
  nodeTerms,
  storageClass,
  volume,
} from '../../support/storage.ts';
import { recommended } from '../../support/workloads.ts';

const PORT = { container: { ports: [{ containerPort: 80, hostPort: 80 }] } };
const exclusive = () => boundClaim('v', { accessModes: ['ReadWriteOncePod'] });
const staticClaim = () => [storageClass('s', { provisioner: false }), claim('v', { class: 's' })];
const on = (name) => ({ nodeSelector: { [HOST]: name } });
const worldOf = (config = recommended()) => evictingWorld({}, undefined, { config });
const reserved = (w, name) =>
  w.get(PodGroups, name).metadata.annotations?.['scheduler.rota.sh/reserved-nodes'];

const daemons = (options) =>
  [0, 1].map((index) => {
    const made = resident(`agent-${index}`, `node-${index}`, options);
    made.metadata.ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'agent' },
    ];
    return made;
  });

describe.each([
  ["wants a DaemonSet's host port", () => daemons(PORT), 1, PORT],
  ['avoids a DaemonSet', () => daemons(app('agent')), 1, apart(term('agent', HOST))],
  ['a DaemonSet repels', () => daemons(apart(term('never', HOST))), 1, app('never')],
  ['has no volume for its claim', staticClaim, 1, { volumes: mounts('v') }],
  ['has two members for one exclusive claim', exclusive, 2, { volumes: mounts('v') }],
  [
    'has more disks than a node attaches',
    () => [attachLimit('node-0', 1), attachLimit('node-1', 1), boundClaim('u'), boundClaim('v')],
    1,
    { volumes: mounts('u', 'v') },
  ],
  [
    'must spread beyond the reach of its disk',
    () => boundClaim('v', { on: nodeTerms(HOST, 'node-0') }),
    2,
    { ...app('never'), ...spread('never', HOST), volumes: mounts('v') },
  ],
  [
    'must spread to a tainted node',
    () => node('control', { taints: [{ key: 'control', effect: 'NoSchedule' }] }),
    3,
    { ...app('never'), ...spread('never', HOST) },
  ],
])('a job that %s', (_, objects, size, options) => {
  const never = () => gang('never', size, { cpu: 2, queue: 'b', ...options });

  test('holds up nobody in a FIFO queue', () => {
    const w = worldOf()
      .apply(nodes(2), objects(), queue('b', { dequeueStrategy: 'fifo' }), never())
      .advance();
    expect(
      w
        .apply(gang('next', 1, { cpu: 1, queue: 'b' }))
        .advance()
        .bound('next'),
    ).toEqual(['next-0']);
  });

  test('counts in no share', () => {
    const w = worldOf().apply(nodes(2), objects(), queue('a'), queue('b'), never()).advance();
    expect(
      w
        .apply(singles('busy', 16, { queue: 'a' }))
        .advance('1m')
        .bound('busy'),
    ).toHaveLength(16);
  });
});

test('a job holds up others only while its ResourceQuota could let it start', () => {
  const config = recommended();
  config.tiers[1].plugins.push({ name: 'resourcequota' });
  const allowing = (cpu) => ({ spec: { hard: { cpu } }, status: { hard: { cpu }, used: { cpu: '2' } } });
  const w = worldOf(config).apply(nodes(2), queue('q', { dequeueStrategy: 'fifo' }));
  w.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'rq', namespace: 'small' },
    ...allowing('6'),
  });
  w.apply(
    podGroup('head', { namespace: 'small', queue: 'q', minMember: 3, minResources: { cpu: 6 } }),
  ).advance();
  expect(
    w
      .apply(gang('next', 1, { cpu: 1, queue: 'q' }))
      .advance()
      .bound(),
  ).toEqual([]);
  expect(w.patch(ResourceQuotas, 'small/rq', allowing('5')).advance().bound()).toEqual(['next-0']);
  expect(w.patch(ResourceQuotas, 'small/rq', allowing('8')).advance().phase('small/head')).toBe('Inqueue');
});

test("one eviction frees a place for a disk, though the victim's replacement mounts the victim's", () => {
  const w = worldOf(recommended('preempt')).apply(
    nodes(1),
    attachLimit('node-0', 1),
    boundClaim('u'),
    boundClaim('v'),
  );
  w.apply(low('web', 1, { cpu: '100m', volumes: mounts('v') })).advance();
  w.apply(high('db', 1, { cpu: 2, volumes: mounts('u') })).advance('5m');
  expect([w.evicted, w.bound()]).toEqual([['web-0'], ['db-0']]);
});

test('an exclusive claim is taken from a lower priority on a node that the preemptor cannot use', () => {
  const w = worldOf(recommended('preempt')).apply(nodes(1), node('tiny', { cpu: 1 }), exclusive());
  w.apply(low('web', 1, { cpu: 1, volumes: mounts('v'), ...on('tiny') })).advance();
  w.apply(high('db', 1, { cpu: 2, volumes: mounts('v') })).advance('5m');
  expect([w.evicted, w.bound()]).toEqual([['web-0'], ['db-0']]);
});

describe('a reservation for a pod with a volume', () => {
  const local = () => [0, 1].map((i) => volume(`pv-${i}`, { class: 's', on: nodeTerms(HOST, `node-${i}`) }));
  const user = { cpu: 1, volumes: mounts('v') };

  test.each([
    [
      'moves if the volume on its node goes',
      () => [staticClaim(), local()],
      (w) => w.delete(PersistentVolumes, 'pv-0'),
      'node-1',
    ],
    [
      'moves if its node attaches no more',
      () => boundClaim('v'),
      (w) => w.apply(attachLimit('node-0', 0)),
      'node-1',
    ],
    [
      "ends if another scheduler's pod takes the claim",
      exclusive,
      (w) => w.apply(resident('user', 'tiny', user)),
      undefined,
    ],
    [
      "stays if a pod of Rota's takes the claim",
      exclusive,
      (w) => w.apply(high('user', 1, { ...user, ...on('tiny') })),
      'node-0',
    ],
  ])('%s', (_, objects, change, after) => {
    const w = worldOf()
      .apply(nodes(2), node('tiny', { cpu: 1 }), objects(), singles('old', 2, { cpu: 5 }))
      .advance();
    w.apply(gang('big', 1, { cpu: 8, volumes: mounts('v') })).advance('11m');
    expect(reserved(w, 'big')).toBe('node-0');
    expect(reserved(change(w).advance(), 'big')).toBe(after);
    w.restart();
    expect(reserved(w.advance(), 'big')).toBe(after);
  });
});

describe.each([
  ['its host port', PORT, PORT],
  ['its anti-affinity', apart(term('other', HOST)), app('other')],
  ['its labels', app('member'), apart(term('member', HOST))],
  ['its place for a disk', { volumes: mounts('v') }, { volumes: mounts('u') }],
])("a lost member's room keeps %s", (_, member, other) => {
  test.each(['in the same process', 'across a restart'])('%s', (when) => {
    const w = worldOf().apply(nodes(2), attachLimit('node-0', 1), attachLimit('node-1', 1));
    w.apply(boundClaim('u'), boundClaim('v'), gang('pair', 2, { cpu: 5, ...member })).advance();
    w.delete(Pods, 'pair-1').advance();
    if (when === 'across a restart') w.restart();
    w.apply(gang('other', 1, { cpu: 1, ...other })).advance();
    w.apply(pod('pair-2', { cpu: 5, group: 'pair', ...member })).advance();
    expect(w.bound()).toEqual(['pair-0', 'pair-2']);
  });
});

test("a lost member's room keeps the place of its ephemeral disk", () => {
  const w = worldOf().apply(nodes(2), attachLimit('node-0', 1), attachLimit('node-1', 1), boundClaim('u'));
  const member = (name) => {
    const volumes = [{ name: 'd', ephemeral: { volumeClaimTemplate: { spec: {} } } }];
    const { uid } = w.apply(pod(name, { cpu: 5, group: 'pair', volumes })).get(Pods, name).metadata;
    const [disk, own] = boundClaim(`${name}-d`);
    own.metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }];
    return w.apply(disk, own).advance();
  };
  w.apply(podGroup('pair', { minMember: 2 }));
  member('pair-0');
  member('pair-1').delete(Pods, 'pair-1').advance();
  w.apply(gang('other', 1, { cpu: 1, volumes: mounts('u') })).advance();
  expect(member('pair-2').bound()).toEqual(['pair-0', 'pair-2']);
});

describe.each([4, 40])('a spread gang of %i, whose first half has its disks in one zone,', (size) => {
  const member = (index) => [
    boundClaim(`v${index}`, { on: nodeTerms(ZONE, index < size / 2 ? 'a' : 'b') }),
    pod(`db-${index}`, {
      group: 'db',
      cpu: 8,
      volumes: mounts(`v${index}`),
      ...app('db'),
      ...spread('db', ZONE),
    }),
  ];
  const cluster = () => evictingWorld().apply(zones({ a: size / 2, b: size / 2 }));
  const members = () => [podGroup('db', { minMember: size, priorityClassName: 'high' }), times(size, member)];

  test('starts', () => expect(cluster().apply(members()).advance().bound()).toHaveLength(size));

  test('preempts', () => {
    const w = cluster().apply(times(size, (index) => low(`old-${index}`, 1, { cpu: 5 })));
    expect(w.advance().apply(members()).advance('1m').bound('db')).toHaveLength(size);
  });
});
