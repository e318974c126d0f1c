/** Who counts in shares, what shares divide, and what no share may break. */
import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { evictingWorld, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { apart, app, HOST, resident, term } from '../../support/peers.ts';
import { running, singles } from '../../support/policies.ts';
import { recommended, spark } from '../../support/workloads.ts';

const make = (...actions) => evictingWorld({}, undefined, { config: recommended(...actions) });
const daemons = (count) =>
  times(count, (index) => {
    const daemon = resident(`agent-${index}`, `node-${index}`, { cpu: '100m' });
    daemon.metadata.ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'agent' },
    ];
    return daemon;
  });
const inB = { cpu: 1, queue: 'b' };

test.each([
  ['a gated gang', 16, gang('x', 8, { ...inB, schedulingGates: [{ name: 'example.com/hold' }] })],
  ['a group that makes no pods', 16, podGroup('x', { queue: 'b', minMember: 8, minResources: { cpu: 8 } })],
  ['a whole-node pod beside DaemonSets', 14, [daemons(2), gang('x', 1, { ...inB, cpu: 8 })]],
  [
    'members beyond what their nodes hold',
    16,
    [
      node('small', { cpu: 2, labels: { s: 'y' } }),
      gang('x', 10, { ...inB, minMember: 1, nodeSelector: { s: 'y' } }),
    ],
  ],
  [
    'replicas beyond one for each node',
    14,
    gang('x', 10, { ...inB, minMember: 1, ...app('x'), ...apart(term('x', HOST)) }),
  ],
])('no share is kept for %s', (_, expected, objects) => {
  const w = make().apply(nodes(2), queue('a'), queue('b'), [objects].flat(2)).advance();
  expect(running(w.apply(singles('a', 16, { queue: 'a' })).advance('6m'), 'a')).toEqual([expected]);
});

test('members on a cordoned node do not cost an elastic job its share of the others', () => {
  const w = make().apply(node('old'), gang('j', 16, { cpu: 1, minMember: 1 }));
  w.advance().patch(Nodes, 'old', { spec: { unschedulable: true } });
  expect(w.apply(node('new')).advance().bound()).toHaveLength(16);
});

test.each([
  ['is tainted', { taints: [{ key: 'control-plane', effect: 'NoSchedule' }] }, undefined],
  ['no pod selects', {}, { pool: 'main' }],
])('shares leave out a node that %s', (_, other, nodeSelector) => {
  const w = make('preempt', 'reclaim');
  w.apply(node('main', { labels: { pool: 'main' } }), node('other', other), queue('a'), queue('b'));
  for (const name of ['a', 'b']) w.apply(singles(name, 8, { queue: name, nodeSelector })).advance('2m');
  expect(running(w, 'a', 'b')).toEqual([4, 4]);
});

test.each([
  ['a whole-node pod beside DaemonSets', [nodes(2), daemons(2), gang('head', 1, { cpu: 8, queue: 'q' })]],
  [
    'a large gang of two roles',
    [
      nodes(30),
      podGroup('head', { queue: 'q', minMember: 34 }),
      times(34, (i) => pod(`head-${i}`, { cpu: 5, group: 'head', role: i % 2 ? 'ps' : 'worker' })),
    ],
  ],
])('%s that never fits holds up no FIFO queue', (_, objects) => {
  const w = make()
    .apply(queue('q', { dequeueStrategy: 'fifo' }), objects.flat())
    .advance();
  expect(
    w
      .apply(gang('next', 1, { cpu: 1, queue: 'q' }))
      .advance()
      .bound('next'),
  ).toEqual(['next-0']);
});

describe('a job that has started gets the rest of its minimum', () => {
  test('beside a driver of another queue', () => {
    const w = make().apply(node('only'), queue('a'), queue('b'));
    for (const name of ['a', 'b'])
      spark(w, name, { executors: 1, cpu: 4, minCpu: 8, queue: name, runTime: '1m' });
    expect([w.advance('20m').phase('a'), w.phase('b')]).toEqual(['Completed', 'Completed']);
  });

  test('beyond the share of its queue', () => {
    const w = make().apply(node('only'), queue('a'), queue('b', { weight: 3 }));
    spark(w, 'app', { executors: 1, cpu: 2, minCpu: 4, queue: 'a', runTime: '1m' });
    w.apply(singles('b', 2, { cpu: 4, queue: 'b' })).advance('5m');
    expect(w.phase('app')).toBe('Completed');
  });
});

test.each([
  ['of a leaf', [queue('kept', { guarantee: { cpu: 4 } })]],
  ['of a parent', [queue('kept', { guarantee: { cpu: 4 } }), queue('child', { parent: 'kept' })]],
])('under proportion, borrowers together leave the guarantee %s free', (_, queues) => {
  const w = make().apply(node('only'), queues, queue('a'), queue('b'));
  for (const name of ['a', 'b']) w.apply(singles(name, 8, { queue: name })).advance();
  expect(w.bound()).toHaveLength(4);
});

test('successes do not count towards a run that comes while the last old pod stops', () => {
  const w = make()
    .apply(node('only'), gang('job', 4, { cpu: 2, stopTime: '20s' }))
    .advance();
  w.finish('job-0').finish('job-1').finish('job-2').advance();
  for (const index of [0, 1, 2, 3]) w.delete(Pods, `job-${index}`);
  w.advance().apply(times(4, (index) => pod(`again-${index}`, { cpu: 4, group: 'job' })));
  expect(w.advance('1m').bound('again')).toEqual([]);
});
