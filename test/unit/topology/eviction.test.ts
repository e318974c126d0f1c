import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { queue } from '../../support/objects.ts';
import { BLOCK, networkWorld, occupy, partitioned, RACK, SOFT, training } from '../../support/topology.ts';
import { recommended } from '../../support/workloads.ts';

const LOW = { priorityClassName: 'low' };
const MID = { priorityClassName: 'mid' };
const HIGH = { priorityClassName: 'high' };
const PROTECTED = { annotations: { 'volcano.sh/preemptable': 'false' } };
const rack = (name, ...numbers) => numbers.map((number) => `${name}-${number}`);
const racksOf = (victims) => [...new Set(victims.map((name) => name.split('-')[1]))];

/** Its pods may be anywhere, so each is bound by hand. */
const running = (objects, nodes) =>
  objects.map((each, index) =>
    index > 0 ? { ...each, spec: { ...each.spec, nodeName: nodes[index - 1] } } : each,
  );

describe.each([
  ['reclaim', 'preempt'],
  ['gangreclaim', 'gangPreempt'],
])('%s and %s', (...actions) => {
  const config = recommended(...actions);

  test.each([RACK, SOFT])('a gang of 4 with %j reclaims where 4 victims are, not 2 and 2', (topology) => {
    const w = networkWorld([[4, 4, 4]], config).apply(queue('other'), queue('mine'));
    w.apply(occupy([...rack('r0', 0, 1), ...rack('r1', 0, 1)], { queue: 'other', ...PROTECTED }));
    w.apply(
      occupy([...rack('r0', 2, 3), ...rack('r1', 2, 3), ...rack('r2', 0, 1, 2, 3)], { queue: 'other' }),
    ).advance();
    w.apply(training('a', 4, topology, { queue: 'mine' })).advance('1m');
    expect([w.evicted.length, racksOf(w.evicted), w.where('a')]).toEqual([4, ['r2'], 'r2 r2 r2 r2']);
  });

  test('a gang that needs 2 pods evicts 2 of a victim that has 7 to spare', () => {
    const w = networkWorld([[8]], config)
      .apply(training('v', 8, RACK, { minMember: 1, ...LOW }))
      .advance();
    w.apply(training('a', 2, RACK, HIGH)).advance('1m');
    expect([w.evicted.length, w.where('a')]).toEqual([2, 'r0 r0']);
  });
});

test('of many racks, the one with the fewest victims of the lowest priority is cleared', () => {
  const w = networkWorld([Array(12).fill(3)]);
  for (let number = 0; number < 10; number++) w.apply(occupy(rack(`r${number}`, 0, 1, 2), LOW));
  w.apply(occupy(rack('r10', 0, 1), LOW), occupy(['r11-0'], MID)).advance();
  w.apply(training('a', 3, RACK, HIGH)).advance();
  w.restart();
  expect([w.advance('1m').where('a'), w.evicted.toSorted()]).toEqual([
    'r10 r10 r10',
    ['on-r10-0-0', 'on-r10-1-0'],
  ]);
});

test("the rest of a victim's gang goes too, and counts in the price", () => {
  const w = networkWorld([[2, 2, 2]]).apply(occupy(rack('r2', 0, 1), MID), occupy(['r1-1'], PROTECTED));
  w.apply(running(training('v', 3, undefined, LOW), ['r0-0', 'r0-1', 'r1-0'])).advance();
  w.apply(training('a', 2, RACK, HIGH)).advance('1m');
  expect([w.where('a'), w.evicted.toSorted()]).toEqual(['r0 r0', ['v-0', 'v-1', 'v-2']]);
});

test('nothing is evicted when no domain could be cleared', () => {
  const w = networkWorld([[3, 3]]).apply(
    occupy(['r0-0', 'r1-0'], PROTECTED),
    occupy(['r0-1', 'r0-2', 'r1-1', 'r1-2'], LOW),
  );
  w.advance()
    .apply(training('a', 3, RACK, HIGH))
    .advance('1m');
  expect([w.where('a'), w.evicted]).toEqual(['', []]);
});

