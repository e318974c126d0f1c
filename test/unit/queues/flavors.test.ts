/** Quota for each GPU model. */
import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL } from '../../../pkg/api/names.ts';
import { PodGroups, Queues } from '../../../pkg/api/scheduling.ts';
import { diagnose } from '../../../pkg/cli/explanation.ts';
import { listQueues } from '../../../pkg/cli/listings.ts';
import { snapshotOf } from '../../support/cli.ts';
import { CAPACITY, evictingWorld, high, low, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, queue } from '../../support/objects.ts';
import { metric } from '../../support/policies.ts';

const [A, H] = [`${GPU}.A100`, `${GPU}.H100`];
const on = (model) => ({ nodeSelector: { [GPU_MODEL_LABEL]: model } });
const machines = (model, count) =>
  nodes(count, { prefix: model, cpu: 64, gpu: 4, labels: { [GPU_MODEL_LABEL]: model } });
/** Eight GPUs of each model. */
const mixed = (plugins = CAPACITY) =>
  evictingWorld({ flavors: {}, ...plugins }).apply(machines('A100', 2), machines('H100', 2));
const singles = (name, count, options) => times(count, (i) => low(`${name}${i}`, 1, { gpu: 1, ...options }));

/** How many pods of this prefix run on each model. */
function models(w, prefix = '') {
  const counts = {};
  for (const name of w.bound(prefix)) {
    const [model] = w.nodeOf(name).split('-');
    counts[model] = (counts[model] ?? 0) + 1;
  }
  return counts;
}

describe.each([
  ['capacity', CAPACITY],
  ['proportion', {}],
])('under %s', (_, plugins) => {
  test('a cap on a model holds beside the total, across a restart, and an unnamed model has only the total', () => {
    const w = mixed(plugins).apply(queue('q', { capability: { gpu: 9, [H]: 3 } }));
    w.apply(singles('h', 5, { queue: 'q', ...on('H100') })).advance();
    expect(w.waitOf('h4')).toMatchObject({
      reason: 'QueueFull',
      message: expect.stringContaining(`too little ${H}: cap 3, 3 in use`),
    });
    w.restart();
    expect(models(w.apply(singles('any', 9, { queue: 'q' })).advance())).toEqual({ H100: 3, A100: 6 });
  });

  test("a parent's cap on a model binds its children together, and a guarantee of one is kept free", () => {
    const w = mixed(plugins).apply(
      queue('org', { capability: { [A]: 5 } }),
      ['a', 'b'].map((name) => queue(name, { parent: 'org' })),
      queue('owner', { guarantee: { [H]: 6 } }),
    );
    expect(
      models(w.apply(singles('a', 8, { queue: 'a' }), singles('b', 8, { queue: 'b' })).advance()),
    ).toEqual({ A100: 5, H100: 2 });
    expect(models(w.apply(gang('own', 6, { gpu: 1, queue: 'owner' })).advance(), 'own')).toEqual({ H100: 6 });
  });

  test('a gang stays on one model where it can, and spreads over two where it cannot', () => {
    const w = mixed(plugins).apply(queue('q', { capability: { [A]: 4, [H]: 7 } }));
    w.apply(gang('never', 12, { gpu: 1, queue: 'q' })).advance();
    expect(models(w.apply(gang('one', 6, { gpu: 1, queue: 'q', runTime: '1m' })).advance())).toEqual({
      H100: 6,
    });
    w.apply(gang('two', 11, { gpu: 1, queue: 'q' })).advance();
    expect(w.waitOf('two').reason).toBe('QueueFull');
    expect(w.waitOf('never').reason).toBe('QueueTooSmall');
    expect(models(w.advance('1m'))).toEqual({ A100: 4, H100: 7 });
  });

  test('a job whose models are spent holds no quota against jobs for other models, but does against its like', () => {
    const w = mixed(plugins).apply(queue('q', { capability: { gpu: 8, [H]: 4 } }));
    w.apply(gang('runs', 4, { gpu: 1, queue: 'q', runTime: '10m', ...on('H100') })).advance();
    w.apply(gang('spent', 4, { gpu: 1, queue: 'q', ...on('H100') })).advance();
    w.apply(
      gang('alike', 4, { gpu: 1, queue: 'q', ...on('H100') }),
      gang('other', 4, { gpu: 1, queue: 'q', ...on('A100') }),
    ).advance();
    expect(['spent', 'alike', 'other'].map((name) => w.phase(name))).toEqual([
      'Inqueue',
      'Pending',
      'Running',
    ]);
    expect(w.advance('10m').phase('spent')).toBe('Running');
  });

  test('preempt frees quota of the model that the job needs', () => {
    const w = mixed(plugins).apply(queue('q', { capability: { [H]: 2 } }));
    w.apply(singles('h', 2, { queue: 'q', ...on('H100') })).advance();
    w.apply(singles('a', 2, { queue: 'q', ...on('A100') })).advance();
    w.apply(high('urgent', 1, { gpu: 1, queue: 'q', ...on('H100') })).advance('1m');
    expect(w.evicted).toEqual(['h1-0']);
    expect(w.phase('urgent')).toBe('Running');
  });
});

