/** Affinity, anti-affinity and spread across a zone, together with eviction, reservation and feasibility. */
import { describe, expect, test } from 'vitest';
import { PREEMPTABLE } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { apart, app, HOST, near, resident, spread, term, ZONE, zones } from '../../support/peers.ts';
import { networkWorld, RACK, training } from '../../support/topology.ts';
import { recommended } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

const reserved = (w, name) =>
  w.get(PodGroups, name).metadata.annotations?.['scheduler.rota.sh/reserved-nodes'];
const on = (name) => ({ nodeSelector: { [HOST]: name } });
const fifo = queue('line', { dequeueStrategy: 'fifo' });

describe.each([
  ['its own', apart(term('noisy', ZONE)), app('noisy')],
  ['their', app('quiet'), apart(term('quiet', ZONE))],
])('pods on several nodes keep a job out of a zone, by %s anti-affinity', (_, own, theirs) => {
  const crowded = (w, second) =>
    w
      .apply(zones({ a: 3 }), low('bystander', 1, { cpu: 1, ...on('a-0') }))
      .apply(low('first', 1, { cpu: 1, ...on('a-1'), ...theirs }))
      .apply(low('second', 1, { cpu: 1, ...on('a-2'), ...theirs, ...second }))
      .advance();

  test('it preempts those and no other', () => {
    const w = crowded(evictingWorld()).apply(high('job', 1, { cpu: 1, ...own }));
    expect(w.advance('1m').evicted.toSorted()).toEqual(['first-0', 'second-0']);
    expect(w.bound('job')).toEqual(['job-0']);
  });

  test('it preempts none if one is protected', () => {
    const w = crowded(evictingWorld(), { annotations: { [PREEMPTABLE]: 'false' } });
    expect(w.apply(high('job', 1, { cpu: 1, ...own })).advance('1m').evicted).toEqual([]);
  });

  test('its reserved room is lent to a job that ends before they do', () => {
    const hours = (count) => ({ activeDeadlineSeconds: 3600 * count });
    const w = world({ config: recommended() }).apply(zones({ a: 2 }));
    w.apply(gang('first', 1, { cpu: 1, ...hours(3), ...on('a-1'), ...theirs })).advance();
    w.apply(gang('job', 1, { cpu: 8, ...on('a-0'), ...own })).advance('11m');
    const filler = (name, count) => gang(name, 1, { cpu: 4, ...hours(count), ...on('a-0') });
    expect(w.apply(filler('long', 4), filler('short', 1)).advance().bound()).toEqual(['first-0', 'short-0']);
  });

  test("its reservation moves if another scheduler's pod comes to repel it", () => {
    const w = world({ config: recommended() }).apply(zones({ a: 2, b: 1 }), gang('old', 3, { cpu: 5 }));
    w.advance().apply(gang('job', 1, { cpu: 8, ...own }));
    expect(reserved(w.advance('11m'), 'job')).toBe('a-0');
    expect(reserved(w.apply(resident('agent', 'a-1', { cpu: 1, ...theirs })).advance(), 'job')).toBe('b-0');
  });

  test('a stream of such pods does not starve it', () => {
    const w = world({ config: recommended() }).apply(zones({ a: 2 }));
    const round = (index) =>
      w
        .apply(gang(`n${index}`, 2, { cpu: 1, runTime: '8m', ...theirs, ...on(`a-${index % 2}`) }))
        .advance('3m');
    round(0).apply(gang('job', 1, { cpu: 1, runTime: '1h', ...own }));
    for (let index = 1; index < 8; index++) round(index);
    expect(w.bound('job')).toEqual(['job-0']);
  });
});

