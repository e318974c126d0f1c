import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { ResourceClaims } from '../../../pkg/api/resource.ts';
import {
  claim,
  deviceClass,
  devicesOf,
  fromTemplate,
  GPUS,
  gpuNodes,
  LARGE,
  slice,
  template,
  withClaim,
} from '../../support/claims.ts';
import { gang, nodes, priorityClass, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const GPU = fromTemplate('gpu');
const URGENT = { priorityClassName: 'high' };
const EVICTING = 'enqueue, allocate, preempt, reclaim, backfill, requeue';
const CAPACITY = { proportion: false, capacity: {} };

const start = (plugins) =>
  world({ config: configWith(plugins, EVICTING) }).apply(template('gpu'), priorityClass('high', 10));
const singles = (prefix, count, options) =>
  Array.from({ length: count }, (_, index) => gang(`${prefix}${index}`, 1, options));
const used = (w, name) => w.scheduler.cluster.queues.get(name).account.allocated.of(GPUS);
const evicted = (w) => [
  ...new Set(w.writes.filter(({ subresource }) => subresource === 'eviction').map(({ name }) => name)),
];

describe.each([
  ['proportion', {}],
  ['capacity', CAPACITY],
])('under %s', (_, plugins) => {
  const capped = (count) => start(plugins).apply(queue('q', { capability: { [GPUS]: count } }));

  test('a queue is held to its capability, also after a restart', () => {
    const w = capped(5).apply(
      gpuNodes(2, 4),
      template('two', { count: 2 }),
      singles('j', 3, { queue: 'q', ...fromTemplate('two') }),
    );
    w.advance().restart();
    w.advance();

    expect(w.bound()).toHaveLength(2);
    expect(used(w, 'q')).toBe(4);
    expect(w.waitOf('j2').message).toMatch(GPUS);
  });

  test('All and firstAvailable are charged what they get', () => {
    const w = capped(6).apply(gpuNodes(3, 4), template('whole', { count: 'All' }));
    w.apply(singles('whole', 2, { queue: 'q', ...fromTemplate('whole') })).advance();
    expect([w.bound().length, used(w, 'q')]).toEqual([1, 4]);

    w.apply(template('some', { requests: { gpu: [{ count: 3 }, { count: 2 }] } }));
    w.apply(gang('some', 1, { queue: 'q', ...fromTemplate('some') })).advance();
    expect(devicesOf(w, 'some-0')).toHaveLength(2);
    expect(used(w, 'q')).toBe(6);
  });

  test('firstAvailable passes over a class that the queue has used up', () => {
    const w = capped(1).apply(gpuNodes(1, 4), deviceClass('cheap'));
    w.apply(template('either', { requests: { gpu: [{}, { className: 'cheap' }] } }));
    w.apply(singles('j', 3, { queue: 'q', ...fromTemplate('either') })).advance();

    expect([w.bound().length, used(w, 'q')]).toEqual([3, 1]);
  });

  test('a shared claim is charged once, for as long as any of its pods runs', () => {
    const w = capped(1)
      .apply(gpuNodes(1, 2), claim('c'), gang('g', 3, { queue: 'q', minMember: 2, ...withClaim('c') }))
      .advance();
    w.apply(gang('other', 1, { queue: 'q', ...GPU })).advance();
    expect([w.bound().length, used(w, 'q')]).toEqual([3, 1]);

    w.finish('g-0').advance().restart();
    expect([w.advance().bound(), used(w, 'q')]).toEqual([['g-1', 'g-2'], 1]);
    w.finish('g-1').finish('g-2').advance();
    expect(w.bound()).toEqual(['other-0']);
  });

  test('a queue lends its devices, and reclaims them', () => {
    const w = start(plugins).apply(
      gpuNodes(1, 4),
      ['a', 'b'].map((name) => queue(name, { deserved: { [GPUS]: 2 } })),
    );
    expect(
      w
        .apply(singles('a', 4, { queue: 'a', ...GPU }))
        .advance()
        .bound(),
    ).toHaveLength(4);
    w.apply(singles('b', 3, { queue: 'b', ...GPU })).advance('2m');

    expect([used(w, 'a'), used(w, 'b')]).toEqual([2, 2]);
    expect(evicted(w)).toHaveLength(2);
  });
});

describe('preempt', () => {
  test('it evicts the pod that has the device wanted, and keeps that device until the claim is cleared', () => {
    const w = start().apply(gpuNodes(1, 5), template('small', { where: `!(${LARGE})` }));
    w.apply(gang('z-small', 1, { stopTime: '5s', ...fromTemplate('small') }))
      .advance('5s')
      .apply(singles('large', 4, GPU))
      .advance();
    w.apply(gang('urgent', 1, { ...URGENT, ...fromTemplate('small') }), gang('next', 1, GPU));
    w.advance(0);
    w.claimLag = 45_000;
    w.advance('40s');
    expect(w.waitOf('urgent').reason).toBe('WaitingForVictims');

    w.advance('1m');
    expect(evicted(w)).toEqual(['z-small-0']);
    expect(devicesOf(w, 'urgent-0')).toEqual(['node-0/gpu-4']);
  });

  test('a restart while the victim leaves evicts nobody else', () => {
    const w = start()
      .apply(gpuNodes(2, 1), singles('low', 2, { stopTime: '20s', ...GPU }))
      .advance();
    w.apply(gang('urgent', 1, { ...URGENT, ...GPU }), gang('next', 1, GPU))
      .advance()
      .restart();
    w.advance('1m');

    expect(evicted(w)).toHaveLength(1);
    expect(w.bound()).toContain('urgent-0');
  });

  test('all pods that share a claim must go to free it', () => {
    const w = start()
      .apply(gpuNodes(1, 1), claim('c'), singles('low', 2, withClaim('c')))
      .advance();
    w.apply(gang('urgent', 1, { ...URGENT, ...GPU })).advance('1m');

    expect(w.bound()).toEqual(['urgent-0']);
    expect(w.get(ResourceClaims, 'c').status).toBeUndefined();
  });

  test('nobody is evicted for a device that a protected pod shares', () => {
    const guard = { annotations: { 'volcano.sh/preemptable': 'false' }, ...withClaim('c') };
    const w = start()
      .apply(gpuNodes(1, 1), claim('c'), gang('low', 1, withClaim('c')), gang('safe', 1, guard))
      .advance();
    w.apply(gang('urgent', 1, { ...URGENT, ...GPU })).advance('1m');

    expect(evicted(w)).toEqual([]);
  });

  test('a device on the network is taken from a pod on another node', () => {
    const on = (name) => ({ nodeSelector: { 'kubernetes.io/hostname': name }, ...fromTemplate('link') });
    const w = start().apply(
      nodes(2),
      deviceClass('fabric'),
      slice('f', 'fabric.example.com', ['link'], { allNodes: true }),
    );
    w.apply(template('link', { className: 'fabric' }), gang('low', 1, on('node-0'))).advance();
    w.apply(gang('urgent', 1, { ...URGENT, ...on('node-1') })).advance('1m');

    expect(w.bound()).toEqual(['urgent-0']);
  });
});

test('a reservation collects devices for a starving gang', () => {
  const w = start({ reservation: {} }).apply(gpuNodes(1, 4));
  w.apply(gang('first', 1, { runTime: '5m', ...GPU }))
    .advance()
    .apply(gang('big', 4, GPU));
  for (let index = 0; index < 40 && w.bound('big').length === 0; index++)
    w.apply(gang(`small${index}`, 1, { runTime: '5m', ...GPU })).advance('2m');

  expect(w.bound('big')).toHaveLength(4);
});

test("Volcano's arguments load, and those that would change something say that they do not", () => {
  const warningsOf = (enabled) =>
    start({
      predicates: { 'predicate.DynamicResourceAllocationEnable': enabled },
      proportion: false,
      capacity: {
        'capacity.DynamicResourceAllocationEnable': enabled,
        'capacity.DRAConsumableCapacityEnable': !enabled,
      },
    }).scheduler.engine.config.warnings;

  expect(warningsOf(true)).toEqual([]);
  expect(warningsOf(false)).toHaveLength(3);
});

test('a queue key for consumable capacity is reported', () => {
  const w = start()
    .apply(queue('q', { capability: { [`memory.${GPUS}`]: '80Gi' } }))
    .advance();

  expect(w.events).toContainEqual(
    expect.objectContaining({ name: 'q', message: expect.stringContaining(`memory.${GPUS}`) }),
  );
});

test.each(['runs on', 'restarts'])(
  "a lost member's own device is kept for it while the scheduler %s",
  (story) => {
    const w = start().apply(gpuNodes(1, 8), template('large', { where: LARGE }));
    w.apply(gang('g', 4, fromTemplate('large'))).advance();
    w.delete(Pods, 'g-3').advance();
    if (story === 'restarts') w.restart();
    w.apply(gang('rival', 1, fromTemplate('large')), gang('modest', 1, GPU)).advance();
    expect(w.bound()).toEqual(['g-0', 'g-1', 'g-2', 'modest-0']);
    expect(w.advance('1m').bound('rival')).toEqual(['rival-0']);
  },
);
