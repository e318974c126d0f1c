import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { parseSelector } from '../../../pkg/api/label-selector.ts';
import { SLOTS } from '../../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { matchesSelector } from '../../../pkg/placement/selectors.ts';
import { gang, node, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { explain, livePods, metric, running, singles, slotGang } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

const pool = (name, count, options) =>
  nodes(count, { prefix: name, cpu: 4, labels: { pool: name }, ...options });
const pooled = (name, selector, options) =>
  queue(name, { annotations: { 'rota.sh/pool': selector }, ...options });
const cluster = (others = {}) => world({ config: configWith({ pools: {}, slots: {}, ...others }) });
const backlog = (name, count) => singles(name, count, { queue: name });
const groupsOnly = (jobs) => jobs.map(([group]) => group);
const figure = (w, queue = 'q') => [
  metric(w, 'rota_pool_live', { queue }),
  metric(w, 'rota_pool_capability', { queue, resource: 'cpu' }),
];
const admitted = (w, name) =>
  w
    .list(PodGroups)
    .filter(({ spec, status }) => spec.queue === name && (status?.phase ?? 'Pending') !== 'Pending').length;

const sharers = [
  ['the default plugins', {}],
  ['no plugin that shares', { proportion: false }],
];

describe.each(sharers)('under %s', (_, others) => {
  test.each([2, 100])('the cap is what the pool offers, with a spec.capability of %i', (cpu) => {
    const w = cluster(others).apply(
      pool('a', 2),
      pool('b', 5),
      pooled('q', 'pool=a', { capability: { cpu } }),
    );
    w.apply(backlog('q', 12)).advance();
    expect([admitted(w, 'q'), ...running(w, 'q'), ...figure(w)]).toEqual([8, 8, 1, 8]);
    expect(new Set(livePods(w).map(({ spec }) => spec.nodeName))).toEqual(new Set(['a-0', 'a-1']));
    expect(w.waitOf('q-011').message).toContain('cap 8 (the live figure of pool "pool=a")');
    expect(w.podCondition('q-011-0').reason).toBe('Unschedulable');
    w.patch(Nodes, 'b-0', { metadata: { labels: { pool: 'a' } } }).advance();
    expect([...running(w, 'q'), ...figure(w)]).toEqual([12, 1, 12]);
  });

  test('with no node, jobs are admitted up to spec.capability and ask for nodes', () => {
    const w = cluster(others)
      .apply(pooled('q', 'pool=a', { capability: { cpu: 3 } }), backlog('q', 6))
      .advance();
    expect([admitted(w, 'q'), ...figure(w)]).toEqual([3, 0, 3]);
    expect(w.podCondition('q-000-0').reason).toBe('Unschedulable');
    expect(w.waitOf('q-005').message).toContain('cap 3 (spec.capability, since pool "pool=a" has no node)');
    expect(w.events).toContainEqual(expect.objectContaining({ kind: 'Queue', reason: 'PoolFallback' }));
    expect(running(w.apply(pool('a', 1)).advance(), 'q')).toEqual([4]);
    expect(w.waitOf('q-005').message).toContain('cap 4 (the live figure');
  });

  test('spec.capability applies while the node watch is stale', () => {
    const w = cluster(others)
      .apply(pool('a', 2), pooled('q', 'pool=a', { capability: { cpu: 3 } }))
      .advance();
    w.scheduler.setNodesStale(true);
    w.apply(backlog('q', 12)).advance();
    expect([...running(w, 'q'), ...figure(w)]).toEqual([3, 0, 3]);
    expect(explain(w, w.job('q-011'))[0]).toContain('spec.capability, since the node watch is stale: cpu 3');
    w.scheduler.setNodesStale(false);
    expect([...running(w.advance(), 'q'), ...figure(w)]).toEqual([8, 1, 8]);
  });

  test('the fallback also caps the pods beyond a minimum', () => {
    const w = cluster(others).apply(pool('a', 2), pooled('q', 'pool=a', { capability: { cpu: 3 } }));
    w.scheduler.setNodesStale(true);
    w.apply(gang('q', 8, { cpu: 1, minMember: 1, queue: 'q' })).advance();
    expect(running(w, 'q')).toEqual([3]);
  });

  test('an admitted gang that its pool has become too small for hands back its quota', () => {
    const w = cluster({ ...others, unplaceable: {} }).apply(pool('a', 2), pooled('q', 'pool=a'));
    const [group, ...pods] = gang('wide', 2, { cpu: 4, queue: 'q' });
    expect(w.apply(group).advance().phase('wide')).toBe('Inqueue');
    w.delete(Nodes, 'a-1').apply(pods, backlog('q', 1)).advance();
    expect([w.phase('wide'), w.phase('q-000')]).toEqual(['Pending', 'Running']);
  });

  test.each([
    ['with pods', (jobs) => jobs],
    ['without pods', groupsOnly],
  ])('backlogs %s for a full pool and an empty one leave the admission of others alone', (_, form) => {
    const w = cluster(others).apply(
      pool('a', 2),
      pool('b', 2),
      pooled('q', 'pool=b'),
      pooled('z', 'pool=gone'),
    );
    for (const name of ['a1', 'a2', 'a3']) w.apply(pooled(name, 'pool=a'), form(backlog(name, 15)));
    w.apply(form(backlog('z', 30)), pool('c', 1)).advance();
    expect(admitted(w, 'a1') + admitted(w, 'a2') + admitted(w, 'a3')).toBeLessThanOrEqual(12);
    w.apply(backlog('q', 8), gang('free', 1, { cpu: 4, nodeSelector: { pool: 'c' } }));
    const first = [];
    w.onCycle = ({ binds }) => first.push(binds.length);
    w.advance();
    expect([first[0], ...running(w, 'q', 'free')]).toEqual([9, 8, 1]);
  });
});

describe('the live figure', () => {
  const cordon = (w, name) => w.patch(Nodes, name, { spec: { unschedulable: true } }).advance();

  test('leaves out nodes that are cordoned or not Ready, down to zero', () => {
    const w = cluster().apply(pool('a', 2), pool('b', 1), pooled('q', 'pool=a', { capability: { cpu: 50 } }));
    expect(figure(cordon(w, 'a-0'))).toEqual([1, 4]);
    w.patch(Nodes, 'a-1', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    w.apply(backlog('q', 1)).advance();
    expect([w.phase('q-000'), ...figure(w)]).toEqual(['Pending', 1, 0]);
    expect(metric(w, 'rota_pool_nodes', { state: 'offline' })).toBe(2);
    expect(figure(w.delete(Nodes, 'a-0').delete(Nodes, 'a-1').advance())).toEqual([0, 50]);
  });

  test('counts pods on a cordoned node on both sides, so that they block no other node', () => {
    const w = cluster().apply(pool('a', 1), pooled('q', 'pool=a'), backlog('q', 10)).advance();
    cordon(w, 'a-0')
      .apply(node('new', { cpu: 4, labels: { pool: 'a' } }))
      .advance();
    expect(running(w, 'q')).toEqual([8]);
    expect(figure(w.finish('q-000-0').advance())).toEqual([1, 7]);
  });

  test('includes slots, and caps what the pool lacks at zero', () => {
    const w = cluster().apply(pool('a', 2, { annotations: { [SLOTS]: '3' } }), pool('b', 1, { gpu: 8 }));
    w.apply(pooled('q', 'pool=a', { capability: { [SLOTS]: 1 } }), gang('gpu', 1, { gpu: 1, queue: 'q' }));
    w.apply([...'abcd'].map((name) => slotGang(name, 1, 1, { queue: 'q' }))).advance();
    expect([w.bound().length, w.waitOf('gpu').message]).toEqual([
      4,
      expect.stringContaining('pool "pool=a" has too little nvidia.com/gpu'),
    ]);
    expect(explain(w, w.job('a').queue)).toEqual([
      'the cap of queue "q" is the live figure of pool "pool=a": cpu 0, memory 0, nvidia.com/gpu 0, rota.sh/slots 6; 2 of 2 nodes online',
    ]);
  });

  test('is shared by weight between the queues of one pool, however they spell it', () => {
    const w = cluster().apply(pool('a', 2), pool('b', 4), pooled('x', 'pool=a', { weight: 3 }));
    w.apply(
      pooled('y', ' pool in (a) '),
      pooled('q', 'pool=b'),
      [...'xyq'].map((name) => backlog(name, 20)),
    );
    expect(running(w.advance(), 'x', 'y', 'q')).toEqual([6, 2, 16]);
  });
});

describe('selectors', () => {
  test('a child runs within the pool of its parent, and keeps a lower cap of its own', () => {
    const w = cluster().apply(pool('a', 1), pool('b', 3), pooled('top', 'pool=a'));
    w.apply(queue('q', { parent: 'top', capability: { cpu: 3 } }), backlog('q', 6)).advance();
    expect(livePods(w).map(({ spec }) => spec.nodeName)).toEqual(['a-0', 'a-0', 'a-0']);
  });

  test('one that cannot be read stops its own queue alone, until it is mended', () => {
    const w = cluster()
      .apply(pool('a', 1), pooled('q', 'pool: a'), backlog('q', 1), singles('other', 1))
      .advance();
    expect(running(w, 'q', 'other')).toEqual([0, 1]);
    expect(w.waitOf('q-000')).toMatchObject({
      reason: 'InvalidQueue',
      message: expect.stringContaining('"pool: a"'),
    });
    expect(w.events).toContainEqual(expect.objectContaining({ name: 'q', reason: 'InvalidAnnotation' }));
    w.patch(Queues, 'q', { metadata: { annotations: { 'rota.sh/pool': 'pool=a' } } }).advance();
    expect(running(w, 'q')).toEqual([1]);
  });

  test.each([
    ['', true],
    ['example.com/gpu == a100,\r\n zone in (a, b),\n', true],
    ['zone NotIn (a),!spot', false],
    ['zone!=b, ! spot, cores>8, cores<32, zone, blank=', true],
    ['cores>16', false],
    ['spot', false],
  ])('%j matches: %s', (text, matches) => {
    const labels = { 'example.com/gpu': 'a100', zone: 'a', cores: '16', blank: '' };
    expect(matchesSelector({ matchExpressions: parseSelector(text) }, labels)).toBe(matches);
  });

  test.each([
    'a=b; c=d',
    'a=b c=d',
    'a="b"',
    'a in b',
    'a in (b',
    'a=b,c)',
    'a>x',
    '=b',
    '{"a":"b"}',
    'a,'.repeat(3000),
  ])('bad selector %# is refused', (text) =>
    expect(() => parseSelector(text)).toThrow(/cannot read|longer than/),
  );
});

test("a preemptor in one pool takes nothing from another, where a job's start keeps room free", () => {
  const w = world({ config: configWith({ pools: {}, overcommit: false }, 'enqueue, allocate, preempt') });
  w.apply(pool('a', 1), pool('b', 1), priorityClass('high', 10));
  w.apply(pooled('q', 'pool=a'), pooled('r', 'pool=a'), pooled('s', 'pool=b'));
  w.apply(podGroup('app', { queue: 'q', minResources: { cpu: 2 } }), pod('driver', { group: 'app', cpu: 1 }));
  w.apply(gang('slow', 1, { cpu: 4, queue: 's', annotations: { 'rota.sh/stop-time': '25s' } })).advance();
  w.apply(gang('urgent', 1, { cpu: 4, queue: 's', priorityClassName: 'high' })).advance();
  expect(w.get(Pods, 'urgent-0').status.nominatedNodeName).toBe('b-0');

  w.apply(gang('new', 1, { cpu: 2, queue: 'r' })).advance();
  expect(w.bound('new')).toEqual(['new-0']);
});
