import { expect, test } from 'vitest';
import { gang, node, priorityClass } from '../../support/objects.ts';
import { metric } from '../../support/policies.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const metrics = { type: 'prometheus_adaptor' };

function start(args = {}, flags = {}) {
  const config = { ...configWith({ nodeorder: false, usage: args }), metrics };
  Object.assign(config.tiers[1].plugins.at(-1), flags);
  return world({ config }).apply(node('a'), node('b'));
}

function startRecommended(...actions) {
  const config = { ...recommended(...actions), metrics };
  config.tiers[1].plugins.push({ name: 'usage' });
  return world({ config }).apply(node('a'), priorityClass('high', 1));
}

const nodesOf = (w, job) =>
  w
    .bound(job)
    .map((name) => w.nodeOf(name))
    .join('');

test.each([
  ['the lower load', {}, { a: [0.5, 0.5], b: [0.6, 0.1] }, 'b'],
  ['the lower weighted load', { 'memory.weight': 0 }, { a: [0.6, 0.1], b: [0.5, 0.5] }, 'b'],
  ['a busy node before one without a measurement', {}, { b: [0.8, 0.8] }, 'b'],
  ['one without a measurement before an overloaded one', {}, { a: [0, 0.81] }, 'b'],
  ['a node under its own thresholds', { thresholds: { CPU: '30' } }, { a: [0.4, 0], b: [0.3, 0.7] }, 'b'],
])('a pod takes %s', (_, args, loads, expected) => {
  expect(
    nodesOf(
      start(args)
        .measure(loads)
        .apply(gang('j', 1, { cpu: 1 }))
        .advance(),
      'j',
    ),
  ).toBe(expected);
});

test('a job waits, at no cost, until the load falls or is no longer known', () => {
  for (const later of [{ a: [0.9, 0], b: [0.5, 0] }, { a: [0.9, 0] }]) {
    const w = start()
      .measure({ a: [0.9, 0], b: [0.9, 0] })
      .apply(gang('j', 1, { cpu: 1 }))
      .advance();
    expect(w.waitOf('j').message).toContain('2 nodes with a measured load above 80% cpu or 80% memory');
    expect(metric(w, 'rota_usage_nodes', { state: 'overloaded' })).toBe(2);
    const searches = () => w.scheduler.engine.placement.cached + w.scheduler.engine.placement.scanned;
    const before = searches();
    w.measure({ a: [0.95, 0], b: [0.85, 0] }).advance();
    expect(searches()).toBe(before);
    expect(nodesOf(w.measure(later).advance(), 'j')).toBe('b');
  }
});

test('with enablePredicate: false it only scores', () => {
  const w = start({}, { enablePredicate: false }).measure({ a: [1, 1], b: [0.9, 0.9] });
  expect(nodesOf(w.apply(gang('j', 1, { cpu: 1 })).advance(), 'j')).toBe('b');
});

test('new pods count by estimate until a measurement covers them', () => {
  const loads = { a: [0, 0], b: [0.2, 0] };
  const w = start()
    .measure(loads)
    .apply(gang('j', 4, { cpu: 1 }))
    .advance();
  // Each adds 0.7 of 8 cores and 200Mi of 32Gi.
  expect(nodesOf(w, 'j')).toBe('aaab');
  w.advance('20s').measure({ a: [0.03, 0], b: [0.2, 0] });
  expect(nodesOf(w.apply(gang('k', 1, { cpu: 1 })).advance(), 'k')).toBe('b');
  expect(
    nodesOf(
      w
        .advance('1m')
        .measure(loads)
        .apply(gang('l', 1, { cpu: 1 }))
        .advance(),
      'l',
    ),
  ).toBe('a');
});

test.each([
  [{ burst_ratio: 1 }, { container: { resources: { requests: { cpu: '1' }, limits: { cpu: '4' } } } }, 'ab'],
  [{}, { container: { resources: { requests: { cpu: '1' }, limits: { cpu: '4' } } } }, 'aa'],
  [{ be_cpu: 2000 }, { memory: '1Mi' }, 'ab'],
  [{ be_cpu: 1000 }, { memory: '1Mi' }, 'aa'],
  [{ be_cpu: 1000, risk_threshold: 0.01, risk_factor: 2 }, { memory: '1Mi' }, 'ab'],
])('the estimator %j', (estimator, size, expected) => {
  const w = start({ estimator }).measure({ a: [0, 0], b: [0.2, 0] });
  expect(nodesOf(w.apply(gang('j', 2, size)).advance(), 'j')).toBe(expected);
});

test('nothing is evicted from an overloaded node, until it has cooled', () => {
  const w = startRecommended('preempt')
    .apply(gang('low', 1, { cpu: 8 }))
    .advance();
  w.measure({ a: [0.9, 0] })
    .apply(gang('top', 1, { cpu: 8, priorityClassName: 'high' }))
    .advance('1m');
  expect(w.bound()).toEqual(['low-0']);
  expect(
    w
      .measure({ a: [0.5, 0] })
      .advance()
      .bound(),
  ).toEqual(['top-0']);
});
