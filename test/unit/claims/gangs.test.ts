import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { ResourceClaims } from '../../../pkg/api/resource.ts';
import { ApiError, ConnectionError } from '../../../pkg/kube/errors.ts';
import { gpuSlice } from '../../../pkg/sandbox/dra-driver.ts';
import {
  claim,
  deviceClass,
  devicesOf,
  fromTemplate,
  givenTwice,
  gpuNodes,
  LARGE,
  SAME_ROOT,
  slice,
  takenDevices,
  template,
  whyNotStartable,
  withClaim,
} from '../../support/claims.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const GPU = fromTemplate('gpu');
const taken = (w) => takenDevices(w.list(ResourceClaims));
const isStatusOf = (prefix) => (request) =>
  request.kind === ResourceClaims && request.subresource === 'status' && request.ref.name.startsWith(prefix);

/** Every change is checked as the API server stores it. */
function guarded(options) {
  const w = world(options);
  w.api.listeners.push((kind, before, after) => {
    if (kind === ResourceClaims && after?.status) expect(givenTwice(w.list(ResourceClaims))).toBeUndefined();
    if (kind === Pods && after?.spec.nodeName && before && !before.spec.nodeName)
      expect(whyNotStartable(after, (name) => w.get(ResourceClaims, name))).toBeUndefined();
  });
  return w.apply(template('gpu'));
}

test('a gang that does not fit holds no device, and starts when it does', () => {
  const w = guarded()
    .apply(gpuNodes(2, 2), gang('small', 1, GPU))
    .advance();
  w.apply(gang('big', 4, GPU)).advance('1m');
  expect(taken(w)).toHaveLength(1);
  expect(w.writes.filter(({ kind, name }) => kind === 'ResourceClaim' && name.startsWith('big'))).toEqual([]);

  w.finish('small-0').advance();
  expect(w.bound()).toHaveLength(4);
});

test.each([
  ['All', { count: 'All' }, 2],
  ['a selector', { where: LARGE }, 5],
  ['matchAttribute', { count: 3, constraints: [SAME_ROOT] }, 4],
])('a gang that %s keeps off even an empty node holds up nobody', (_, wanted, size) => {
  const w = guarded().apply(
    gpuNodes(1, 13),
    template('special', wanted),
    queue('q', { dequeueStrategy: 'fifo' }),
  );
  w.apply(
    gang('first', size, { queue: 'q', ...fromTemplate('special') }),
    gang('second', 1, { queue: 'q', ...GPU }),
  );

  expect(w.advance().bound()).toEqual(['second-0']);
  expect(w.waitOf('first').message).toContain('it would not fit even if nothing ran');
});

test('400 claims race for 400 devices, and none is given twice however late the watch', () => {
  const w = guarded({ watchLag: '5s' }).apply(gpuNodes(50, 8));
  for (let wave = 0; wave < 11; wave++) {
    for (let index = 0; index < 40; index++) w.apply(gang(`job-${wave}-${index}`, 1, GPU));
    w.advance('1s');
  }
  w.advance('1m');

  expect(w.bound()).toHaveLength(400);
  expect(new Set(taken(w)).size).toBe(400);
});

test('a device stays taken until its claim is cleared, which is after its pod has gone', () => {
  const w = guarded()
    .apply(gpuNodes(1, 1), gang('a', 1, GPU), gang('b', 1, GPU))
    .advance();
  w.claimLag = 30_000;
  w.finish('a-0').advance('20s');
  expect(w.bound()).toEqual([]);

  w.advance('20s');
  expect(w.bound()).toEqual(['b-0']);
});

test('a member that takes any GPU leaves the large ones to the members that need them', () => {
  const members = (prefix, count, options) =>
    Array.from({ length: count }, (_, i) => pod(`${prefix}-${i}`, { group: 'g', ...options }));
  const w = guarded().apply(
    gpuNodes(1, 8),
    template('large', { where: LARGE }),
    podGroup('g', { minMember: 8 }),
  );
  w.apply(members('any', 4, GPU), members('large', 4, fromTemplate('large'))).advance();

  expect(w.bound()).toHaveLength(8);
});

