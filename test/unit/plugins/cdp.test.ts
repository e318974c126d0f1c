import { expect, test } from 'vitest';
import { gang, node, priorityClass, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { world } from '../../support/world.ts';

const KEY = 'volcano.sh/cooldown-time';

function start(marks) {
  const config = recommended('preempt', 'reclaim');
  config.tiers[0].plugins.push({ name: 'cdp' });
  const w = world({ config }).apply(
    priorityClass('high', 1),
    queue('other'),
    gang('low', 1, { cpu: 8, ...marks }),
  );
  // The cooldown counts from the bind, and not from the pod's creation.
  return w.advance('1h').apply(node('a')).advance('1m');
}

test.each([
  ['preempt', { priorityClassName: 'high' }],
  ['reclaim', { queue: 'other' }],
])('%s waits for the cooldown, over a restart too', (_, options) => {
  const w = start({ labels: { [KEY]: '10m' }, annotations: { [KEY]: '1s' } });
  w.apply(gang('next', 1, { cpu: 4, ...options })).advance('4m');
  w.restart();
  expect(w.advance('4m58s').bound()).toEqual(['low-0']);
  expect(w.advance('4s').bound()).toEqual(['next-0']);
});

test('a value that cannot be read is reported at the bind, and protects nothing', () => {
  const w = start({ annotations: { [KEY]: '600' } });
  expect(w.events).toContainEqual(
    expect.objectContaining({ name: 'low-0', message: expect.stringContaining('"600" is not a duration') }),
  );
  expect(
    w
      .apply(gang('next', 1, { cpu: 4, priorityClassName: 'high' }))
      .advance()
      .bound(),
  ).toEqual(['next-0']);
});
