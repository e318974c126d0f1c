import { describe, expect, test } from 'vitest';
import {
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  Pods,
  VolumeAttachments,
} from '../../../pkg/api/core.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { SELECTED_NODE } from '../../../pkg/placement/storage.ts';
import { gang, node, nodes, pod, podGroup } from '../../support/objects.ts';
import { HOST, resident, ZONE, zones } from '../../support/peers.ts';
import {
  attachLimit,
  attachment,
  BOUND,
  boundClaim,
  claim,
  mounts,
  nodeTerms,
  storageCapacity,
  storageClass,
  trackingDriver,
  volume,
} from '../../support/storage.ts';
import { configWith, world } from '../../support/world.ts';

const user = (name, ...claims) => gang(name, 1, { cpu: 1, volumes: mounts(...claims) });
const selected = (w, name) => w.get(PersistentVolumeClaims, name).metadata.annotations?.[SELECTED_NODE];
const holders = (w) => w.list(PersistentVolumes).map(({ spec }) => spec.claimRef?.name);

/** What the volume controller does once a volume names the claim. */
const complete = (w, name, volumeName) =>
  w.patch(PersistentVolumeClaims, name, { metadata: { annotations: BOUND }, spec: { volumeName } }).advance();

const provision = (w, name, on) =>
  complete(
    w.apply(volume(`pv-${name}`, { on, claimRef: { namespace: 'default', name } })),
    name,
    `pv-${name}`,
  );

/** Each member has a claim of its own name. */
const members = (size, { minMember = size, class: name = 'fast', ...options } = {}) => [
  podGroup('g', { minMember }),
  ...Array.from({ length: size }, (_, i) => [
    claim(`g-${i}`, { class: name }),
    pod(`g-${i}`, { group: 'g', cpu: 8, volumes: mounts(`g-${i}`), ...options }),
  ]),
];

describe('a bound claim', () => {
  test.each([
    ['node affinity', { on: nodeTerms(ZONE, 'b') }],
    ['zone label', { labels: { [ZONE]: 'b__c' } }],
    ['old zone label', { labels: { 'failure-domain.beta.kubernetes.io/zone': 'b' } }],
  ])("keeps the pod to its volume's %s", (_, options) => {
    const w = world()
      .apply(zones({ a: 1 }), boundClaim('data', options), user('u', 'data'))
      .advance();
    expect(w.waitOf('u')).toMatchObject({
      reason: 'NoNodeFits',
      message: expect.stringContaining('volume data'),
    });
    expect(
      w
        .apply(zones({ b: 1 }))
        .advance()
        .nodeOf('u-0'),
    ).toBe('b-0');
  });

  test('of ReadWriteOncePod serves one pod at a time', () => {
    const w = world().apply(nodes(2), boundClaim('data', { accessModes: ['ReadWriteOncePod'] }));
    expect(w.apply(user('a', 'data'), user('b', 'data')).advance().bound()).toEqual(['a-0']);
    expect(w.waitOf('b').message).toContain('another pod uses the ReadWriteOncePod claim data');
    expect(w.finish('a-0').advance().bound()).toEqual(['b-0']);
  });

  test('counts once against the attach limit, as do attachments that no pod uses', () => {
    const w = world().apply(
      nodes(1),
      attachLimit('node-0', 2),
      ['x', 'y', 'z'].map((name) => boundClaim(name)),
    );
    w.apply(attachment('z', 'node-0'), user('a', 'x'), user('b', 'x'), user('c', 'y')).advance();
    expect(w.bound()).toEqual(['a-0', 'b-0']);
    expect(w.waitOf('c').message).toContain('1 node at its limit of attached volumes');
    expect(w.delete(VolumeAttachments, 'z-node-0').advance().bound()).toHaveLength(3);
  });
});

describe('an inline disk', () => {
  const rbd = (readOnly) => ({ rbd: { monitors: ['m'], pool: 'p', image: 'i', readOnly } });

  test.each([
    [{ awsElasticBlockStore: { volumeID: 'v', readOnly: true } }, false],
    [{ gcePersistentDisk: { pdName: 'v' } }, false],
    [{ gcePersistentDisk: { pdName: 'v', readOnly: true } }, true],
    [{ iscsi: { iqn: 'v' } }, false],
    [rbd(false), false],
    [rbd(true), true],
    [{ nfs: { server: 's', path: '/' } }, true],
  ])('%j can be shared on a node: %s', (source, shared) => {
    const volumes = [{ name: 'disk', ...source }];
    const w = world().apply(nodes(1), resident('x', 'node-0', { volumes }), gang('a', 1, { volumes }));
    expect(w.advance().phase('a') === 'Running').toBe(shared);
  });

  test('counts against the limit of the driver that serves it', () => {
    const limit = attachLimit('node-0', 1);
    limit.spec.drivers[0].name = 'ebs.csi.aws.com';
    const disk = (volumeID) => ({ volumes: [{ name: 'disk', awsElasticBlockStore: { volumeID } }] });
    const w = world().apply(nodes(1), limit, gang('a', 1, disk('one')), gang('b', 1, disk('two')));
    expect(w.advance().bound()).toEqual(['a-0']);
  });
});

