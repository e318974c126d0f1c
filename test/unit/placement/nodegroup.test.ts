import { describe, expect, test } from 'vitest';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { gang, node, priorityClass, queue } from '../../support/objects.ts';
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

describe('nodegroup-resource-limits', () => {
  const KEY = 'volcano.sh/nodegroup-resource-limits';
  const affinity = { nodeGroupAffinity: required('a') };
  const limited = (text = '{"a": {"cpu": "4"}, "b": {"cpu": 0}}') =>
    world({ config: configWith({ nodegroup: {} }, 'enqueue, allocate, preempt') }).apply(
      ['a1', 'a2'].map((name) => node(name, { labels: { 'volcano.sh/nodegroup-name': 'a' } })),
      queue('q', { affinity, annotations: { [KEY]: text } }),
      queue('free', { affinity }),
      priorityClass('high', 1),
    );
  const job = (name, size, options) => gang(name, size, { cpu: 2, queue: 'q', ...options });

  test('a gang that is over the limit of the only group with nodes holds up nobody', () => {
    const spec = { affinity: { nodeGroupAffinity: required('a', 'b') }, dequeueStrategy: 'fifo' };
    const w = limited().apply(queue('fifo', { ...spec, annotations: { [KEY]: '{"a": {"cpu": "4"}}' } }));
    w.apply(job('large', 3, { queue: 'fifo' })).advance();
    expect(
      w
        .apply(job('small', 1, { queue: 'fifo' }))
        .advance()
        .bound(),
    ).toEqual(['small-0']);
    expect(w.waitOf('large').reason).toBe('QueueTooSmall');
  });

  test("they cap one queue's pods over all nodes of a group, gangs whole", () => {
    const w = limited()
      .apply(job('j', 1), job('k', 2), job('other', 3, { queue: 'free' }))
      .advance();
    expect(w.bound()).toEqual(['j-0', 'other-0', 'other-1', 'other-2']);
    expect(w.waitOf('k').message).toContain(
      '2 nodes in the node group a, where its queue is limited to cpu 4',
    );
    w.restart();
    expect(w.advance().bound('k')).toEqual([]);
    expect(w.finish('j-0').advance().bound('k')).toHaveLength(2);
  });

  test('a job that moves to another queue takes its usage along', () => {
    const w = limited().apply(job('j', 2), job('k', 1)).advance();
    expect(w.bound('k')).toEqual([]);
    expect(
      w
        .patch(PodGroups, 'j', { spec: { queue: 'free' } })
        .advance()
        .bound('k'),
    ).toEqual(['k-0']);
  });

  test('a preemptor gets what its victims free under the limit', () => {
    const w = limited()
      .apply(job('j', 1, { stopTime: '1s' }), job('k', 1, { stopTime: '20s' }))
      .advance();
    w.apply(job('top', 2, { priorityClassName: 'high' })).advance('1s');
    expect(w.apply(job('later', 1)).advance('1m').bound()).toEqual(['top-0', 'top-1']);
  });

  test('a gang beyond the limit is told so, and holds up nobody', () => {
    const w = limited().patch(Queues, 'q', { spec: { dequeueStrategy: 'fifo' } });
    w.apply(job('big', 3), job('next', 2)).advance();
    expect(w.waitOf('big')).toMatchObject({
      reason: 'QueueTooSmall',
      message: expect.stringContaining('room for 4 in whole pods, 6 wanted'),
    });
    expect(w.bound()).toEqual(['next-0', 'next-1']);
  });

  test.each(['{a: 1}', '{"a": 4}', '{"a": {"cpu": "four"}}'])(
    '%s closes every node until it is mended',
    (text) => {
      const w = limited(text).apply(job('j', 1)).advance();
      expect(w.waitOf('j').message).toContain('cannot be read');
      expect(w.events.filter(({ kind }) => kind === 'Queue')).toMatchObject([
        { reason: 'InvalidAnnotation' },
      ]);
      expect(
        w
          .patch(Queues, 'q', { metadata: { annotations: { [KEY]: null } } })
          .advance()
          .bound(),
      ).toEqual(['j-0']);
    },
  );
});
