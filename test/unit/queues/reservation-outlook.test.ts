/** A reservation keeps no more idle than it must. */
import { expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { gang, nodes, queue } from '../../support/objects.ts';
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