test('gangs with one channel on each node are not refused because of abandoned trials', () => {
  const channels = [0, 1, 2].map((index) =>
    slice(`c${index}`, 'domain.example.com', ['channel-0'], { nodeName: `node-${index}` }),
  );
  const w = guarded().apply(
    gpuNodes(3, 2),
    channels,
    deviceClass('channel', 'device.driver == "domain.example.com"'),
  );
  w.apply(
    template('channel', { className: 'channel' }),
    gang('first', 1, fromTemplate('gpu', 'channel')),
  ).advance();
  w.apply(gang('three', 3, fromTemplate('gpu', 'channel'))).advance('1m');
  w.apply(gang('two', 2, fromTemplate('gpu', 'channel'))).advance();
  expect(w.bound()).toEqual(['first-0', 'two-0', 'two-1']);

  w.finish('first-0').finish('two-0').finish('two-1').advance();
  expect(w.bound()).toEqual(['three-0', 'three-1', 'three-2']);
});

describe('a shared claim', () => {
  test('a gang of three gets one allocation and three reservations, on a node that holds them all', () => {
    const w = guarded().apply(
      gpuNodes(1, 1, { cpu: 4, memory: '512Gi' }),
      node('roomy', { cpu: 12 }),
      gpuSlice('roomy', 1),
    );
    w.apply(
      gang('busy', 1, { cpu: 6, memory: '30Gi', nodeSelector: { 'kubernetes.io/hostname': 'roomy' } }),
    ).advance();
    w.apply(claim('c'), gang('g', 3, { cpu: 2, ...withClaim('c') })).advance();

    expect(w.bound('g').map((name) => w.nodeOf(name))).toEqual(['roomy', 'roomy', 'roomy']);
    expect(w.get(ResourceClaims, 'c').status.reservedFor).toHaveLength(3);
    expect(w.writes.filter(({ kind, subresource }) => kind === 'ResourceClaim' && subresource)).toHaveLength(
      1,
    );
  });

  test('a gang spreads over the nodes that reach its device', () => {
    const w = guarded().apply(
      nodes(3),
      deviceClass('fabric'),
      slice('f', 'fabric.example.com', ['link'], { allNodes: true }),
    );
    w.apply(claim('c', { className: 'fabric' }), gang('g', 3, { cpu: 8, ...withClaim('c') })).advance();

    expect(w.bound()).toHaveLength(3);
    expect(w.get(ResourceClaims, 'c').status.allocation.nodeSelector).toBeUndefined();
  });

  test('a later pod joins it on its node or waits, and the devices go with the last pod', () => {
    const w = guarded()
      .apply(gpuNodes(2, 1), claim('c'), gang('a', 1, { cpu: 4, ...withClaim('c') }))
      .advance();
    w.apply(
      gang('b', 1, { cpu: 4, ...withClaim('c') }),
      gang('late', 1, { cpu: 8, ...withClaim('c') }),
    ).advance();
    expect(w.nodeOf('b-0')).toBe(w.nodeOf('a-0'));
    expect(w.waitOf('late').message).toMatch('1 node out of reach of the devices of claim c');

    w.delete(Pods, 'late-0').finish('a-0').advance();
    expect(taken(w)).toHaveLength(1);
    w.finish('b-0').advance();
    expect(taken(w)).toEqual([]);
  });

  test('the 257th pod waits until another has ended', () => {
    const w = guarded()
      .apply(gpuNodes(1, 1, { pods: 300 }), claim('c'), gang('g', 257, { minMember: 256, ...withClaim('c') }))
      .advance();
    expect(w.bound()).toHaveLength(256);
    expect(w.podCondition('g-256').message).toMatch('barred while 256 pods use claim c');

    w.finish('g-0').advance();
    expect(w.bound()).toContain('g-256');
  });
});

