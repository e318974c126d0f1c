import { describe, expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ALL_ACTIONS, CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, queue } from '../../support/objects.ts';
import { configWith } from '../../support/world.ts';

const cpu = (amount) => ({ cpu: amount });
const jobs = (name, count, each = 1) =>
  times(count, (i) => low(`${name}-${i}`, 1, { cpu: each, queue: name }));

/** One 8-CPU node; the queues a and b deserve 4 each. */
const halves = (plugins = CAPACITY, a = {}) =>
  evictingWorld(plugins).apply(
    nodes(1, cpu(8)),
    queue('a', { deserved: cpu(4), ...a }),
    queue('b', { deserved: cpu(4) }),
  );

describe.each([
  ['capacity', CAPACITY],
  ['proportion', {}],
])('under %s', (_, plugins) => {
  test('a queue takes back its share, and no more', () => {
    const w = halves(plugins).apply(jobs('a', 12)).advance().apply(jobs('b', 8)).advance('1h');
    expect([w.bound('a').length, w.bound('b').length, w.evicted.length]).toEqual([4, 4, 4]);
    expect(w.eventsOf('Evict')[0].message).toBe(
      'Reclaimed: queue "a" uses more cpu than the 4 that it deserves, and default/b-0 is within the share of queue "b"',
    );
  });

  test('a victim of higher priority does not win the room back', () => {
    const w = halves(plugins).apply(
      times(4, (i) => high(`a-${i}`, 1, { cpu: 2, queue: 'a', stopTime: `${i + 1}0s` })),
    );
    w.advance()
      .apply(low('b', 1, { cpu: 4, queue: 'b' }))
      .advance('1h');
    expect([w.phase('b'), w.evicted.length]).toEqual(['Running', 2]);
  });

  test('a group with no pods yet is admitted against what it may reclaim', () => {
    const [group, ...pods] = gang('b', 2, { cpu: 2, queue: 'b' });
    const w = halves(plugins)
      .apply(jobs('a', 12))
      .advance()
      .apply(group, gang('more', 1, { cpu: 3, queue: 'b' })[0])
      .advance();
    expect([w.phase('b'), w.phase('more'), w.evicted]).toEqual(['Inqueue', 'Pending', []]);
    expect(w.apply(pods).advance('1m').phase('b')).toBe('Running');
  });

  test('nothing is taken from a queue that is not reclaimable', () => {
    const w = halves(plugins, { reclaimable: false }).apply(jobs('a', 8)).advance();
    expect(w.apply(jobs('b', 1)).advance('1h').evicted).toEqual([]);
  });

  test('an indivisible victim may leave its queue below deserved, but never below its guarantee', () => {
    const evicted = (a) =>
      halves(plugins, a)
        .apply(jobs('a', 1, 8))
        .advance()
        .apply(jobs('b', 1, 4))
        .advance('1h').evicted;
    expect(evicted({})).toEqual(['a-0-0']);
    expect(evicted({ guarantee: cpu(1) })).toEqual([]);
  });
});

test('of two queues of equal, extreme weight with room for one job, one runs to its end', () => {
  const w = evictingWorld().apply(
    nodes(1, cpu(8)),
    ['a', 'b'].map((name) => queue(name, { weight: 65535 })),
  );
  for (const name of ['a', 'b']) w.apply(gang(name, 1, { cpu: 8, queue: name, runTime: '10m' })).advance();
  expect([w.advance('21m').phase('b'), w.evicted]).toEqual(['Completed', []]);
});

test('one large victim is taken where small ones would use up the excess', () => {
  const w = evictingWorld(CAPACITY).apply(node('n', cpu(8)), node('tiny', cpu(4)));
  w.apply(queue('a', { deserved: cpu(6) }), queue('b', { deserved: cpu(6) }));
  const onN = { queue: 'a', nodeSelector: { 'kubernetes.io/hostname': 'n' } };
  w.apply(low('small', 1, { cpu: 2, ...onN }), high('large', 1, { cpu: 6, ...onN })).advance();
  expect(w.apply(jobs('b', 1, 6)).advance('1m').evicted).toEqual(['large-0']);
});

