import { Cron } from 'croner';
import type { CronJob } from '../../api/batch.ts';
import { parseDuration } from '../../api/time.ts';
import { createdAt } from '../objects.ts';

export interface Schedule {
  /** The latest run at or before the time. */
  last(time: number): number;
  /** The first run after the time. */
  next(time: number): number;
}

const MINUTE = 60_000;

const FIELDS = [
  { least: 0, most: 59 },
  { least: 0, most: 23 },
  { least: 1, most: 31 },
  { least: 1, most: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { least: 0, most: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

/**
 * Turns the ranges and steps of one field into the values that Kubernetes reads in them. The library differs:
 * it refuses a step longer than the field, steps on to a weekday 7, and takes only a bare `*` for "any day".
 * What Kubernetes would refuse is left for the library to take or refuse.
 */
function spellOut(field: string, position: number): string {
  if (!FIELDS[position]) return field;
  const { least, most, names = [] } = FIELDS[position];
  const parts = field.replaceAll('?', '*').split(',').filter(Boolean);
  if (parts.some((part) => /^\*(\/0*1)?$/.test(part))) return '*';
  const numberOf = (word = '') =>
    names.includes(word) ? names.indexOf(word) + least : Number(word || Number.NaN);
  const values = parts.flatMap((part): (string | number)[] => {
    const [, star, low, high, step] =
      /^(?:(\*)|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(part.toLowerCase()) ?? [];
    const first = star ? least : numberOf(low);
    const last = high ? numberOf(high) : step ? most : first;
    const stride = Number(step ?? 1);
    if (!(least <= first && first <= last && last <= most && stride > 0)) return [part];
    return Array.from(
      { length: Math.floor((last - first) / stride) + 1 },
      (_, index) => first + index * stride,
    );
  });
  return values.join();
}

/** Throws if the schedule or its zone makes no sense. */
export function scheduleOf(cronJob: CronJob): Schedule {
  const text = cronJob.spec.schedule.trim();
  if (text.startsWith('@every')) {
    const period = parseDuration(text.slice('@every'.length)) ?? 0;
    // A Job is named after its minute.
    if (period < MINUTE) throw new Error('@every needs a duration of a minute or more');
    const last = (time: number) => time - ((time - createdAt(cronJob)) % period);
    return { last, next: (time) => last(time) + period };
  }
  const cron = new Cron(text.startsWith('@') ? text : text.split(/\s+/).map(spellOut).join(' '), {
    timezone: cronJob.spec.timeZone || 'UTC',
    mode: '5-part',
    sloppyRanges: true,
  });
  if (!cron.nextRun(new Date(createdAt(cronJob)))) throw new Error('that date never comes');
  return {
    // The library looks at the seconds before the one that it is given.
    last: (time) => cron.previousRuns(1, new Date(time - (time % 1000) + 1000))[0]?.getTime() ?? -Infinity,
    next: (time) => cron.nextRun(new Date(time))?.getTime() ?? Infinity,
  };
}