describe('a job that must be near the pod of another', () => {
  const follower = (options) => ({ cpu: 4, ...near(term('cache', HOST)), ...options });

  test('holds up nobody while there is none, not even that other job', () => {
    const w = world({ config: recommended() }).apply(nodes(2), fifo);
    w.apply(gang('follower', 1, follower({ queue: 'line' }))).advance();
    w.apply(gang('cache', 1, { cpu: 1, queue: 'line', ...app('cache') })).advance();
    expect(w.bound()).toEqual(['follower-0', 'cache-0']);
  });

  test('holds up nobody if that pod is on a node that is too small', () => {
    const w = world({ config: recommended() }).apply(nodes(1), node('small', { cpu: 2 }), fifo);
    w.apply(gang('cache', 1, { cpu: 1, ...app('cache'), ...on('small') })).advance();
    w.apply(gang('follower', 1, follower({ queue: 'line' }))).advance();
    expect(
      w
        .apply(gang('next', 1, { cpu: 1, queue: 'line' }))
        .advance()
        .bound('next'),
    ).toEqual(['next-0']);
  });

  test('loses its reservation when that pod ends', () => {
    const w = world({ config: recommended() }).apply(nodes(1));
    w.apply(gang('cache', 1, { cpu: 1, ...app('cache') }), gang('other', 1, { cpu: 6 })).advance();
    w.apply(gang('follower', 1, follower())).advance('11m');
    expect(reserved(w, 'follower')).toBe('node-0');
    expect(reserved(w.finish('cache-0').advance(), 'follower')).toBeUndefined();
  });

  test('preempts beside that pod, though it is the cheapest victim', () => {
    const w = evictingWorld()
      .apply(nodes(1), low('other', 2, { cpu: 3 }))
      .advance('1m');
    w.apply(low('cache', 1, { cpu: 2, ...app('cache') })).advance();
    expect(
      w
        .apply(high('follower', 1, follower()))
        .advance('1m')
        .bound(),
    ).toEqual(['cache-0', 'follower-0']);
  });

  test('preempts where its real victim is cheapest', () => {
    const half = (name, more) => ({ cpu: 4, ...on(name), ...more });
    const w = evictingWorld().apply(nodes(2));
    w.apply(high('cache-b', 1, half('node-1', app('cache'))), low('cheap', 1, half('node-1'))).advance('1m');
    w.apply(
      low('cache-a', 1, half('node-0', app('cache'))),
      gang('dear', 1, half('node-0', { priorityClassName: 'mid' })),
    );
    expect(
      w
        .advance()
        .apply(high('follower', 1, follower()))
        .advance('5s').evicted,
    ).toEqual(['cheap-0']);
  });

  test('reserves where the room beside such a pod drains first', () => {
    const half = (name, hours, more) => ({
      cpu: 4,
      ...on(name),
      activeDeadlineSeconds: 3600 * hours,
      ...more,
    });
    const w = world({ config: recommended() }).apply(nodes(2));
    w.apply(gang('cache-a', 1, half('node-0', 1, app('cache'))), gang('slow', 1, half('node-0', 10)));
    w.apply(
      gang('cache-b', 1, half('node-1', 20, app('cache'))),
      gang('fast', 1, half('node-1', 2)),
    ).advance();
    expect(reserved(w.apply(gang('follower', 1, follower())).advance('11m'), 'follower')).toBe('node-1');
  });

  test('reserves beside the smaller of two such pods', () => {
    const w = world({ config: recommended() }).apply(nodes(1), gang('big', 1, { cpu: 6, ...app('cache') }));
    w.advance('1m')
      .apply(gang('small', 1, { cpu: 1, ...app('cache') }))
      .advance();
    expect(reserved(w.apply(gang('follower', 1, follower())).advance('11m'), 'follower')).toBe('node-0');
  });

  test('preempts one such pod if another stays', () => {
    const w = evictingWorld().apply(nodes(1), high('big', 1, { cpu: 4, ...app('cache') }));
    w.apply(low('small', 1, { cpu: 3, ...app('cache') })).advance();
    expect(
      w
        .apply(high('follower', 1, follower()))
        .advance('1m')
        .bound(),
    ).toEqual(['big-0', 'follower-0']);
  });

  test("spares that pod's gang, though it is the cheapest victim", () => {
    const w = evictingWorld().apply(nodes(1), gang('other', 1, { cpu: 4, priorityClassName: 'mid' }));
    w.apply(podGroup('pair', { minMember: 2, priorityClassName: 'low' }));
    w.apply(pod('cache', { group: 'pair', cpu: 1, ...app('cache') }), pod('mate', { group: 'pair', cpu: 3 }));
    w.advance().apply(high('follower', 1, follower({ cpu: 3 })));
    expect([w.advance('1m').evicted[0], w.bound('follower')]).toEqual(['other-0', ['follower-0']]);
  });

  test('keeps that pod from a second preemptor while it waits for victims', () => {
    const w = evictingWorld().apply(nodes(1), low('other', 1, { cpu: 4, stopTime: '25s' }));
    w.apply(
      low('cache', 1, { cpu: 2, ...app('cache') }),
      gang('third', 1, { cpu: 2, priorityClassName: 'mid' }),
    );
    w.advance()
      .apply(high('follower', 1, follower()))
      .advance();
    expect(w.apply(high('second', 1, { cpu: 2 })).advance('10s').evicted).toEqual(['other-0', 'third-0']);
    expect(w.advance('20s').bound()).toEqual(expect.arrayContaining(['follower-0', 'second-0']));
  });
});

