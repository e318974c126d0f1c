/** Affinity, anti-affinity and spread across a zone, together with eviction, reservation and feasibility. */
import { describe, expect, test } from 'vitest';
import { PREEMPTABLE } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, high, low } from '../../support/eviction.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { apart, app, HOST, near, spread, term, ZONE, zones } from '../../support/peers.ts';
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
