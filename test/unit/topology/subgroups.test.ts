import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { DEFAULT_CONFIG } from '../../../pkg/framework/config.ts';
import { pod, podGroup, queue } from '../../support/objects.ts';
import { BLOCK, networkWorld, occupy, partitioned, RACK, SOFT, training } from '../../support/topology.ts';

const member = (index, part, options) =>
  pod(`a-${index}`, { group: 'a', gpu: 8, labels: { part: `${part}` }, ...options });

describe.each([
  ['the default config', DEFAULT_CONFIG],
  ['the recommended config', undefined],
])('under %s', (_, config) => {
  test('quota for 14 starts 12 pods, of five subgroups of 4', () => {
    const w = networkWorld([[20]], config).apply(queue('q', { capability: { gpu: 14 * 8 } }));
    w.apply(partitioned('a', 5, 4, { minSubGroups: 2, queue: 'q' })).advance();
    expect(w.bound('a-').sort()).toEqual(Array.from({ length: 12 }, (_, index) => `a-${index}`).sort());
  });

  test('none of three subgroups starts in room for two, when the gang needs all', () => {
    const w = networkWorld([[12]], config).apply(occupy(['r0-0', 'r0-1', 'r0-2', 'r0-3']));
    w.apply(partitioned('a', 3, 4, { minSubGroups: 0, minMember: 12 })).advance();
    expect(w.bound('a-')).toEqual([]);
  });

  test.each([SOFT, undefined])('subgroups with the topology %j run in ample room', (within) => {
    expect(
      networkWorld([[9, 9]], config)
        .apply(partitioned('a', 3, 4, { within }))
        .advance()
        .bound('a-'),
    ).toHaveLength(12);
  });

  test('a minimum of 5 takes two subgroups of 4', () => {
    const submit = (size) =>
      networkWorld([[size]], config)
        .apply(partitioned('a', 3, 4, { minSubGroups: 0, minMember: 5 }))
        .advance();
    expect([submit(7).bound('a-').length, submit(11).bound('a-').length]).toEqual([0, 8]);
  });

  test('a subgroup waits for its last pod, and says so', () => {
    const w = networkWorld([[9]], config)
      .apply(partitioned('a', 3, 2, { minSubGroups: 2 }).slice(0, 4))
      .advance('1m');
    expect(w.waitOf('a').message).toMatch(
      '1 more subgroups "part" of 2 pods, 1 in subgroups that have too few',
    );
    w.apply(member(3, 1), member(4, 2)).advance('1m');
    expect(w.bound('a-')).toHaveLength(4);
    expect(w.podCondition('a-4').message).toMatch('2 of "part" has 1 of 2');
    expect(w.apply(member(5, 2), member(6, 2)).advance().bound('a-')).toHaveLength(7);
  });

  test('a later subgroup stands in for one that fits nowhere', () => {
    const [group] = partitioned('a', 2, 2, { minSubGroups: 1 });
    const w = networkWorld([[4]], config).apply(
      group,
      member(0, 0, { gpu: 9 }),
      member(1, 0),
      member(2, 1),
      member(3, 1),
    );
    expect(w.advance().bound('a-')).toEqual(['a-2', 'a-3']);
  });
});

test('a subgroup of 5 that is limited by the name of a tier waits in racks of 3 free', () => {
  const w = networkWorld([[5, 5]]).apply(occupy(['r0-0', 'r0-1', 'r1-0', 'r1-1']));
  w.apply(partitioned('a', 1, 5, { within: { highestTierName: 'rack' } })).advance();
  expect(w.waitOf('a').message).toMatch(
    /each subgroup within tier "rack" now: .*rack r0 has room for 3 of 5 pods/,
  );
});

test('150 subgroups on 400 racks are placed by counting, and not by a trial in each rack', () => {
  const w = networkWorld(Array(20).fill(Array(20).fill(2))).advance();
  const { placement } = w.scheduler.engine;
  const before = placement.work;
  w.apply(partitioned('a', 150, 2, { within: RACK })).advance();
  const racks = w.where('a').split(' ');
  expect([racks.length, new Set(racks).size]).toEqual([300, 150]);
  expect(placement.work - before).toBeLessThan(150 * 400 * 2);
});

test('subgroups take racks inside one block, where counting pods alone would choose another', () => {
  const w = networkWorld([
    [3, 3],
    [2, 5, 1],
  ]).apply(partitioned('a', 3, 2, { within: RACK, topology: BLOCK }));
  expect(w.advance().where('a')).toBe('r3 r3 r3 r3 r2 r2');
});

test('a subgroup that is restarted stays in the block, and one that lost a pod stays in its rack', () => {
  const w = networkWorld([
    [2, 2, 2],
    [3, 3, 3, 3],
  ]);
  w.apply(partitioned('a', 2, 2, { within: RACK, topology: BLOCK, stopTime: '0s' })).advance();
  expect(w.where('a')).toBe('r0 r0 r1 r1');
  w.delete(Pods, 'a-2')
    .delete(Pods, 'a-3')
    .apply(pod('guest', { schedulerName: 'other', nodeName: 'r1-0', gpu: 8 }));
  w.advance().restart();
  expect(w.apply(member(2, 1), member(3, 1)).advance().where('a')).toBe('r0 r0 r2 r2');
  const lost = w.nodeOf('a-0');
  expect(w.delete(Pods, 'a-0').advance().apply(member(0, 0)).advance().nodeOf('a-0')).toBe(lost);
});

test('a replacement does not wait for members of its subgroup that succeeded and were deleted', () => {
  const w = networkWorld([[6]])
    .apply(partitioned('a', 2, 3, { stopTime: '0s' }))
    .advance();
  w.finish('a-0').advance().delete(Pods, 'a-0').delete(Pods, 'a-1').advance().restart();
  expect(w.apply(member(1, 0)).advance().bound('a-')).toHaveLength(5);
  expect(w.phase('a')).toBe('Running');
});

test('the first policy that matches wins, and a pod that matches none counts by itself', () => {
  const subGroupPolicy = [
    {
      name: 'pairs',
      subGroupSize: 2,
      labelSelector: { matchLabels: { part: '0' } },
      matchLabelKeys: ['part'],
    },
    { name: 'threes', subGroupSize: 3, matchLabelKeys: ['part'] },
  ];
  const w = networkWorld([[9]]).apply(
    podGroup('a', { subGroupPolicy }),
    [0, 0, 1, 1, ''].map((part, index) => member(index, part)),
  );
  expect(w.advance().bound('a-')).toEqual(['a-0', 'a-1', 'a-4']);
});

test.each([
  [{ minSubGroups: 1 }, 'without matchLabelKeys it matches no pod'],
  [
    { matchLabelKeys: ['part'], labelSelector: { part: '0' } },
    'has matchLabels and matchExpressions, not "part"',
  ],
  [{ matchLabelKeys: ['part'], labelSelector: { matchLabels: { part: 0 } } }, 'put numbers in quotes'],
  [{ matchLabelKeys: ['part'], labelSelector: { matchExpressions: [null] } }, 'needs a key'],
])('the policy %j is refused, and stops no other job', (policy, message) => {
  const w = networkWorld([[2]]).apply(
    training('a', 1, undefined, { group: { subGroupPolicy: [policy] } }),
    training('b', 1),
  );
  expect(w.advance().waitOf('a')).toMatchObject({
    reason: 'InvalidPodGroup',
    message: expect.stringContaining(message),
  });
  expect(w.bound()).toEqual(['b-0']);
});
