/** Accounting: what is counted, what survives, and how often it is written. */
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ConfigMaps, Pods } from '../../../pkg/api/core.ts';
import { GPU, GPU_MODEL_LABEL } from '../../../pkg/api/names.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { DAY, HOUR } from '../../../pkg/api/time.ts';
import { knownUse, toCsv, toTable } from '../../../pkg/cli/usage.ts';
import { ApiError, ConnectionError } from '../../../pkg/kube/errors.ts';
import { NOBODY } from '../../../pkg/model/past-use.ts';
import { MAX_BYTES, OTHERS, pack, segmentName, toConfigMap, UsageRecord } from '../../../pkg/usage/record.ts';
import { usageOverTime } from '../../../pkg/usage/report.ts';
import { gang, node, queue } from '../../support/objects.ts';
import { configWith, START, world } from '../../support/world.ts';

function accountingWorld(plugins = {}) {
  const w = world({ config: configWith(plugins), usageNamespace: 'rota' });
  w.warnings = [];
  w.scheduler.host.log.warn = (message) => w.warnings.push(message);
  w.saves = () => w.writes.filter(({ kind }) => kind === 'ConfigMap').map(({ at }) => at);
  w.stop = () => {
    w.scheduler.outbox.start('decisions', w.scheduler.finishUsage());
    w.at(w.now, () => {});
    w.advance(0);
  };
  w.recorded = (query = {}) => {
    const record = new UsageRecord(w.list(ConfigMaps), (problem) => w.warnings.push(problem));
    return usageOverTime(record.since(-Infinity), { by: ['queue'], from: START, to: w.now, ...query });
  };
  w.gpuHours = (by = 'queue') =>
    Object.fromEntries(
      w.recorded({ by: [by] }).map((item) => [item[by], Number((item.hours[GPU] ?? 0).toFixed(6))]),
    );
  const gpus = (model) => node(model, { cpu: 64, gpu: 8, labels: { [GPU_MODEL_LABEL]: model } });
  return w.apply(gpus('A100'), gpus('H100'), queue('a'), queue('b'));
}

const on = (model) => ({ nodeSelector: { [GPU_MODEL_LABEL]: model } });

test('a pod that has outlived its group is left to the record, and not billed to a queue without a name', () => {
  const w = accountingWorld().apply(
    ['done', 'kept'].map((name) => gang(name, 1, { cpu: 1, queue: 'a', runTime: '1h' })),
  );
  w.advance('2h').delete(PodGroups, 'done').restart();
  const spans = [...knownUse(new UsageRecord([], () => {}), w.scheduler.earlierUse(), START)];
  expect(spans.map(({ consumer }) => consumer.queue)).toEqual(['a']);
});

test('hours are summed by queue, user, namespace and model, and outlive the jobs', () => {
  const w = accountingWorld({ fairshare: { 'user-label': 'user' } });
  const of = (user) => ({ group: { labels: { user } } });
  w.apply(
    gang('one', 2, {
      gpu: 2,
      cpu: '500m',
      memory: '1Gi',
      queue: 'a',
      runTime: '3h',
      ...on('H100'),
      ...of('ada'),
    }),
    gang('two', 1, { gpu: 1, queue: 'b', namespace: 'lab', runTime: '30m', ...on('A100'), ...of('bo') }),
    gang('plain', 1, { cpu: 2, queue: 'b', runTime: '1h', ...on('A100') }),
  ).advance('4h');
  w.delete(PodGroups, 'one').delete(Pods, 'one-0').delete(Pods, 'one-1').advance('1m');

  expect(w.recorded()[0].hours).toEqual({ cpu: 3, memory: 6 * 2 ** 30, [GPU]: 12 });
  expect(w.gpuHours('queue')).toEqual({ a: 12, b: 0.5 });
  expect(w.gpuHours('user')).toEqual({ ada: 12, bo: 0.5, default: 0 });
  expect(w.gpuHours('namespace')).toEqual({ default: 12, lab: 0.5 });
  expect(w.gpuHours('model')).toEqual({ H100: 12, A100: 0.5, '': 0 });
  const [{ series }] = w.recorded({ to: START + 4 * HOUR, step: 2 * HOUR });
  expect(series.map((hours) => hours[GPU])).toEqual([expect.closeTo(8), expect.closeTo(4)]);
});

