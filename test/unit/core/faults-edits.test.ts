/** Edits of groups, queues and classes while jobs run or wait. */
import { describe, expect, test } from 'vitest';
import { Nodes, Pods, PriorityClasses } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { apart, app, HOST, term } from '../../support/peers.ts';
import { boundClaim, mounts } from '../../support/storage.ts';
import { recommended, spark } from '../../support/workloads.ts';

const plain = () => evictingWorld({}, undefined, { config: recommended() }).apply(queue('q'));
const evicting = (options = {}) =>
  evictingWorld({}, undefined, { config: recommended('preempt', 'reclaim'), ...options }).apply(queue('q'));
const on = (name) => ({ nodeSelector: { [HOST]: name } });

const wakeAll = (w) => {
  w.scheduler.cluster.wakeups.wakeAll();
  return w.advance('1s');
};

test('a reservation shrinks when minMember is lowered', () => {
  const w = plain()
    .apply(nodes(2), gang('run', 2, { cpu: 6, queue: 'q' }))
    .advance();
  w.apply(gang('big', 3, { cpu: 3, queue: 'q' })).advance('11m');
  w.apply(gang('small', 1, { cpu: 1, queue: 'q' })).advance();
  w.patch(PodGroups, 'big', { spec: { minMember: 1, minResources: { cpu: '3' } } }).advance('1h');
  expect(w.bound()).toEqual(wakeAll(w).bound());
});

test('a running job that moves into a guaranteed queue uses that guarantee', () => {
  const w = plain().apply(nodes(1), queue('g', { guarantee: { cpu: 3 } }));
  w.apply(gang('job', 2, { cpu: 3, minMember: 1, queue: 'q' })).advance();
  const before = w
    .patch(PodGroups, 'job', { spec: { queue: 'g' } })
    .advance('1h')
    .bound();
  w.restart();
  expect(before).toEqual(w.advance().bound());
});

test("a preemptor's plan is reviewed when a running job moves into its queue", () => {
  const w = evicting().apply(nodes(2), queue('c', { capability: { cpu: 8 } }));
  w.apply(
    low('victim', 1, { cpu: 6, queue: 'c', stopTime: '25s', ...on('node-0') }),
    low('mover', 1, { cpu: 2, queue: 'q', ...on('node-1') }),
  ).advance();
  w.apply(high('urgent', 1, { cpu: 8, queue: 'c' })).advance();
  const before = [...w.patch(PodGroups, 'mover', { spec: { queue: 'c' } }).advance('5s').evicted];
  expect(before).toEqual(wakeAll(w).evicted);
});

test('making a PriorityClass again, to raise its value, evicts none of its jobs', () => {
  const w = evicting()
    .apply(nodes(1), high('important', 1, { cpu: 8, queue: 'q' }))
    .advance();
  w.apply(low('minor', 1, { cpu: 8, queue: 'q' })).advance();
  w.delete(PriorityClasses, 'high').advance('1s').apply(priorityClass('high', 20)).advance('1m');
  expect(w.evicted).toEqual([]);
});

test('nor does a restart while the class is missing', () => {
  const w = evicting()
    .apply(nodes(1), high('important', 1, { cpu: 8, queue: 'q' }))
    .advance();
  w.apply(low('minor', 1, { cpu: 8, queue: 'q' }))
    .advance()
    .delete(PriorityClasses, 'high')
    .restart();
  expect(w.advance('1m').evicted).toEqual([]);
});