test('a job takes its own share, then borrows, and evicts only when nothing is free', () => {
  const w = mixed().apply(
    queue('a', { deserved: { [H]: 4 } }),
    queue('b', { deserved: { [A]: 8, [H]: 4 } }),
    queue('c'),
  );
  expect(models(w.apply(gang('own', 1, { gpu: 2, queue: 'a' })).advance(), 'own')).toEqual({ H100: 1 });
  w.apply(singles('c', 6, { queue: 'c', ...on('H100') })).advance();
  expect(models(w.apply(gang('borrows', 1, { gpu: 2, queue: 'a' })).advance(), 'borrows')).toEqual({
    A100: 1,
  });
  w.apply(singles('b', 6, { queue: 'b', ...on('A100') })).advance();
  expect(w.evicted).toEqual([]);
  expect(models(w.apply(gang('evicts', 1, { gpu: 2, queue: 'a' })).advance('1m'), 'evicts')).toEqual({
    H100: 1,
  });
  expect(w.evicted.map((name) => name[0])).toEqual(['c', 'c']);
});

test.each([
  ['only models', {}, {}],
  ['models and totals', { gpu: 8 }, { gpu: 8 }],
  ['a total in one queue', {}, { gpu: 8 }],
])('with %s in deserved, reclaim takes back the model that is owed, and then rests', (_, ours, theirs) => {
  const w = mixed().apply(
    queue('a', { deserved: { [H]: 6, ...ours } }),
    queue('b', { deserved: { [H]: 2, [A]: 6, ...theirs } }),
  );
  w.apply(singles('b', 16, { queue: 'b' })).advance();
  w.apply(gang('a', 6, { gpu: 1, queue: 'a' })).advance('1h');
  expect(models(w, 'a')).toEqual({ H100: 6 });
  expect(models(w, 'b')).toEqual({ A100: 8, H100: 2 });
  expect(w.evicted).toHaveLength(6);
  expect(w.eventsOf('Evict')[0].message).toContain(`uses more ${H} than the 2 that it deserves`);
});

test('a queue with only a total reclaims what another borrows, and not the model that that one deserves', () => {
  const w = mixed().apply(queue('a', { deserved: { gpu: 8 } }), queue('b', { deserved: { [A]: 8 } }));
  w.apply(singles('b', 16, { queue: 'b' })).advance();
  expect(models(w.apply(gang('a', 8, { gpu: 1, queue: 'a' })).advance('1h'), 'a')).toEqual({ H100: 8 });
  expect(w.evicted).toHaveLength(8);
});

test('a gang that is owed some of each model reclaims both', () => {
  const w = mixed().apply(
    queue('a', { deserved: { [A]: 4, [H]: 4 } }),
    queue('b', { deserved: { [A]: 4, [H]: 4 } }),
  );
  w.apply(singles('b', 16, { queue: 'b' })).advance();
  expect(models(w.apply(gang('a', 8, { gpu: 1, queue: 'a' })).advance('1h'), 'a')).toEqual({
    A100: 4,
    H100: 4,
  });
  expect(w.evicted).toHaveLength(8);
});

test('a reservation keeps the quota of its model, and leaves the other model open', () => {
  const w = mixed({ ...CAPACITY, reservation: { 'starvation-timeout': '1m' } }).apply(
    queue('q', { capability: { gpu: 8, [H]: 4 } }),
  );
  w.apply(
    times(4, (i) => gang(`small${i}`, 1, { gpu: 1, queue: 'q', runTime: `${5 + i}m`, ...on('H100') })),
  ).advance();
  w.apply(gang('large', 1, { gpu: 4, queue: 'q', ...on('H100') })).advance('5m30s');
  w.apply(
    gang('late', 1, { gpu: 1, queue: 'q', ...on('H100') }),
    gang('other', 1, { gpu: 4, queue: 'q', ...on('A100') }),
  ).advance();
  expect([w.bound('late'), w.bound('other')]).toEqual([[], ['other-0']]);
  expect(w.advance('3m').phase('large')).toBe('Running');
});

