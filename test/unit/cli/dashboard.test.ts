/** What each view of the dashboard holds. The page itself is tested end to end. */
import { expect, test } from 'vitest';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { HOUR } from '../../../pkg/api/time.ts';
import { spanOf } from '../../../pkg/model/past-use.ts';
import { pack, toConfigMap } from '../../../pkg/usage/record.ts';
import { fromTemplate, gpuNodes, template } from '../../support/claims.ts';
import { dashboardOf } from '../../support/dashboard.ts';
import { gang, node, nodes, pod, priorityClass, queue } from '../../support/objects.ts';
import { configWith, START, world } from '../../support/world.ts';

const LENDING = { proportion: false, overcommit: false, capacity: {} };
const EVICTING = 'enqueue, allocate, preempt, reclaim, backfill, requeue';
const ref = (name) => ({ namespace: 'default', name });
const tilesOf = ({ groups }) =>
  Object.fromEntries(groups.flatMap(({ tiles }) => tiles.map((each) => [each.name, each])));

/** Of 16 GPUs, `a` deserves 4 and uses 12. `wide` is admitted, and fits no node now. */
function teams(plugins = {}) {
  return world({ config: configWith({ ...LENDING, ...plugins }, 'enqueue, allocate') })
    .apply(
      nodes(2, { gpu: 8 }),
      queue('a', { deserved: { gpu: 4 }, capability: { gpu: 14 } }),
      queue('b', { deserved: { gpu: 12 } }),
      gang('train', 2, { gpu: 6, queue: 'a' }),
    )
    .advance()
    .apply(gang('wide', 1, { gpu: 3, queue: 'b', namespace: 'own' }))
    .advance();
}

test('queues have their use, holds, share and cap, and say who borrows from whom', () => {
  const { queues, loans, resources } = dashboardOf(teams())('queues');
  const figures = ({ name, depth, meters: [{ used, held, deserved, cap }] }) =>
    [name, depth, used, held, deserved, cap].map((each) => each?.value ?? each);

  expect(resources.filter(({ shown }) => shown)).toMatchObject([{ title: 'GPUs', whole: { value: 16 } }]);
  expect(queues.slice(0, 3).map(figures)).toEqual([
    ['root', 0, 12, 3, undefined, undefined],
    ['a', 1, 12, 0, 4, 14],
    ['b', 1, 0, 3, 12, undefined],
  ]);
  expect(loans).toEqual([
    { queue: 'a', resource: 'GPUs', amount: '8', lenders: [{ queue: 'b', idle: '12' }] },
  ]);
});

test('each GPU model has its own bars and loans', () => {
  const [H, A] = ['H100', 'A100'].map((model) => `${GPU}.${model}`);
  const w = world({ config: configWith({ ...LENDING, flavors: { label: 'model' } }) })
    .apply(['H100', 'A100'].map((model) => node(model.toLowerCase(), { gpu: 8, labels: { model } })))
    .apply(queue('a', { deserved: { [H]: 2, [A]: 8 } }), queue('b', { deserved: { [H]: 6 } }))
    .apply(gang('train', 1, { gpu: 5, queue: 'a', nodeSelector: { model: 'H100' } }))
    .advance();
  const view = dashboardOf(w);
  const { resources, queues, loans } = view('queues');

  expect(resources.filter(({ shown }) => shown).map(({ title }) => title)).toEqual(['GPUs', 'A100', 'H100']);
  expect(queues[1].meters[2]).toMatchObject({ used: { value: 5 }, deserved: { value: 2 } });
  expect(loans).toEqual([
    { queue: 'a', resource: 'H100', amount: '3', lenders: [{ queue: 'b', idle: '6' }] },
  ]);
  expect(view('nodes').groups.map(({ name }) => name)).toEqual(['A100', 'H100']);
});

test('slots get a bar in the queues and on their node', () => {
  const w = world({ config: configWith({ slots: {} }) })
    .apply(node('a', { annotations: { 'rota.sh/slots': '4' } }))
    .apply(gang('job', 1, { annotations: { 'rota.sh/slots': '3' } }))
    .advance();
  const view = dashboardOf(w);

  expect(view('queues').resources[0]).toMatchObject({ title: 'Slots', shown: true, whole: { value: 4 } });
  expect(view('queues').queues[0].meters[0].used.value).toBe(3);
  expect(tilesOf(view('nodes')).a.slots).toMatchObject({ total: 4, holdings: [{ amount: 3 }] });
});

test('GPUs that are taken by claims show in the queues, on the map and among the jobs', () => {
  const w = world().apply(gpuNodes(2, 4), template('three', { count: 3 }));
  const view = dashboardOf(w);
  view('nodes');
  w.apply(gang('job', 1, fromTemplate('three'))).advance();

  expect(view('queues').resources[0]).toMatchObject({ title: 'gpu.example.com', whole: { value: 8 } });
  expect(view('queues').queues[0].meters[0].used.value).toBe(3);
  expect(view('nodes').totals).toMatchObject({ gpus: 8, free: 5 });
  expect(tilesOf(view('nodes'))['node-0'].gpus.holdings).toMatchObject([{ job: ref('job'), amount: 3 }]);
  expect(view('jobs').jobs).toMatchObject([{ name: 'job', gpus: 3 }]);
});

