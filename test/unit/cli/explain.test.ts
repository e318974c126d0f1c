import { expect, test } from 'vitest';
import { Pods } from '../../../pkg/api/core.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { answer, describe } from '../../../pkg/cli/explain.ts';
import { diagnose, recorded } from '../../../pkg/cli/explanation.ts';
import { cardNode, part, SHARING } from '../../support/cards.ts';
import { snapshotOf } from '../../support/cli.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { blockedQueue, REQUEUEING } from '../../support/simulation.ts';
import { configWith, world } from '../../support/world.ts';

function explain(w, name, { kind = 'job', ...options } = {}) {
  const pod = kind === 'pod' ? w.get(Pods, name) : undefined;
  const subject = {
    pod,
    group: w.get(PodGroups, pod?.metadata.annotations['scheduling.k8s.io/group-name'] ?? name),
  };
  const found = answer(kind, (pod ?? subject.group).metadata, diagnose(subject, snapshotOf(w, options)));
  return { ...found, text: describe(found, w.now) };
}

const contendedGpus = () =>
  world()
    .apply(nodes(4, { gpu: 4 }), queue('q', { capability: { gpu: 8 } }))
    .apply(
      gang('runs', 1, { gpu: 4, queue: 'q' }),
      gang('x', 1, { gpu: 3, queue: 'q', namespace: 'other', nodeSelector: { no: 'such' } }),
    )
    .advance()
    .apply(gang('mine', 1, { gpu: 2, queue: 'q' }))
    .advance('90s');

test('a job that waits for quota is told the amounts, and who has them', () => {
  const { text, quota } = explain(contendedGpus(), 'mine');
  expect(quota).toMatchObject([
    { of: 'queue "q"', cap: '8', used: '4', held: '3', wanted: '2', missing: '1' },
  ]);
  expect(text).toMatchInlineSnapshot(`
    "job/mine is Pending: it holds no quota yet (namespace default, queue q, age 1m30s)

    Why:          queue "q" has too little nvidia.com/gpu: cap 8, 4 in use, 3 held by admitted jobs, 2 wanted (QueueFull)
    Held by:      other/x (nvidia.com/gpu 3)
    Used by:      default/runs (nvidia.com/gpu 4)
    To unblock:   nvidia.com/gpu 1 must be freed: wait for the queue's jobs to end, take quota back (rota job requeue x -n other), or raise its cap"
  `);
});

test("the record alone gives the reason, and names no other namespace's job", () => {
  const { why } = recorded({ group: contendedGpus().get(PodGroups, 'mine') });
  expect(why.message).toMatch(/cap 8, 4 in use, 3 held by admitted jobs, 2 wanted$/);
});

test('a job that fits no node now is told each rule, and the nearest miss', () => {
  const taints = [{ key: 'gpu', effect: 'NoSchedule' }];
  const w = world()
    .apply(blockedQueue().slice(0, -1), node('off', { unschedulable: true }), node('tainted', { taints }))
    .advance('5s');
  expect(explain(w, 'wide').text).toMatchInlineSnapshot(`
    "job/wide is Inqueue: it holds quota, and waits for nodes (namespace default, queue q, age 5s)

    Why:          a pod that asks for cpu 6 does not fit now (NotEnoughResources)
    Quota:        cpu in queue "q": cap 8, 0 in use, 6 held by admitted jobs, 6 wanted
    Held by:      default/wide (cpu 6)
    Nodes:        3 of 5 with too little cpu
                  1 of 5 cordoned
                  1 of 5 with a taint that it does not tolerate
                  nearest miss: node-0 has cpu 4 free, and the pod wants 6
    To unblock:   wait for pods to end (on node-0, say), add nodes, or ask for less"
  `);
  expect(explain(w, 'wide-0', { kind: 'pod' }).nodes).toEqual(explain(w, 'wide').nodes);
});

test('a requeued job is told how often, why, and when it is tried again', () => {
  const w = world({ config: REQUEUEING }).apply(blockedQueue().slice(0, -1)).advance('1s');
  w.apply(blockedQueue().at(-1)).advance('69s');
  expect(explain(w, 'wide').text).toMatchInlineSnapshot(`
    "job/wide is Pending: it holds no quota yet (namespace default, queue q, age 1m10s)

    Why:          it backs off after a requeue; queue "q" has too little cpu: cap 8, 4 in use, 0 held by admitted jobs, 6 wanted (RequeueBackoff)
    Nodes:        3 of 3 with too little cpu
                  nearest miss: node-2 has cpu 4 free, and the pod wants 6
    Requeues:     1 so far; next attempt in 20s, at 2026-01-01T00:01:30Z
                  the last because nothing was bound within 1m of its admission, and another job waits for its quota (InqueueTimeout)
    History:      requeued for job small, once, 10s ago (InqueueTimeout)
    To unblock:   it starts as soon as it fits: wait for pods to end (on node-2, say), add nodes, or ask for less"
  `);
});

test('a job that waits for quota also learns that it would fit no node', () => {
  const w = contendedGpus()
    .apply(gang('typo', 1, { gpu: 2, queue: 'q', nodeSelector: { a: 'b' } }))
    .advance();
  const { why, nodes } = explain(w, 'typo');
  expect([why.reason, Object.values(nodes.excluded)]).toEqual(['QueueFull', [4]]);
});