test('a resource that only a sibling names is borrowed, so two queues do not evict each other in turn', () => {
  const w = evictingWorld(CAPACITY).apply(nodes(1, { cpu: 8, gpu: 8 }));
  w.apply(queue('a', { deserved: cpu(8) }), queue('b', { deserved: { gpu: 8 } }));
  for (const name of ['a', 'b']) w.apply(gang(name, 1, { cpu: 8, gpu: 8, queue: name })).advance();
  expect(w.advance('1h').evicted).toEqual([]);
});

test('a queue that is over only in what the claimant does not lack keeps its pods', () => {
  const w = evictingWorld(CAPACITY).apply(nodes(1, { cpu: 64, gpu: 1 }));
  w.apply(['a', 'b'].map((name) => queue(name, { deserved: { cpu: 4, gpu: 1 } })));
  w.apply(gang('a', 1, { cpu: 8, gpu: 1, queue: 'a' })).advance();
  expect(w.apply(gang('b', 1, { cpu: 1, gpu: 1, queue: 'b' })).advance('1h').evicted).toEqual([]);
});

test('a claimant tries again when another queue starts to borrow', () => {
  const w = evictingWorld(CAPACITY).apply(node('big', cpu(4)), node('small', cpu(2)));
  w.apply(
    ['a', 'b'].map((name) => queue(name, { deserved: cpu(4) })),
    jobs('a', 1, 4),
  ).advance();
  expect(w.apply(jobs('b', 1, 3)).advance('1m').evicted).toEqual([]);
  expect(
    w
      .apply(low('more', 1, { cpu: 1, queue: 'a' }))
      .advance('1m')
      .phase('b-0'),
  ).toBe('Running');
});

describe('in a tree', () => {
  const tree = (size, team = {}) =>
    evictingWorld(CAPACITY).apply(
      nodes(1, cpu(size)),
      queue('team', { deserved: cpu(4), ...team }),
      ['a', 'b'].map((name) => queue(name, { parent: 'team', deserved: cpu(2) })),
      queue('other', { deserved: cpu(4) }),
    );

  test("a sibling takes back what was borrowed under the parent's cap", () => {
    const w = tree(20, { capability: cpu(4) })
      .apply(jobs('a', 4))
      .advance()
      .apply(jobs('b', 4))
      .advance('1h');
    expect([w.bound('a').length, w.bound('b').length, w.evicted.length]).toEqual([2, 2, 2]);
  });

  test('an outsider takes nothing from a team that is within its share', () => {
    const w = tree(6).apply(jobs('a', 4)).advance().apply(jobs('other', 4)).advance('1h');
    expect([w.bound('other').length, w.evicted]).toEqual([2, []]);
  });
});

test('enableReclaimable: false on the plugin that sets the shares turns reclaim off', () => {
  const config = configWith(CAPACITY, ALL_ACTIONS);
  config.tiers[1].plugins.at(-1).enableReclaimable = false;
  const w = halves().apply(jobs('a', 8)).advance();
  w.reconfigure(config);
  expect(w.apply(jobs('b', 1)).advance('1h').evicted).toEqual([]);
});

test("a victim's new driver, whatever its priority, does not hold the room that was reclaimed", () => {
  const w = evictingWorld().apply(
    node('small', cpu(2)),
    node('wanted', { cpu: 3, labels: { zone: 'b' } }),
    queue('a'),
    queue('b'),
  );
  const spark = { cpu: 1, queue: 'a', stopTime: '5s' };
  w.apply(high('spark', 4, spark)).advance();
  w.apply(low('owner', 2, { cpu: 1, queue: 'b', nodeSelector: { zone: 'b' } })).advance();
  expect(w.evicted).toHaveLength(4);
  w.patch(PodGroups, 'spark', { spec: { minMember: 1 } });
  w.apply(pod('driver', { cpu: 1, group: 'spark', priorityClassName: 'high' })).advance('10s');
  expect(w.bound('owner')).toHaveLength(2);
});
