import { describe, expect, test } from 'vitest';
import { PodDisruptionBudgets, Pods } from '../../../pkg/api/core.ts';
import { EVICTION_REASON, PREEMPTABLE } from '../../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { definePlugin } from '../../../pkg/plugin.ts';
import { ALL_ACTIONS, budget, CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, priorityClass, queue } from '../../support/objects.ts';
import { configWith } from '../../support/world.ts';

/** One 8-CPU node, with these jobs running. */
const full = (...jobs) =>
  evictingWorld()
    .apply(nodes(1, { cpu: 8 }), jobs)
    .advance();
const nominated = (w, name) => w.get(Pods, name).status?.nominatedNodeName;

describe.each([
  ['proportion', {}],
  ['capacity', CAPACITY],
  ['requeue strategies', { unplaceable: {}, inqueuetimeout: { 'inqueue-timeout': '3s' } }],
])('a queue at its cap, with %s', (_, plugins) => {
  function capped() {
    const w = evictingWorld(plugins).apply(nodes(2, { cpu: 8 }), queue('q', { capability: { cpu: 6 } }));
    return w
      .apply(times(6, (i) => low(`low-${i}`, 1, { cpu: 1, queue: 'q', stopTime: `${5 + i * 3}s` })))
      .advance();
  }

  test('tells a victim no name from another namespace', () => {
    const w = capped()
      .apply(high('urgent', 1, { cpu: 1, queue: 'q', namespace: 'secret' }))
      .advance();
    expect(w.eventsOf('Evict').map(({ message }) => message)).toEqual([
      'Preempted: a job of another namespace with priority 10 needs its place in queue "q"; its own priority is 1',
    ]);
  });

  test('admits a higher priority against what it may evict, and takes exactly two victims', () => {
    const w = capped()
      .apply(high('urgent', 2, { cpu: 1, queue: 'q' }))
      .advance();
    expect(w.waitOf('urgent').reason).toBe('WaitingForVictims');
    expect([w.advance('1h').phase('urgent'), w.evicted.length]).toEqual(['Running', 2]);
    expect(w.eventsOf('Evict')[0].message).toBe(
      'Preempted: default/urgent with priority 10 needs its place in queue "q"; its own priority is 1',
    );
    w.apply(high('second', 4, { cpu: 1, queue: 'q' })).advance('1h');
    expect([w.phase('second'), w.evicted.length]).toEqual(['Running', 6]);
  });

  test('admits a group with no pods yet, and evicts only once they exist', () => {
    const [group, ...pods] = high('urgent', 2, { cpu: 1, queue: 'q' });
    const w = capped().apply(group).advance();
    expect([w.phase('urgent'), w.evicted]).toEqual(['Inqueue', []]);
    expect([w.apply(pods).advance('1m').phase('urgent'), w.evicted.length]).toEqual(['Running', 2]);
  });

  test('admits no job that evictions could not start', () => {
    const w = capped().apply(high('urgent', 1, { cpu: 2, queue: 'q', nodeSelector: { no: 'such' } }));
    w.apply(priorityClass('polite', 20, { preemptionPolicy: 'Never' }));
    w.apply(gang('polite', 1, { cpu: 1, queue: 'q', priorityClassName: 'polite' })[0]).advance('1h');
    expect([w.phase('urgent'), w.phase('polite'), w.evicted]).toEqual(['Pending', 'Pending', []]);
  });
});

