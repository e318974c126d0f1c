/** A job reclaims while a higher priority of its queue, which does not fit the share, waits. */
import { describe, expect, test } from 'vitest';
import { whyNotEvict } from '../../../pkg/actions/eviction/obstacles.ts';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { ALL_ACTIONS, CAPACITY, evictingWorld, high, low } from '../../support/eviction.ts';
import { node, queue } from '../../support/objects.ts';

const NOTE = 'scheduler.rota.sh/passed-priority';
const NO_PREEMPT = 'enqueue, allocate, reclaim';
const noteOf = (w) => w.get(PodGroups, 'b-small').metadata.annotations?.[NOTE];
const large = (name, cpu = 7) =>
  high(`${name}-large`, 1, { cpu, queue: name, stopTime: '10s', group: { minResources: undefined } });
const small = (name, cpu = 2) => low(`${name}-small`, 1, { cpu, queue: name });

/** The queues a and b deserve half of the nodes each. */
function halves(plugins, actions, ...sizes) {
  const deserved = { cpu: Math.floor(sizes.reduce((sum, size) => sum + size) / 2) };
  const nodes = sizes.map((cpu, index) => node(`node-${index}`, { cpu }));
  return evictingWorld(plugins, actions).apply(nodes, queue('a', { deserved }), queue('b', { deserved }));
}

/** A gang of queue a takes 8 CPUs. */
const borrowed = (plugins, actions, size = 8) =>
  halves(plugins, actions, size)
    .apply(low('a', 2, { cpu: 4, queue: 'a', stopTime: '20s' }))
    .advance();

describe.each([
  ['capacity', NO_PREEMPT, CAPACITY],
  ['capacity', ALL_ACTIONS, CAPACITY],
  ['proportion', NO_PREEMPT, {}],
  ['proportion', ALL_ACTIONS, {}],
])('under %s, with %s', (_, actions, plugins) => {
  test.each([false, true])('the reclaimer starts and stays; with restarts: %s', (restarts) => {
    const w = borrowed(plugins, actions).apply(large('b'), small('b'));
    for (const time of ['5s', '1m', '1h']) {
      w.advance(time);
      if (restarts) w.restart();
    }
    expect([w.advance().phase('b-small'), w.evicted, noteOf(w)]).toEqual(['Running', ['a-0', 'a-1'], '10']);
  });

  test('two queues do not reclaim from each other without end', () => {
    const w = halves(plugins, actions, 8, 4).apply(large('a')).advance();
    w.apply(small('a', 5), large('b'), small('b', 5)).advance('1h');
    expect([w.phase('b-small'), w.evicted]).toEqual(['Running', ['a-large-0']]);
  });

  test('an app reclaims nothing if its minResources exceed the share', () => {
    const app = low('app', 4, { cpu: 2, queue: 'a', minMember: 1, group: { minResources: { cpu: 8 } } });
    const w = halves(plugins, actions, 9).apply(large('b', 6), app, low('small', 2, { cpu: 1, queue: 'b' }));
    const { length } = w.advance('5m').evicted;
    expect(w.advance('1h').evicted.length).toBe(length);
    expect(w.evicted.filter((name) => !name.startsWith('app'))).toEqual([]);
  });

  test('the passed job has its turn when the reclaimer ends', () => {
    const w = borrowed(plugins, actions).apply(large('b'), small('b')).advance('1m');
    w.delete(PodGroups, 'a').delete(Pods, 'b-small-0').advance('1m');
    expect([w.phase('b-large'), noteOf(w)]).toEqual(['Running', undefined]);
  });

  test('a higher priority that arrives meanwhile takes the room', () => {
    const w = borrowed(plugins, actions).apply(small('b')).advance('5s');
    expect([w.evicted.length, noteOf(w)]).toEqual([2, undefined]);
    expect(w.apply(large('b')).advance('25s').phase('b-large')).toBe('Running');
  });

  test('a job for which nothing is evicted passes nobody', () => {
    const w = borrowed(plugins, actions).apply(large('b')).advance();
    w.delete(Pods, 'a-0').delete(Pods, 'a-1').advance('1s').apply(small('b')).advance('1h');
    expect([w.phase('b-large'), w.evicted]).toEqual(['Running', []]);
  });
});