test('a busy cluster is written at most once a minute, a settled one hourly, and an idle one never', () => {
  const w = accountingWorld();
  const gaps = (times) => times.slice(1).map((time, index) => time - times[index]);
  for (let i = 0; i < 60; i++) w.apply(gang(`short-${i}`, 1, { gpu: 1, runTime: '7s' })).advance('10s');
  expect(Math.min(...gaps(w.saves()))).toBe(60_000);

  w.apply(gang('long', 1, { gpu: 1, runTime: '50h' })).advance('2m');
  w.writes = [];
  w.advance('49h');
  expect(new Set(gaps(w.saves()))).toEqual(new Set([HOUR]));
  expect(w.writes).toHaveLength(49);

  w.advance('2h');
  w.writes = [];
  expect(w.advance('30h').writes).toEqual([]);
  expect(w.gpuHours().default).toBeCloseTo(50 + (60 * 7) / 3600, 5);
});

test('a stop loses nothing, and the next leader counts the time in between', () => {
  const w = accountingWorld();
  w.apply(gang('deleted', 1, { gpu: 4, queue: 'a' }), gang('lasting', 1, { gpu: 1, queue: 'b' })).advance(
    '30m',
  );
  w.stop();
  w.api.delete(Pods, { namespace: 'default', name: 'deleted-0' }, true);
  w.now += HOUR / 2;
  w.restart();
  w.advance('1h').stop();
  expect(w.gpuHours()).toEqual({ a: 2, b: 2 });
});

test('after a kill, pods that still exist are counted once and in full, and others lose under an hour', () => {
  const w = accountingWorld();
  w.apply(
    gang('lasting', 1, { gpu: 1, queue: 'a' }),
    gang('ends', 1, { gpu: 1, queue: 'b', runTime: '2h45m' }),
    gang('deleted', 1, { gpu: 1 }),
  ).advance('2h30m');
  w.intercept = ({ kind }) => kind === ConfigMaps && new ConnectionError('the process is dead');
  w.advance('20m').intercept = () => undefined;
  w.api.delete(Pods, { namespace: 'default', name: 'deleted-0' }, true);
  w.restart();
  w.advance('10m').stop();
  expect(w.gpuHours()).toEqual({ a: 3, b: 2.75, default: expect.closeTo(2 + 1 / 60, 5) });
});

test('a write whose answer is lost is not counted again', () => {
  const w = accountingWorld();
  w.intercept = ({ kind, verb }) =>
    kind === ConfigMaps && verb !== 'list' && Object.assign(new ConnectionError('reset'), { applied: true });
  w.apply(gang('g', 1, { gpu: 2, queue: 'a', runTime: '25h' })).advance('26h');
  expect(w.gpuHours()).toEqual({ a: 50 });
});

test('while it cannot be written, scheduling goes on and says so once, and nothing is lost', () => {
  const w = accountingWorld();
  w.intercept = ({ kind }) =>
    kind === ConfigMaps && new ApiError(403, 'Forbidden', 'configmaps is forbidden');
  w.apply(gang('first', 1, { gpu: 1, runTime: '1h' })).advance('2h');
  w.apply(gang('second', 1, { gpu: 1, runTime: '1h' })).advance('2h');
  expect(w.phase('second')).toBe('Completed');
  expect(w.warnings).toEqual([expect.stringMatching(/cannot record usage in the namespace rota.*forbidden/)]);
  w.intercept = () => undefined;
  expect(w.advance('15m').gpuHours()).toEqual({ default: 2 });
});

test('the ring keeps 90 days in 91 ConfigMaps', () => {
  const w = accountingWorld();
  for (let day = 0; day < 100; day++) w.apply(gang(`g${day}`, 1, { gpu: 1, runTime: '1h' })).advance('24h');
  expect(w.list(ConfigMaps)).toHaveLength(91);
  expect(w.recorded({ from: w.now - 90 * DAY })[0].hours[GPU]).toBeCloseTo(90);
});