describe('victims', () => {
  test('are only strictly lower priorities of the same queue', () => {
    const w = evictingWorld(CAPACITY).apply(nodes(1, { cpu: 8 }), queue('other'));
    w.apply(high('equal', 1, { cpu: 4 }), low('elsewhere', 1, { cpu: 4, queue: 'other' })).advance();
    expect(w.apply(high('urgent', 1, { cpu: 4 })).advance('1h').evicted).toEqual([]);
  });

  test('are none unless the whole gang then starts', () => {
    const w = full(low('low', 1, { cpu: 4 }), high('equal', 1, { cpu: 4 }));
    expect(w.apply(high('urgent', 2, { cpu: 3 })).advance('1h').evicted).toEqual([]);
  });

  test('are, within a priority, elastic members before whole gangs, the last member first', () => {
    const w = full(low('single', 1, { cpu: 2 }), low('elastic', 3, { cpu: 2, minMember: 1 }));
    w.apply(high('urgent', 1, { cpu: 4 })).advance('1m');
    expect([w.phase('urgent'), w.evicted.sort()]).toEqual(['Running', ['elastic-1', 'elastic-2']]);
  });

  test('are whole gangs, on every node', () => {
    const w = evictingWorld()
      .apply(nodes(2, { cpu: 8 }), low('low', 4, { cpu: 4, minMember: 3 }))
      .advance();
    w.apply(high('urgent', 1, { cpu: 8 })).advance('1h');
    expect([w.evicted.length, w.bound()]).toEqual([4, ['urgent-0']]);
  });

  test('include none that could be spared', () => {
    const w = full(low('small', 1, { cpu: 2 }), gang('large', 1, { cpu: 6, priorityClassName: 'mid' }));
    expect(w.apply(high('urgent', 1, { cpu: 5 })).advance('1m').evicted).toEqual(['large-0']);
  });

  test('are the lowest priority, and then the latest to start', () => {
    const w = evictingWorld().apply(nodes(3, { cpu: 8 }));
    for (const [name, priorityClassName] of [
      ['old', 'low'],
      ['young', 'low'],
      ['better', 'mid'],
    ])
      w.apply(gang(name, 1, { cpu: 8, priorityClassName })).advance('1m');
    expect(w.apply(high('urgent', 1, { cpu: 8 })).advance('1m').evicted).toEqual(['young-0']);
  });

  test('can be in the way for a host port', () => {
    const container = { ports: [{ containerPort: 80, hostPort: 80 }] };
    const w = full(low('web', 1, { cpu: 1, container }), low('worker', 1, { cpu: 1 }));
    w.apply(high('urgent', 1, { cpu: 1, container })).advance('1m');
    expect([w.phase('urgent'), w.evicted]).toEqual(['Running', ['web-0']]);
  });

  test('make room for pods of different sizes', () => {
    const w = evictingWorld().apply(node('a', { cpu: 8 }), node('b', { cpu: 4 }));
    w.apply(times(6, (i) => low(`low-${i}`, 1, { cpu: 2 }))).advance();
    const [group, small, large] = high('urgent', 2, { cpu: 2, group: { minResources: { cpu: 10 } } });
    large.spec.containers[0].resources.requests.cpu = '8';
    expect([w.apply(group, small, large).advance('1m').phase('urgent'), w.evicted.length]).toEqual([
      'Running',
      5,
    ]);
  });

  test('are taken for elastic members only if gang has no say in starving', () => {
    const config = configWith({}, ALL_ACTIONS);
    const w = full(times(4, (i) => low(`low-${i}`, 1, { cpu: 2 })));
    expect(w.apply(high('urgent', 3, { cpu: 2, minMember: 1 })).advance('1m').evicted).toHaveLength(1);
    config.tiers[0].plugins[1].enableJobStarving = false;
    w.reconfigure(config);
    expect([w.advance('1h').bound('urgent').length, w.evicted.length]).toEqual([3, 3]);
  });
});