describe('a claim that no node can use', () => {
  test.each([
    ['does not exist', []],
    [
      'is not bound yet',
      [storageClass('now', { volumeBindingMode: 'Immediate' }), claim('data', { class: 'now' })],
    ],
    ['is not bound, and its class "typo" does not exist', claim('data', { class: 'typo' })],
    ['is being deleted', claim('data', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } })],
    ['has lost its volume "data"', boundClaim('data')[1]],
  ])('%s, and the job says so', (problem, objects) => {
    const w = world().apply(nodes(1), objects, user('u', 'data')).advance('10s');
    expect(w.waitOf('u')).toMatchObject({
      reason: 'VolumeNotReady',
      message: `a volume is not ready: claim "data" of pod u-0 ${problem}`,
    });
  });

  test("must be the pod's own if it is ephemeral", () => {
    const w = world().apply(
      nodes(1),
      boundClaim('u-0-tmp'),
      gang('u', 1, { volumes: [{ name: 'tmp', ephemeral: {} }] }),
    );
    expect(w.advance('10s').waitOf('u').message).toContain('was not made for that pod');
    const ownerReferences = [{ uid: w.get(Pods, 'u-0').metadata.uid, controller: true }];
    expect(
      w.patch(PersistentVolumeClaims, 'u-0-tmp', { metadata: { ownerReferences } }).advance().bound(),
    ).toEqual(['u-0']);
  });

  test('is ignored when volume binding is off', () => {
    const w = world({ config: configWith({ predicates: { 'predicate.VolumeBindingEnable': false } }) });
    w.apply(
      nodes(1),
      storageClass('fast'),
      claim('open', { class: 'fast' }),
      user('u', 'missing', 'open'),
    ).advance();
    expect([w.nodeOf('u-0'), selected(w, 'open')]).toEqual(['node-0', undefined]);
  });
});

describe('static volumes', () => {
  const local = storageClass('local', { provisioner: false });
  const on = (name, host, more) => volume(name, { class: 'local', on: nodeTerms(HOST, host), ...more });

  test('the smallest that serves each claim is taken, and the pod follows once both are bound', () => {
    const w = world().apply(nodes(2), local, on('lone', 'node-0', { size: '9Gi' }));
    w.apply(['9Gi', '3Gi', '2Gi', '1Gi'].map((size) => on(`pv-${size}`, 'node-1', { size })));
    w.apply(claim('x', { class: 'local', size: '3Gi' }), claim('y', { class: 'local', size: '2Gi' }));
    w.apply(user('u', 'x', 'y')).advance();
    expect(holders(w)).toEqual([undefined, undefined, 'x', 'y', undefined]);
    expect(complete(w, 'x', 'pv-3Gi').bound()).toEqual([]);
    expect(complete(w, 'y', 'pv-2Gi').nodeOf('u-0')).toBe('node-1');
  });

  test('a gang that lacks one takes none, and members never share one', () => {
    const w = world()
      .apply(nodes(2), local, on('a', 'node-0'), members(2, { class: 'local', cpu: 1 }))
      .advance();
    expect(holders(w)).toEqual([undefined]);
    expect(w.waitOf('g').message).toContain('2 nodes with no volume to bind or provision');
    expect(holders(w.apply(on('b', 'node-1')).advance())).toEqual(['g-0', 'g-1']);
  });

  test('one that somebody else takes first is not overwritten', () => {
    const w = world({ watchLag: '1s' }).apply(nodes(1), local, on('a', 'node-0'), on('b', 'node-0'));
    w.apply(members(1, { class: 'local' })).advance(500);
    w.patch(PersistentVolumes, 'a', { spec: { claimRef: { namespace: 'default', name: 'rival' } } });
    expect(holders(w.advance('1m'))).toEqual(['rival', 'g-0']);
  });
});

