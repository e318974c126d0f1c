/** The guarantee of a parent, under `proportion`. */
import { expect, test } from 'vitest';
import { Queues } from '../../../pkg/api/scheduling.ts';
import { evictingWorld, times } from '../../support/eviction.ts';
import { gang, nodes, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';

const plain = () => evictingWorld({}, undefined, { config: recommended() }).apply(queue('q'));
const evicting = (options = {}) =>
  evictingWorld({}, undefined, { config: recommended('preempt', 'reclaim'), ...options }).apply(queue('q'));
const team = (w) => w.apply(nodes(2), queue('team'), queue('a', { parent: 'team' }), queue('x'), queue('y'));
const guarantee = (w) => w.patch(Queues, 'team', { spec: { guarantee: { resource: { cpu: '12' } } } });
const jobs = (name, count) => times(count, (i) => gang(`${name}${i}`, 1, { cpu: 1, queue: name }));

test("the only child of a parent can use the parent's guarantee", () => {
  const w = guarantee(team(plain())).apply(jobs('x', 4), jobs('y', 4), jobs('a', 12)).advance('1h');
  expect(w.bound('a').length).toBe(12);
});

test("reclaim restores a parent's guarantee", () => {
  const w = team(evicting()).apply(jobs('x', 8), jobs('y', 8)).advance();
  expect(guarantee(w).apply(jobs('a', 12)).advance('1h').bound('a').length).toBe(12);
});

test('its children share it by weight, and a child keeps its own', () => {
  const w = guarantee(team(plain())).apply(
    queue('b', { parent: 'team', weight: 3 }),
    queue('c', { parent: 'team', guarantee: { cpu: 4 } }),
  );
  w.apply(['x', 'y', 'a', 'b', 'c'].map((name) => jobs(name, 12))).advance();
  expect(['a', 'b', 'c', 'x', 'y'].map((name) => w.bound(name).length)).toEqual([2, 6, 4, 2, 2]);
});

test('what it leaves idle is in no share of the others', () => {
  const w = guarantee(team(evicting())).apply(jobs('x', 8)).advance();
  w.apply(jobs('y', 8)).advance('1m');
  expect([w.bound('x').length, w.bound('y').length]).toEqual([2, 2]);
});

test('a parent with jobs of its own divides it with its child', () => {
  const w = guarantee(team(plain()))
    .apply(['a', 'team', 'x'].map((name) => jobs(name, 12)))
    .advance();
  expect(['a', 'team', 'x'].map((name) => w.bound(name).length)).toEqual([6, 6, 4]);
});