test('a tenant gets the same queues, its own jobs, and a note for the rest', () => {
  const w = teams();
  const [admin, tenant] = [dashboardOf(w), dashboardOf(w, { namespace: 'own' })];
  const { queues, loans } = tenant('queues');

  expect(queues.filter(({ isOwn }) => isOwn)).toMatchObject([{ name: 'b' }]);
  expect({ queues: queues.map((each) => ({ ...each, isOwn: false })), loans }).toEqual({
    queues: admin('queues').queues,
    loans: admin('queues').loans,
  });
  expect(tenant('jobs').jobs).toMatchObject([
    { name: 'wide', place: '1 of 1', reason: 'NotEnoughResources' },
  ]);
  expect(JSON.stringify(tenant('job', { namespace: 'own', name: 'wide' }))).not.toContain('train');
  expect(() => tenant('job', ref('train'))).toThrow('no job "train"');
  expect(() => tenant('nodes')).toThrow('takes the right to list nodes');
  expect(() => tenant('usage')).toThrow('which you may not list');
});

test('the map tells who has each GPU, and which are free, stranded or offline', () => {
  const w = world()
    .apply(['full', 'idle', 'theirs'].map((name) => node(name, { gpu: 4 })))
    .apply(node('away', { gpu: 4, unschedulable: true }))
    .apply(pod('foreign', { gpu: 1, nodeName: 'theirs', schedulerName: 'default-scheduler' }))
    .apply(gang('hog', 1, { gpu: 1, cpu: 8, nodeSelector: { 'kubernetes.io/hostname': 'full' } }))
    .apply(gang('small', 1, { gpu: 1, cpu: 1, nodeSelector: { 'kubernetes.io/hostname': 'nowhere' } }))
    .advance();
  const view = dashboardOf(w);
  const { full, theirs, away } = tilesOf(view('nodes'));
  const found = (query) => Object.keys(tilesOf(view('nodes', query)));

  expect(full.gpus.holdings).toEqual([{ queue: 'default', job: { ...ref('hog'), group: 'hog' }, amount: 1 }]);
  expect([theirs.gpus.holdings, away.offline]).toEqual([[{ amount: 1 }], 'cordoned']);
  expect(view('nodes').totals).toMatchObject({ gpus: 16, free: 7, stranded: 3, offline: 1 });
  expect(
    [{ state: 'stranded' }, { state: 'free' }, { queue: 'default' }, { search: 'AW' }].map(found),
  ).toEqual([['full'], ['idle', 'theirs'], ['full'], ['away']]);
});

test('a reserved node names its job, whose page shows it', () => {
  const w = world({ config: configWith({ reservation: { 'starvation-timeout': '1m' } }) })
    .apply(nodes(2, { gpu: 8 }), gang('small', 2, { gpu: 5, runTime: '1h' }))
    .advance()
    .apply(gang('large', 1, { gpu: 6 }))
    .advance('2m');
  const view = dashboardOf(w);
  const reserved = Object.values(tilesOf(view('nodes', { state: 'reserved' })));
  const { map, lines } = view('job', ref('large'));

  expect(reserved).toMatchObject([{ reservedFor: [ref('large')] }]);
  expect(view('nodes').totals).toMatchObject({ reserved: 1, free: 0, stranded: 3 });
  expect(tilesOf({ groups: map })[reserved[0].name]).toEqual(reserved[0]);
  expect(lines).toContainEqual(['To unblock:', expect.stringContaining('its reservation')]);
});

test('nodes are grouped by pool or label, and many of them are one bar for each group until it is opened', () => {
  const labelsOf = (index) => ({ [GPU_MODEL_LABEL]: index < 350 ? 'H100' : 'A100', team: `t${index % 2}` });
  const w = world({ config: configWith({ pools: {} }) })
    .apply(Array.from({ length: 400 }, (_, index) => node(`n${index}`, { gpu: 1, labels: labelsOf(index) })))
    .apply(queue('q', { annotations: { 'rota.sh/pool': 'team=t1' } }))
    .advance();
  const view = dashboardOf(w);
  const sizes = (query) =>
    view('nodes', query).groups.map(({ name, nodes, tiles }) => [name, nodes, tiles?.length]);
  const by = `label:${GPU_MODEL_LABEL}`;

  expect(view('nodes').groupings.map(({ title }) => title)).toEqual(['Pool', 'GPU model', 'Label team']);
  expect(sizes({})).toEqual([
    ['No pool', 200, undefined],
    ['pool "team=t1"', 200, undefined],
  ]);
  expect(sizes({ by, group: 'A100' })).toEqual([['A100', 50, 50]]);
  expect(sizes({ by, group: 'H100', page: '2' })).toEqual([['H100', 350, 50]]);
});

