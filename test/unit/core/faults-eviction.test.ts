/** Whom eviction takes, how far it goes, and whom it spares. */
import { describe, expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PREEMPTABLE } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { budget, CAPACITY, evictingWorld, high, low } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { apart, app, HOST, near, resident, term, ZONE, zoneOf, zones } from '../../support/peers.ts';
import { running, singles } from '../../support/policies.ts';
import { spark } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const PROTECTED = { [PREEMPTABLE]: 'false' };

describe('a gang with affinity to its own zone looks beyond the zone with a free node', () => {
  const blockers = {
    'a protected pod': low('blocker', 1, { cpu: 8, nodeName: 'a-1', annotations: PROTECTED }),
    "another scheduler's pod": resident('blocker', 'a-1', { cpu: 8 }),
  };

  function crowd(w, blocker) {
    w.apply(zones({ a: 2, b: 2 }), blockers[blocker]);
    w.apply([0, 1].map((i) => low(`low-${i}`, 1, { cpu: 8, nodeSelector: { [ZONE]: 'b' } }))).advance();
    return w.apply(high('pair', 2, { cpu: 8, ...app('pair'), ...near(term('pair', ZONE)) }));
  }

  test.each(Object.keys(blockers))('it preempts in the second zone if the first has %s', (blocker) => {
    const w = crowd(evictingWorld({ overcommit: false }), blocker).advance('1m');
    expect(w.evicted.toSorted()).toEqual(['low-0-0', 'low-1-0']);
    expect([zoneOf(w, 'pair-0'), zoneOf(w, 'pair-1')]).toEqual(['b', 'b']);
  });

  test('it reserves the second zone', () => {
    const waiting = evictingWorld({ overcommit: false, reservation: {} }, 'enqueue, allocate, backfill');
    const w = crowd(waiting, "another scheduler's pod").advance('11m');
    const kept = w.get(PodGroups, 'pair').metadata.annotations?.['scheduler.rota.sh/reserved-nodes'];
    expect(kept?.split(',').sort()).toEqual(['b-0', 'b-1']);
  });
});

describe('the order of victims, where each fills a node and one must go', () => {
  const preempted = (w) =>
    w
      .advance()
      .apply(high('urgent', 1, { cpu: 8 }))
      .advance('1m').evicted;

  test('a pod that owns other members goes last', () => {
    const w = evictingWorld().apply(nodes(3));
    spark(w, 'app', { executors: 2, cpu: 8, minCpu: 8, priorityClassName: 'low' });
    expect(preempted(w)).toEqual([expect.stringMatching(/^app-exec-/)]);
  });

  test.each([0, 1, 2])('the lowest pod priority goes first, also on node-%i', (lowest) => {
    const member = (i) =>
      pod(`job-${i}`, { cpu: 8, group: 'job', nodeName: `node-${i}`, priority: i === lowest ? 1 : 3 });
    const w = evictingWorld().apply(
      nodes(3),
      podGroup('job', { priorityClassName: 'low' }),
      [0, 1, 2].map(member),
    );
    expect(preempted(w)).toEqual([`job-${lowest}`]);
  });

  test("the job's priority counts before the pod's", () => {
    const w = evictingWorld().apply(nodes(4));
    w.apply(gang('middle', 2, { cpu: 8, minMember: 1, priorityClassName: 'mid', priority: 0 }));
    w.apply(low('bottom', 2, { cpu: 8, minMember: 1, priority: 7 }));
    expect(preempted(w)).toEqual([expect.stringMatching(/^bottom-/)]);
  });
});

describe('reclaim restores the deserved share', () => {
  function lent() {
    const w = evictingWorld(CAPACITY).apply(node('only'));
    w.apply(queue('owner', { deserved: { cpu: 6 } }), queue('borrower', { deserved: { cpu: 2 } }));
    return w.apply(singles('borrower', 8, { queue: 'borrower' })).advance();
  }

  test('to a Spark app', () => {
    const w = spark(lent(), 'app', { executors: 2, cpu: 2, minCpu: 6, queue: 'owner' }).advance('1m');
    expect(running(w, 'app', 'borrower')).toEqual([3, 2]);
  });

  test.each([6, 8])('to a Deployment of %i replicas, and no more', (replicas) => {
    const w = lent().apply(gang('web', replicas, { cpu: 1, minMember: 1, queue: 'owner' }));
    expect(running(w.advance('1m'), 'web', 'borrower')).toEqual([6, 2]);
    expect(w.evicted).toHaveLength(6);
  });
});

describe('preempt goes up to minResources', () => {
  const full = () =>
    evictingWorld()
      .apply(node('only'), singles('low', 8, { priorityClassName: 'low' }))
      .advance();

  test('for a Spark app with more executors than that', () => {
    const w = spark(full(), 'app', { executors: 3, cpu: 2, minCpu: 6, priorityClassName: 'high' });
    expect(running(w.advance('1m'), 'app', 'low')).toEqual([3, 2]);
  });

  test('which for a Deployment is one pod', () => {
    const w = full().apply(high('web', 6, { cpu: 1, minMember: 1 }));
    expect(running(w.advance('1m'), 'web', 'low')).toEqual([1, 7]);
  });
});

