import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { EVICTION_REASON, PREEMPTABLE } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { ApiError, ConnectionError } from '../../../pkg/kube/errors.ts';
import { exitedStatus, settledStatus } from '../../../pkg/sandbox/pod-status.ts';
import { gang, node, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const binds = (w) => w.writes.filter(({ subresource }) => subresource === 'binding');
const bindOf = (name) => (request) => request.subresource === 'binding' && request.ref.name === name;
const releasing = configWith({ gang: { 'broken-gang-timeout': '1m' } });

describe('whole gangs or nothing', () => {
  test('two gangs of 4 whose pods alternate get 4 and 0 of six places, and the rest stays usable', () => {
    const w = world().apply(
      nodes(6, { cpu: 1 }),
      podGroup('a', { minMember: 4 }),
      podGroup('b', { minMember: 4 }),
    );
    for (let i = 0; i < 4; i++)
      for (const group of ['a', 'b']) w.apply(pod(`${group}-${i}`, { cpu: 1, group })).advance();
    expect([w.bound('a').length, w.bound('b').length]).toEqual([4, 0]);
    expect(
      w
        .apply(gang('c', 2, { cpu: 1 }))
        .advance()
        .phase('c'),
    ).toBe('Running');
  });

  test('each role must reach its minimum', () => {
    const w = world().apply(
      nodes(1, { cpu: 4 }),
      podGroup('g', { minMember: 3, minTaskMember: { master: 1, worker: 2 } }),
    );
    for (const i of [0, 1, 2, 3]) w.apply(pod(`a-worker-${i}`, { cpu: 1, group: 'g', role: 'worker' }));
    expect(w.advance('10s').bound()).toEqual([]);
    expect(w.waitOf('g').message).toContain('1 of task "master"');
    w.apply(pod('z-master-0', { cpu: 2, group: 'g', role: 'master' })).advance();
    expect(w.bound().sort()).toEqual(['a-worker-0', 'a-worker-1', 'z-master-0']);
  });

  test('a member that requests nothing is part of the gang', () => {
    const w = world().apply(nodes(1, { cpu: 1 }), podGroup('g', { minMember: 2 }));
    w.apply(pod('light', { group: 'g' }), pod('heavy', { cpu: 2, group: 'g' })).advance();
    expect(w.bound()).toEqual([]);
    expect(w.apply(node('large')).advance().bound()).toHaveLength(2);
  });

  test('small members do not take the only room of a large one', () => {
    const w = world().apply(node('a', { cpu: 8 }), node('b', { cpu: 2 }), podGroup('g', { minMember: 2 }));
    w.apply(pod('p-0', { cpu: 2, group: 'g' }), pod('p-1', { cpu: 8, group: 'g' })).advance();
    expect([w.nodeOf('p-0'), w.nodeOf('p-1')]).toEqual(['b', 'a']);
  });

  test('gangs go before elastic members, and backfill places the rest without requests', () => {
    const w = world().apply(
      nodes(1, { cpu: 5 }),
      gang('a', 5, { cpu: 1, minMember: 2 }),
      gang('b', 2, { cpu: 1 }),
    );
    w.apply(gang('free', 3, { minMember: 1 })).advance();
    expect(['a', 'b', 'free'].map((name) => w.bound(name).length)).toEqual([3, 2, 3]);
    expect(w.phase('a')).toBe('Running');
    expect(w.podCondition('a-4').status).toBe('False');
  });

  test('the pods of a Pending group are not bound, even with room', () => {
    const w = world().apply(nodes(2), queue('q', { capability: { cpu: 2 } }));
    w.apply(gang('a', 1, { cpu: 1, queue: 'q', group: { minResources: { cpu: 3 } } })).advance('1m');
    expect([w.phase('a'), w.bound()]).toEqual(['Pending', []]);
  });

  test('pods may come before their group, queue and nodes', () => {
    const [group, ...pods] = gang('a', 2, { cpu: 1, queue: 'late' });
    const w = world().apply(pods).advance('10s');
    expect(w.podCondition('a-0').reason).toBe('PodGroupNotFound');
    expect(w.apply(group).advance('10s').waitOf('a').reason).toBe('QueueNotFound');
    expect(w.apply(queue('late')).advance().apply(nodes(1)).advance().phase('a')).toBe('Running');
    expect(w.waitOf('a')).toBeUndefined();
  });

  test('a gated member keeps the gang waiting', () => {
    const w = world().apply(nodes(1), podGroup('g', { minMember: 2 }), pod('a', { cpu: 1, group: 'g' }));
    w.apply(pod('b', { cpu: 1, group: 'g', schedulingGates: [{ name: 'hold' }] })).advance('10s');
    expect(w.waitOf('g').message).toContain('1 held by scheduling gates');
    expect(
      w
        .patch(Pods, 'b', { spec: { schedulingGates: null } })
        .advance()
        .bound(),
    ).toHaveLength(2);
  });

  test('a half-bound gang is finished before a higher priority', () => {
    const w = world().apply(
      nodes(1, { cpu: 2 }),
      priorityClass('high', 10),
      podGroup('half', { minMember: 2 }),
    );
    w.apply(
      pod('half-0', { cpu: 1, group: 'half', nodeName: 'node-0' }),
      pod('half-1', { cpu: 1, group: 'half' }),
    );
    w.apply(gang('high', 1, { cpu: 1, priorityClassName: 'high' })).advance();
    expect(w.bound()).toEqual(['half-0', 'half-1']);
  });

  test('a group completes, and runs again for a new pod', () => {
    const w = world()
      .apply(nodes(1), gang('a', 2, { cpu: 1, runTime: '1m' }))
      .advance('2m');
    expect(w.get(PodGroups, 'a').status).toMatchObject({ phase: 'Completed', succeeded: 2, running: 0 });
    expect(
      w
        .apply(pod('a-2', { cpu: 1, group: 'a' }))
        .advance()
        .phase('a'),
    ).toBe('Running');
  });

  test.each([
    ['batch.volcano.sh/v1alpha1', 'Inqueue', 'Pending'],
    ['batch/v1', 'Completed', 'Running'],
  ])('a group of a %s Job whose only pod failed is %s, and the next job %s', (apiVersion, phase, next) => {
    const [group, only] = gang('a', 1, { cpu: 1, queue: 'q' });
    group.metadata.ownerReferences = [{ apiVersion, kind: 'Job', name: 'a', uid: '1', controller: true }];
    const w = world()
      .apply(nodes(1), queue('q', { capability: { cpu: 1 } }), group, only)
      .advance();
    w.apply(gang('b', 1, { cpu: 1, queue: 'q' }))
      .finish('a-0', 1)
      .advance();
    expect([w.phase('a'), w.phase('b')]).toEqual([phase, next]);
  });
});

describe('a gang that loses a member', () => {
  function broken(config) {
    const w = world({ config }).apply(nodes(3, { cpu: 1 }), podGroup('g', { minMember: 3 }));
    for (const i of [0, 1, 2]) w.apply(pod(`g-${i}`, { cpu: 1, group: 'g' }));
    w.advance()
      .apply(podGroup('new'), pod('new-0', { cpu: 1, group: 'new' }))
      .advance();
    return w.delete(Pods, 'g-2').advance();
  }

  test('is repaired before a newcomer gets the room', () => {
    const w = broken();
    expect([w.phase('g'), w.bound('new')]).toEqual(['Unknown', []]);
    w.apply(pod('g-3', { cpu: 1, group: 'g' })).advance();
    expect([w.phase('g'), w.bound('new')]).toEqual(['Running', []]);
  });

  test('keeps running without a time-out, but gives the room up', () => {
    const w = broken(configWith()).advance('1h');
    expect(w.bound()).toEqual(['g-0', 'g-1', 'new-0']);
  });

  test('is released and requeued after the time-out, across a restart', () => {
    const w = broken(releasing).advance('40s');
    w.restart();
    expect(w.advance('15s').bound('g')).toHaveLength(2);
    expect(w.advance('5s').bound('g')).toEqual([]);
    expect(w.condition('g', 'Requeued').reason).toBe('BrokenGang');
    expect(w.writes.filter(({ body }) => body.metadata?.annotations?.[EVICTION_REASON])).toHaveLength(2);
    expect(w.events.filter(({ reason }) => reason === 'Evict')).toHaveLength(2);
  });

  test('is not broken by a member that succeeded, even once that pod is deleted', () => {
    const w = world({ config: releasing })
      .apply(nodes(1), gang('g', 3, { cpu: 1 }))
      .advance();
    w.finish('g-1').advance().delete(Pods, 'g-1').advance('10m');
    w.restart();
    expect(w.advance('10m').get(PodGroups, 'g').status).toMatchObject({ phase: 'Running', succeeded: 1 });
    expect(w.bound()).toEqual(['g-0', 'g-2']);
  });

  const settle = (w) => w.patch(Pods, 'g-1', { status: settledStatus(w.get(Pods, 'g-1'), w.now) });
  test.each([
    ['is stopped by its kubelet', {}, () => {}],
    ['gets that phase', {}, settle],
    ['gets that phase, and has a probe', { readinessProbe: { exec: { command: ['true'] } } }, settle],
    ['is removed by force', {}, (w) => w.api.delete(Pods, w.get(Pods, 'g-1').metadata, true)],
  ])(
    'counts a member as done that is deleted between its exit with 0 and its last phase, and %s',
    (_, container, then) => {
      const w = world({ config: releasing }).apply(nodes(1), queue('q', { capability: { cpu: 3 } }));
      w.apply(gang('g', 3, { cpu: 1, queue: 'q', stopTime: '20s', container })).advance('1m');
      w.patch(Pods, 'g-1', { status: exitedStatus(w.get(Pods, 'g-1'), w.now, { code: 0 }) });
      then(w.delete(Pods, 'g-1').advance('1s'));
      w.advance('10m')
        .apply(gang('next', 1, { cpu: 1, queue: 'q' }))
        .advance();
      expect(w.get(PodGroups, 'g').status).toMatchObject({ phase: 'Running', succeeded: 1 });
      expect(w.bound()).toEqual(['g-0', 'g-2', 'next-0']);
    },
  );

  test('is released once a label no longer protects its members', () => {
    const w = world({ config: releasing }).apply(
      nodes(1),
      gang('g', 3, { cpu: 1, labels: { [PREEMPTABLE]: 'false' } }),
    );
    expect(w.advance().delete(Pods, 'g-2').advance('30m').bound()).toEqual(['g-0', 'g-1']);
    for (const name of w.bound()) w.patch(Pods, name, { metadata: { labels: { [PREEMPTABLE]: 'true' } } });
    expect(w.advance('1m').bound()).toEqual([]);
  });

  test('is released once its queue has lost the share that protected its members', () => {
    const w = world({ config: releasing });
    w.apply(nodes(1, { cpu: 8 }), queue('q', { annotations: { 'rota.sh/protection': 'share' } }), queue('r'));
    w.apply(gang('g', 3, { cpu: 2, queue: 'q', annotations: { [PREEMPTABLE]: 'false' } }));
    w.apply(gang('h', 1, { cpu: 2, queue: 'q' })).advance();
    expect(w.delete(Pods, 'g-2').advance('30m').bound('g')).toEqual(['g-0', 'g-1']);
    expect(
      w
        .apply(gang('x', 1, { cpu: 4, queue: 'r' }))
        .advance('1m')
        .bound(),
    ).toEqual(['h-0', 'x-0']);
  });
});

describe('binds', () => {
  test('a bind that is always refused shows, backs off, and in the end leaves no trace in the totals', () => {
    const w = world({ config: releasing }).apply(nodes(2), gang('g', 4, { cpu: 1 }));
    w.intercept = (request) => bindOf('g-2')(request) && new ApiError(403, 'Forbidden', 'a webhook says no');
    w.advance('55s');
    expect(w.waitOf('g')).toMatchObject({
      reason: 'BindRefused',
      message: expect.stringContaining('a webhook says no'),
    });
    expect(
      binds(w)
        .filter(({ name }) => name === 'g-2')
        .map(({ at }) => (at - binds(w)[0].at) / 1000),
    ).toEqual([0, 1, 3, 7, 15, 31]);
    w.advance('10s');
    expect(w.writes.map(({ body }) => body.status?.phase)).not.toContain('Running');
    const { used, books } = w.scheduler.cluster;
    expect([w.phase('g'), used.size, books.all.allocated.size, books.all.held.size]).toEqual([
      'Pending',
      0,
      0,
      0,
    ]);
  });

  test('a bind whose answer is lost keeps its room, and is not sent twice', () => {
    const w = world({ watchLag: '3s' }).apply(nodes(1, { cpu: 1 }), podGroup('a'), podGroup('b'));
    w.apply(pod('a-0', { cpu: 1, group: 'a' }), pod('b-0', { cpu: 1, group: 'b' }));
    w.intercept = (request) =>
      bindOf('a-0')(request) && Object.assign(new ConnectionError('reset'), { applied: true });
    expect(w.advance('1m').bound()).toEqual(['a-0']);
    expect(binds(w)).toHaveLength(1);
    expect(w.events.filter(({ kind, reason }) => kind === 'Pod' && reason === 'Scheduled')).toHaveLength(1);
  });

  test('a pod that is replaced under its bind gets a bind of its own', () => {
    const w = world({ watchLag: '1s' })
      .apply(nodes(1), gang('a', 1, { cpu: 1 }))
      .advance('500ms');
    w.delete(Pods, 'a-0')
      .apply(pod('a-0', { cpu: 1, group: 'a' }))
      .advance('10s');
    expect(w.phase('a')).toBe('Running');
    expect(new Set(binds(w).map(({ body }) => body.metadata.uid)).size).toBe(2);
    expect(w.scheduler.cluster.used.get('cpu')).toBe(1000);
  });

  test('a pod is not bound to a node that went away while its bind waited', () => {
    const w = world().apply(nodes(2), gang('a', 1, { cpu: 1 }));
    w.intercept = ({ subresource }) =>
      subresource === 'binding' && new ApiError(503, 'ServiceUnavailable', 'later');
    w.advance('100ms').delete(Nodes, 'node-0');
    w.intercept = () => undefined;
    expect(w.advance().nodeOf('a-0')).toBe('node-1');
  });

  test('a group of the same name starts afresh', () => {
    const w = world().apply(nodes(1), queue('q', { capability: { cpu: 4 } }));
    w.apply(podGroup('g', { queue: 'q', minResources: { cpu: 4 } })).advance();
    w.delete(PodGroups, 'g')
      .apply(podGroup('g', { queue: 'q', minResources: { cpu: 5 } }))
      .advance();
    expect(w.phase('g')).toBe('Pending');
    expect(w.scheduler.cluster.accounts.all.held.size).toBe(0);
  });
});
