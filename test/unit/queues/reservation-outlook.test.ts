/** A reservation keeps no more idle than it must. */
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { gang, nodes, pod, queue } from '../../support/objects.ts';
import { apart, app, near, resident, term, ZONE, zones } from '../../support/peers.ts';
import { recommended } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

const reserved = (w, name) => w.get(PodGroups, name).metadata.annotations['scheduler.rota.sh/reserved-nodes'];
const on = (node, options) => ({ nodeSelector: { 'kubernetes.io/hostname': node }, ...options });
const lasting = (minutes) => ({ runTime: `${minutes}m`, activeDeadlineSeconds: 60 * minutes });

test('it moves to the node on which fewer pods are left, and frees the other', () => {
  const w = world({ config: recommended() }).apply(nodes(2));
  w.apply(gang('two', 2, on('node-0', { cpu: 3 })), gang('three', 3, on('node-1', { cpu: 2 }))).advance();
  w.apply(gang('big', 1, { cpu: 8 })).advance('11m');
  w.apply(gang('small', 1, on('node-0', { cpu: 2 }))).advance();
  expect([reserved(w, 'big'), w.bound('small')]).toEqual(['node-0', []]);
  w.finish('three-0').finish('three-1').advance();
  expect([reserved(w, 'big'), w.bound('small')]).toEqual(['node-1', ['small-0']]);
});

test('a job that ends before the quota comes back may use what is free of it', () => {
  const w = world({ config: recommended() }).apply(nodes(4), queue('a', { capability: { cpu: 10 } }));
  w.apply(gang('old', 1, { cpu: 6, queue: 'a', ...lasting(60) })).advance();
  w.apply(gang('big', 1, { cpu: 8, queue: 'a' })).advance('11m');
  w.apply(gang('long', 1, { cpu: 4, queue: 'a', ...lasting(55) })).advance();
  w.apply(gang('short', 1, { cpu: 4, queue: 'a', ...lasting(45) })).advance();
  expect(w.bound()).toEqual(['old-0', 'short-0']);
  expect(w.advance('50m').bound()).toEqual(['big-0']);
});

test('a job of any length may use the quota that the holder will not need', () => {
  const w = world({ config: recommended() }).apply(nodes(4), queue('a', { capability: { cpu: 10 } }));
  w.apply(gang('old', 1, { cpu: 6, queue: 'a', ...lasting(60) })).advance();
  w.apply(gang('big', 1, { cpu: 8, queue: 'a' })).advance('11m');
  w.apply(gang('endless', 1, { cpu: 2, queue: 'a' })).advance();
  expect(w.bound()).toEqual(['old-0', 'endless-0']);
  expect(w.advance('50m').bound()).toEqual(['big-0', 'endless-0']);
});

test('a short job uses what the holder lends, once a stuck job has handed back the rest', () => {
  const w = world({ config: recommended() }).apply(nodes(4), queue('a', { capability: { cpu: 10 } }));
  w.apply(gang('old', 1, on('node-0', { cpu: 6, queue: 'a', ...lasting(60) }))).advance();
  w.apply(gang('big', 1, { cpu: 8, queue: 'a' })).advance('11m');
  w.apply(gang('stuck', 1, on('node-0', { cpu: 4, queue: 'a', ...lasting(20) }))).advance();
  expect(w.phase('stuck')).toBe('Inqueue');
  w.apply(gang('short', 1, { cpu: 4, queue: 'a', ...lasting(20) })).advance();
  expect([w.phase('stuck'), w.bound('short')]).toEqual(['Pending', ['short-0']]);
});

test('it spares the nodes that other jobs are confined to', () => {
  const size = { cpu: 64, gpu: 8 };
  const w = world({ config: recommended() });
  w.apply(nodes(1, { ...size, prefix: 'fast', labels: { pool: 'fast' } }), nodes(3, size));
  w.apply(gang('pinned', 1, { gpu: 8, nodeSelector: { pool: 'fast' }, ...lasting(50) })).advance();
  w.apply(gang('plain', 3, { gpu: 8, ...lasting(60) })).advance();
  w.apply(gang('big', 1, { gpu: 8, group: { minResources: undefined } })).advance('11m');
  expect(reserved(w, 'big')).toBe('node-0');
});

test('a job whose quota a junior holds still gets the room that falls free', () => {
  const w = world({ config: recommended() }).apply(nodes(2), queue('a', { capability: { cpu: 10 } }));
  w.apply(gang('own', 1, on('node-0', { cpu: 4, queue: 'a' })), gang('other', 1, on('node-0', { cpu: 4 })));
  w.advance()
    .apply(gang('senior', 1, on('node-0', { cpu: 7, queue: 'a' })))
    .advance();
  w.apply(gang('junior', 1, on('node-0', { cpu: 5, queue: 'a' }))).advance();
  expect([w.phase('senior'), w.phase('junior')]).toEqual(['Pending', 'Inqueue']);
  expect(w.finish('own-0').finish('other-0').advance().bound()).toEqual(['senior-0']);
});

test("it moves at once when another scheduler's pod takes its room", () => {
  const w = world({ config: recommended() })
    .apply(nodes(2), gang('old', 2, { cpu: 5 }))
    .advance();
  w.apply(gang('big', 1, { cpu: 8 })).advance('11m');
  expect(reserved(w, 'big')).toBe('node-0');
  w.apply(pod('foreign', { cpu: 1, nodeName: 'node-0', schedulerName: 'default-scheduler' })).advance();
  expect(reserved(w, 'big')).toBe('node-1');
});

test.each([
  ['repels it', app('big'), apart(term('big', ZONE))],
  ['it avoids', apart(term('foreign', ZONE)), app('foreign')],
])("it leaves a zone when another scheduler's pod that %s comes to another node there", (_, own, theirs) => {
  const w = world({ config: recommended() }).apply(zones({ a: 2, b: 1 }), gang('old', 3, { cpu: 5 }));
  w.advance()
    .apply(gang('big', 1, { cpu: 8, ...own }))
    .advance('11m');
  expect(reserved(w, 'big')).toBe('a-0');
  w.apply(resident('foreign', 'a-1', { cpu: 1, ...theirs })).advance();
  expect(reserved(w, 'big')).toBe('b-0');
});

test("it leaves a zone when another scheduler's pod that it must be near goes", () => {
  const w = world({ config: recommended() }).apply(zones({ a: 2, b: 2 }), gang('old', 4, { cpu: 5 }));
  const caches = ['a-1', 'b-1'].map((node) => resident(node, node, { cpu: 1, ...app('cache') }));
  w.apply(caches).advance();
  w.apply(gang('big', 1, { cpu: 8, ...near(term('cache', ZONE)) })).advance('11m');
  expect(reserved(w, 'big')).toBe('a-0');
  w.delete(Pods, 'a-1').advance('1m');
  expect(reserved(w, 'big')).toBe('b-0');
});
