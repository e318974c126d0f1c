import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { CLAIM_FINALIZER, ResourceClaims, ResourceSlices } from '../../../pkg/api/resource.ts';
import { gpuClass, gpuSlice } from '../../../pkg/sandbox/dra-driver.ts';
import {
  claim,
  deviceClass,
  devicesOf,
  fromTemplate,
  gpuNodes,
  LARGE,
  SAME_ROOT,
  slice,
  takenDevices,
  template,
  withClaim,
} from '../../support/claims.ts';
import { gang, node } from '../../support/objects.ts';
import { world } from '../../support/world.ts';

const SMALL = `!(${LARGE})`;
const NIC = 'nic.example.com';
const RACK_A = {
  nodeSelectorTerms: [{ matchExpressions: [{ key: 'rack', operator: 'In', values: ['a'] }] }],
};

/** A job of one pod, `name-0`, with a claim of that name. */
const asks = (name, wanted, options) => [
  claim(name, wanted),
  gang(name, 1, { ...withClaim(name), ...options }),
];
const allocationOf = (w, name) => w.get(ResourceClaims, name).status?.allocation;
const gpus = (...indexes) => indexes.map((index) => `node-0/gpu-${index}`);

test('a claim gets its finalizer, then its devices and its pod, and only then is the pod bound', () => {
  const w = world()
    .apply(gpuNodes(1, 8), asks('a', { count: 2 }))
    .advance();

  const { metadata, status } = w.get(ResourceClaims, 'a');
  expect(metadata.finalizers).toEqual([CLAIM_FINALIZER]);
  expect(status).toEqual({
    allocation: {
      devices: {
        results: ['gpu-0', 'gpu-1'].map((device) => ({
          request: 'gpu',
          driver: 'gpu.example.com',
          pool: 'node-0',
          device,
        })),
      },
      nodeSelector: {
        nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node-0'] }] }],
      },
    },
    reservedFor: [{ resource: 'pods', name: 'a-0', uid: w.get(Pods, 'a-0').metadata.uid }],
  });
  const writes = w.writes.filter(({ kind }) => kind === 'ResourceClaim' || kind === 'Pod');
  expect(writes.map(({ subresource }) => subresource)).toEqual([undefined, 'status', 'binding']);
});

describe('requests', () => {
  test('a loose request leaves a strict one the devices that it needs', () => {
    const requests = { any: { count: 4 }, large: { count: 4, where: LARGE } };
    const w = world().apply(gpuNodes(1, 8), asks('a', { requests })).advance();

    expect(devicesOf(w, 'a-0').slice(4).sort()).toEqual(gpus(0, 1, 2, 3));
  });

  test('firstAvailable takes the first alternative that the node has', () => {
    const requests = {
      gpu: [
        { count: 3, where: LARGE },
        { count: 4, where: SMALL },
      ],
    };
    const w = world().apply(gpuNodes(1, 8), asks('a', { requests }), asks('b', { requests })).advance();

    expect(allocationOf(w, 'a').devices.results.map(({ request }) => request)).toEqual(
      Array(3).fill('gpu/choice-0'),
    );
    expect(devicesOf(w, 'b-0')).toEqual(gpus(4, 5, 6, 7));
  });

  test('All waits until no matching device is taken', () => {
    const w = world()
      .apply(gpuNodes(1, 6), asks('one', {}), asks('whole', { count: 'All', where: LARGE }))
      .advance();
    expect(w.waitOf('whole').message).toMatch(
      'the nearest miss is node-0, with deviceclass/gpu.example.com 3 free',
    );

    w.finish('one-0').advance();
    expect(devicesOf(w, 'whole-0')).toEqual(gpus(0, 1, 2, 3));
  });

  test('admin access uses taken devices, and takes none', () => {
    const w = world().apply(gpuNodes(1, 2), asks('a', {})).advance();
    w.apply(asks('monitor', { count: 'All', adminAccess: true })).advance();
    w.apply(asks('b', {})).advance();

    expect(allocationOf(w, 'monitor').devices.results.map(({ adminAccess }) => adminAccess)).toEqual([
      true,
      true,
    ]);
    expect(devicesOf(w, 'b-0')).toEqual(gpus(1));
  });

  test('matchAttribute keeps devices on one PCIe root, and its wait names the attribute', () => {
    const three = { count: 3, constraints: [SAME_ROOT] };
    const w = world()
      .apply(gpuNodes(1, 8), asks('a', { count: 2 }), asks('b', three), asks('c', three))
      .advance();

    expect(devicesOf(w, 'b-0')).toEqual(gpus(4, 5, 6));
    expect(w.waitOf('c').message).toMatch(
      '1 node with too few free devices of the same resource.kubernetes.io/pcieRoot for request "gpu"; the nearest miss is node-0, with deviceclass/gpu.example.com 2 free',
    );
  });

  test("the class's config comes first, and that of an alternative not taken is left out", () => {
    const opaque = (mode) => ({ driver: 'gpu.example.com', parameters: { mode } });
    const config = [
      { opaque: opaque('all') },
      { requests: ['gpu/choice-0'], opaque: opaque('first') },
      { requests: ['gpu'], opaque: opaque('parent') },
    ];
    const requests = { gpu: [{ count: 9 }, { className: 'tuned' }] };
    const tuned = deviceClass('tuned', undefined, { config: [{ opaque: opaque('class') }] });
    const w = world().apply(gpuNodes(1, 1), tuned, asks('a', { requests, config })).advance();

    expect(allocationOf(w, 'a').devices.config).toEqual([
      { source: 'FromClass', requests: ['gpu/choice-1'], opaque: opaque('class') },
      { source: 'FromClaim', opaque: opaque('all') },
      { source: 'FromClaim', requests: ['gpu'], opaque: opaque('parent') },
    ]);
  });

  test('a claim without requests is allocated, empty', () => {
    const w = world()
      .apply(node('n'), asks('a', { requests: {} }))
      .advance();

    expect(w.bound()).toEqual(['a-0']);
    expect(allocationOf(w, 'a')).toEqual({ devices: { results: [] } });
  });

  test('a search with millions of dead ends stops at its budget, and others go on', () => {
    const eight = Array(8).fill({
      where: 'int(device.attributes["gpu.example.com"].uuid.split("-")[3]) < 16',
    });
    const requests = Object.fromEntries(Array.from({ length: 17 }, (_, index) => [`r${index}`, eight]));
    const w = world().apply(gpuNodes(1, 32));
    w.apply(asks('a', { requests }), asks('b', {})).advance();

    expect(w.waitOf('a').message).toMatch('1 node where the search for devices reached its limit of work');
    expect(w.bound()).toEqual(['b-0']);
  });
});