describe('whatever the tiers', () => {
  const never = { [PREEMPTABLE]: 'false' };
  const bare = () => evictingWorld({ conformance: false, gang: false }).apply(nodes(1, { cpu: 8 }));
  test.each([
    ['an annotation', { annotations: never }],
    ['a label', { labels: { [PREEMPTABLE]: 'False' } }],
    ['a mark that cannot be read', { labels: { [PREEMPTABLE]: 'nope' } }],
    ['a mark on the group', { group: { annotations: never } }],
    ['kube-system', { namespace: 'kube-system' }],
    ['a critical class', { priorityClassName: 'system-node-critical', group: { priorityClassName: 'low' } }],
  ])('%s protects a pod', (_, options) => {
    const w = bare()
      .apply(low('low', 1, { cpu: 8, ...options }))
      .advance();
    expect(w.apply(high('urgent', 1, { cpu: 8 })).advance('1h').evicted).toEqual([]);
  });

  test('one protected member keeps its gang', () => {
    const members = low('low', 2, { cpu: 4 });
    members[2].metadata.labels = never;
    expect(
      bare()
        .apply(members)
        .advance()
        .apply(high('urgent', 1, { cpu: 4 }))
        .advance('1h').evicted,
    ).toEqual([]);
  });

  test('preemptionPolicy: Never evicts nothing', () => {
    const w = bare()
      .apply(low('low', 1, { cpu: 8 }))
      .advance();
    expect(w.apply(high('urgent', 1, { cpu: 8, preemptionPolicy: 'Never' })).advance('1h').evicted).toEqual(
      [],
    );
  });

  test('a budget counts for the whole plan, and the claimant tries again when it grows', () => {
    const labels = { app: 'db' };
    const w = bare().apply(
      times(2, (i) => low(`db-${i}`, 1, { cpu: 4, labels })),
      budget('db', labels, 1),
    );
    expect(
      w
        .advance()
        .apply(high('urgent', 1, { cpu: 8 }))
        .advance('1h').evicted,
    ).toEqual([]);
    w.patch(PodDisruptionBudgets, 'db', { status: { disruptionsAllowed: 2 } });
    expect(w.advance('1m').phase('urgent')).toBe('Running');
  });

  test('two claimants share one budget, and two budgets protect a pod', () => {
    const labels = { app: 'db' };
    const evictions = (...budgets) => {
      const w = bare()
        .apply(
          times(2, (i) => low(`db-${i}`, 1, { cpu: 4, labels })),
          budgets,
        )
        .advance();
      return w.apply(high('a', 1, { cpu: 4 }), high('b', 1, { cpu: 4 })).advance(0).evicted.length;
    };
    expect(evictions(budget('db', labels, 1))).toBe(1);
    expect(evictions(budget('db', labels, 2), budget('all', {}, 2))).toBe(0);
  });

  test('a plugin can protect more', () => {
    const create = () => ({ preemptable: (victim) => victim.name !== 'b-0' });
    const w = evictingWorld({ picky: {} }, ALL_ACTIONS, {
      plugins: [definePlugin({ name: 'picky', create })],
    });
    w.apply(nodes(1, { cpu: 8 }), low('a', 1, { cpu: 4 }), low('b', 1, { cpu: 4 })).advance();
    expect(w.apply(high('urgent', 1, { cpu: 4 })).advance().evicted).toEqual(['a-0']);
  });
});

describe('freed room', () => {
  const staggered = () =>
    full(low('fast', 1, { cpu: 4, stopTime: '3s' }), low('slow', 1, { cpu: 4, stopTime: '20s' }))
      .apply(high('urgent', 1, { cpu: 8 }))
      .advance();

  test('that is already being freed needs no eviction', () => {
    const w = full(low('going', 1, { cpu: 4 }), low('staying', 1, { cpu: 4 })).delete(Pods, 'going-0');
    w.apply(high('urgent', 1, { cpu: 4 })).advance('1m');
    expect([w.phase('urgent'), w.evicted]).toEqual(['Running', []]);
  });

  test('is promised across a restart, so that no victim wins it back', () => {
    const w = staggered();
    expect(nominated(w, 'urgent-0')).toBe('node-0');
    w.restart();
    expect(w.advance('10s').bound()).toEqual(['slow-0']);
    expect([w.advance('1h').bound(), w.evicted.length]).toEqual([['urgent-0'], 2]);
  });

  test('is released when the preemptor is deleted', () => {
    const w = staggered().delete(Pods, 'urgent-0').delete(PodGroups, 'urgent');
    expect(w.advance('5s').bound('fast')).toEqual(['fast-0r']);
  });

  test('is released when the action is removed', () => {
    const w = staggered();
    w.reconfigure(configWith({ overcommit: false, proportion: false }));
    expect(w.advance('5s').bound('fast')).toEqual(['fast-0r']);
  });

  test('is released when the queue closes', () => {
    const w = staggered()
      .patch(Queues, 'default', { status: { state: 'Closed' } })
      .advance();
    expect([nominated(w, 'urgent-0'), w.waitOf('urgent').reason]).toEqual([undefined, 'QueueClosed']);
  });

  test('of a victim that stays Terminating is never used: the claimant plans again, and names it', () => {
    const w = evictingWorld()
      .apply(nodes(2, { cpu: 8 }), low('other', 1, { cpu: 8 }))
      .advance();
    w.apply(low('stuck', 1, { cpu: 8, stopTime: '24h' })).advance();
    w.apply(high('urgent', 1, { cpu: 8 })).advance('80s');
    expect(w.evicted).toEqual(['stuck-0']);
    w.advance('1h');
    expect([w.evicted, w.nodeOf('urgent-0')]).toEqual([['stuck-0', 'other-0'], 'node-0']);
    expect(w.eventsOf('VictimStuck')).toMatchObject([
      { name: 'urgent', message: expect.stringContaining('pod default/stuck-0 on node-1 is still there') },
    ]);
  });
});

