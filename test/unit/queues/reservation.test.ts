import { describe, expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { RUNNING_ESTIMATE } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { CAPACITY, evictingWorld, high, times } from '../../support/eviction.ts';
import { gang, node, nodes, pod, podGroup, queue } from '../../support/objects.ts';
import { configWith } from '../../support/world.ts';

const ACTIONS = 'enqueue, allocate, backfill, requeue';
const reserving = (args = {}, more = {}) =>
  evictingWorld({ reservation: { 'starvation-timeout': '2m', ...args }, ...more }, ACTIONS);
const note = (w, name, key = 'reserved-nodes') =>
  w.get(PodGroups, name).metadata.annotations?.[`scheduler.rota.sh/${key}`];
const gauges = (w) => {
  const { engine } = w.scheduler;
  return engine.config.tiers.all('metrics').flatMap((hook) => hook(engine.view(w.now)));
};

/** Submits a one-minute job every 3 s, until `done` or for that many seconds. Returns how many passed. */
function stream(w, seconds, options, done = () => false) {
  for (let passed = 0; passed < seconds; passed += 3) {
    if (done()) return passed;
    w.apply(gang(`small-${w.now}`, 1, { runTime: '1m', ...options })).advance('3s');
  }
  return seconds;
}

/** Two 8-CPU nodes with 4 CPU free on each for ten minutes, and a gang of 2 × 8 that has a reservation. */
function draining(args, more) {
  const w = reserving(args, more).apply(nodes(2, { cpu: 8 }));
  w.apply(gang('old', 2, { cpu: 4, runTime: '10m', activeDeadlineSeconds: 600 })).advance();
  return w.apply(gang('big', 2, { cpu: 8 })).advance('2m1s');
}

describe('a gang behind a stream of small jobs', () => {
  function busy(w) {
    stream(w.apply(nodes(2, { cpu: 64, gpu: 8 })), 63, { gpu: 1 });
    w.apply(gang('big', 2, { gpu: 8 }));
    return stream(w, 400, { gpu: 1 }, () => w.phase('big') === 'Running');
  }

  test('starves without the plugin', () => {
    expect(busy(evictingWorld({}, ACTIONS))).toBe(400);
  });

  test.each([
    ['alone', {}],
    ['with requeue on', { unplaceable: {}, inqueuetimeout: { 'inqueue-timeout': '20s' } }],
    ['under capacity', { proportion: false, capacity: {} }],
  ])('starts within the timeout plus a minute, %s', (_, more) => {
    const w = reserving({}, more);
    expect(busy(w)).toBeLessThanOrEqual(183);
    expect(w.evicted).toEqual([]);
    expect(note(w.advance(), 'big', 'reserved-at')).toBeUndefined();
  });

  test.each([
    ['state their minimum', {}],
    ['state none', { group: { minResources: undefined } }],
  ])('gets quota too, when the small jobs %s', (_, group) => {
    const w = reserving().apply(nodes(4, { cpu: 16 }), queue('q', { capability: { cpu: 16 } }));
    const small = { cpu: 1, queue: 'q', ...group };
    stream(w, 63, small);
    w.apply(gang('big', 2, { cpu: 8, queue: 'q' }));
    expect(stream(w, 400, small, () => w.phase('big') === 'Running')).toBeLessThanOrEqual(183);
  });

  test('gets another hold after one expired, although younger jobs always have one', () => {
    const w = reserving({ 'starvation-timeout': '10m' }).apply(nodes(2, { cpu: 8 }));
    w.apply(gang('long', 1, { cpu: 8, runTime: '45m' })).advance('1m');
    w.apply(gang('big', 2, { cpu: 8 })).advance('1m');
    for (let i = 0; i < 8; i++)
      w.apply(gang(`small-${i}`, 1, { cpu: 8, runTime: `${19 + (i % 3)}m` })).advance('10m');
    expect(w.eventsOf('ReservationEnded').map(({ name }) => name)).toContain('big');
    expect(w.phase('big')).toBe('Running');
  });

  test('is admitted first if its pods are only created then', () => {
    const w = reserving().apply(nodes(2, { cpu: 8 }));
    stream(w, 63, { cpu: 1 });
    const [group, ...pods] = gang('big', 2, { cpu: 8 });
    expect(stream(w.apply(group), 400, { cpu: 1 }, () => w.phase('big') === 'Inqueue')).toBe(120);
    expect(stream(w.apply(pods), 400, { cpu: 1 }, () => w.phase('big') === 'Running')).toBeLessThanOrEqual(
      63,
    );
  });
});

describe('nothing is reserved for a job that can never fit', () => {
  const agent = (i) => pod(`agent-${i}`, { cpu: 1, nodeName: `node-${i}`, schedulerName: 'other' });
  const apart = { labelSelector: { matchLabels: { app: 'big' } }, topologyKey: 'kubernetes.io/hostname' };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
  test.each([
    ['a pod larger than any node', gang('big', 1, { cpu: 9 })],
    ['more pods than fit', gang('big', 3, { cpu: 5 })],
    ["beside other schedulers' pods", [agent(0), agent(1), gang('big', 1, { cpu: 8 })]],
    ['more pods than anti-affinity allows', gang('big', 3, { cpu: 1, labels: { app: 'big' }, affinity })],
    ['above its cap', [queue('q', { capability: { cpu: 4 } }), gang('big', 1, { cpu: 6, queue: 'q' })]],
  ])('%s', (_, objects) => {
    const w = reserving()
      .apply(nodes(2, { cpu: 8 }), gang('old', 2, { cpu: 4 }))
      .advance();
    w.apply(objects).advance('1h');
    expect(w.eventsOf('Reserved')).toEqual([]);
  });

  test('a hold on quota ends when the pods turn out too large', () => {
    const w = reserving()
      .apply(nodes(2, { cpu: 8 }), gang('old', 2, { cpu: 6 }))
      .advance();
    w.apply(podGroup('big', { minResources: { cpu: 10 } })).advance('2m30s');
    expect(w.phase('big')).toBe('Inqueue');
    w.apply(pod('big-0', { cpu: 10, group: 'big' })).advance('1h');
    expect([w.phase('big'), w.eventsOf('Reserved').length]).toEqual(['Pending', 1]);
    expect(w.eventsOf('ReservationEnded')[0].message).toMatch(/would not fit|fits no node/);
  });
});

describe('held room', () => {
  test('is stored, exported and explained, and goes to no other job', () => {
    const w = draining()
      .apply(gang('small', 1, { cpu: 1 }))
      .advance();
    expect(w.nodeOf('small-0')).toBeUndefined();
    expect(note(w, 'big')).toBe('node-0,node-1');
    expect(w.eventsOf('Reserved')[0].message).toContain('cpu 16 is reserved for it on node-0, node-1, until');
    expect(gauges(w)).toContainEqual(
      expect.objectContaining({ name: 'rota_reserved_idle', labels: { resource: 'cpu' }, value: 8 }),
    );
    expect(w.advance('8m').phase('big')).toBe('Running');
  });

  test.each([
    ['a higher priority', high('other', 1, { cpu: 4 }), true],
    ['a deadline that ends in time', gang('other', 1, { cpu: 4, activeDeadlineSeconds: 400 }), true],
    [
      'an estimate that does',
      gang('other', 1, { cpu: 4, group: { annotations: { [RUNNING_ESTIMATE]: '5m' } } }),
      true,
    ],
    ['a deadline that ends too late', gang('other', 1, { cpu: 4, activeDeadlineSeconds: 500 }), false],
  ])('and %s', (_, job, passes) => {
    expect(draining().apply(job).advance().phase('other') === 'Running').toBe(passes);
  });

  test('is not lent while its pods declare no end', () => {
    const w = reserving()
      .apply(nodes(2, { cpu: 8 }), gang('old', 2, { cpu: 4 }))
      .advance();
    w.apply(gang('big', 2, { cpu: 8 })).advance('3m');
    w.apply(gang('short', 1, { cpu: 1, activeDeadlineSeconds: 5 })).advance();
    expect(w.nodeOf('short-0')).toBeUndefined();
  });

  test('leaves other hardware to others, in the same queue too', () => {
    const w = reserving().apply(nodes(2, { gpu: 8, labels: { model: 'a' } }), node('b', { gpu: 8 }));
    const onA = { gpu: 8, nodeSelector: { model: 'a' } };
    w.apply(gang('old', 2, onA))
      .advance()
      .apply(gang('big', 2, onA))
      .advance('3m');
    w.apply(gang('gpus', 1, { gpu: 8 }), gang('cpus', 3, { cpu: 8 })).advance();
    expect([note(w, 'big'), w.phase('gpus'), w.phase('cpus')]).toEqual([
      'node-0,node-1',
      'Running',
      'Running',
    ]);
  });

  test('is on the nodes that drain first', () => {
    const w = reserving().apply(nodes(3, { cpu: 8 }));
    for (const [i, seconds] of [9000, 900, 5000].entries())
      w.apply(gang(`old-${i}`, 1, { cpu: 8, activeDeadlineSeconds: seconds })).advance();
    w.apply(gang('big', 1, { cpu: 8 })).advance('3m');
    expect(note(w, 'big')).toBe(w.nodeOf('old-1-0'));
  });

  test('moves when a node is cordoned', () => {
    const w = reserving()
      .apply(nodes(2, { cpu: 8 }), gang('old', 2, { cpu: 5 }))
      .advance();
    w.apply(gang('big', 1, { cpu: 8 })).advance('3m');
    expect(note(w, 'big')).toBe('node-0');
    expect(note(w.patch(Nodes, 'node-0', { spec: { unschedulable: true } }).advance(), 'big')).toBe('node-1');
  });

  test('is freed when the job is deleted, or the plugin is removed', () => {
    for (const end of [
      (w) => w.delete(PodGroups, 'big').delete(Pods, 'big-0').delete(Pods, 'big-1'),
      (w) => w.reconfigure(configWith({ inqueuetimeout: { 'inqueue-timeout': '1s' } })),
    ]) {
      const w = draining()
        .apply(gang('small', 1, { cpu: 1 }))
        .advance();
      end(w);
      expect(w.advance().phase('small')).toBe('Running');
    }
  });
});

test('a holder is not requeued, even for a higher priority, and a settled one costs no writes', () => {
  const w = draining({}, { inqueuetimeout: { 'inqueue-timeout': '3m', 'only-when-contended': false } });
  w.apply(high('other', 2, { cpu: 8 })).advance();
  w.writes.length = 0;
  expect([w.advance('90s').phase('big'), w.writes]).toEqual(['Inqueue', []]);
});

test.each([
  ['a restart', (w) => w.restart()],
  ['a reload', (w) => w.reconfigure(configWith({ reservation: { 'starvation-timeout': '1h' } }))],
])('a reservation survives %s', (_, interrupt) => {
  const w = draining();
  const since = note(w, 'big', 'reserved-at');
  interrupt(w.apply(gang('small', 1, { cpu: 1 })));
  w.advance();
  expect([w.nodeOf('small-0'), note(w, 'big', 'reserved-at')]).toEqual([undefined, since]);
  expect(w.advance('8m').phase('big')).toBe('Running');
});

test('a reservation expires, cools down across a restart, and returns for twice as long', () => {
  const w = draining({ 'reservation-timeout': '1m', 'cool-down': '2m' });
  w.apply(gang('small', 1, { cpu: 1, runTime: '10s' })).advance('62s');
  expect([note(w, 'big'), w.phase('big'), w.phase('small')]).toEqual([undefined, 'Pending', 'Running']);
  w.restart();
  expect(note(w.advance('110s'), 'big')).toBeUndefined();
  expect(note(w.advance('110s'), 'big')).toBeDefined();
  expect(note(w.advance('30s'), 'big', 'reservations-expired')).toBe('2');
  expect(note(w.advance('5m'), 'big', 'reservations-expired')).toBeUndefined();
});

test('two gangs that need the same nodes take turns, and no more jobs hold than the limit', () => {
  const w = draining()
    .apply(gang('next', 2, { cpu: 8 }))
    .advance('3m');
  expect(note(w, 'next')).toBeUndefined();
  expect(note(w.advance('6m'), 'next')).toBe('node-0,node-1');

  const limited = reserving({ 'max-reservations': 2 })
    .apply(nodes(4, { cpu: 8 }), gang('old', 4, { cpu: 8 }))
    .advance();
  limited.apply(times(4, (i) => gang(`job-${i}`, 1, { cpu: 8 }))).advance('5m');
  expect(limited.eventsOf('Reserved').map(({ name }) => name)).toEqual(['job-0', 'job-1']);
});

test('reclaim spares a borrower that started from a reservation, until its shield ends', () => {
  const plugins = { ...CAPACITY, reservation: { 'starvation-timeout': '1m', 'reclaim-shield': '10m' } };
  const w = evictingWorld(plugins).apply(nodes(1, { cpu: 8 }), queue('borrower'));
  w.apply(
    queue('owner', { deserved: { cpu: 8 } }),
    gang('old', 1, { cpu: 4, queue: 'owner', runTime: '2m' }),
  );
  w.advance().apply(gang('big', 1, { cpu: 8, queue: 'borrower' }));
  expect(w.advance('3m').phase('big')).toBe('Running');
  w.apply(gang('new', 1, { cpu: 4, queue: 'owner' })).advance('4m');
  w.restart();
  expect(w.advance('4m').evicted).toEqual([]);
  expect(w.advance('2m').evicted).toEqual(['big-0']);
  expect(w.phase('new')).toBe('Running');
});

test('a reservation is reviewed as soon as a senior one gets its pods, and with them its nodes', () => {
  const [senior, ...pods] = high('senior', 2, { cpu: 8 });
  const w = reserving({}, { proportion: false })
    .apply(nodes(2, { cpu: 8 }), gang('old', 2, { cpu: 6 }))
    .advance();
  w.apply(gang('junior', 2, { cpu: 3 }))
    .advance()
    .apply(senior)
    .advance('2m5s');
  expect(note(w, 'junior')).toBeDefined();
  w.apply(pods).advance();
  expect([note(w, 'senior'), note(w, 'junior')]).toEqual(['node-0,node-1', undefined]);
});