test('ranks stay together in room that was cleared in another order', () => {
  const w = networkWorld([[2, 2]])
    .apply(occupy(['r0-0', 'r1-0'], LOW), occupy(['r0-1', 'r1-1'], MID))
    .advance();
  expect(
    w
      .apply(training('a', 4, BLOCK, HIGH))
      .advance('1m')
      .where('a'),
  ).toBe('r0 r0 r1 r1');
});

test('each subgroup of a preemptor clears one rack', () => {
  const w = networkWorld([[2, 2, 2]])
    .apply(occupy(['r0-0'], PROTECTED), occupy(['r1-0', 'r2-0', 'r2-1'], LOW))
    .advance();
  w.apply(partitioned('a', 2, 2, { within: RACK, topology: BLOCK, ...HIGH })).advance('1m');
  expect([w.where('a'), w.evicted.length]).toEqual(['r1 r1 r2 r2', 3]);
});

describe('a victim with subgroups', () => {
  const preempt = (size, config) => {
    const w = networkWorld([[9]], config)
      .apply(partitioned('v', 3, 3, { minSubGroups: 2, ...LOW }))
      .advance();
    return w.apply(training('a', size, undefined, HIGH)).advance('1m');
  };

  test('loses one whole, and runs on', () => {
    const w = preempt(1);
    expect([w.evicted.toSorted(), w.phase('v'), w.bound('v-').length]).toEqual([
      ['v-6', 'v-7', 'v-8'],
      'Running',
      6,
    ]);
    expect(w.eventsOf('Evict')[0].message).toMatch('its whole subgroup is evicted');
  });

  test('stops when it would have too few, unless allowWholeBundle is false', () => {
    expect(preempt(4).evicted).toHaveLength(9);
    const config = recommended('gangpreempt');
    config.configurations.push({
      name: 'gangpreempt',
      arguments: { allowWholeBundle: false, maxDomains: 4 },
    });
    expect([preempt(4, config).evicted.length, preempt(3, config).evicted.length]).toEqual([0, 3]);
  });
});

test('an action beside its alias is refused', () => {
  expect(() => networkWorld([], stringify(recommended('preempt', 'gangpreempt')))).toThrow(
    'gangpreempt does the work of preempt',
  );
});

test('a large hard gang does not starve under a stream of small jobs, and drains one rack', () => {
  const w = networkWorld([[4, 4, 4]], recommended());
  let made = 0;
  const stream = (minutes) => {
    for (let step = 0; step < 2 * minutes; step++)
      w.apply(training(`s${made++}`, 1, undefined, { runTime: '7m' })).advance('30s');
  };
  stream(8);
  w.apply(training('big', 4, RACK));
  stream(11);
  const reserved = () =>
    w
      .job('big')
      .pendingTasks()
      .map((task) => task.nomination.node.labels.rack);
  const [first] = reserved();
  w.restart();
  stream(0.5);
  expect(reserved()).toEqual(Array(4).fill(first));
  stream(7);
  expect(w.where('big')).toBe(Array(4).fill(first).join(' '));
});

test('quota is requeued only for a gang that some rack would take', () => {
  const waiter = (size) => {
    const w = networkWorld([[3, 3]], recommended())
      .apply(queue('q', { capability: { gpu: 32 } }), occupy(['r0-0', 'r1-0']))
      .advance();
    w.apply(training('holder', 2, undefined, { queue: 'q', gpu: 16 }).slice(0, 1)).advance();
    return w.apply(training('a', size, RACK, { queue: 'q' })).advance('6m');
  };
  expect(waiter(2).where('a')).toBe('r0 r0');
  expect(waiter(3).phase('holder')).toBe('Inqueue');
});
