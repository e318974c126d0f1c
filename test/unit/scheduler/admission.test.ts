import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { ApiError } from '../../../pkg/kube/errors.ts';
import { definePlugin } from '../../../pkg/plugin.ts';
import { gang, node, nodes, pod, podGroup, priorityClass, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const foreign = (name, options) => pod(name, { schedulerName: 'default-scheduler', ...options });
const singles = (prefix, count, options) =>
  Array.from({ length: count }, (_, i) => gang(`${prefix}-${i}`, 1, options));

describe('quota', () => {
  test('a job holds what it lacks of its minimum, and nothing once finished', () => {
    const w = world().apply(
      nodes(2),
      queue('q', { capability: { cpu: 10 } }),
      gang('a', 7, { cpu: 1, queue: 'q' }),
    );
    w.intercept = ({ subresource, ref }) =>
      subresource === 'binding' && /^a-[456]/.test(ref.name) && new ApiError(504, '', '');
    w.advance()
      .apply(gang('b', 1, { cpu: 3, queue: 'q' }), gang('c', 1, { cpu: 4, queue: 'q' }))
      .advance();
    expect(['a', 'b', 'c'].map((name) => w.phase(name))).toEqual(['Inqueue', 'Running', 'Pending']);
    w.intercept = () => undefined;
    w.advance('20s');
    for (const name of w.bound('a')) w.finish(name);
    expect(w.advance().phase('c')).toBe('Running');
  });

  test('the unused minimum of a Running group stays held', () => {
    const w = world().apply(nodes(2), queue('q', { capability: { cpu: 10 } }));
    w.apply(gang('spark', 1, { cpu: 1, queue: 'q', group: { minResources: { cpu: 8 } } })).advance();
    expect(
      w
        .apply(gang('b', 1, { cpu: 3, queue: 'q' }))
        .advance()
        .phase('b'),
    ).toBe('Pending');
  });

  test('quota-style keys in minResources do not count twice, or block', () => {
    const minResources = {
      cpu: 2,
      'requests.cpu': 2,
      'limits.cpu': 99,
      pods: 1,
      'count/pods': 1,
      'limits.memory': '1Ti',
    };
    expect(
      world()
        .apply(nodes(1), gang('a', 1, { cpu: 2, group: { minResources } }))
        .advance()
        .phase('a'),
    ).toBe('Running');
  });

  test('200 jobs pinned to a full pool do not hold up an idle pool', () => {
    const pinned = (pool) => ({ cpu: 4, queue: pool, nodeSelector: { pool } });
    const w = world().apply(['full', 'idle'].map((pool) => [node(pool, { labels: { pool } }), queue(pool)]));
    w.apply(singles('stuck', 200, pinned('full'))).advance();
    expect(
      w
        .apply(gang('free', 1, pinned('idle')))
        .advance(0)
        .nodeOf('free-0'),
    ).toBe('idle');
  });

  test('cordoned nodes offer nothing but what runs on them', () => {
    const w = world().apply(
      nodes(6, { cpu: 10 }),
      nodes(4, { cpu: 10, prefix: 'off', unschedulable: true }),
      queue('a'),
      queue('b'),
    );
    w.apply(singles('a', 50, { cpu: 1, queue: 'a' }), singles('b', 50, { cpu: 1, queue: 'b' })).advance();
    expect([w.bound('a').length, w.bound('b').length]).toEqual([30, 30]);
    const { cluster } = w.patch(Nodes, 'node-0', { spec: { unschedulable: true } }).advance().scheduler;
    expect([cluster.capacity.get('cpu'), cluster.accounts.all.allocated.get('cpu')]).toEqual([
      60_000, 60_000,
    ]);
  });

  test('queues share by weight, and what one does not need goes to the others', () => {
    const w = world().apply(
      nodes(4, { cpu: 10 }),
      queue('a', { weight: 3 }),
      queue('b'),
      queue('c', { weight: 4 }),
    );
    w.apply(
      singles('b', 50, { cpu: 1, queue: 'b' }),
      singles('a', 50, { cpu: 1, queue: 'a' }),
      singles('c', 4, { cpu: 1, queue: 'c' }),
    ).advance();
    expect(['a', 'b', 'c'].map((name) => w.bound(name).length)).toEqual([27, 9, 4]);
  });

  test("another queue's guarantee is kept free", () => {
    const w = world().apply(
      nodes(1, { cpu: 10 }),
      queue('a'),
      queue('kept', { guarantee: { cpu: 4 }, deserved: { cpu: 4 } }),
    );
    expect(
      w
        .apply(singles('a', 10, { cpu: 1, queue: 'a' }))
        .advance()
        .bound(),
    ).toHaveLength(6);
  });

  test('a closed queue admits nothing, whatever the plugins say', () => {
    const config = {
      actions: 'enqueue, allocate',
      tiers: [{ plugins: [{ name: 'sla', arguments: { 'sla-waiting-time': '1s' } }] }],
    };
    const w = world({ config }).apply(
      nodes(1),
      { ...queue('q'), status: { state: 'Closed' } },
      gang('a', 1, { cpu: 1, queue: 'q' }),
    );
    expect(w.advance('1m').waitOf('a').reason).toBe('QueueClosed');
    expect(
      w
        .patch(Queues, 'q', { status: { state: 'Open' } })
        .advance()
        .phase('a'),
    ).toBe('Running');
  });

  test('overcommit admits up to its factor', () => {
    const w = world({
      config: configWith({ proportion: false, overcommit: { 'overcommit-factor': '1.5' } }),
    }).apply(nodes(1, { cpu: 10 }));
    for (const name of 'abcd') w.apply(podGroup(name, { minResources: { cpu: 5 } }));
    w.advance();
    expect([...'abcd'].map((name) => w.phase(name))).toEqual(['Inqueue', 'Inqueue', 'Inqueue', 'Pending']);
  });

  test('without enqueue, allocate admits', () => {
    expect(
      world({ config: 'actions: allocate' })
        .apply(nodes(1), gang('a', 2, { cpu: 1 }))
        .advance()
        .phase('a'),
    ).toBe('Running');
  });
});

describe('order', () => {
  const winner = (w) =>
    w
      .advance()
      .apply(nodes(1, { cpu: 1 }))
      .advance()
      .bound();

  test('priority, then age, then name', () => {
    const waiting = () =>
      world()
        .apply(gang('z', 1, { cpu: 1 }))
        .advance()
        .apply(gang('b', 1, { cpu: 1 }));
    expect(winner(waiting())).toEqual(['z-0']);
    expect(winner(world().apply(gang('z', 1, { cpu: 1 }), gang('b', 1, { cpu: 1 })))).toEqual(['b-0']);
    expect(
      winner(
        waiting()
          .apply(gang('top', 1, { cpu: 1, priorityClassName: 'high' }))
          .advance()
          .apply(priorityClass('high', 1)),
      ),
    ).toEqual(['top-0']);
  });

  test('drf evens out the elastic members of two jobs', () => {
    const w = world()
      .apply(
        nodes(1, { cpu: 12 }),
        gang('a', 12, { cpu: 1, minMember: 1 }),
        gang('b', 12, { cpu: 2, minMember: 1 }),
      )
      .advance();
    expect([w.bound('a').length, w.bound('b').length]).toEqual([6, 3]);
  });

  test('sla lets an overdue gang gather the room that frees up', () => {
    const w = world({ config: configWith({ proportion: false, overcommit: false, sla: {} }) }).apply(
      nodes(1, { cpu: 2 }),
    );
    w.apply(
      gang('short', 1, { cpu: 1, runTime: '2m' }),
      gang('long', 1, { cpu: 1, runTime: '3m' }),
    ).advance();
    w.apply(
      gang('due', 2, { cpu: 1, group: { annotations: { 'sla-waiting-time': '1m' } } }),
      gang('small', 1, { cpu: 1 }),
    );
    expect(w.advance('150s').bound()).toEqual(['long-0']);
    expect(w.advance('1m').bound()).toEqual(['due-0', 'due-1']);
  });

  test('a plugin that throws fails one job, and not the cycle', () => {
    const buggy = definePlugin({
      name: 'buggy',
      create: () => ({
        taskPlaced(task) {
          if (task.name === 'a-1') throw new Error('oops');
        },
      }),
    });
    const w = world({ config: configWith({ buggy: {} }), plugins: [buggy], tolerateFaults: true });
    w.apply(nodes(1), gang('a', 2, { cpu: 1 }), gang('b', 2, { cpu: 1 })).advance();
    expect(w.bound()).toEqual(['b-0', 'b-1']);
    expect(w.waitOf('a').message).toBe('plugin buggy failed in taskPlaced: oops');
  });
});

describe('why a job waits', () => {
  test('a pod that fits no empty node, and one that does not fit now', () => {
    const w = world().apply(
      nodes(4),
      [0, 1, 2, 3].map((i) => foreign(`f-${i}`, { cpu: 5, nodeName: `node-${i}` })),
    );
    w.apply(gang('ten', 1, { cpu: 10 }), gang('six', 1, { cpu: 6 })).advance();
    expect(w.waitOf('ten').message).toContain('fits no node, even when empty');
    expect(w.waitOf('six').message).toContain(
      'does not fit now: 4 nodes with too little cpu; the nearest miss is node-0, with cpu 3 free',
    );
  });

  test('a full queue gives its amounts, and the holders of the same namespace', () => {
    const w = world().apply(
      nodes(2, { gpu: 8 }),
      queue('q', { capability: { gpu: 8 } }),
      gang('runs', 1, { gpu: 4, queue: 'q' }),
    );
    w.apply(podGroup('x', { queue: 'q', minResources: { gpu: 3 } })).advance();
    w.apply(
      gang('mine', 1, { gpu: 2, queue: 'q' }),
      gang('theirs', 1, { gpu: 2, queue: 'q', namespace: 'other' }),
    ).advance();
    const amounts =
      'queue "q" has too little nvidia.com/gpu: cap 8, 4 in use, 3 held by admitted jobs, 2 wanted';
    expect(w.waitOf('mine').message).toBe(`${amounts}; held in this namespace by x`);
    expect(w.waitOf('other/theirs').message).toBe(amounts);
    expect(w.events.filter(({ name, type }) => name.startsWith('runs') && type === 'Warning')).toEqual([]);
  });

  test('only pods that more nodes would help say Unschedulable', () => {
    const w = world().apply(nodes(1), queue('q', { capability: { gpu: 32, cpu: 4 } }));
    w.apply(gang('gpus', 2, { gpu: 8, queue: 'q' }), gang('runs', 1, { cpu: 3, queue: 'q' })).advance();
    w.apply(gang('capped', 1, { cpu: 2, queue: 'q' })).advance();
    expect([w.podCondition('gpus-0').reason, w.podCondition('capped-0').reason]).toEqual([
      'Unschedulable',
      'QueueFull',
    ]);
    expect(
      w
        .apply(nodes(2, { prefix: 'gpu', gpu: 8 }))
        .advance()
        .phase('gpus'),
    ).toBe('Running');
  });

  test('a gang whose pods come within moments gets no warning', () => {
    const [group, ...pods] = gang('a', 3, { cpu: 1 });
    const w = world().apply(nodes(1), group);
    for (const each of pods) w.advance('1s').apply(each);
    expect(w.advance('1m').events.map(({ type }) => type)).toEqual(Array(4).fill('Normal'));
  });

  test('a settled cluster gets no writes and no cycles, and a useless node changes nothing', () => {
    const w = world({ config: configWith({ inqueuetimeout: { 'inqueue-timeout': '100h' } }) }).apply(
      nodes(5),
    );
    w.apply(
      singles('a', 20, { cpu: 9 }),
      gang('b', 500, { cpu: 1 }),
      gang('c', 500, { cpu: 5, minMember: 1 }),
    ).advance('1m');
    const before = [w.writes.length, w.events.length];
    const { cycles } = w;
    expect(w.advance('10h').cycles).toBe(cycles);
    for (let i = 0; i < 100; i++) w.scheduler.cycle();
    w.apply(node('useless', { cpu: '10m' })).advance('1m');
    w.restart();
    expect([w.advance('1m').writes.length, w.events.length]).toEqual(before);
  });

  test('a backlog that takes several cycles to take in keeps its order, and a restart rewrites none of it', () => {
    const groups = Array.from({ length: 2600 }, (_, i) => podGroup(`g${i}`, { minResources: { cpu: 8 } }));
    const w = world().apply(nodes(1), groups);
    w.advance('2m');
    const admitted = w.list(PodGroups).filter(({ status }) => status.phase !== 'Pending');
    expect(admitted.map(({ metadata }) => metadata.name)).toEqual(['g0']);
    const before = w.writes.length;
    w.restart();
    expect(w.advance('1m').writes.slice(before)).toEqual([]);
  });

  test('one unreadable object stops no other', () => {
    const w = world().apply(
      nodes(1),
      queue('bad', { capability: { cpu: '-1' } }),
      gang('in-bad', 1, { cpu: 1, queue: 'bad' }),
    );
    w.apply(podGroup('garbled', { minResources: { cpu: 'lots' } }), gang('huge', 1, { cpu: '1e30' }));
    w.apply(
      gang('fine', 1, { cpu: 1, group: { annotations: { 'scheduler.rota.sh/next-attempt': 'never' } } }),
    ).advance();
    expect(['in-bad', 'garbled', 'huge'].map((name) => w.waitOf(name).reason)).toEqual([
      'InvalidQueue',
      'InvalidPodGroup',
      'ClusterFull',
    ]);
    expect(w.phase('fine')).toBe('Running');
    expect(w.events).toContainEqual(expect.objectContaining({ name: 'fine', reason: 'InvalidAnnotation' }));
  });

  test('the status comes back after an operator overwrites it', () => {
    const w = world()
      .apply(nodes(1), gang('a', 1, { cpu: 1 }))
      .advance();
    const { status, metadata } = w.get(PodGroups, 'a');
    w.patch(PodGroups, 'a', { status: null, metadata: { annotations: null } }).advance();
    expect(w.get(PodGroups, 'a')).toMatchObject({
      status: { phase: status.phase },
      metadata: { annotations: metadata.annotations },
    });
  });
});

describe('nodes', () => {
  const placed = (candidates, options, ...others) =>
    world()
      .apply(candidates, others, podGroup('g'), pod('p', { cpu: 1, group: 'g', ...options }))
      .advance()
      .nodeOf('p');

  test("init containers, sidecars and overhead count by the kubelet's formula", () => {
    const container = (name, cpu, more) => ({ name, resources: { requests: { cpu } }, ...more });
    const initContainers = [container('sidecar', '1', { restartPolicy: 'Always' }), container('init', '4')];
    const options = { cpu: 2, initContainers, overhead: { cpu: '250m' } };
    expect(placed(node('a', { cpu: '5249m' }), options)).toBeUndefined();
    expect(placed(node('a', { cpu: '5250m' }), options)).toBe('a');
  });

  test('cordons, readiness, taints, selectors and the pod count exclude nodes', () => {
    const unready = {
      ...node('b'),
      status: { ...node('b').status, conditions: [{ type: 'Ready', status: 'Unknown' }] },
    };
    const tainted = node('c', { taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
    const bad = [node('a', { unschedulable: true }), unready, tainted, node('d', { pods: 0 })];
    expect(placed(bad, {})).toBeUndefined();
    expect(placed(bad, { tolerations: [{ key: 'gpu', operator: 'Exists' }] })).toBe('c');
    expect(
      placed([node('a'), node('b', { labels: { disk: 'ssd' } })], { nodeSelector: { disk: 'ssd' } }),
    ).toBe('b');
  });

  test('a host port is taken once', () => {
    const container = { ports: [{ containerPort: 80, hostPort: 80 }] };
    expect(
      placed([node('a', { cpu: 64 }), node('b')], { container }, foreign('f', { container, nodeName: 'a' })),
    ).toBe('b');
  });

  test('only what a pod asks for can block it', () => {
    expect(placed(node('a', { memory: '1Gi' }), {}, foreign('f', { memory: '2Gi', nodeName: 'a' }))).toBe(
      'a',
    );
  });

  test("another scheduler's terminating pod occupies its node until it is gone", () => {
    const w = world()
      .apply(nodes(1), foreign('f', { cpu: 8, nodeName: 'node-0', stopTime: '20s' }))
      .advance();
    w.delete(Pods, 'f').apply(gang('a', 1, { cpu: 1 }));
    expect(w.advance('19s').nodeOf('a-0')).toBeUndefined();
    expect(w.advance('2s').nodeOf('a-0')).toBe('node-0');
  });

  test('the default spreads, and binpack packs', () => {
    const used = (config) => {
      const w = world({ config })
        .apply(nodes(4), gang('a', 4, { cpu: 1 }))
        .advance();
      return new Set(w.bound().map((name) => w.nodeOf(name))).size;
    };
    expect([used(undefined), used(configWith({ binpack: { 'binpack.weight': 10 } }))]).toEqual([4, 1]);
  });
});
