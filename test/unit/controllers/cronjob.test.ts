import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CronJobs, Jobs } from '../../../pkg/api/batch.ts';
import { formatTime } from '../../../pkg/api/time.ts';
import { scheduleOf } from '../../../pkg/controllers/cronjob/schedule.ts';
import { START, useWorld, World } from '../../support/controller-world.ts';
import { cronJob } from '../../support/jobs.ts';

let world;
useWorld((fresh) => {
  world = fresh;
});

const MINUTE = 60_000;
const nameAt = (minute) => `c-${START / MINUTE + minute}`;
const minutes = (count) => world.settle(count * MINUTE);
const schedule = (text, timeZone) =>
  scheduleOf({ metadata: { creationTimestamp: '2030-01-01T00:00:00Z' }, spec: { schedule: text, timeZone } });

async function runNext(minute, exitCode) {
  await minutes(1);
  await world.flow();
  await world.finish(`${nameAt(minute)}-main-0`, exitCode);
}

test.each([
  ['*/15 * * * *', undefined, '2030-03-01T12:15:00Z'],
  ['5/20 * * * *', undefined, '2030-03-01T12:05:00Z'],
  ['  0  9 ? * mon-FRI ', undefined, '2030-03-04T09:00:00Z'],
  ['0 0 15 * 0', undefined, '2030-03-03T00:00:00Z'],
  ['0 0 */1 * 1', undefined, '2030-03-04T00:00:00Z'],
  ['0 0 15 * */1', undefined, '2030-03-15T00:00:00Z'],
  ['0 0 */2 * 6', undefined, '2030-03-02T00:00:00Z'],
  ['*/90 * * * *', undefined, '2030-03-01T13:00:00Z'],
  ['0 0 * * mon/2', undefined, '2030-03-04T00:00:00Z'],
  ['0 0 * * 7', undefined, '2030-03-03T00:00:00Z'],
  ['0 0 L * *', undefined, '2030-03-31T00:00:00Z'],
  ['0 0 29 2 *', undefined, '2032-02-29T00:00:00Z'],
  ['0 9 * * *', 'Asia/Kolkata', '2030-03-02T03:30:00Z'],
  ['@hourly', undefined, '2030-03-01T13:00:00Z'],
  ['@midnight', 'Europe/Paris', '2030-03-01T23:00:00Z'],
  ['@every 1h30m', undefined, '2030-03-01T13:30:00Z'],
])('%j in %s is next due at %s', (text, zone, expected) => {
  const { next, last } = schedule(text, zone);
  const due = next(START);
  expect(formatTime(due)).toBe(expected);
  expect([last(due), last(due + 999), last(due + 59_999)]).toEqual([due, due, due]);
  expect(last(due - 1)).toBeLessThanOrEqual(START);
});

