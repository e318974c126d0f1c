/** The less obvious hooks, and the calls that plugins make, mean what they did in release 0.1.0. */
import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { ALL_ACTIONS, high } from '../../support/eviction.ts';
import { gang, node, nodes, priorityClass, queue } from '../../support/objects.ts';
import { metric, running, singles } from '../../support/policies.ts';
import { configWith, START, world } from '../../support/world.ts';
import * as policies from './typed/policies.ts';

const MINUTE = 60_000;

/** The plugin leads the second tier, so its answer comes before those of the built-in ones. */
function worldWith(plugin, others = {}, actions = 'enqueue, allocate, backfill, requeue') {
  const config = configWith(others, actions);
  config.tiers[1].plugins.unshift({ name: plugin.name });
  return world({ config, plugins: [plugin] }).apply(priorityClass('high', 10));
}

test('holds: the holder is admitted beyond quota, is not requeued, and gets the quota that is freed', () => {
  const impatient = { inqueuetimeout: { 'inqueue-timeout': '10s', 'only-when-contended': false } };
  const w = worldWith(policies.vip, impatient).apply(nodes(2), queue('q', { capability: { cpu: 4 } }));
  w.apply(singles('old', 2, { cpu: 2, queue: 'q' })).advance();
  w.apply(gang('star', 1, { cpu: 4, queue: 'q', group: { labels: { vip: 'yes' } } })).advance('1m');
  expect([w.phase('star'), w.condition('star', 'Requeued')]).toEqual(['Inqueue', undefined]);

  w.apply(high('next', 1, { cpu: 2, queue: 'q' }))
    .finish('old-000-0')
    .advance();
  expect(w.bound()).toEqual(['old-001-0']);
  expect(w.finish('old-001-0').advance().bound()).toEqual(['star-0']);
});

test('queueCapability: the answer replaces spec.capability, whether lower or higher', () => {
  const w = worldWith(policies.annotated).apply(nodes(2));
  w.apply(queue('less', { capability: { cpu: 4 }, annotations: { cap: '2' } }));
  w.apply(queue('more', { capability: { cpu: 4 }, annotations: { cap: '6' } }));
  w.apply(queue('same', { capability: { cpu: 4 } }));
  w.apply(['less', 'more', 'same'].map((name) => singles(name, 8, { queue: name }))).advance();
  expect(running(w, 'less', 'more', 'same')).toEqual([2, 6, 4]);
  expect(w.waitOf('less-007').reason).toBe('QueueFull');
});

test("queueShare: fairshare divides the answer among the queue's users", () => {
  const w = worldWith(policies.annotated, { fairshare: {} });
  w.apply(node('only'), queue('q', { annotations: { share: '4' } }));
  w.apply(['ann', 'bob'].map((namespace) => singles(namespace, 8, { queue: 'q', namespace }))).advance();
  expect(metric(w, 'rota_fairshare_grant', { queue: 'q', user: 'ann' })).toBe(2 / 8);
});

test('queueDeserved: reclaim restores a queue to the answer', () => {
  const w = worldWith(policies.annotated, { proportion: false }, ALL_ACTIONS).apply(node('only'));
  w.apply(queue('a', { annotations: { deserved: '2' } }), queue('b', { annotations: { deserved: '6' } }));
  w.apply(singles('a', 8, { queue: 'a' })).advance();
  w.apply(singles('b', 8, { queue: 'b' })).advance('1m');
  expect(running(w, 'a', 'b')).toEqual([2, 6]);
});

test('queuePool: overcommit admits against the pool, and names it', () => {
  const w = worldWith(policies.pooled, { overcommit: { 'overcommit-factor': 1 } }).apply(nodes(2));
  w.apply(queue('q', { guarantee: { cpu: 3, pods: 20 }, annotations: { pool: 'small' } }));
  w.apply(singles('in', 5, { queue: 'q' }), singles('out', 5)).advance();
  expect(running(w, 'in', 'out')).toEqual([3, 5]);
  expect(w.waitOf('in-004')).toMatchObject({
    reason: 'ClusterFull',
    message: expect.stringContaining('pool "small"'),
  });
});

