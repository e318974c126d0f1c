import { expect, test } from 'vitest';
import { budget, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, priorityClass } from '../../support/objects.ts';
import { networkWorld, RACK, training } from '../../support/topology.ts';

const urgent = (count, cpu) => times(count, (i) => high(`urgent-${i}`, 1, { cpu }));

test("a preemptor starts once its own victims have gone, though a peer's victims stay", () => {
  const w = evictingWorld().apply(nodes(2, { cpu: 8 }));
  w.apply(low('fast', 1, { cpu: 8, stopTime: '3s' }), low('slow', 1, { cpu: 8, stopTime: '25s' })).advance();
  const phases = () => [w.phase('urgent-0'), w.phase('urgent-1')].sort();
  w.apply(urgent(2, 8)).advance('10s');
  expect(phases()).toEqual(['Inqueue', 'Running']);
  w.advance('1m');
  expect([phases(), w.evicted.length]).toEqual([['Running', 'Running'], 2]);
});

test('the second of two alike preemptors sees that the first has spent the budget', () => {
  const labels = { app: 'db' };
  const on = (zone, name, priorityClassName, labels) =>
    gang(name, 1, { cpu: 4, priorityClassName, labels, nodeSelector: { zone } });
  const w = evictingWorld().apply(priorityClass('fair', 3), budget('db', labels, 1));
  w.apply(['a', 'b', 'c'].map((zone) => node(zone, { cpu: 8, labels: { zone } })));
  w.apply(on('a', 'db-a', 'low', labels), on('a', 'dear-a', 'mid'));
  w.apply(on('b', 'db-b', 'low', labels), on('b', 'dear-b', 'mid'));
  w.apply(on('c', 'fair', 'fair'), on('c', 'equal', 'high')).advance();
  w.apply(urgent(2, 4)).advance(0);
  expect(w.evicted.map((name) => name.split('-')[0]).sort()).toEqual(['db', 'fair']);
});

test('so does the second of two that choose among racks', () => {
  const labels = { app: 'db' };
  const on = (rack, name, priorityClassName, labels) =>
    gang(name, 1, { gpu: 4, priorityClassName, labels, nodeSelector: { rack } });
  const w = networkWorld([[1, 1, 1]]).apply(priorityClass('fair', 3), budget('db', labels, 1));
  w.apply(on('r0', 'db-a', 'low', labels), on('r0', 'dear-a', 'mid'));
  w.apply(on('r1', 'db-b', 'low', labels), on('r1', 'dear-b', 'mid'));
  w.apply(on('r2', 'fair', 'fair'), on('r2', 'equal', 'high')).advance();
  w.apply(times(2, (i) => training(`urgent-${i}`, 1, RACK, { gpu: 4, priorityClassName: 'high' }))).advance(
    0,
  );
  expect(w.evicted.map((name) => name.split('-')[0]).sort()).toEqual(['db', 'fair']);
});