describe('when the API server refuses an eviction', () => {
  const refuse =
    (name, when = () => true) =>
    (request) =>
      request.subresource === 'eviction' && request.ref.name === name && when(request.body.deleteOptions)
        ? new ApiError(429, 'TooManyRequests', 'the budget is spent')
        : undefined;

  test('no pod of the plan is evicted, retries back off, and it goes ahead once allowed', () => {
    const w = full(low('low', 2, { cpu: 4 }));
    w.intercept = refuse('low-1');
    w.apply(high('urgent', 1, { cpu: 8 })).advance('1h');
    expect([w.evicted, w.phase('low'), nominated(w, 'urgent-0')]).toEqual([[], 'Running', undefined]);
    expect(w.writes.filter(({ subresource }) => subresource === 'eviction').length).toBeLessThan(30);
    expect(w.eventsOf('EvictionRefused')[0].message).toContain('the budget is spent');
    w.intercept = () => undefined;
    expect(w.advance('11m').phase('urgent')).toBe('Running');
  });

  test('another victim is taken, and the first is left unmarked', () => {
    const w = full(low('a', 1, { cpu: 4 }), low('b', 1, { cpu: 4 }));
    w.intercept = refuse('b-0', ({ dryRun }) => !dryRun);
    w.apply(high('urgent', 1, { cpu: 4 })).advance('1m');
    expect([w.evicted, w.phase('urgent'), w.phase('b')]).toEqual([['a-0'], 'Running', 'Running']);
    expect(w.get(Pods, 'b-0').metadata.annotations).not.toHaveProperty([EVICTION_REASON]);
  });

  test('the rest of a gang that has lost a member is still evicted', () => {
    const w = full(low('low', 2, { cpu: 4 }));
    w.intercept = refuse('low-1', ({ dryRun }) => !dryRun);
    expect(w.apply(high('urgent', 1, { cpu: 8 })).advance('5s').evicted).toEqual(['low-0']);
    w.intercept = () => undefined;
    expect([w.advance('5m').bound(), w.evicted]).toEqual([['urgent-0'], ['low-0', 'low-1']]);
  });
});

test("every argument and flag of Volcano's loads", () => {
  const cache = { predicateErrorCacheEnable: false };
  const preempt = {
    ...cache,
    enableTopologyAwarePreemption: true,
    topologyAwarePreemptWorkerNum: '16',
    minCandidateNodesPercentage: 10,
    minCandidateNodesAbsolute: 1,
    maxCandidateNodesAbsolute: 100,
  };
  const plugins = { proportion: false, capacity: { ancestorReclaimLevel: 1 }, pdb: {} };
  const config = configWith(plugins, ALL_ACTIONS, { preempt, reclaim: cache });
  for (const plugin of config.tiers.flatMap((tier) => tier.plugins)) {
    if (['gang', 'drf'].includes(plugin.name)) plugin.enablePreemptable = false;
    if (plugin.name === 'capacity') plugin.enableHierarchy = true;
  }
  const w = full(low('low', 1, { cpu: 8 }));
  w.reconfigure(config);
  expect(
    w
      .apply(high('urgent', 1, { cpu: 8 }))
      .advance('1m')
      .phase('urgent'),
  ).toBe('Running');
});
