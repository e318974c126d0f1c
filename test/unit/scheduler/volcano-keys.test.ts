/** The queue-allocation gate, oversubscription, and the keys of Volcano's that do nothing. */
import { describe, expect, test } from 'vitest';
import { Namespaces, Nodes, Pods } from '../../../pkg/api/core.ts';
import { QUEUE_GATE } from '../../../pkg/api/names.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { gang, node, priorityClass, queue } from '../../support/objects.ts';
import { recommended } from '../../support/workloads.ts';
import { configWith, world } from '../../support/world.ts';

const told = (w, reason) =>
  w.events.filter((each) => each.reason === reason).map(({ kind, message }) => `${kind} ${message}`);

describe('the queue-allocation gate', () => {
  const gated = (name, size, options) =>
    gang(name, size, {
      cpu: 2,
      queue: 'q',
      annotations: { [QUEUE_GATE]: 'true' },
      schedulingGates: [{ name: QUEUE_GATE }],
      ...options,
    });
  const start = (queueGates = true) =>
    world({ config: recommended('preempt'), queueGates }).apply(
      node('a'),
      queue('q', { capability: { cpu: 4 } }),
      priorityClass('high', 1),
    );
  const stillGated = (w) =>
    w
      .list(Pods)
      .filter(({ spec }) => spec.schedulingGates?.length)
      .map(({ metadata }) => metadata.name);

  test('it stays while the queue is full, and is lifted for the bind', () => {
    const w = start().apply(gated('j', 1), gated('k', 2)).advance();
    expect([w.bound(), stillGated(w), w.podCondition('k-0')]).toEqual([['j-0'], ['k-0', 'k-1'], undefined]);
    expect(w.waitOf('k').reason).toBe('QueueFull');
    w.restart();
    expect(w.finish('j-0').advance().bound()).toEqual(['k-0', 'k-1']);
  });

  test('pods that lack only nodes lose it and ask for them, as many as the cap allows', () => {
    const w = start()
      .apply(gated('j', 3, { minMember: 1, nodeSelector: { pool: 'new' } }))
      .advance();
    expect(stillGated(w)).toEqual(['j-2']);
    expect(w.podCondition('j-0')).toMatchObject({ reason: 'Unschedulable' });
    expect(
      w
        .apply(node('b', { labels: { pool: 'new' } }))
        .advance()
        .bound(),
    ).toEqual(['j-0', 'j-1']);
  });

  test('a gated job preempts', () => {
    const w = start()
      .apply(gated('low', 2, { stopTime: '5s' }))
      .advance();
    expect(
      w
        .apply(gated('top', 2, { priorityClassName: 'high' }))
        .advance('10s')
        .bound(),
    ).toEqual(['top-0', 'top-1']);
  });

  test('it is left alone beside another gate, and a refused patch is tried again', () => {
    const w = start()
      .apply(gated('j', 1, { schedulingGates: [{ name: QUEUE_GATE }, { name: 'x.io/other' }] }))
      .advance();
    expect(w.get(Pods, 'j-0').spec.schedulingGates).toHaveLength(2);
    w.intercept = ({ kind }) =>
      kind === Pods ? new ApiError(403, 'Forbidden', 'a policy says no') : undefined;
    w.patch(Pods, 'j-0', { spec: { schedulingGates: [{ name: QUEUE_GATE }] } }).advance('10s');
    expect(stillGated(w)).toEqual(['j-0']);
    w.intercept = () => undefined;
    expect(w.advance('2m').bound()).toEqual(['j-0']);
  });

  test.each([
    [false, {}, '--feature-gates=SchedulingGatesQueueAdmission=true'],
    [true, { annotations: {} }, 'an annotation of the same name'],
  ])('a pod whose gate will stay is told why', (on, options, cause) => {
    const w = start(on)
      .apply(gated('j', 1, options))
      .advance('1m');
    expect([stillGated(w), told(w, 'GateNotLifted')]).toEqual([['j-0'], [expect.stringContaining(cause)]]);
  });
});

test("a node's oversubscription adds to its room, while it lasts", () => {
  const annotations = {
    'volcano.sh/oversubscription-cpu': '2000',
    'volcano.sh/oversubscription-memory': 'lots',
  };
  const w = world()
    .apply(node('a', { annotations }), gang('j', 12, { cpu: 1, minMember: 1 }))
    .advance();
  expect(w.bound()).toHaveLength(10);
  expect(told(w, 'InvalidAnnotation')).toEqual([expect.stringContaining('"lots" is not a number of bytes')]);
  w.patch(Nodes, 'a', { metadata: { annotations: { 'volcano.sh/oversubscription-cpu': '0' } } });
  expect(w.finish('j-0').advance().bound()).toHaveLength(9);
});

test('each key without effect is told once, on its object', () => {
  const marks = (...names) =>
    Object.fromEntries(names.map((name) => [name.includes('/') ? name : `volcano.sh/${name}`, '1']));
  const objects = [
    {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'default', annotations: marks('scheduling.volcano.sh/queue-name') },
    },
    {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'r' },
      spec: { hard: marks('namespace.weight') },
    },
    node('a', { labels: marks('colocation') }),
    queue('q', { annotations: marks('hierarchy'), extendClusters: [{ name: 'far' }] }),
    gang('j', 1, {
      labels: marks('cooldown-time'),
      annotations: marks('resource-group'),
      group: { annotations: marks('jdb-min-available') },
    }),
  ];
  const w = world().apply(objects).advance();
  w.patch(Namespaces, 'default', { metadata: { labels: { x: 'y' } } }).patch(Pods, 'j-0', {
    metadata: { labels: { x: 'y' } },
  });
  expect(told(w.advance(), 'NoEffect').map((text) => text.split(' has no effect: ')[0])).toEqual([
    'ResourceQuota volcano.sh/namespace.weight',
    'Node volcano.sh/colocation',
    'Queue volcano.sh/hierarchy',
    'Queue spec.extendClusters',
    'PodGroup volcano.sh/jdb-min-available',
    'Pod volcano.sh/cooldown-time',
    'Pod volcano.sh/resource-group',
  ]);
  expect(
    told(
      world({ config: configWith({ cdp: {} }) })
        .apply(objects)
        .advance(),
      'NoEffect',
    ).join(),
  ).not.toContain('cooldown');
});