describe('pools', () => {
  const part = (name, devices, pool) =>
    slice(name, 'gpu.example.com', devices, {
      nodeName: 'n',
      pool: { name: 'p', generation: 2, resourceSliceCount: 2, ...pool },
    });

  test('only the newest generation counts; counts are served from an incomplete pool, and All is not', () => {
    const w = world().apply(
      node('n'),
      gpuClass(),
      part('old', ['x', 'y', 'z'], { generation: 1 }),
      part('new', ['a']),
    );
    w.apply(asks('all', { count: 'All', adminAccess: true }), asks('one', {}), asks('two', {})).advance();
    expect(w.bound()).toEqual(['one-0']);
    expect(w.waitOf('all').message).toMatch('a pool that is incomplete');

    w.apply(part('rest', ['b'])).advance();
    expect(devicesOf(w, 'two-0')).toEqual(['p/b']);
    expect(devicesOf(w, 'all-0')).toEqual(['p/a', 'p/b']);
  });

  test('an alternative after All is not taken while the pool is incomplete', () => {
    const part = (name) =>
      slice(name, 'gpu.example.com', [name], {
        nodeName: 'node-0',
        pool: { name: 'p', generation: 1, resourceSliceCount: 2 },
      });
    const w = world().apply(node('node-0'), gpuClass(), part('x'), gang('a', 1, withClaim('c')));
    w.apply(claim('c', { requests: { gpu: [{ count: 'All' }, {}] } }));
    expect(w.advance().bound()).toEqual([]);

    expect(devicesOf(w.apply(part('y')).advance(), 'a-0')).toEqual(['p/x', 'p/y']);
  });

  test('a pool with a name twice is skipped and reported, and other nodes still serve', () => {
    const w = world()
      .apply(node('n'), part('one', ['a']), part('two', ['a']), gpuNodes(1, 1), asks('a', {}))
      .advance();

    expect(w.nodeOf('a-0')).toBe('node-0');
    expect(w.events).toContainEqual(expect.objectContaining({ name: 'n', reason: 'UnsupportedDevices' }));
  });

  test('a device of a rack is given once, to a pod in that rack, and counts once as capacity', () => {
    const w = world().apply(['a', 'a', 'b'].map((rack, index) => node(`n${index}`, { labels: { rack } })));
    w.apply(deviceClass(NIC), slice('rack', NIC, ['nic'], { nodeSelector: RACK_A }));
    w.apply(asks('a', { className: NIC }), asks('b', { className: NIC })).advance();

    expect(w.bound()).toEqual(['a-0']);
    expect(allocationOf(w, 'a').nodeSelector).toEqual(RACK_A);
    expect(w.scheduler.cluster.capacity.of(`deviceclass/${NIC}`)).toBe(1);
  });

  test('a node that is labelled into a rack reaches its devices', () => {
    const w = world().apply(
      node('n'),
      deviceClass(NIC),
      slice('rack', NIC, ['nic'], { nodeSelector: RACK_A }),
    );
    w.apply(asks('a', { className: NIC })).advance();
    expect(w.waitOf('a').reason).toBe('NoNodeFits');

    w.patch(Nodes, 'n', { metadata: { labels: { rack: 'a' } } }).advance();
    expect(w.bound()).toEqual(['a-0']);
  });

  test('when a busy device fails, the free ones are still given, and nothing more', () => {
    const w = world()
      .apply(gpuNodes(1, 3), template('gpu'), gang('old', 2, fromTemplate('gpu')))
      .advance();
    const { metadata, spec } = gpuSlice('node-0', 3);
    w.patch(ResourceSlices, metadata.name, { spec: { devices: spec.devices.slice(1) } });
    w.apply(gang('new', 2, { minMember: 1, ...fromTemplate('gpu') })).advance();

    expect(w.bound('new')).toEqual(['new-0']);
    expect(devicesOf(w, 'new-0')).toEqual(gpus(2));
  });
});

