/** Policies that must come to rest in combination, and act only where that helps a job. */
import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { ALL_ACTIONS, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { apart, app, HOST, resident, term } from '../../support/peers.ts';
import { running, singles } from '../../support/policies.ts';
import { afterAdmission, recommended, watchRequeues } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

/** Makes a scheduler that spins fail the test at once. */
function limitCycles(w, most) {
  const { onCycle } = w;
  w.onCycle = (outcome) => {
    onCycle(outcome);
    if (w.cycles > most) expect.fail(`no rest after ${most} cycles`);
  };
  return w;
}

function expectRest(w, time = '1m') {
  const { cycles } = w;
  w.writes.length = 0;
  w.advance(time);
  expect(w.writes).toEqual([]);
  expect(w.cycles - cycles).toBeLessThanOrEqual(2);
}

describe('the scheduler comes to rest', () => {
  test('with preempt and reclaim, beside a gang that is larger than the cluster', () => {
    const w = limitCycles(world({ config: recommended('preempt', 'reclaim') }), 200);
    w.apply(nodes(2), queue('a'), queue('b'));
    w.apply(gang('tiny', 1, { cpu: 1, queue: 'b' })).advance();
    w.apply(gang('pair', 2, { cpu: 4, queue: 'a' })).advance();
    w.apply(gang('single', 1, { cpu: 6, queue: 'a' })).advance();
    w.apply(gang('oversize', 3, { cpu: 6, queue: 'b' })).advance('10s');
    expectRest(w);
    expect(running(w, 'tiny', 'pair', 'oversize')).toEqual([1, 2, 0]);
  });

  test('with two reservations, beside a gang that is larger than the cluster', () => {
    const config = recommended();
    config.tiers[0].plugins.find(({ name }) => name === 'reservation').arguments = {};
    const w = limitCycles(world({ config }), 200).apply(nodes(2), queue('a'), queue('b'));
    w.apply(singles('endless', 2, { cpu: 5, queue: 'a' })).advance();
    w.apply(singles('starving', 2, { cpu: 4, queue: 'b' })).advance();
    w.apply(gang('oversize', 3, { cpu: 6, queue: 'a' })).advance('11m');
    expect(w.events.filter(({ reason }) => reason === 'Reserved')).toHaveLength(2);
    expectRest(w);
  });

  test('while hundreds of preemptors wait for victims that are slow to stop', () => {
    const count = 400;
    const w = evictingWorld().apply(nodes(count));
    w.apply(times(count, (i) => low(`low-${i}`, 1, { cpu: 8, stopTime: '25s' }))).advance();
    limitCycles(w, w.cycles + 80).apply(times(count, (i) => high(`high-${i}`, 1, { cpu: 8 })));
    expectRest(w.advance('5s'), '15s');
    expect(w.advance('10s').bound('high')).toHaveLength(count);
    expect(w.evicted).toHaveLength(count);
  });
});

describe('a job that can never run affects no share', () => {
  const causes = {
    'wants GPUs that no node has': [1, { cpu: 4, gpu: 1 }],
    'selects no node': [1, { cpu: 4, nodeSelector: { disk: 'ssd' } }],
    'has more pods than its node holds': [
      3,
      { cpu: 3, nodeSelector: { [HOST]: 'node-0' }, group: { minResources: undefined } },
    ],
  };

  test.each(Object.keys(causes))('one that %s', (cause) => {
    const [size, options] = causes[cause];
    const w = evictingWorld().apply(nodes(2), queue('a'), queue('b'));
    w.apply(gang('settled', 3, { cpu: 3, queue: 'a' })).advance();
    w.apply(gang('never', size, { ...options, queue: 'b' })).advance();
    w.apply(gang('waiting', 1, { cpu: 6, queue: 'b' })).advance();
    w.patch(Nodes, 'node-0', { metadata: { labels: { colour: 'red' } } }).advance('1m');
    w.restart();
    expect(w.advance('1m').evicted).toEqual([]);
    expect(w.bound('settled')).toHaveLength(3);
  });
});

describe('a job is requeued only for a waiter that could then be placed', () => {
  const pinned = { cpu: 4, nodeSelector: { pool: 'full' } };

  /** The pool's one node is full for good, and the other node is free. */
  function fullPool(config = recommended()) {
    const w = world({ config }).apply(node('full', { labels: { pool: 'full' } }), node('spare'));
    return w.apply(gang('endless', 1, { ...pinned, cpu: 8 })).advance();
  }

  test('not for one that is pinned to the same full pool', () => {
    const w = fullPool();
    const requeues = watchRequeues(w);
    w.apply(singles('pinned', 30, pinned)).advance('1h');
    expect(requeues).toEqual([]);
  });

  test('but for one that fits elsewhere', () => {
    const w = fullPool()
      .apply(singles('pinned', 30, pinned))
      .advance('1m');
    expect(
      w
        .apply(gang('anywhere', 1, { cpu: 4 }))
        .advance()
        .nodeOf('anywhere-0'),
    ).toBe('spare');
  });

  test('not for one with no pods yet, until there is free room for its minResources', () => {
    const w = fullPool().apply(
      queue('q', { capability: { cpu: 4 } }),
      resident('guest', 'spare', { cpu: 6 }),
    );
    const requeues = watchRequeues(w);
    w.apply(gang('holder', 1, { ...pinned, queue: 'q' })).advance();
    afterAdmission(w, gang('waiter', 1, { cpu: 4, queue: 'q' })).advance('8m');
    expect([requeues, w.phase('waiter')]).toEqual([[], 'Pending']);
    expect(w.delete(Pods, 'guest').advance().nodeOf('waiter-0')).toBe('spare');
  });

  test('for one that could be placed by eviction', () => {
    const w = fullPool(recommended('preempt', 'reclaim'));
    w.patch(Pods, 'endless-0', { metadata: { annotations: { 'volcano.sh/preemptable': 'false' } } });
    w.apply(queue('q', { capability: { cpu: 4 } }), gang('borrower', 1, { cpu: 8 })).advance();
    w.apply(gang('holder', 1, { ...pinned, queue: 'q' })).advance();
    w.apply(gang('waiter', 1, { cpu: 4, queue: 'q' })).advance('10s');
    expect(w.nodeOf('waiter-0')).toBe('spare');
  });

  test('a time-out that acts for no waiter is not narrowed', () => {
    const w = fullPool(configWith({ inqueuetimeout: { 'only-when-contended': false } }));
    const requeues = watchRequeues(w);
    w.apply(gang('holder', 1, pinned)).advance('5m10s');
    expect(requeues).toEqual(['holder InqueueTimeout']);
  });
});

describe('every placement rule sees a nominated pod, so one eviction is enough', () => {
  const port = { container: { ports: [{ containerPort: 80, hostPort: 80 }] } };
  const rules = {
    'its anti-affinity to the victim': [app('web'), apart(term('web', HOST))],
    "the victim's anti-affinity to it": [apart(term('db', HOST)), app('db')],
    'a host port': [port, port],
  };

  test.each(Object.keys(rules))('%s', (rule) => {
    const [ofVictim, ofPreemptor] = rules[rule];
    const w = evictingWorld({}, ALL_ACTIONS).apply(node('only'));
    w.apply(low('web', 1, { cpu: 1, stopTime: '1s', ...ofVictim })).advance();
    w.apply(high('db', 1, { cpu: 1, ...ofPreemptor })).advance('1m');
    expect(w.evicted).toEqual(['web-0']);
    expect(w.bound()).toEqual(['db-0']);
  });
});