test('a job that starts in the same cycle is not passed', () => {
  const w = borrowed(CAPACITY, NO_PREEMPT, 9).apply(high('tiny', 1, { cpu: 1, queue: 'b' }), small('b'));
  w.advance('5s');
  expect([w.phase('tiny'), w.evicted.length, noteOf(w)]).toEqual(['Running', 2, undefined]);
});

test('nor is one that reclaims beside it', () => {
  const w = borrowed(CAPACITY, ALL_ACTIONS).apply(large('b', 1), small('b', 3)).advance('1m');
  expect([w.phase('b-large'), w.phase('b-small'), noteOf(w)]).toEqual(['Running', 'Running', undefined]);
});

test('a higher priority reclaims before a lower one preempts for the same room', () => {
  const w = halves(CAPACITY, ALL_ACTIONS, 10).patch(Queues, 'a', { spec: { deserved: { cpu: 4 } } });
  w.patch(Queues, 'b', { spec: { deserved: { cpu: 6 } } });
  w.apply(low('a', 2, { cpu: 4, queue: 'a', minMember: 1 }), small('b', 1)).advance();
  w.apply(large('b', 5), low('mid', 1, { cpu: 2, queue: 'b', priorityClassName: 'mid' })).advance('1m');
  expect([w.phase('b-large'), w.phase('b-small'), w.evicted]).toEqual(['Running', 'Running', ['a-1']]);
});

describe('a passed job', () => {
  const passed = () => borrowed(CAPACITY, ALL_ACTIONS).apply(large('b'), small('b')).advance('1m');

  test('preempts the reclaimer once the share has grown', () => {
    const w = passed().patch(Queues, 'a', { spec: { deserved: { cpu: 1 } } });
    w.patch(Queues, 'b', { spec: { deserved: { cpu: 7 } } });
    expect([w.advance('1m').phase('b-large'), w.evicted.at(-1)]).toEqual(['Running', 'b-small-0']);
  });

  test('preempts the reclaimer once no other queue waits', () => {
    const w = passed().delete(PodGroups, 'a').advance('1m');
    expect([w.phase('b-large'), w.evicted.at(-1)]).toEqual(['Running', 'b-small-0']);
  });

  test.each([
    ['no pods yet', () => high('next', 1, { cpu: 7, queue: 'b' }).slice(0, 1)],
    ['a small driver', () => high('next', 1, { cpu: 1, queue: 'b', group: { minResources: { cpu: 7 } } })],
  ])('stands for a later one with %s, which is not admitted', (_, next) => {
    const w = passed().delete(Pods, 'b-large-0').delete(PodGroups, 'b-large').apply(next()).advance('30s');
    expect([w.phase('next'), w.phase('b-small'), w.evicted.length]).toEqual(['Pending', 'Running', 2]);
  });

  test('preempts another job in its place', () => {
    const pinned = (name, cpu, queue, host) =>
      low(name, 1, { cpu, queue, nodeSelector: { 'kubernetes.io/hostname': host } });
    const w = passed()
      .apply(node('node-1', { cpu: 2 }), pinned('other', 2, 'b', 'node-1'))
      .advance();
    // It waits for the node of the reclaimer, and is beyond its share.
    w.delete(PodGroups, 'a').apply(pinned('rival', 7, 'a', 'node-0'));
    w.patch(Nodes, 'node-1', { status: { allocatable: { cpu: '8' } } }).advance('1m');
    expect([w.phase('b-large'), w.phase('b-small'), w.evicted.at(-1)]).toEqual([
      'Running',
      'Running',
      'other-0',
    ]);
  });

  test('is told why it may not preempt', () => {
    const { scheduler, now } = passed();
    const job = scheduler.cluster.jobs.get('default/b-large');
    expect(whyNotEvict(scheduler.engine.preview(now), job).preempt).toBe(
      'of the 1 pod of lower priority in its queue, 1 is in room that was freed for another job, which it may not take beyond the share',
    );
  });

  test('is not held back by a note that cannot be read', () => {
    const w = passed().patch(PodGroups, 'b-small', { metadata: { annotations: { [NOTE]: 'Infinity' } } });
    w.restart();
    w.advance('15s');
    expect(w.events.some(({ message }) => message.includes(`${NOTE}: cannot read`))).toBe(true);
    expect(w.evicted).toContain('b-small-0');
  });
});
