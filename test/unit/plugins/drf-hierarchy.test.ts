import { expect, test } from 'vitest';
import { node, queue } from '../../support/objects.ts';
import { running, singles } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

const under = (path, weights) =>
  queue(path.split('/').at(-1), {
    annotations: { 'volcano.sh/hierarchy': path, 'volcano.sh/hierarchy-weights': weights },
  });
const backlog = (name, count, size) => singles(name, count, { queue: name, ...size });

function start(size, ...objects) {
  const config = configWith({ proportion: false, overcommit: false }, 'enqueue, allocate, reclaim');
  config.tiers[1].plugins[0].enableHierarchy = true;
  return world({ config }).apply(node('n', size), objects);
}

const TREE = [under('root/sci', '1/1'), under('root/eng/dev', '1/1/1'), under('eng/prod', '1/4')];

test('each level is shared by weight', () => {
  const w = start(
    { cpu: 20 },
    TREE,
    ['sci', 'dev', 'prod'].map((name) => backlog(name, 20)),
  ).advance();
  expect(running(w, 'sci', 'dev', 'prod')).toEqual([10, 2, 8]);
  expect(w.events.filter(({ reason }) => reason === 'Evict')).toEqual([]);
});

test('a branch gets no more for having many queues', () => {
  const many = Array.from({ length: 30 }, (_, index) => `q${index}`);
  const queues = [under('root/solo', '1/1'), many.map((name) => under(`root/many/${name}`, '1/1/1'))];
  const w = start(
    { cpu: 60 },
    queues,
    backlog('solo', 60),
    many.map((name) => backlog(name, 2)),
  ).advance();
  expect(running(w, 'solo')).toEqual([30]);
  expect(w.events.filter(({ reason }) => reason === 'Evict')).toEqual([]);
});

test('a sibling that has all the GPUs does not cost a queue its cores', () => {
  const queues = [
    under('root/left', '1/1'),
    under('root/right/cores', '1/1/1'),
    under('root/right/cards', '1/1/1'),
  ];
  const w = start(
    { cpu: 10, gpu: 10 },
    queues,
    backlog('left', 10),
    backlog('cores', 10),
    backlog('cards', 10, { cpu: undefined, gpu: 1 }),
  );
  expect(running(w.advance(), 'left', 'cores', 'cards')).toEqual([5, 5, 10]);
});

test('reclaim restores the shares, and then rests', () => {
  const w = start({ cpu: 20 }, TREE, backlog('dev', 20)).advance();
  expect(running(w.apply(backlog('sci', 20)).advance('1m'), 'sci', 'dev')).toEqual([10, 10]);
  expect(running(w.apply(backlog('prod', 20)).advance('1m'), 'sci', 'dev', 'prod')).toEqual([10, 2, 8]);
  expect(w.advance('1h').events.filter(({ reason }) => reason === 'Evict')).toHaveLength(18);
});

test.each([
  ['1/2', 'has 3 names, but volcano.sh/hierarchy-weights has 2 weights'],
  ['1/0/x', 'must be positive numbers'],
])('a queue with the weights %s is told so, and counts as one without any', (weights, message) => {
  const w = start({ cpu: 12 }, under('root/a/bad', weights), queue('plain'), under('root/good', '1/2'));
  w.apply(['bad', 'plain', 'good'].map((name) => backlog(name, 12))).advance();
  expect(running(w, 'bad', 'plain', 'good')).toEqual([3, 3, 6]);
  expect(w.events.filter(({ kind }) => kind === 'Queue')).toMatchObject([
    { name: 'bad', message: expect.stringContaining(message) },
  ]);
});
