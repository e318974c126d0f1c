import { describe, expect, test } from 'vitest';
import { Namespaces, Pods } from '../../../pkg/api/core.ts';
import { gang, node, nodes, pod, podGroup } from '../../support/objects.ts';
import {
  apart,
  app,
  HOST,
  near,
  preferred,
  resident,
  term,
  ZONE,
  zoneOf,
  zones,
} from '../../support/peers.ts';
import { configWith, world } from '../../support/world.ts';

const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

describe('anti-affinity', () => {
  test('gives each member a node of its own, or places none', () => {
    const options = (name) => ({ cpu: 1, ...app(name), ...apart(term(name, HOST)) });
    const w = world()
      .apply(nodes(3), gang('a', 3, options('a')), gang('b', 4, options('b')))
      .advance();
    expect(w.bound().map((name) => w.nodeOf(name))).toEqual(['node-0', 'node-1', 'node-2']);
    expect(w.waitOf('b').message).toMatch(/room for 3 of the 4 .* 3 nodes barred by its pod anti-affinity/);
  });

  test('of a running pod keeps newcomers out of its domain until it is gone', () => {
    const w = world().apply(
      zones({ a: 2 }),
      resident('db', 'a-0', { stopTime: '1m', ...apart(term('web', ZONE)) }),
    );
    w.apply(gang('web', 1, app('web')), gang('other', 1, app('other'))).advance();
    expect(w.bound()).toEqual(['db', 'other-0']);
    expect(w.waitOf('web').message).toContain("2 nodes barred by another pod's anti-affinity");
    expect(w.delete(Pods, 'db').advance('30s').bound('web')).toEqual([]);
    expect(w.advance('1m').bound('web')).toEqual(['web-0']);
  });

  test('ends when the other pod is relabelled', () => {
    const w = world().apply(
      nodes(1),
      resident('db', 'node-0', app('db')),
      gang('a', 1, apart(term('db', HOST))),
    );
    expect(w.advance().bound('a')).toEqual([]);
    expect(
      w
        .patch(Pods, 'db', { metadata: app('old') })
        .advance()
        .bound('a'),
    ).toEqual(['a-0']);
  });

  test('does not bar a node without the label', () => {
    const w = world().apply(nodes(1), gang('a', 2, { ...app('a'), ...apart(term('a', ZONE)) }));
    expect(w.advance().phase('a')).toBe('Running');
  });

  test.each([
    ['its own namespace by default', {}, true],
    ['listed namespaces', { namespaces: ['team'] }, false],
    ['selected namespaces', { namespaceSelector: { matchLabels: { tier: 'gold' } } }, false],
    ['no namespace that is not selected', { namespaceSelector: { matchLabels: { tier: 'tin' } } }, true],
    ['all namespaces under an empty selector', { namespaceSelector: {} }, false],
    ['pods of the same revision', { namespaces: ['team'], matchLabelKeys: ['rev'] }, true],
    ['pods of other revisions', { namespaces: ['team'], mismatchLabelKeys: ['rev'] }, false],
    ['any pod, for a key that it lacks', { namespaces: ['team'], matchLabelKeys: ['absent'] }, false],
    ['no pod without a selector', { namespaceSelector: {}, labelSelector: undefined }, true],
  ])('looks at %s', (_, more, placed) => {
    const w = world().apply(nodes(1), namespace('team', { tier: 'gold' }));
    w.apply(resident('db', 'node-0', { namespace: 'team', ...app('db', { rev: '1' }) }));
    w.apply(gang('a', 1, { ...app('a', { rev: '2' }), ...apart(term('db', HOST, more)) })).advance();
    expect(w.phase('a') === 'Running').toBe(placed);
  });

  test("follows a change of a namespace's labels", () => {
    const gold = { namespaceSelector: { matchLabels: { tier: 'gold' } } };
    const w = world().apply(nodes(1), namespace('team', { tier: 'gold' }));
    w.apply(
      resident('db', 'node-0', { namespace: 'team', ...app('db') }),
      gang('a', 1, apart(term('db', HOST, gold))),
    );
    expect(w.advance().bound('a')).toEqual([]);
    w.patch(Namespaces, 'team', { metadata: { labels: { tier: 'tin' } } });
    expect(w.advance().bound('a')).toEqual(['a-0']);
  });

  test('can be turned off', () => {
    const w = world({ config: configWith({ predicates: { 'predicate.PodAffinityEnable': false } }) });
    w.apply(nodes(1), gang('a', 2, { ...app('a'), ...apart(term('a', HOST)) }));
    expect(w.advance().phase('a')).toBe('Running');
  });
});