test('any mix of lists, ranges and steps is due when Kubernetes would have it', () => {
  /** A field's text, the values that it stands for, and whether it counts as `*`. */
  const field = (min, max, highest = max) => {
    const value = fc.integer({ min, max: highest });
    const step = fc.option(fc.oneof(fc.constant(1), fc.integer({ min: 2, max: 2 * max })), { freq: 2 });
    const part = fc
      .tuple(fc.constantFrom('*', '?', 'one', 'range'), value, value, step)
      .map(([form, a, b, by]) => {
        const [low, high] = [Math.min(a, b), Math.max(a, b)];
        const forms = { one: [low, low, by ? max : low], range: [`${low}-${high}`, low, high] };
        const [text, from, to] = forms[form] ?? [form, min, max];
        const has = (n) => n >= from && n <= to && (n - from) % (by ?? 1) === 0;
        return { text: by ? `${text}/${by}` : text, has, star: !forms[form] && (by ?? 1) === 1 };
      });
    return fc.array(part, { minLength: 1, maxLength: 2 }).map((parts) => ({
      text: parts.map(({ text }) => text).join(),
      has: (n) => parts.some(({ has }) => has(n)),
      star: parts.some(({ star }) => star),
    }));
  };
  const fields = fc.tuple(field(0, 59), field(0, 23), field(1, 31, 28), field(1, 12), field(0, 6));
  fc.assert(
    fc.property(fields, (parts) => {
      const [minute, hour, day, month, weekday] = parts;
      const isDueDay = (date) => {
        const days = [day.has(date.getUTCDate()), weekday.has(date.getUTCDay())];
        const onDay = day.star || weekday.star ? days.every(Boolean) : days.some(Boolean);
        return onDay && month.has(date.getUTCMonth() + 1);
      };
      const search = (time, step) => {
        for (const date = new Date(time); ; date.setTime(date.getTime() + step)) {
          if (!isDueDay(date)) date.setUTCHours(...(step > 0 ? [23, 59] : [0, 0]));
          else if (minute.has(date.getUTCMinutes()) && hour.has(date.getUTCHours()))
            return formatTime(date.getTime());
        }
      };
      const { next, last } = schedule(parts.map(({ text }) => text).join(' '));
      expect([next(START), last(START)].map(formatTime)).toEqual([
        search(START + MINUTE, MINUTE),
        search(START, -MINUTE),
      ]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test.each([
  ['forward', '2030-03-30T12:00:00Z'],
  ['back', '2030-10-26T12:00:00Z'],
])('a daily run happens once on the night when clocks go %s', (_, eve) => {
  const { last } = schedule('30 2 * * *', 'Europe/Paris');
  const times = Array.from({ length: 96 }, (_, step) => Date.parse(eve) + step * 15 * MINUTE);
  expect(new Set(times.map(last)).size).toBe(2);
  expect(times.filter((time) => last(time) > time)).toEqual([]);
});

test.each([
  ['61 * * * *', undefined],
  ['0 0 30 2 *', undefined],
  ['*/0 * * * *', undefined],
  [', * * * *', undefined],
  ['@every 10s', undefined],
  ['@reboot', undefined],
  ['* * * * *', 'Mars/Olympus'],
])('%j in %s is reported once and starts nothing', async (text, timeZone) => {
  await world.apply(cronJob('c', text, { timeZone }));
  await minutes(2);
  expect(world.events).toEqual([expect.stringContaining('c InvalidSchedule')]);
  expect(world.names(Jobs)).toEqual([]);
});

test.each([
  ['Allow', [1, 2]],
  ['Forbid', [1]],
  ['Replace', [2]],
])('%s, while the last Job is unfinished', async (concurrencyPolicy, kept) => {
  await world.apply(cronJob('c', '* * * * *', { concurrencyPolicy }));
  await minutes(2);
  expect(world.names(Jobs)).toEqual(kept.map(nameAt));
  expect(world.get(CronJobs, 'c').status.active.map(({ name }) => name)).toEqual(kept.map(nameAt));
});

test('the history is trimmed, oldest first', async () => {
  await world.apply(cronJob('c', '* * * * *', { successfulJobsHistoryLimit: 2 }));
  for (const [index, exitCode] of [0, 1, 0, 1, 0].entries()) await runNext(index + 1, exitCode);
  expect(world.names(Jobs)).toEqual([3, 4, 5].map(nameAt));
  expect(world.get(CronJobs, 'c').status).toEqual({
    lastScheduleTime: '2030-03-01T12:05:00Z',
    lastSuccessfulTime: expect.stringContaining('T12:05:'),
  });
});

test.each([
  [undefined, [nameAt(20)]],
  [60, []],
])(
  'after a suspension, with a deadline of %s, at most the latest run is made up for',
  async (startingDeadlineSeconds, jobs) => {
    await world.apply(cronJob('c', '*/10 * * * *', { suspend: true, startingDeadlineSeconds }));
    await minutes(25);
    world.patch(CronJobs, 'c', { spec: { suspend: false } });
    await world.settle();
    expect(world.names(Jobs)).toEqual(jobs);
    expect(world.events.join().includes('MissSchedule')).toBe(jobs.length === 0);
  },
);

test('each run is made once, though the controller dies after every write and no history is kept', async () => {
  world = new World();
  world.crashes = new Map(Array.from({ length: 200 }, (_, write) => [write, 'after']));
  await world.apply(cronJob('c', '@hourly', { successfulJobsHistoryLimit: 0 }));
  for (const hour of [1, 2]) {
    await world.settle(START + hour * 60 * MINUTE - Date.now() - 1000);
    await world.settle();
    await world.flow();
    await world.finish(`${nameAt(hour * 60)}-main-0`);
  }
  expect(world.api.created.filter(({ kind }) => kind === 'Job').map(({ metadata }) => metadata.name)).toEqual(
    [60, 120].map(nameAt),
  );
  expect(world.names(Jobs)).toEqual([]);
  expect(world.get(CronJobs, 'c').status.lastSuccessfulTime).toContain('T14:');
});