describe('waits', () => {
  test('a pod waits for its claim, then for its class, then for devices', () => {
    const w = world()
      .apply(node('node-0'), gang('a', 1, withClaim('c')))
      .advance('20s');
    expect(w.waitOf('a')).toMatchObject({
      reason: 'ClaimNotReady',
      message: expect.stringMatching('claim "c" does not exist'),
    });

    w.apply(claim('c')).advance('20s');
    expect(w.job('a').wait.message).toMatch('DeviceClass "gpu.example.com", which does not exist');
    w.apply(gpuClass()).advance();
    expect(w.waitOf('a').message).toMatch('no node has a device of class gpu.example.com');
    w.apply(gpuSlice('node-0', 1)).advance();
    expect(w.bound()).toEqual(['a-0']);
  });

  test('a pod waits for its template, and does not take a claim that was made for another', () => {
    const [group, impostor] = gang('b', 1, fromTemplate('gpu'));
    impostor.status = { resourceClaimStatuses: [{ name: 'gpu', resourceClaimName: 'other' }] };
    const w = world()
      .apply(gpuNodes(1, 2), gang('a', 1, fromTemplate('gpu')), claim('other'), group, impostor)
      .advance('20s');
    expect(w.waitOf('a').message).toMatch('has not been made from template "gpu" yet');

    w.apply(template('gpu')).advance();
    expect(w.bound()).toEqual(['a-0']);
    expect(w.waitOf('b').message).toMatch('claim "other" was not made for that pod');
  });

  test.each([
    [
      'device.attributes["gpu.example.com"].colour == "red"',
      'fails on device gpu.example.com/node-0/gpu-0: No such key: colour',
    ],
    ['device.driver ==', 'that cannot be used: Unexpected token'],
    [
      'lists.range(200).all(a, lists.range(200).all(b, true))',
      'costs more than 3000 operations for each device',
    ],
  ])('the selector %s fails only its own pod', (where, message) => {
    const w = world().apply(gpuNodes(10, 8), asks('bad', { where }), asks('good', {})).advance();

    expect(w.waitOf('bad')).toMatchObject({
      reason: 'InvalidClaim',
      message: expect.stringContaining(message),
    });
    expect(w.bound()).toEqual(['good-0']);
  });

  test('a selector may fail on nodes that the pod does not select', () => {
    const where = 'device.attributes["gpu.example.com"].type == "gpu"';
    const w = world().apply(
      gpuNodes(1, 1),
      node('odd'),
      slice('odd', 'gpu.example.com', ['bare'], { nodeName: 'odd' }),
    );
    w.apply(asks('a', { where }, { nodeSelector: { 'kubernetes.io/hostname': 'node-0' } })).advance();

    expect(w.bound()).toEqual(['a-0']);
  });

  test.each([
    ['tolerations', { tolerations: [{ operator: 'Exists' }] }],
    ['capacity', { capacity: { requests: { memory: '1Gi' } } }],
    ['distinctAttribute', { constraints: [{ distinctAttribute: 'gpu.example.com/uuid' }] }],
  ])('a claim with the alpha field %s is refused by name', (field, wanted) => {
    const w = world().apply(gpuNodes(1, 1), asks('a', wanted)).advance();

    expect(w.waitOf('a')).toMatchObject({
      reason: 'Unsupported',
      message: expect.stringContaining(`alpha field ${field}`),
    });
  });

  test.each([
    ['taints', { taints: [{ key: 'broken', effect: 'NoSchedule' }] }],
    ['consumesCounters', { consumesCounters: [{ counterSet: 'memory' }] }],
    ['bindingConditions', { bindingConditions: ['Attached'] }],
    ['allowMultipleAllocations', { allowMultipleAllocations: true }],
  ])('a device with the alpha field %s is skipped by name', (field, fields) => {
    const w = world().apply(
      node('n'),
      gpuClass(),
      slice('s', 'gpu.example.com', [{ name: 'd', ...fields }], { nodeName: 'n' }),
    );
    w.apply(asks('a', {})).advance();

    expect(w.waitOf('a').message).toMatch(`Rota skips devices that use the alpha field ${field}`);
    expect(takenDevices(w.list(ResourceClaims))).toEqual([]);
  });
});
