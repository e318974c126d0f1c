import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { nodes, pod, podGroup } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const member = (name) => pod(name, { group: 'j', role: name.split('-')[0], cpu: 1 });

function start(
  marks,
  counts,
  { cpu = 8, config = configWith({ 'task-topology': { 'task-topology.weight': 10 } }), minMember } = {},
) {
  const annotations = Object.fromEntries(
    Object.entries(marks).map(([key, value]) => [`volcano.sh/task-topology-${key}`, value]),
  );
  const pods = Object.entries(counts).flatMap(([role, count]) =>
    Array.from({ length: count }, (_, i) => member(`${role}-${i}`)),
  );
  return world({ config })
    .apply(nodes(4, { cpu }), podGroup('j', { minMember: minMember ?? pods.length, annotations }), pods)
    .advance();
}

/** The roles on each node that has any. */
function layout(w) {
  const on = (index) => w.bound().filter((name) => w.nodeOf(name) === `node-${index}`);
  return [0, 1, 2, 3]
    .map((index) =>
      on(index)
        .map((name) => name.split('-')[0])
        .sort()
        .join(' '),
    )
    .filter(Boolean)
    .sort();
}

test('without annotations the pods spread, and with affinity they share a node', () => {
  expect(layout(start({}, { ps: 1, w: 2 }))).toEqual(['ps', 'w', 'w']);
  expect(layout(start({ affinity: ' ps, w ' }, { ps: 1, w: 2 }))).toEqual(['ps w w']);
});

test('servers that repel each other each get a like number of workers, also where the config packs', () => {
  const marks = { affinity: 'ps,w', 'anti-affinity': 'ps' };
  const config = recommended();
  config.tiers[1].plugins.push({ name: 'task-topology', arguments: { 'task-topology.weight': 10 } });
  for (const options of [{}, { config }])
    expect(layout(start(marks, { w: 4, ps: 2 }, options))).toEqual(['ps w w', 'ps w w']);
});

test('it is only a preference', () => {
  expect(layout(start({ affinity: 'w' }, { w: 4 }, { cpu: 3 }))).toEqual(['w', 'w w w']);
  expect(layout(start({ 'anti-affinity': 'w' }, { w: 5 }))).toEqual(['w', 'w', 'w', 'w w']);
});

test('a replacement returns to its bucket, after a restart too', () => {
  const w = start({ affinity: 'ps,w', 'anti-affinity': 'ps' }, { ps: 2, w: 2 }, { minMember: 1 });
  w.delete(Pods, 'ps-1').advance('1m').restart();
  expect(layout(w.apply(member('ps-1')).advance())).toEqual(['ps w', 'ps w']);
});

test('the task order decides who gets the last room', () => {
  const first = (order) =>
    layout(start({ affinity: 'a,b', 'task-order': order }, { a: 4, b: 4 }, { cpu: 1, minMember: 1 }));
  expect([first('a,b'), first('b,a')]).toEqual([
    ['a', 'a', 'a', 'a'],
    ['b', 'b', 'b', 'b'],
  ]);
});

test('a task that no pod has is reported once, and the rest holds', () => {
  const w = start({ affinity: 'ps,w;ps,chef' }, { ps: 1, w: 1 });
  expect(layout(w)).toEqual(['ps w']);
  expect(w.events.filter(({ message }) => message.includes('"chef"'))).toHaveLength(1);
});