describe('a job that has started, and can never have the rest of its minimum,', () => {
  /** A 1-CPU job of another queue, on a cluster with free room. */
  const bystander = (w) =>
    w
      .apply(gang('other', 1, { cpu: 1, queue: 'q' }))
      .advance('6h')
      .waitOf('other')?.message;

  test('holds up nobody if its lost member fits no node', () => {
    const w = plain().apply(nodes(2), node('small', { cpu: 4 }), queue('c'));
    w.apply(gang('g', 2, { cpu: 8, queue: 'c' })).advance();
    w.patch(Nodes, w.nodeOf('g-1'), { spec: { unschedulable: true } })
      .delete(Pods, 'g-1')
      .advance('1m');
    w.apply(pod('g-2', { cpu: 8, group: 'g' })).advance();
    expect(bystander(w)).toBeUndefined();
  });

  test('nor if its queue is closed', () => {
    const w = plain()
      .apply(nodes(2), queue('c'), gang('g', 2, { cpu: 8, queue: 'c' }))
      .advance();
    w.patch(Queues, 'c', { status: { state: 'Closed' } })
      .finish('g-1', 1)
      .advance();
    expect(bystander(w)).toBeUndefined();
  });

  test('nor if its cap has fallen to what it uses', () => {
    const w = plain().apply(nodes(2), queue('c', { capability: { cpu: 16 } }));
    spark(w, 'app', { executors: 1, cpu: 2, minCpu: 16, queue: 'c' }).advance();
    w.patch(Queues, 'c', { spec: { capability: { cpu: '4' } } }).advance();
    expect(bystander(w)).toBeUndefined();
  });

  test('nor if that minimum was raised beyond its cap', () => {
    const w = plain().apply(nodes(2), queue('c', { capability: { cpu: 4 } }));
    w.apply(gang('g', 1, { cpu: 1, queue: 'c' })).advance();
    w.patch(PodGroups, 'g', { spec: { minMember: 20, minResources: { cpu: '20' } } });
    w.apply(times(19, (i) => pod(`g-${i + 1}`, { cpu: 1, group: 'g' }))).advance();
    expect(bystander(w)).toBeUndefined();
  });

  test.each([
    ['its size', { cpu: 5 }],
    ['its anti-affinity', { cpu: 2, ...app('g'), ...apart(term('g', HOST)) }],
  ])('nor in a FIFO queue, if by %s the lost member has no place beside the others', (_, options) => {
    const w = plain().apply(nodes(3), queue('line', { dequeueStrategy: 'fifo' }));
    w.apply(gang('g', 3, { ...options, queue: 'line' })).advance();
    w.patch(Nodes, w.nodeOf('g-2'), { spec: { unschedulable: true } })
      .delete(Pods, 'g-2')
      .advance('1m');
    w.apply(pod('g-3', { ...options, group: 'g' }), gang('next', 1, { cpu: 1, queue: 'line' }));
    expect(w.advance('1m').bound('next')).toEqual(['next-0']);
  });

  test('nor if its executor can never fit beside its driver', () => {
    const w = plain().apply(node('big'), node('small', { cpu: 4 }), queue('c'));
    w.apply(
      podGroup('app', { queue: 'c', minResources: { cpu: 9 } }),
      pod('driver', { cpu: 1, group: 'app', ...on('big') }),
    );
    w.advance().apply(pod('exec', { cpu: 8, group: 'app' }), gang('other', 1, { cpu: 4, queue: 'q' }));
    expect(w.advance('4m').bound('other')).toEqual([]);
    expect(w.advance('2m').bound('other')).toEqual(['other-0']);
  });

  test('holds that rest again once its cap allows it, also after a restart', () => {
    const w = plain().apply(nodes(2), queue('c', { capability: { cpu: 16 } }));
    spark(w, 'app', { executors: 1, cpu: 2, minCpu: 16, queue: 'c' }).advance();
    for (const cpu of ['4', '16']) w.patch(Queues, 'c', { spec: { capability: { cpu } } }).advance();
    expect(bystander(w)).toContain('kept for jobs that have started');
    w.restart();
    expect(w.advance().bound('other')).toEqual([]);
  });
});

test("a driver keeps its hold while its executor's claim is late", () => {
  const w = plain().apply(nodes(2), queue('c', { capability: { cpu: 4 } }));
  w.apply(
    podGroup('app', { queue: 'c', minResources: { cpu: 4 } }),
    pod('driver', { cpu: 2, group: 'app' }),
  ).advance();
  w.apply(gang('long', 1, { cpu: 2, queue: 'c' })).advance();
  w.apply(pod('exec', { cpu: 2, group: 'app', volumes: mounts('scratch') })).advance('1m');
  expect(w.apply(boundClaim('scratch')).advance('1m').bound()).toEqual(['driver', 'exec']);
});