describe('affinity', () => {
  test('waits for the pod that it needs, then joins it', () => {
    const w = world()
      .apply(zones({ a: 1, b: 1 }), gang('web', 1, near(term('db', ZONE))))
      .advance();
    expect(w.waitOf('web').message).toContain('2 nodes away from the pods of its affinity');
    expect(
      w
        .apply(resident('db', 'b-0', app('db')))
        .advance()
        .nodeOf('web-0'),
    ).toBe('b-0');
  });

  test('needs one pod that meets all its terms', () => {
    const fast = { labelSelector: { matchLabels: { disk: 'fast' } }, topologyKey: ZONE };
    const w = world().apply(zones({ a: 1, b: 1 }), resident('db', 'a-0', app('db')));
    w.apply(
      resident('cache', 'a-0', { labels: { disk: 'fast' } }),
      gang('web', 1, near(term('db', ZONE), fast)),
    );
    expect(w.advance().bound('web')).toEqual([]);
    w.apply(resident('both', 'b-0', app('db', { disk: 'fast' })));
    expect(w.advance().nodeOf('web-0')).toBe('b-0');
  });

  test('lets the first pod of a group start, on a node with the label', () => {
    const w = world()
      .apply(node('a-unzoned'), gang('g', 2, { ...app('g'), ...near(term('g', ZONE)) }))
      .advance();
    expect(w.waitOf('g')).toMatchObject({ reason: 'NoNodeFits', message: expect.stringContaining(ZONE) });
    w.apply(zones({ b: 1, c: 1 })).advance();
    expect([zoneOf(w, 'g-0'), zoneOf(w, 'g-1')]).toEqual(['b', 'b']);
  });
});

describe('a gang whose members need each other', () => {
  const together = { cpu: 8, ...app('g'), ...near(term('g', ZONE)) };

  test('tries the next domain when the first is too small', () => {
    const w = world()
      .apply(zones({ a: 2, b: 1, c: 3 }), gang('g', 3, together))
      .advance();
    expect(w.bound().map((name) => zoneOf(w, name))).toEqual(['c', 'c', 'c']);
  });

  test('finds the one node of many that holds it', () => {
    const w = world().apply(nodes(200, { cpu: 64, pods: 2 }), node('small', { cpu: 4 }));
    w.apply(gang('g', 3, { cpu: 1, ...app('g'), ...near(term('g', HOST)) })).advance();
    expect(w.bound().map((name) => w.nodeOf(name))).toEqual(['small', 'small', 'small']);
  });

  test('looks past a hundred roomier zones that have too few nodes', () => {
    const sizes = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`big-${index}`, 2]));
    const affinity = { ...together.affinity, ...apart(term('g', HOST)).affinity };
    const w = world().apply(zones(sizes, { cpu: 64 }), zones({ small: 3 }));
    w.apply(gang('g', 3, { ...together, affinity })).advance();
    expect(w.bound().map((name) => zoneOf(w, name))).toEqual(['small', 'small', 'small']);
  });

  test('waits whole while no domain holds it', () => {
    const w = world().apply(zones({ a: 2, b: 3 }), resident('x', 'b-0', { cpu: 1 }), gang('g', 3, together));
    expect(w.advance().bound('g')).toEqual([]);
    expect(w.finish('x').advance().bound('g')).toHaveLength(3);
  });

  test('leaves a member without affinity free to go elsewhere', () => {
    const w = world().apply(zones({ a: 1, b: 2 }), podGroup('g', { minMember: 3 }));
    w.apply([0, 1].map((index) => pod(`g-${index}`, { group: 'g', ...together })));
    w.apply(pod('launcher-9', { group: 'g', cpu: 8 })).advance();
    expect(w.bound().map((name) => zoneOf(w, name))).toEqual(['b', 'b', 'a']);
  });

  test('places a chain of leaders before their followers, where all have room', () => {
    const member = (name, leader) =>
      pod(name, { group: 'g', cpu: 8, ...app(name), ...(leader && near(term(leader, ZONE))) });
    const w = world().apply(zones({ a: 1, b: 3 }), podGroup('g', { minMember: 3 }));
    w.apply(member('first', 'second'), member('second', 'third'), member('third')).advance();
    expect(w.bound().map((name) => zoneOf(w, name))).toEqual(['b', 'b', 'b']);
  });
});

describe('preferences', () => {
  const likes = (kind, name, key = HOST) => ({ affinity: { [kind]: preferred(term(name, key)) } });

  test.each([
    ['its own affinity', app('db'), likes('podAffinity', 'db')],
    ["a running pod's preferred affinity", likes('podAffinity', 'web'), app('web')],
    ["a running pod's required affinity", near(term('web', HOST)), app('web')],
  ])('%s draws a pod to a fuller node', (_, running, newcomer) => {
    const w = world().apply(nodes(2), resident('db', 'node-1', { cpu: 4, ...running }));
    expect(
      w
        .apply(gang('web', 1, { cpu: 1, ...newcomer }))
        .advance()
        .nodeOf('web-0'),
    ).toBe('node-1');
  });

  test.each([
    ['its own', app('db'), likes('podAntiAffinity', 'db')],
    ["a running pod's", likes('podAntiAffinity', 'web'), app('web')],
  ])('%s anti-affinity sends a pod to a fuller node, while that has room', (_, running, newcomer) => {
    const w = world().apply(nodes(2), resident('db', 'node-0', running), resident('x', 'node-1', { cpu: 5 }));
    w.apply(gang('web', 2, { cpu: 2, ...newcomer })).advance();
    expect([w.nodeOf('web-0'), w.nodeOf('web-1')]).toEqual(['node-1', 'node-0']);
  });

  test('one pod more still counts when every domain has many', () => {
    const w = world().apply(zones({ a: 1, b: 1 }), resident('x', 'b-0', { cpu: 4 }));
    for (let i = 0; i < 81; i++) w.apply(resident(`db-${i}`, i % 2 ? 'b-0' : 'a-0', app('db')));
    expect(
      w
        .apply(gang('web', 1, likes('podAntiAffinity', 'db', ZONE)))
        .advance()
        .nodeOf('web-0'),
    ).toBe('b-0');
  });
});
