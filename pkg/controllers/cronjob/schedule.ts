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
  const cron = new Cron(text.replaceAll('?', '*'), {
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
