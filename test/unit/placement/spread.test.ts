import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { gang, node } from '../../support/objects.ts';
import { app, HOST, resident, spread, ZONE, zoneOf, zones } from '../../support/peers.ts';
import { configWith, world } from '../../support/world.ts';

/** An elastic job, so that as many pods start as may. */
const web = (size, more, options) =>
  gang('web', size, {
    minMember: 1,
    cpu: 1,
    ...app('web', { rev: '2' }),
    ...spread('web', ZONE, more),
    ...options,
  });

function perZone(w) {
  const counts = {};
  for (const name of w.advance().bound('web')) counts[zoneOf(w, name)] = (counts[zoneOf(w, name)] ?? 0) + 1;
  return counts;
}

describe('hard spread', () => {
  test('keeps zones of any size level', () => {
    expect(perZone(world().apply(zones({ a: 5, b: 1, c: 1 }), web(9)))).toEqual({ a: 3, b: 3, c: 3 });
  });

  test('stops at maxSkew above a full zone, and goes on when that has room', () => {
    const w = world().apply(zones({ a: 1, b: 1 }), resident('x', 'b-0', { cpu: 8 }), web(6, { maxSkew: 2 }));
    expect(perZone(w)).toEqual({ a: 2 });
    expect(w.podCondition('web-2').message).toContain(`1 node beyond the maxSkew of its spread over ${ZONE}`);
    expect(perZone(w.finish('x'))).toEqual({ a: 3, b: 3 });
  });

  test('counts the least as zero below minDomains', () => {
    const w = world().apply(zones({ a: 1, b: 1 }), web(6, { minDomains: 3 }));
    expect(perZone(w)).toEqual({ a: 1, b: 1 });
    expect(perZone(w.apply(zones({ c: 1 })))).toEqual({ a: 2, b: 2, c: 2 });
  });

  test.each([
    [undefined, 4],
    ['Ignore', 1],
  ])('with nodeAffinityPolicy %s, a pod kept to one zone runs %i times', (nodeAffinityPolicy, a) => {
    const w = world().apply(
      zones({ a: 1, b: 1 }),
      web(4, { nodeAffinityPolicy }, { nodeSelector: { [ZONE]: 'a' } }),
    );
    expect(perZone(w)).toEqual({ a });
  });

  test.each([
    [undefined, 1],
    ['Honor', 4],
  ])('with nodeTaintsPolicy %s, a pod beside a tainted zone runs %i times', (nodeTaintsPolicy, a) => {
    const taints = [{ key: 'k', effect: 'NoSchedule' }];
    const w = world().apply(zones({ a: 1 }), zones({ b: 1 }, { taints }), web(4, { nodeTaintsPolicy }));
    expect(perZone(w)).toEqual({ a });
  });

  test.each([
    ['another revision', {}, {}, {}],
    ['not another revision under matchLabelKeys', { matchLabelKeys: ['rev'] }, {}, { a: 1 }],
    ['not another namespace', {}, { namespace: 'other' }, { a: 1 }],
    ['nothing under an empty selector', { labelSelector: {} }, {}, { a: 2 }],
  ])('counts %s', (_, more, options, expected) => {
    const w = world().apply(zones({ a: 1 }), zones({ b: 1 }, { unschedulable: true }));
    w.apply(resident('old', 'a-0', { ...app('web', { rev: '1' }), ...options }), web(2, more));
    expect(perZone(w)).toEqual(expected);
  });

  test('does not count a terminating pod', () => {
    const w = world().apply(zones({ a: 1 }), zones({ b: 1 }, { unschedulable: true }));
    expect(perZone(w.apply(resident('old', 'a-0', { ...app('web'), stopTime: '1h' }), web(1)))).toEqual({});
    expect(perZone(w.delete(Pods, 'old'))).toEqual({ a: 1 });
  });

  test('moves the counts with a node that changes zone', () => {
    const w = world().apply(zones({ a: 1 }), zones({ b: 1 }, { unschedulable: true }), web(3));
    expect(perZone(w)).toEqual({ a: 1 });
    expect(perZone(w.patch(Nodes, 'a-0', { metadata: { labels: { [ZONE]: 'b' } } }))).toEqual({ b: 3 });
  });

  test('refuses a node without the label, unless it is turned off', () => {
    const w = world().apply(node('bare'), web(1)).advance();
    expect(w.waitOf('web').message).toContain(`1 node without the label ${ZONE} of its topology spread`);
    w.reconfigure(configWith({ predicates: { 'predicate.PodTopologySpreadEnable': false } }));
    expect(w.advance().nodeOf('web-0')).toBe('bare');
  });
});

describe('soft spread', () => {
  const soft = { whenUnsatisfiable: 'ScheduleAnyway' };

  test('evens out zones of unequal size, and yields when one is full', () => {
    expect(perZone(world().apply(zones({ a: 6 }), zones({ b: 1 }, { cpu: 32 }), web(8, soft)))).toEqual({
      a: 4,
      b: 4,
    });
    expect(perZone(world().apply(zones({ a: 2 }), zones({ b: 1 }, { cpu: 1 }), web(8, soft)))).toEqual({
      a: 7,
      b: 1,
    });
  });

  test('outweighs packing', () => {
    const w = world({ config: configWith({ binpack: {} }) });
    w.apply(zones({ a: 3 }), web(3, {}, spread('web', HOST, soft))).advance();
    expect(new Set(w.bound().map((name) => w.nodeOf(name))).size).toBe(3);
  });

  test('ranks a node without the label last', () => {
    expect(
      world()
        .apply(node('a-bare'), zones({ b: 1 }), web(1, soft))
        .advance()
        .nodeOf('web-0'),
    ).toBe('b-0');
  });
});
