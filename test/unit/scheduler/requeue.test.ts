import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { HISTORY } from '../../../pkg/api/history.ts';
import { ADMITTED_AT, NEXT_ATTEMPT, REQUEUE_COUNT, REQUEUE_REQUEST } from '../../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { definePlugin } from '../../../pkg/plugin.ts';
import { gang, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { configWith, START, world } from '../../support/world.ts';

/** Three half-used nodes and a queue capped at 8 CPU. `big` is admitted, and fits nowhere. */
function blocked(config, options = {}) {
  const w = world({ config, ...options });
  w.apply(nodes(3, { cpu: 8 }), queue('q', { capability: { cpu: 8 } }));
  for (const i of [0, 1, 2])
    w.apply(pod(`other-${i}`, { cpu: 4, nodeName: `node-${i}`, schedulerName: 'default-scheduler' }));
  return w.apply(gang('big', 1, { cpu: 6, queue: 'q' })).advance();
}
const small = (name = 'small', more = {}) => gang(name, 2, { cpu: 2, queue: 'q', ...more });
const annotations = (w, name) => w.get(PodGroups, name).metadata.annotations;
const requeues = (w) => w.events.filter(({ reason }) => reason === 'Requeued');

describe('without a vote', () => {
  test.each([
    ['the default config', undefined],
    ['the action but no strategy', configWith()],
  ])('a job stays Inqueue under %s', (_, config) => {
    const w = blocked(config).apply(small()).advance('2h');
    expect([w.phase('big'), w.phase('small')]).toEqual(['Inqueue', 'Pending']);
    expect(w.waitOf('big').reason).toBe('NotEnoughResources');
    expect(w.waitOf('small').message).toContain('cap 8, 0 in use, 6 held by admitted jobs, 4 wanted');
  });
});

describe('unplaceable', () => {
  const config = configWith({ unplaceable: {} });

  test('hands the quota to the job that waits, and keeps the pending pod', () => {
    const w = blocked(config).advance('1h');
    expect(w.phase('big')).toBe('Inqueue');
    w.apply(small()).advance();
    expect([w.phase('big'), w.phase('small')]).toEqual(['Pending', 'Running']);
    expect(w.condition('big', 'Requeued').reason).toBe('Unplaceable');
    expect(requeues(w)).toHaveLength(1);
    // Its quota has gone to the other job, so a new node would not help it.
    expect(w.podCondition('big-0')).toMatchObject({ status: 'False', reason: 'RequeueBackoff' });
  });

  test('stores the phase, the count and the next attempt in one write', () => {
    const w = blocked(config).apply(small());
    const at = w.now;
    w.advance();
    const { body } = w.writes.find(({ name, body }) => name === 'big' && body.status?.phase === 'Pending');
    expect(body.metadata.annotations).toEqual({
      [ADMITTED_AT]: null,
      [HISTORY]: expect.stringContaining('job small'),
      [REQUEUE_COUNT]: '1',
      [NEXT_ATTEMPT]: new Date(at + 30_000).toISOString().replace('.000', ''),
    });
  });

  test('a job of 5 GPUs on nodes of 2 yields, and does not retake the quota', () => {
    const w = world({ config }).apply(nodes(3, { gpu: 2 }), queue('q', { capability: { gpu: 6 } }));
    w.apply(gang('a', 1, { gpu: 5, queue: 'q' })).advance();
    w.apply(gang('b', 2, { gpu: 1, queue: 'q' })).advance('20s');
    expect([w.phase('a'), w.phase('b')]).toEqual(['Pending', 'Running']);
    expect(w.waitOf('a').reason).toBe('RequeueBackoff');
    expect(requeues(w)).toHaveLength(1);
  });

  test('takes no more jobs than the waiter needs, the youngest first', () => {
    const w = world({ config }).apply(nodes(8, { cpu: 2 }), queue('q', { capability: { cpu: 9 } }));
    for (const name of ['a', 'b', 'c']) w.apply(gang(name, 1, { cpu: 3, queue: 'q' })).advance();
    w.apply(gang('d', 1, { cpu: 2, queue: 'q' })).advance();
    expect(['a', 'b', 'c', 'd'].map((name) => w.phase(name))).toEqual([
      'Inqueue',
      'Inqueue',
      'Pending',
      'Running',
    ]);
  });

  test('keeps a job whose quota would not be enough for the waiter', () => {
    const w = blocked(config)
      .apply(gang('runs', 1, { cpu: 2, queue: 'q' }))
      .advance();
    w.apply(gang('large', 7, { cpu: 1, queue: 'q' })).advance('1m');
    expect([w.phase('big'), w.phase('large')]).toEqual(['Inqueue', 'Pending']);
  });
});

describe('inqueuetimeout', () => {
  const config = (args = {}) => configWith({ inqueuetimeout: args });
  const timeout = (text) => ({ metadata: { annotations: { 'volcano.sh/inqueue-timeout': text } } });

  test('waits five minutes from the admission', () => {
    const w = blocked(config()).apply(small()).advance('4m57s');
    expect(w.phase('big')).toBe('Inqueue');
    w.advance('2s');
    expect([w.phase('big'), w.phase('small')]).toEqual(['Pending', 'Running']);
    expect(w.condition('big', 'Requeued').reason).toBe('InqueueTimeout');
  });

  test('needs a waiter, unless only-when-contended is off', () => {
    expect(blocked(config()).advance('1h').phase('big')).toBe('Inqueue');
    expect(
      blocked(config({ 'only-when-contended': 'false' }))
        .advance('5m')
        .phase('big'),
    ).toBe('Pending');
  });

  test("the PodGroup's annotation outranks the Queue's, which outranks the argument", () => {
    const w = blocked(config()).patch(Queues, 'q', timeout('1m')).patch(PodGroups, 'big', timeout('2m'));
    expect(w.apply(small()).advance('90s').phase('big')).toBe('Inqueue');
    expect(w.patch(PodGroups, 'big', timeout('soon')).advance().phase('big')).toBe('Pending');
    expect(w.events.filter(({ reason }) => reason === 'InvalidAnnotation')).toMatchObject([{ name: 'big' }]);
  });

  test.each([
    ['PodGroup', PodGroups, 'big'],
    ['Queue', Queues, 'q'],
  ])('a time-out that is shortened on the %s applies to a job that sleeps', (_, kind, name) => {
    const w = blocked(config({ 'only-when-contended': false })).advance('1m');
    expect(w.patch(kind, name, timeout('2m')).advance('50s').phase('big')).toBe('Inqueue');
    expect(w.advance('15s').phase('big')).toBe('Pending');
  });

  test('the time-out and the count carry on after a restart', () => {
    const w = blocked(config({ 'only-when-contended': false })).advance('4m');
    w.restart();
    expect(w.advance('59s').phase('big')).toBe('Pending');
    w.restart();
    expect(w.advance('25s').phase('big')).toBe('Pending');
    expect(w.advance('5s').phase('big')).toBe('Inqueue');
    expect(annotations(w.advance('5m'), 'big')[REQUEUE_COUNT]).toBe('2');
  });
});

describe('backoff', () => {
  const eager = configWith({ inqueuetimeout: { 'inqueue-timeout': '1s', 'only-when-contended': false } });

  test('doubles up to its maximum', () => {
    const w = blocked(eager).advance('40m');
    const pauses = w.writes
      .filter(({ body }) => body.metadata?.annotations?.[NEXT_ATTEMPT])
      .map(({ body, at }) => (Date.parse(body.metadata.annotations[NEXT_ATTEMPT]) - at) / 1000);
    expect(pauses.slice(0, 7)).toEqual([30, 60, 120, 240, 480, 600, 600]);
  });

  test('ends early once the job fits, and running resets the count', () => {
    const w = blocked(eager).advance('5m');
    expect(w.phase('big')).toBe('Pending');
    w.delete(Pods, 'other-1').advance();
    expect(w.phase('big')).toBe('Running');
    expect(Object.keys(annotations(w, 'big'))).toEqual([HISTORY, ADMITTED_AT]);
    expect(w.condition('big', 'Requeued')).toBeUndefined();
  });

  test('a requeued job keeps its age', () => {
    const w = blocked(configWith({ unplaceable: {} }))
      .apply(small('first', { runTime: '1m' }))
      .advance();
    w.apply(gang('young', 1, { cpu: 6, queue: 'q' })).advance('40s');
    w.patch(Nodes, 'node-2', { status: { allocatable: { cpu: '16' } } }).advance('1m');
    expect([w.phase('big'), w.phase('young')]).toEqual(['Running', 'Pending']);
  });
});

describe('priority', () => {
  test('an idle job yields to a higher priority at once, with no eviction', () => {
    const w = world({ config: configWith() }).apply(
      nodes(2),
      queue('q', { capability: { cpu: 10 } }),
      priorityClass('high', 10),
    );
    w.apply(podGroup('low', { queue: 'q', minResources: { cpu: 8 } })).advance();
    w.apply(gang('equal', 1, { cpu: 6, queue: 'q' })).advance();
    expect(w.phase('low')).toBe('Inqueue');
    w.apply(gang('high', 1, { cpu: 6, queue: 'q', priorityClassName: 'high' })).advance();
    expect(['low', 'equal', 'high'].map((name) => w.phase(name))).toEqual(['Pending', 'Pending', 'Running']);
    expect(w.condition('low', 'Requeued').reason).toBe('HigherPriorityWaiting');
    expect(w.writes.filter(({ subresource }) => subresource === 'eviction')).toEqual([]);
  });
});

describe('the action', () => {
  test('never requeues a job whose binds are in flight', () => {
    const config = configWith({ inqueuetimeout: { 'inqueue-timeout': '1s', 'only-when-contended': false } });
    const w = world({ config }).apply(nodes(1), gang('a', 1, { cpu: 1 }));
    w.intercept = ({ subresource }) =>
      subresource === 'binding' && w.now < START + 60_000 && new ApiError(504, 'Timeout', 'slow');
    expect(w.advance('59s').phase('a')).toBe('Inqueue');
    expect(w.advance('20s').phase('a')).toBe('Running');
    expect(requeues(w)).toEqual([]);
  });

  test('a throw in jobRequeue undoes that requeue alone', () => {
    const picky = definePlugin({
      name: 'picky',
      create: () => ({
        jobRequeue(job) {
          if (job.name === 'big') throw new Error('not this one');
        },
      }),
    });
    const config = configWith({
      inqueuetimeout: { 'inqueue-timeout': '1m', 'only-when-contended': false },
      picky: {},
    });
    const w = blocked(config, { plugins: [picky], tolerateFaults: true });
    w.apply(podGroup('empty', { minResources: { cpu: 1 } })).advance('70s');
    expect([w.phase('big'), w.phase('empty')]).toEqual(['Inqueue', 'Pending']);
    expect(w.faults[0].plugin).toBe('picky');
    expect(w.faults.length).toBeLessThan(5);
  });

  test('answers a request once, and refuses it for a running job', () => {
    const request = { metadata: { annotations: { [REQUEUE_REQUEST]: '1' } } };
    const w = blocked(configWith())
      .apply(gang('runs', 1, { cpu: 1 }))
      .advance();
    w.patch(PodGroups, 'big', request).patch(PodGroups, 'runs', request).advance();
    expect([w.phase('big'), w.phase('runs')]).toEqual(['Pending', 'Running']);
    w.restart();
    expect(w.advance('1h').phase('big')).toBe('Inqueue');
    expect(
      w.events
        .filter(({ reason }) => /^Requeue/.test(reason))
        .map(({ reason }) => reason)
        .sort(),
    ).toEqual(['RequeueRefused', 'Requeued']);
  });
});
