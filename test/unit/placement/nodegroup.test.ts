import { expect, test } from 'vitest';
import { Queues } from '../../../pkg/api/scheduling.ts';
import { gang, node, queue } from '../../support/objects.ts';
import { required } from '../../support/peers.ts';
import { configWith, world } from '../../support/world.ts';

const preferred = (...groups) => ({ preferredDuringSchedulingIgnoredDuringExecution: groups });
const grouped = ['a', 'b', 'c', 'd'].map((name) =>
  node(name, { labels: { 'volcano.sh/nodegroup-name': name } }),
);

function start(args, flags, ...queues) {
  const config = configWith({ nodegroup: args });
  Object.assign(config.tiers[1].plugins.at(-1), flags);
  return world({ config })
    .apply(grouped, node('none'), queues, gang('j', 5, { minMember: 1, cpu: 8, queue: 'q' }))
    .advance();
}

/** The nodes that a queue's pods fill, in order. */
const filled = (w) => w.bound().map((name) => w.nodeOf(name));

test.each([
  ['required groups only', { nodeGroupAffinity: required('b', 'c') }, ['b', 'c']],
  [
    'required, then preferred, then avoided groups',
    {
      nodeGroupAffinity: { ...required('c', 'd'), ...preferred('b', 'd') },
      nodeGroupAntiAffinity: preferred('a'),
    },
    ['d', 'c', 'b', 'a'],
  ],
  [
    'no forbidden group',
    { nodeGroupAffinity: required('a', 'b'), nodeGroupAntiAffinity: required('a') },
    ['b'],
  ],
])('a queue fills %s', (_, affinity, expected) => {
  expect(filled(start({}, {}, queue('q', { affinity })))).toEqual(expected);
});

test('enablePreferredOrder ranks the preferred groups', () => {
  const q = queue('q', { affinity: { nodeGroupAffinity: preferred('c', 'a', 'b') } });
  expect(filled(start({ enablePreferredOrder: true }, {}, q))).toEqual(['c', 'a', 'b']);
});

test('a queue without affinity gets no node, or without strict those of no group', () => {
  expect(start({}, {}, queue('q')).waitOf('j').message).toContain('a queue without spec.affinity');
  expect(filled(start({ strict: false }, {}, queue('q')))).toEqual(['none']);
});

test("with enableHierarchy a queue inherits its parent's groups, and follows a change of them", () => {
  const affinity = (...groups) => ({ nodeGroupAffinity: required(...groups) });
  const queues = [queue('top', { affinity: affinity('b') }), queue('q', { parent: 'top' })];
  expect(filled(start({}, {}, queues))).toEqual([]);
  const w = start({}, { enableHierarchy: true }, queues);
  expect(filled(w)).toEqual(['b']);
  expect(filled(w.patch(Queues, 'top', { spec: { affinity: affinity('d') } }).advance())).toEqual(['b', 'd']);
});