test('jobs are filtered, sorted and paged, with those that wait first', () => {
  const w = teams();
  w.apply(Array.from({ length: 120 }, (_, index) => gang(`small-${index}`, 1, { cpu: '10m' }))).advance();
  const view = dashboardOf(w);
  const names = (query) => view('jobs', query).jobs.map(({ name }) => name);

  expect(view('jobs')).toMatchObject({
    total: 122,
    pages: 2,
    phases: [
      ['Inqueue', 1],
      ['Running', 121],
    ],
  });
  expect([names({})[0], names({ sort: '-gpus' })[0], names({ page: '9' }).length]).toEqual([
    'wide',
    'train',
    22,
  ]);
  for (const query of [
    { queue: 'b' },
    { namespace: 'own' },
    { phase: 'Pending,Inqueue' },
    { search: 'notenough WI' },
  ])
    expect(names(query)).toEqual(['wide']);
  expect(names({ sort: 'constructor', page: 'x' })).toEqual(names({}));
});

test('a job’s page has its history, and looking at one that could start changes no view', () => {
  const w = world({ config: configWith({}, EVICTING) })
    .apply(node('a', { gpu: 8 }), priorityClass('high', 10), gang('low', 1, { gpu: 8 }))
    .advance();
  const view = dashboardOf(w);
  w.apply(gang('urgent', 1, { gpu: 8, priorityClassName: 'high' })).advance('5s');

  expect(view('job', ref('low')).history.map(({ text }) => text)).toContain('Preempted by job urgent');
  expect(view('job', ref('urgent'))).toMatchObject({ pods: [{ name: 'urgent-0', node: 'a' }] });

  w.apply(gang('next', 1, { gpu: 8, group: { minResources: undefined } })).advance();
  w.delete(Pods, 'urgent-0').apply(node('b', { gpu: 8 }));
  const before = [view('nodes'), view('queues')];
  view('job', ref('next'));
  expect([view('nodes'), view('queues')]).toEqual(before);
});

test('after each change, a dashboard that has followed along shows what a new one does', () => {
  const config = configWith(
    { ...LENDING, unplaceable: {}, reservation: { 'starvation-timeout': '1m' } },
    EVICTING,
  );
  const w = world({ config }).apply(nodes(2, { gpu: 8 }), queue('a', { deserved: { gpu: 8 } }));
  const view = dashboardOf(w);
  const steps = [
    () => w.apply(gang('first', 3, { gpu: 4, queue: 'a', minMember: 2 })),
    () => w.apply(gang('huge', 1, { gpu: 9, queue: 'a' }), gang('early', 1, { gpu: 8, queue: 'b' })),
    () => w.apply(queue('b', { deserved: { gpu: 8 } })),
    () => w.apply(node('large', { gpu: 16, cpu: 1 }), gang('late', 2, { gpu: 7, cpu: 2, queue: 'b' })),
    () => w.patch(Nodes, 'node-1', { spec: { unschedulable: true } }),
    () => w.finish('first-0').delete(PodGroups, 'huge'),
    () => w.delete(Nodes, 'large'),
  ];
  for (const step of steps)
    for (const time of ['2s', '3m']) {
      if (time === '2s') step();
      w.advance(time);
      const fresh = dashboardOf(w);
      for (const name of ['queues', 'nodes']) expect(view(name)).toEqual(fresh(name));
      for (const { metadata } of w.list(PodGroups))
        expect(view('job', ref(metadata.name))).toEqual(fresh('job', ref(metadata.name)));
    }
});

test('a pod that has outlived its group is not billed to a queue without a name', () => {
  const w = world().apply(node('a', { gpu: 1 }), gang('done', 1, { gpu: 1, runTime: '1h' }));
  const view = dashboardOf(w.advance('2h'), { usage: [] });
  expect(view('usage').charts[0].series).toMatchObject([{ name: 'default', total: 1 }]);
  w.delete(PodGroups, 'done');
  expect(view('usage').charts[0].series).toEqual([]);
});

test('usage is summed over time by queue and by user, with the smallest users together', () => {
  const spans = Array.from({ length: 10 }, (_, index) => {
    const consumer = {
      queue: index < 5 ? 'a' : 'b',
      namespace: 'n',
      user: `u${index}`,
      model: '',
      borrowed: false,
    };
    return spanOf({ consumer, amounts: new Map([[GPU, index + 1]]) }, START - 2 * HOUR, START);
  });
  const view = dashboardOf(world().advance(), { usage: [toConfigMap(pack(spans, START - 2 * HOUR, START))] });
  const { unit, periods, charts } = view('usage', { range: '24h' });
  const totals = ({ series }) => Object.fromEntries(series.map(({ name, total }) => [name, total]));

  expect([unit, periods.length, totals(charts[0])]).toEqual(['GPU-hours', 24, { a: 30, b: 80 }]);
  expect(charts[0].series[0].hours.reduce((sum, each) => sum + each)).toBe(80);
  expect(Object.values(totals(charts[1]))).toEqual([20, 18, 16, 14, 12, 10, 8, 12]);
  expect(totals(view('usage', { queue: 'a' }).charts[0])).toEqual({ a: 30 });
});
