/** Limits on tenants: the annotations of Queues and Namespaces. */
import { describe, expect, test } from 'vitest';
import { Namespaces, Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { recordedQueue } from '../../../pkg/api/tenancy.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, queue } from '../../support/objects.ts';
import { singles } from '../../support/policies.ts';
import { configWith, world } from '../../support/world.ts';

const namespace = (name, metadata) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, ...metadata },
});
const limited = (name, key, value, options) =>
  queue(name, { annotations: { [`rota.sh/${key}`]: value }, ...options });
const annotate = (w, name, key, value) =>
  w.patch(Queues, name, { metadata: { annotations: { [`rota.sh/${key}`]: value } } });

describe('rota.sh/namespaces', () => {
  const teams = () =>
    world().apply(
      node('n'),
      namespace('ours', { labels: { team: 'vision' } }),
      namespace('theirs'),
      limited('vision', 'namespaces', 'team in (vision, lab)', { capability: { cpu: 4 } }),
      queue('child', { parent: 'vision' }),
    );

  test.each(['vision', 'child'])(
    'a stranger in queue %s waits and holds nothing, until its namespace is let in',
    (name) => {
      const w = teams();
      const status = { phase: 'Inqueue' };
      w.apply(gang('stranger', 1, { cpu: 4, queue: name, namespace: 'theirs', group: { status } })).advance();
      w.apply(gang('member', 1, { cpu: 4, queue: name, namespace: 'ours', runTime: '1m' })).advance();
      expect(w.bound()).toEqual(['member-0']);
      expect(w.phase('theirs/stranger')).toBe('Pending');
      expect(w.waitOf('theirs/stranger')).toMatchObject({
        reason: 'NamespaceNotAllowed',
        message:
          'queue "vision" takes no jobs of namespace "theirs": it is for those with team in (vision, lab)',
      });
      w.advance('2m').restart();
      expect(w.advance().bound()).toEqual([]);
      w.patch(Namespaces, 'theirs', { metadata: { labels: { team: 'lab' } } }).advance();
      expect(w.bound()).toEqual(['stranger-0']);
    },
  );

  test('a job that runs when its namespace is shut out goes on, and gets no more pods', () => {
    const w = teams()
      .apply(gang('g', 1, { cpu: 1, queue: 'vision', namespace: 'ours' }))
      .advance();
    annotate(w, 'vision', 'namespaces', 'kubernetes.io/metadata.name=theirs');
    w.apply(
      pod('g-1', { cpu: 1, group: 'g', namespace: 'ours' }),
      pod('g-2', { group: 'g', namespace: 'ours' }),
    );
    w.apply(gang('h', 1, { cpu: 1, queue: 'vision', namespace: 'theirs' })).advance();
    expect(w.bound()).toEqual(['g-0', 'h-0']);
  });
});

test.each([
  ['namespaces', 'team is vision', /cannot read "team is vision"/],
  ['protection', 'some', /"some" is not one of all, share, none/],
  ['max-run-time', '3600', /"3600" is not a duration of 1s or more/],
  ['max-run-time', '0s', /is not a duration of 1s or more/],
  ['pool-cap', 'least', /"least" is not one of live, lower/],
])('rota.sh/%s: "%s" stops that queue and those below it, with an event', (key, value, message) => {
  const w = world().apply(
    node('n'),
    limited('bad', key, value),
    queue('below', { parent: 'bad' }),
    queue('good'),
  );
  w.apply(['bad', 'below', 'good'].map((name) => gang(name, 1, { cpu: 1, queue: name }))).advance();
  expect(w.bound()).toEqual(['good-0']);
  expect(w.waitOf('below')).toMatchObject({
    reason: 'InvalidQueue',
    message: expect.stringMatching(message),
  });
  expect(w.events.filter(({ kind }) => kind === 'Queue')).toMatchObject([
    { name: 'bad', reason: 'InvalidAnnotation', message: expect.stringMatching(message) },
  ]);
  expect(annotate(w, 'bad', key, null).advance().bound()).toHaveLength(3);
});

test('a slip in the name of a limit gets an event', () => {
  const w = world()
    .apply(limited('q', 'namespace', 'team=a'))
    .advance();
  expect(w.events[0].message).toBe('rota.sh/namespace has no effect; did you mean rota.sh/namespaces?');
});

describe('rota.sh/protection', () => {
  const immune = { annotations: { 'volcano.sh/preemptable': 'false' } };

  test.each([
    ['all', 0],
    [' Share ', 2],
    ['none', 2],
  ])('with "%s", reclaim takes %i pods from a borrower that protects them all', (protection, evicted) => {
    const w = evictingWorld(CAPACITY).apply(
      node('n', { cpu: 8 }),
      limited('team', 'protection', protection, { deserved: { cpu: 4 } }),
      queue('a', { parent: 'team', deserved: { cpu: 4 } }),
      queue('b', { deserved: { cpu: 4 } }),
    );
    w.apply(times(4, (i) => low(`a${i}`, 1, { cpu: 2, queue: 'a', ...immune }))).advance();
    w.apply(low('b', 2, { cpu: 2, queue: 'b' })).advance('1m');
    expect(w.evicted).toHaveLength(evicted);
    expect(w.bound('b')).toHaveLength(evicted);
  });

  test.each([
    ['all', 4, 0],
    ['share', 8, 0],
    ['share', 4, 2],
    ['none', 8, 2],
  ])('with "%s" and a share of %i of 8 cores, preempt takes %i', (protection, cpu, evicted) => {
    const w = evictingWorld(CAPACITY).apply(
      node('n', { cpu: 8 }),
      limited('q', 'protection', protection, { deserved: { cpu } }),
    );
    w.apply(times(2, (i) => low(`low${i}`, 1, { cpu: 4, queue: 'q', ...immune }))).advance();
    w.apply(times(2, (i) => high(`high${i}`, 1, { cpu: 4, queue: 'q' })));
    expect(w.advance('1m').evicted).toHaveLength(evicted);
  });

  test('critical pods stay protected', () => {
    const w = evictingWorld().apply(node('n', { cpu: 4 }), limited('q', 'protection', 'none'));
    w.apply(low('dns', 1, { cpu: 4, queue: 'q', namespace: 'kube-system' })).advance();
    expect(w.apply(high('h', 1, { cpu: 4, queue: 'q' })).advance('1m').evicted).toEqual([]);
  });
});