describe('a gang that is spread over zones', () => {
  const even = (size) =>
    gang('even', size, { cpu: 2, queue: 'line', ...app('even'), ...spread('even', ZONE) });
  const cluster = () =>
    world({ config: recommended() }).apply(zones({ a: 2 }), zones({ b: 1 }, { cpu: 2 }), fifo);

  test('holds up nobody if one zone is too small for its part', () => {
    const w = cluster().apply(even(4)).advance();
    expect(
      w
        .apply(gang('next', 1, { cpu: 1, queue: 'line' }))
        .advance()
        .bound(),
    ).toEqual(['next-0']);
  });

  test.each([
    [2, ['even-0', 'even-1', 'next-0']],
    [3, ['next-0']],
  ])('or over hosts, and bound to a rack of two, holds up nobody with %i pods', (size, bound) => {
    const options = { gpu: 1, queue: 'line', ...app('even'), ...spread('even', HOST) };
    const w = networkWorld([[2, 2]]).apply(fifo, training('even', size, RACK, options));
    expect(
      w
        .advance()
        .apply(gang('next', 1, { cpu: 1, queue: 'line' }))
        .advance()
        .bound(),
    ).toEqual(bound);
  });

  test('gets a reservation if that zone is just large enough, and comes to rest', () => {
    const w = cluster()
      .apply(gang('old', 1, { cpu: 2, ...on('b-0') }))
      .advance();
    w.apply(even(3)).advance('11m');
    expect(reserved(w, 'even').split(',')).toContain('b-0');
    w.writes.length = 0;
    expect(w.advance('10m').writes).toEqual([]);
    expect(w.finish('old-0').advance().bound('even')).toHaveLength(3);
  });
});

describe.each([
  ['that is large', 40, () => [zones({ a: 40, b: 40 }), times(80, (i) => low(`old-${i}`, 1, { cpu: 5 }))], 8],
  [
    'that counts on the pods that run in a small zone',
    4,
    () => [
      zones({ a: 1 }),
      zones({ b: 1 }, { cpu: 2 }),
      times(3, (i) => resident(`web-${i}`, 'b-0', { cpu: '500m', ...app('web') })),
      low('old', 1, { cpu: 4 }),
    ],
    2,
  ],
  [
    'whose spread counts its victims',
    20,
    () => [zones({ a: 20, b: 20 }), times(40, (i) => low(`old-${i}`, 1, { cpu: 5, ...app('web') }))],
    8,
  ],
])('a spread gang %s', (_, size, objects, cpu) => {
  const waiting = (w) =>
    w
      .apply(objects())
      .advance()
      .apply(high('job', size, { cpu, ...app('web'), ...spread('web', ZONE) }));

  test('gets a reservation', () => {
    const w = waiting(evictingWorld({}, undefined, { config: recommended() }));
    expect(reserved(w.advance('11m'), 'job')).toBeDefined();
  });

  test('preempts', () => expect(waiting(evictingWorld()).advance('1m').bound('job')).toHaveLength(size));
});