test.each([
  ['damaged', { binaryData: { 'spans.json.gz': 'AAAA' } }, /is damaged/, 1],
  [
    'of the wrong form',
    { binaryData: { 'spans.json.gz': gzipSync('[[1]]').toString('base64') } },
    /is damaged/,
    1,
  ],
  ['of a later version', { data: { version: '2' } }, /its version is "2"/, undefined],
])('a ConfigMap that is %s is named, and stops no job', (_, patch, warning, hours) => {
  const w = accountingWorld();
  w.apply(gang('first', 1, { gpu: 1, runTime: '1h' })).advance('2h');
  w.patch(ConfigMaps, `rota/${segmentName(w.now)}`, patch).restart();
  w.apply(gang('second', 1, { gpu: 1, queue: 'a', runTime: '1h' })).advance('2h');
  expect(w.phase('second')).toBe('Completed');
  expect(w.warnings[0]).toMatch(warning);
  expect(w.gpuHours().a).toBe(hours);
});

/** Each user has a span in each of so many hours of the day. */
function* dayOf(users, hours, start) {
  for (let user = 0; user < users; user++) {
    const name = `user-${Math.imul(user, 2654435761) >>> 0}`;
    const consumer = { ...NOBODY, queue: `q${user % 50}`, namespace: name, user: name, model: 'H100' };
    for (let hour = 0; hour < hours; hour++) {
      const from = start + hour * HOUR + user;
      const amounts = { cpu: 1234.567 * (user + hour + 1), memory: 2 ** 30 * 3.21 * (user + 1), [GPU]: 3600 };
      yield { consumer, from, to: from + HOUR / 2, seconds: new Map(Object.entries(amounts)) };
    }
  }
}

const sizeOf = ({ packed }) => Buffer.from(packed, 'base64').length;

test('5,000 users over 90 days stay apart, within the bound on each ConfigMap', () => {
  const days = Array.from({ length: 90 }, (_, day) => START + day * DAY);
  const segments = days.map((start) =>
    pack(dayOf(5000, start === START ? 24 : 1, start), start, start + DAY - 1),
  );
  expect(Math.max(...segments.map(sizeOf))).toBeLessThanOrEqual(MAX_BYTES);
  const record = new UsageRecord(segments.map(toConfigMap), expect.unreachable);
  const items = usageOverTime(record.since(START), { by: ['user'], from: START, to: START + 90 * DAY });
  expect(items.map(({ hours }) => hours[GPU])).toEqual(Array(5000).fill(24 + 89));
});

test('beyond the bound the smallest users are summed, and the totals of queues hold', () => {
  const segment = pack(dayOf(30_000, 1, START), START, START + DAY - 1);
  const spans = [...new UsageRecord([toConfigMap(segment)], expect.unreachable).since(START)];
  const sum = (by) => usageOverTime(spans, { by: [by], from: START, to: START + DAY });
  expect(sizeOf(segment)).toBeLessThanOrEqual(MAX_BYTES);
  expect(sum('user')[0]).toMatchObject({ user: OTHERS, hours: { [GPU]: 24_000 } });
  expect(sum('queue').map(({ hours }) => hours[GPU])).toEqual(Array(50).fill(600));
});

test('the table rounds, and the CSV keeps every digit and no formula', () => {
  const items = [
    { user: '=1+1,"x"', hours: { cpu: 1 / 3, memory: 2 ** 31 } },
    { user: '', hours: { [GPU]: 0.0001 } },
  ];
  expect(toCsv(items, ['user']).split('\n')).toEqual([
    'user,cpu,memory,nvidia.com/gpu',
    `"'=1+1,""x""",0.3333333333333333,2147483648,0`,
    ',0,0,0.0001',
  ]);
  expect(
    toTable(items, ['user'])
      .split('\n')
      .map((line) => line.split(/ {2,}/)),
  ).toEqual([
    ['USER', 'cpu (h)', 'memory (GiB-h)', 'nvidia.com/gpu (h)'],
    ['=1+1,"x"', '0.33', '2.00', '-'],
    ['-', '-', '-', '<0.01'],
  ]);
});