test('overused: a rejection keeps an admitted job from being placed, until quota is freed', () => {
  const w = worldWith(policies.rationed).apply(node('only'), singles('job', 3, { cpu: 2 }));
  expect(w.advance().bound()).toEqual(['job-000-0', 'job-001-0']);
  expect([w.phase('job-002'), w.waitOf('job-002').reason]).toEqual(['Inqueue', 'RationUsed']);
  expect(w.finish('job-000-0').advance().bound()).toEqual(['job-001-0', 'job-002-0']);
});

test('gangScopes: a gang that its first choice led astray is tried in each scope', () => {
  const w = worldWith(policies.racks);
  w.apply(node('a-0', { labels: { rack: 'a' } }), nodes(2, { prefix: 'b', labels: { rack: 'b' } }));
  w.apply(gang('pair', 2, { cpu: 8 })).advance();
  expect([w.nodeOf('pair-0'), w.nodeOf('pair-1')].sort()).toEqual(['b-0', 'b-1']);
});

test('nodeWithholds: what a node withholds is not capacity', () => {
  const w = worldWith(policies.storage).apply(node('plain'), node('disk', { labels: { storage: 'yes' } }));
  w.apply(gang('pair', 2, { cpu: 8 }), gang('single', 1, { cpu: 8 })).advance();
  expect([w.phase('pair'), w.phase('single')]).toEqual(['Pending', 'Running']);
});

test('jobRequeue: the hook evicts through the transaction that it is given', () => {
  const w = worldWith(policies.doom).apply(node('only'));
  w.apply(gang('pair', 2, { cpu: 2, group: { labels: { doomed: 'yes' } } }));
  w.advance().delete(Pods, 'pair-1').advance('10s');
  expect(w.bound()).toEqual([]);
  expect([w.phase('pair'), w.condition('pair', 'Requeued').reason]).toEqual(['Pending', 'Doomed']);
});

test('session.postpone: the job is tried again at once, though nothing has changed', () => {
  const w = worldWith(policies.thirdTime).apply(node('only')).advance();
  expect(
    w
      .apply(gang('job', 1, { cpu: 1 }))
      .advance(0)
      .bound(),
  ).toEqual(['job-0']);
});

test.each(Object.keys(policies.ALARMS))('parking.%s: the job is tried again', (name) => {
  const w = worldWith(policies.gate(START + MINUTE, policies.ALARMS[name]));
  w.apply(node('only'), gang('job', 1, { cpu: 1 })).advance(MINUTE - 1);
  expect(w.waitOf('job').reason).toBe('GateShut');
  expect(w.advance(1).bound()).toEqual(['job-0']);
});

/** `guest` has one of its two pods, and a seat for it on the only node. */
function seated() {
  const w = worldWith(policies.seats(START + MINUTE)).apply(node('only'));
  const group = { annotations: { seat: 'only' }, minResources: undefined };
  return w.apply(gang('guest', 1, { cpu: 4, minMember: 2, group })).advance();
}

test('cluster.addClaim: the room is kept until the claim is removed', () => {
  const w = seated().apply(singles('job', 2, { cpu: 4 }));
  expect(w.advance().bound()).toEqual(['job-000-0']);
  expect(w.events.filter(({ reason }) => reason === 'Seated')).toMatchObject([
    { name: 'guest', message: 'room is kept on only' },
  ]);
  expect(w.advance(MINUTE).bound()).toEqual(['job-000-0', 'job-001-0']);
});

test('cluster.addClaim: a pod to which the claim yields may take the room', () => {
  const w = seated().apply(high('urgent', 1, { cpu: 8 }));
  expect(w.advance().bound()).toEqual(['urgent-0']);
});

test("cluster.addClaim: a plugin's claim ends with the config", () => {
  const w = seated().apply(gang('job', 1, { cpu: 8 }));
  expect(w.advance().bound()).toEqual([]);
  w.reconfigure(configWith());
  expect(w.advance().bound()).toEqual(['job-0']);
});