describe('broken-gang-timeout spares', () => {
  const protections = {
    'pods that are not preemptable': [{ annotations: PROTECTED }],
    'a group that is not preemptable': [{ group: { annotations: PROTECTED } }],
    'critical pods': [{ priorityClassName: 'system-cluster-critical' }],
    'pods whose disruption budget is spent': [app('trio'), budget('trio', { app: 'trio' }, 0)],
  };

  test.each(Object.keys(protections))('%s', (protection) => {
    const [options, ...objects] = protections[protection];
    const w = world({ config: configWith({ gang: { 'broken-gang-timeout': '1m' } }) });
    w.apply(node('only'), objects, gang('trio', 3, { cpu: 1, ...options })).advance();
    w.delete(Pods, 'trio-2').advance('10m');
    expect(w.writes.filter(({ subresource }) => subresource === 'eviction')).toEqual([]);
    expect([w.phase('trio'), w.bound()]).toEqual(['Unknown', ['trio-0', 'trio-1']]);
  });
});

describe('a high priority waits for a slow victim, and a lower one for a quick victim', () => {
  function after20s(midOptions) {
    const w = evictingWorld()
      .apply(nodes(2), low('quick', 1, { cpu: 8, stopTime: '5s' }))
      .advance();
    w.apply(low('slow', 1, { cpu: 8, stopTime: '10m', terminationGracePeriodSeconds: 600 })).advance();
    w.apply(high('high', 1, { cpu: 8 })).advance();
    return w.apply(gang('mid', 1, { priorityClassName: 'mid', ...midOptions })).advance('20s');
  }

  test.each([
    ['they trade places if their pods are alike', { cpu: 8 }, 'high-0'],
    ['otherwise each starts in its own room', { cpu: 7 }, 'mid-0'],
  ])('%s', (_, midOptions, first) => {
    const w = after20s(midOptions);
    expect(w.bound()).toEqual(['slow-0', first]);
    expect(w.advance('10m').bound()).toEqual(['high-0', 'mid-0']);
    expect(w.evicted).toEqual(['slow-0', 'quick-0']);
  });
});

test("a running job's spare member does not keep an urgent job off a preemptor's room", () => {
  const pinned = { cpu: 1, minMember: 1, nodeSelector: { 'kubernetes.io/hostname': 'small' } };
  const w = evictingWorld().apply(node('large'), node('small', { cpu: 1 }), nodes(6, { cpu: 4 }));
  w.apply(high('service', 2, pinned), low('victim', 1, { cpu: 8, stopTime: '20s' })).advance();
  w.apply(gang('mid', 1, { cpu: 8, priorityClassName: 'mid' })).advance('3s');
  w.apply(high('urgent', 1, { cpu: 8 })).advance('20s');
  expect([w.bound('urgent'), w.evicted]).toEqual([['urgent-0'], ['victim-0']]);
});

describe('of two preemptors', () => {
  const SLOW = { stopTime: '10m', terminationGracePeriodSeconds: 600 };

  test("the lower does not take the quota that the higher one's victims free", () => {
    const capped = { cpu: 4, queue: 'q' };
    const w = evictingWorld().apply(nodes(6), queue('q', { capability: { cpu: 12 } }));
    w.apply(low('slow', 1, { ...capped, ...SLOW })).advance();
    w.apply(low('a', 1, { ...capped, stopTime: '5s' })).advance();
    w.apply(low('b', 1, { ...capped, stopTime: '15s' })).advance();
    w.apply(high('high', 2, capped)).advance();
    w.apply(gang('mid', 1, { ...capped, priorityClassName: 'mid' }));
    expect(w.advance('30s').bound()).toEqual(['slow-0', 'high-0', 'high-1']);
    expect(w.advance('10m').bound()).toEqual(['high-0', 'high-1', 'mid-0']);
  });

  test('the higher keeps to its room if a pod there repels the lower', () => {
    const pinned = (name) => ({ cpu: 7, nodeSelector: { [HOST]: name } });
    const w = evictingWorld()
      .apply(nodes(2), low('quick', 1, { ...pinned('node-0'), stopTime: '5s' }))
      .advance();
    w.apply(
      low('slow', 1, { ...pinned('node-1'), ...SLOW }),
      resident('guard', 'node-1', apart(term('mid', HOST))),
    );
    w.advance()
      .apply(high('high', 1, { cpu: 7 }))
      .advance();
    w.apply(gang('mid', 1, { cpu: 7, priorityClassName: 'mid', ...app('mid') })).advance('11m');
    expect([w.nodeOf('high-0'), w.nodeOf('mid-0')]).toEqual(['node-1', 'node-0']);
  });
});