test.each([
  [{ cpu: 9 }, 'NoNodeFits', 'waiting will not help'],
  [{ cpu: 5, queue: 'q' }, 'QueueTooSmall', 'waiting will not help'],
  [{ cpu: 1, queue: 'nope' }, 'QueueNotFound', 'create the queue nope'],
  [{ cpu: 1, queue: 'shut' }, 'QueueClosed', 'rota queue open shut'],
  [{ cpu: 1, minMember: 2 }, 'NotEnoughTasks', 'create the missing pods'],
])('%o gives %s, with advice', (options, reason, advice) => {
  const w = world().apply(
    nodes(2),
    queue('q', { capability: { cpu: 4 } }),
    queue('shut'),
    gang('a', 1, options),
  );
  w.patch(Queues, 'shut', { status: { state: 'Closed' } }).advance('10s');
  expect(explain(w, 'a')).toMatchObject({ why: { reason }, unblock: expect.stringContaining(advice) });
});

test('with no scheduler at work, it says that nothing is in the way, beside the stale record', () => {
  const w = world()
    .apply(nodes(2), gang('a', 1, { cpu: 9 }))
    .advance()
    .apply(node('large', { cpu: 16 }));
  expect(explain(w, 'a')).toMatchObject({
    phase: 'Inqueue',
    why: { reason: 'CanStart' },
    recorded: { reason: 'NoNodeFits' },
  });
  expect(explain(w, 'a', { guessed: true }).why.reason).toBe('NoNodeFits');
});

test('it explains a job that the scheduler has not seen yet, and leaves the objects as they are', () => {
  const w = world()
    .apply(nodes(2))
    .advance()
    .apply(gang('a', 1, { cpu: 9 }));
  const before = structuredClone(w.list(PodGroups));
  expect(explain(w, 'a')).toMatchObject({ phase: 'Pending', why: { reason: 'NoNodeFits' } });
  expect(w.list(PodGroups)).toEqual(before);
});

test('a reservation shows on its holder, and nobody is told to requeue that', () => {
  const w = world({ config: configWith({ reservation: { 'starvation-timeout': '1m' } }) })
    .apply(nodes(2), gang('early', 2, { cpu: 4 }))
    .advance()
    .apply(gang('large', 2, { cpu: 8 }))
    .advance('2m')
    .apply(gang('late', 1, { cpu: 4 }))
    .advance('5s');
  const [large, late] = [explain(w, 'large'), explain(w, 'late')];
  expect(large.notes).toEqual([expect.stringContaining('cpu 16 is reserved for it on node-0, node-1')]);
  expect(large.text).toMatch(/Used by: +default\/early .*its reservation keeps/s);
  expect(late.text).toContain('default/large (cpu 16, reserved)');
  expect(late.notes).toEqual(['it can get a reservation from 2026-01-01T00:03:02Z']);
  expect(late.unblock).toMatch(/jobs to end, or add nodes$/);
});

test('a job that runs in part says so, and a cap from a pool is raised with nodes', () => {
  const w = world({ config: configWith({ pools: {} }) })
    .apply(nodes(2), node('render', { labels: { pool: 'render' } }))
    .apply(queue('q', { annotations: { 'rota.sh/pool': 'pool=render' } }))
    .apply(gang('frames', 3, { cpu: 4, queue: 'q', minMember: 1 }))
    .advance('5s');
  expect(explain(w, 'frames').text).toMatch(
    /^job.frames is Running: it has its minimum, and more of its pods wait .*add nodes to pool "pool=render"$/s,
  );
});

test('a job behind another in a fifo queue, or in a parent queue, is told what to do', () => {
  const w = world({ config: configWith({ proportion: false, capacity: {} }) })
    .apply(nodes(1), queue('org'), queue('q', { parent: 'org', dequeueStrategy: 'fifo' }))
    .apply(gang('runs', 1, { cpu: 4 }))
    .advance()
    .apply(
      gang('a', 1, { cpu: 8, queue: 'q' }),
      gang('b', 1, { cpu: 1, queue: 'q' }),
      gang('c', 1, { queue: 'org' }),
    )
    .advance('10s');
  expect(['b', 'c'].map((name) => explain(w, name).unblock)).toEqual([
    expect.stringContaining('the jobs ahead of it'),
    expect.stringContaining('a queue below org'),
  ]);
});

test('the nearest miss for a part of a GPU is a card', () => {
  const w = world({ config: configWith(SHARING) });
  w.apply(cardNode('a', 2), gang('runs', 2, part(12_000))).advance();
  w.apply(gang('waits', 1, part(9000, { group: { minResources: undefined } }))).advance();
  expect(explain(w, 'waits').text).toMatch(
    /nearest miss: card GPU-a-\d of a has volcano.sh\/vgpu-memory 8000 free/,
  );
});

test('a job that may run on two models is told what stops it on each, in one sentence', () => {
  const machines = (model) =>
    nodes(2, { prefix: model, gpu: 4, labels: { 'nvidia.com/gpu.product': model } });
  const w = world({ config: configWith({ flavors: {}, overcommit: false }) });
  w.apply(machines('A100'), machines('H100'), queue('q', { capability: { 'nvidia.com/gpu.H100': 2 } }));
  const on = (model) => ({ queue: 'q', nodeSelector: { 'nvidia.com/gpu.product': model } });
  w.apply(gang('a', 2, { gpu: 3, ...on('A100') }), gang('h', 1, { gpu: 1, ...on('H100') })).advance();
  w.apply(gang('mine', 1, { gpu: 2, queue: 'q' })).advance();
  expect(explain(w, 'mine').why.message).toMatch(/does not fit now; on H100, queue "q" has too little/);
});