describe('rota.sh/max-run-time', () => {
  const deadlineOf = (w, name) => w.get(Pods, name).spec.activeDeadlineSeconds;

  test('pods on nodes get the shortest limit on the path, and end at it', () => {
    const w = world().apply(
      node('n', { cpu: 4 }),
      limited('team', 'max-run-time', '1h'),
      limited('q', 'max-run-time', '2d', { parent: 'team' }),
      gang('endless', 1, { cpu: 1, queue: 'q' }),
      gang('long', 1, { cpu: 1, queue: 'q', activeDeadlineSeconds: 9000 }),
      gang('short', 1, { cpu: 1, queue: 'q', activeDeadlineSeconds: 60 }),
      gang('waiting', 1, { cpu: 4, queue: 'q' }),
    );
    w.advance();
    expect(['endless', 'long', 'short', 'waiting'].map((name) => deadlineOf(w, `${name}-0`))).toEqual([
      3600,
      3600,
      60,
      undefined,
    ]);
    w.advance('1h');
    expect(w.get(Pods, 'endless-0').status).toMatchObject({ phase: 'Failed', reason: 'DeadlineExceeded' });
    expect(deadlineOf(w, 'waiting-0')).toBe(3600);
  });

  test('a new limit reaches running pods, even if the first writes are refused', () => {
    const w = world()
      .apply(node('n'), queue('q'), gang('g', 1, { cpu: 1, queue: 'q' }))
      .advance();
    w.intercept = ({ body }) =>
      body?.spec?.activeDeadlineSeconds && new ApiError(403, 'Forbidden', 'a policy says no');
    annotate(w, 'q', 'max-run-time', '90m').advance('1m');
    expect(w.events.filter(({ reason }) => reason === 'RunTimeNotLimited')).toHaveLength(1);
    w.intercept = () => undefined;
    expect(deadlineOf(w.advance('1m'), 'g-0')).toBe(5400);
    w.writes = [];
    w.restart();
    expect(w.advance('1m').writes).toEqual([]);
  });

  test('a job that its queue ends in time may use reserved room', () => {
    const w = world({
      config: configWith({
        reservation: { 'starvation-timeout': '1m', 'reservation-timeout': '2h' },
        overcommit: false,
      }),
    });
    w.apply(
      node('n', { cpu: 8 }),
      limited('hour', 'max-run-time', '1h'),
      limited('debug', 'max-run-time', '10m'),
      queue('open'),
    );
    w.apply(gang('running', 1, { cpu: 4, queue: 'hour' })).advance();
    w.apply(gang('large', 1, { cpu: 8, queue: 'hour' })).advance('2m');
    w.patch(Queues, 'hour', { spec: { weight: 100 } }).advance();
    w.apply(
      gang('unknown', 1, { cpu: 1, queue: 'hour' }),
      gang('quick', 1, { cpu: 1, queue: 'debug' }),
    ).advance();
    expect(w.bound()).toEqual(['running-0', 'quick-0']);
  });
});

test.each([
  [undefined, 12],
  ['lower', 6],
])('with rota.sh/pool-cap %s, a pool of 12 cores and a capability of 6 runs %i', (value, count) => {
  const annotations = { 'rota.sh/pool': 'pool=a', 'rota.sh/pool-cap': value };
  const w = world({ config: configWith({ pools: {} }) });
  w.apply(nodes(3, { cpu: 4, labels: { pool: 'a' } }), queue('q', { annotations, capability: { cpu: 6 } }));
  expect(
    w
      .apply(singles('g', 14, { queue: 'q' }))
      .advance()
      .bound(),
  ).toHaveLength(count);
});

test("a Namespace's queue applies to its jobs that name none, or name default", () => {
  const annotations = { 'scheduling.volcano.sh/queue-name': 'capped' };
  const w = world().apply(
    node('n'),
    namespace('default', { annotations }),
    queue('capped', { capability: { cpu: 2 } }),
    queue('other'),
  );
  w.apply(
    [undefined, 'default', undefined, 'default', 'other'].map((name, i) =>
      gang(`g${i}`, 1, { cpu: 1, queue: name }),
    ),
  );
  expect(w.advance().bound()).toEqual(['g0-0', 'g1-0', 'g4-0']);
  expect(w.list(PodGroups).map(recordedQueue)).toEqual(['capped', 'capped', 'capped', 'capped', 'other']);
  w.restart();
  expect(w.advance().bound()).toHaveLength(3);
  w.patch(Namespaces, 'default', { metadata: { annotations: null } }).advance();
  expect(w.bound()).toHaveLength(5);
  expect(recordedQueue(w.get(PodGroups, 'g0'))).toBe('default');
});