describe('failures', () => {
  test('if one claim of a gang is refused, no pod is bound and the other devices go back', () => {
    const w = guarded().apply(gpuNodes(1, 3), gang('g', 3, GPU));
    w.intercept = (request) =>
      isStatusOf('g-2')(request) && new ApiError(403, 'Forbidden', 'a policy says no');
    w.advance('10s');
    expect(w.bound()).toEqual([]);
    expect(taken(w)).toEqual([]);
    expect(w.waitOf('g').message).toMatch(/claim "g-2-gpu-\d+": a policy says no/);

    w.intercept = () => undefined;
    expect(w.advance('1m').bound()).toHaveLength(3);
  });

  test('a refused bind gives its device to the next job', () => {
    const w = guarded().apply(gpuNodes(1, 1), gang('a', 1, GPU), gang('b', 1, GPU));
    w.intercept = ({ subresource, ref }) =>
      subresource === 'binding' && ref.name === 'a-0' && new ApiError(403, 'Forbidden', 'no');
    w.advance('5s');

    expect(w.bound()).toEqual(['b-0']);
    expect(devicesOf(w, 'a-0')).toEqual([]);
  });

  test('a write whose answer is lost keeps its device taken, even if its pod is deleted', () => {
    const w = guarded({ watchLag: '100ms' }).apply(gpuNodes(1, 1), claim('c'), gang('a', 1, withClaim('c')));
    let held;
    w.intercept = (request) => {
      held ??= isStatusOf('c')(request) ? request : undefined;
      return held && request.ref.name === 'c' && new ConnectionError();
    };
    w.advance()
      .delete(Pods, 'a-0')
      .apply(gang('b', 1, GPU))
      .advance('10s');
    expect(w.bound()).toEqual([]);

    w.api.serve(held);
    w.intercept = () => undefined;
    expect(w.advance('1m').bound()).toEqual(['b-0']);
  });

  test('if another scheduler allocates the claim first, the pod follows it there', () => {
    const w = guarded({ watchLag: '1s' }).apply(gpuNodes(2, 1), claim('c'), gang('a', 1, withClaim('c')));
    const results = [{ request: 'gpu', driver: 'gpu.example.com', pool: 'node-1', device: 'gpu-0' }];
    const nodeSelector = {
      nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-1'] }] }],
    };
    w.advance('500ms').patch(ResourceClaims, 'c', {
      status: { allocation: { devices: { results }, nodeSelector } },
    });

    expect(w.advance('5s').nodeOf('a-0')).toBe('node-1');
  });

  test.each([
    ['binds the gang with them', 0, 2],
    ['gives them back if the gang no longer fits', 8, 0],
  ])('after a crash between the claims and the binds, the next leader %s', (_, cpu, expected) => {
    const w = guarded().apply(gpuNodes(1, 2), gang('g', 2, { cpu: 1, ...GPU }));
    w.intercept = ({ subresource }) => subresource === 'binding' && new ConnectionError();
    expect(taken(w.advance())).toHaveLength(2);

    w.intercept = () => undefined;
    w.apply(pod('foreign', { schedulerName: 'other', nodeName: 'node-0', cpu })).restart();
    w.advance();
    expect(w.bound('g')).toHaveLength(expected);
    expect(taken(w)).toHaveLength(expected);
  });

  test('devices that nobody has reserved are given back if the pod cannot reach them', () => {
    const results = [{ request: 'gpu', driver: 'gpu.example.com', pool: 'lost', device: 'gpu-0' }];
    const nodeSelector = {
      nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['lost'] }] }],
    };
    const stranded = { ...claim('c'), status: { allocation: { devices: { results }, nodeSelector } } };
    const w = guarded()
      .apply(gpuNodes(1, 1), stranded, gang('a', 1, withClaim('c')))
      .advance();

    expect(devicesOf(w, 'a-0')).toEqual(['node-0/gpu-0']);
  });
});

test('a gang whose members compete for devices reserves those that fall free first', () => {
  const common = 'device.attributes["resource.kubernetes.io"].pcieRoot != "pci0000:03"';
  const ending = (name, minutes, wanted) =>
    gang(name, 1, {
      runTime: `${minutes}m`,
      activeDeadlineSeconds: 60 * minutes + 1,
      ...fromTemplate(wanted),
    });
  const w = world({ config: configWith({ reservation: { 'starvation-timeout': '1m' } }) }).apply(
    gpuNodes(1, 16),
    template('any', { count: 4, where: common }),
    template('large', { count: 4, where: LARGE }),
    template('small', { count: 4, where: `!(${LARGE})` }),
    template('one', { where: `!(${LARGE}) && ${common}` }),
  );
  w.apply(gang('service', 1, fromTemplate('small'))).advance();
  w.apply([15, 16, 17, 18].map((minutes) => ending(`short-${minutes}`, minutes, 'one')));
  w.apply(ending('first', 10, 'large')).advance();
  w.apply(podGroup('g', { minMember: 2 }), pod('g-0', { group: 'g', cpu: 4, ...fromTemplate('any') }));
  w.apply(pod('g-1', { group: 'g', cpu: 1, ...fromTemplate('large') })).advance('3m');
  w.apply([0, 1, 2, 3].map((index) => ending(`later-${index}`, 30, 'one')));
  expect(w.advance('16m').bound()).toEqual(['service-0', 'g-0', 'g-1']);
});