test("further members join the model of their gang, and a pod's preference decides between equals", () => {
  const preference = { matchExpressions: [{ key: GPU_MODEL_LABEL, operator: 'In', values: ['H100'] }] };
  const affinity = {
    nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
  };
  const w = mixed()
    .apply(gang('g', 1, { gpu: 1, affinity }))
    .advance();
  w.apply(times(8, (i) => pod(`g-${i + 1}`, { gpu: 1, group: 'g' }))).advance();
  expect(models(w)).toEqual({ H100: 8, A100: 1 });
});

test('a new label, or a new config, moves the charge of running pods', () => {
  const w = mixed()
    .apply(gang('g', 1, { gpu: 2, ...on('A100') }))
    .advance();
  const used = () => [A, H].map((resource) => w.job('g').allocated.of(resource));
  w.patch(Nodes, w.nodeOf('g-0'), { metadata: { labels: { [GPU_MODEL_LABEL]: 'H100' } } }).advance();
  expect(used()).toEqual([0, 2]);
  expect(metric(w, 'rota_model_capacity', { resource: H })).toBe(12);
  w.reconfigure({ actions: 'allocate' });
  expect(used()).toEqual([0, 0]);
  w.delete(Pods, 'g-0').advance('1m');
  expect([...w.scheduler.cluster.used]).toEqual([]);
});

test('another label and resource work, and a node without the label has only the total', () => {
  const w = evictingWorld({ flavors: { label: 'amd.com/gpu.product-name', resources: 'amd.com/gpu' } });
  w.apply(
    node('MI300-0', { 'amd.com/gpu': 4, labels: { 'amd.com/gpu.product-name': 'MI300' } }),
    node('plain-0', { 'amd.com/gpu': 2 }),
  );
  w.apply(queue('q', { capability: { 'amd.com/gpu.MI300': 1 } }));
  w.apply(times(5, (i) => gang(`g${i}`, 1, { queue: 'q', requests: { 'amd.com/gpu': 1 } })));
  expect(models(w.advance())).toEqual({ MI300: 1, plain: 2 });
});

test('a model that no node has gets the nearest name, and a name that a node advertises is a resource', () => {
  const shared = `${GPU}.shared`;
  const w = mixed().apply(
    node('sliced', { [shared]: 4 }),
    queue('q', { capability: { [`${GPU}.h100`]: 1, [shared]: 2, [A]: 1 } }),
  );
  w.apply(times(3, (i) => gang(`g${i}`, 1, { queue: 'q', requests: { [shared]: 1 } }))).advance();
  expect(w.bound()).toHaveLength(2);
  expect(w.eventsOf('UnknownModel').map(({ message }) => message)).toEqual([
    `${GPU}.h100: no node has that model; did you mean ${H}?`,
  ]);
  w.reconfigure({ actions: 'allocate' });
  expect(w.advance().eventsOf('NoEffect')).toMatchObject([
    { name: 'q', message: `${A} has no effect: the plugin flavors is off` },
  ]);
});

test('get queues, explain and the metrics show each model', () => {
  const w = mixed().apply(queue('q', { capability: { [H]: 2 }, deserved: { [A]: 3 } }));
  w.apply(singles('h', 3, { queue: 'q', ...on('H100') })).advance();
  const { rows } = listQueues(w.scheduler.engine.view(w.now)).entries.find(({ item }) => item.name === 'q');
  expect(rows.slice(2).map((row) => row.slice(5, 10))).toEqual([
    [A, '0', '0', '-', '3'],
    [H, '2', '0', '2', '-'],
  ]);
  const { quota, notes } = diagnose({ group: w.get(PodGroups, 'h2') }, snapshotOf(w));
  expect(quota).toMatchObject([{ resource: H, cap: '2', used: '2', missing: '1' }]);
  expect(notes).toContain(`it can run on ${H}: 6 of 8 are free; its queue uses 2, and may take 0 more`);
  expect(metric(w, 'rota_queue_model_used', { queue: 'q', resource: H })).toBe(2);
  expect(
    w
      .patch(Queues, 'q', { spec: { capability: { [H]: 3 } } })
      .advance()
      .bound(),
  ).toHaveLength(3);
});

test('a device class is refused as a resource with models', () => {
  expect(() => evictingWorld({ flavors: { resources: 'deviceclass/gpu.nvidia.com' } })).toThrow(
    'make a DeviceClass for each',
  );
});