describe('provisioning', () => {
  const cluster = (...objects) =>
    world({ config: configWith({ predicates: { 'volumebinding.bindTimeoutSeconds': 60 } }) })
      .apply(zones({ a: 1, b: 1 }), storageClass('fast'), objects)
      .advance('10s');

  test('no member is bound until all have their volumes, and the job says what it waits for', () => {
    const w = cluster(members(2));
    expect([selected(w, 'g-0'), selected(w, 'g-1')]).toEqual(['a-0', 'b-0']);
    expect(w.waitOf('g').reason).toBe('WaitingForVolumes');
    expect(provision(w, 'g-0', nodeTerms(ZONE, 'a')).bound()).toEqual([]);
    expect(provision(w, 'g-1', nodeTerms(ZONE, 'b')).bound()).toEqual(['g-0', 'g-1']);
    expect([w.phase('g'), w.waitOf('g')]).toEqual(['Running', undefined]);
  });

  test('the wait costs no writes, whatever else changes', () => {
    const w = cluster(members(2));
    const writes = w.writes.length;
    expect(
      w
        .patch(Pods, 'g-0', { metadata: { labels: { a: 'b' } } })
        .apply(node('new'))
        .advance('40s').writes,
    ).toHaveLength(writes);
  });

  test('an elastic member waits for the gang', () => {
    const w = cluster(members(1, { cpu: 1 }), pod('extra-1', { group: 'g', cpu: 1 }));
    expect(w.bound()).toEqual([]);
    expect(provision(w, 'g-0').bound()).toEqual(['g-0', 'extra-1']);
  });

  test('a time-out hands the nodes to the next job, and the gang comes back', () => {
    const w = cluster(members(2));
    provision(w, 'g-0').apply(gang('next', 2, { cpu: 8, runTime: '5m' }));
    expect(w.advance('40s').bound()).toEqual([]);
    expect(w.advance('10s').bound()).toEqual(['next-0', 'next-1']);
    expect(w.waitOf('g')).toMatchObject({
      reason: 'VolumeBindFailed',
      message: expect.stringContaining('claim "g-1" of pod g-1 was not bound within 60s'),
    });
    expect(provision(w, 'g-1').advance('5m').bound()).toEqual(['g-0', 'g-1']);
  });

  test.each([
    ['a member is deleted', (w) => w.delete(Pods, 'g-1')],
    ['a node is deleted', (w) => w.delete(Nodes, 'b-0')],
    ['a claim is deleted', (w) => w.delete(PersistentVolumeClaims, 'g-1')],
    ['a volume is made elsewhere', (w) => provision(w, 'g-1', nodeTerms(ZONE, 'c'))],
  ])('the gang is released at once when %s', (_, change) => {
    const w = cluster(members(2), gang('next', 1, { cpu: 8 }));
    expect(w.bound()).toEqual([]);
    expect(change(w).advance().bound()).toEqual(['next-0']);
  });

  test('a provisioner that turns the node down is asked again after a pause', () => {
    const w = cluster(members(1));
    w.patch(PersistentVolumeClaims, 'g-0', {
      metadata: { annotations: { [SELECTED_NODE]: null } },
    }).advance();
    expect(w.waitOf('g').message).toContain('cannot be provisioned for a-0');
    expect([selected(w, 'g-0'), selected(w.advance('5s'), 'g-0')]).toEqual([undefined, 'a-0']);
  });

  test('a failed write is repeated, and a refused one is shown', () => {
    const w = cluster();
    const failing =
      (code) =>
      ({ kind }) =>
        kind === PersistentVolumeClaims ? new ApiError(code, 'No', 'not today') : undefined;
    w.intercept = failing(503);
    expect(w.apply(members(1)).advance('10s').waitOf('g').reason).toBe('WaitingForVolumes');
    w.intercept = failing(403);
    expect(w.advance().waitOf('g').message).toContain('not today');
    w.intercept = () => undefined;
    expect(selected(w.advance('10s'), 'g-0')).toBe('a-0');
  });

  test('a restart keeps to the selected node', () => {
    const w = cluster(resident('x', 'a-0', { cpu: 4 }), members(1, { cpu: 1 }));
    w.finish('x').advance().restart();
    expect(provision(w.advance(), 'g-0').nodeOf('g-0')).toBe('b-0');
  });

  test('members on several nodes share one ReadWriteMany claim', () => {
    const w = cluster(
      claim('data', { class: 'fast', accessModes: ['ReadWriteMany'] }),
      gang('g', 2, { cpu: 8, volumes: mounts('data') }),
    );
    expect(w.writes.filter(({ name }) => name === 'data')).toHaveLength(1);
    expect(provision(w, 'data').bound()).toEqual(['g-0', 'g-1']);
  });

  test('members that share a ReadWriteOnce claim find a node for all', () => {
    const w = cluster(
      node('big', { cpu: 64 }),
      resident('x', 'big', { cpu: 50 }),
      claim('data', { class: 'fast' }),
      gang('g', 2, { cpu: 5, volumes: mounts('data') }),
    );
    expect(
      provision(w, 'data')
        .bound('g')
        .map((name) => w.nodeOf(name)),
    ).toEqual(['big', 'big']);
  });

  test.each([
    [
      'allowedTopologies',
      [storageClass('b', { allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ['b'] }] }] })],
    ],
    [
      'published capacity',
      [
        storageClass('b'),
        trackingDriver(),
        storageCapacity('a', 'b', { [ZONE]: 'a' }, '1Mi'),
        storageCapacity('b', 'b', { [ZONE]: 'b' }, '1Gi'),
      ],
    ],
    ['attach limits', [storageClass('b'), attachLimit('a-0', 0)]],
  ])('the node is chosen within %s', (_, objects) => {
    expect(selected(cluster(objects, members(1, { class: 'b' })), 'g-0')).toBe('b-0');
  });
});
