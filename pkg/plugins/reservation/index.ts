/** Keeps quota and room for a job that has waited too long, while running work drains. It evicts nothing. */
import { z } from 'zod';
import { formatTime } from '../../api/time.ts';
import { definePlugin, duration, number } from '../../framework/plugin.ts';
import { Total } from '../../model/amounts.ts';
import { Job } from '../../model/job.ts';
import { isStarving, loanAt } from '../../model/reservation.ts';
import { amountSamples } from '../limits.ts';
import { describe, Keeper } from './keeper.ts';
import { hasItsMinimum } from './need.ts';
import { shieldEnds } from './notes.ts';
import { roomOutlook } from './outlook.ts';

const args = z
  .strictObject({
    'starvation-timeout': duration
      .prefault('10m')
      .describe('A job that has waited this long gets a reservation.'),
    'reservation-timeout': duration
      .prefault('30m')
      .describe('A reservation expires after this long. It doubles with each of the job that expired.'),
    'cool-down': duration.prefault('10m').describe('The wait after one expires. It doubles likewise.'),
    'reclaim-shield': duration
      .prefault('30m')
      .describe('How long reclaim spares a job that started from one. It doubles with each such start.'),
    'lend-for': duration
      .prefault('0s')
      .describe('For this long, a job that declares no run time lends its reservation to jobs as large.'),
    'max-reservations': number(z.int().min(1).max(1000))
      .prefault(8)
      .describe('How many jobs may hold one at a time, not counting those of lower priorities.'),
  })
  .refine((each) => each['reservation-timeout'] > 0, {
    path: ['reservation-timeout'],
    error: 'must be more than 0',
  });

export const reservation = definePlugin({
  name: 'reservation',
  description: 'Keeps quota and room for a job that has waited too long, until running work has drained.',
  args,
  create(given, { warn }) {
    if (given['lend-for'] >= given['reservation-timeout'])
      warn('lend-for is not less than reservation-timeout, so a first reservation is lent until it expires');
    const keeper = new Keeper({
      starvation: given['starvation-timeout'],
      duration: given['reservation-timeout'],
      coolDown: given['cool-down'],
      shield: given['reclaim-shield'],
      lending: given['lend-for'],
      most: given['max-reservations'],
    });
    const { holders } = keeper;
    // One that lends its room has its usual turn, so that a larger job can have that room while it is whole.
    const goesFirst = (job: Job, now: number): number => Number(holders.has(job) && !loanAt(job, now));
    return {
      sessionOpen: (session) => keeper.open(session),
      sessionClose: (session) => keeper.close(session),
      reclaimable({ job }, preemptor, session) {
        const ends = given['reclaim-shield'] > 0 ? shieldEnds(job!) : -Infinity;
        session.retryOn(preemptor, [], ends);
        return ends <= session.now;
      },
      jobOrder: (a, b, { now }) =>
        holders.size > 0 && a.priority === b.priority ? goesFirst(b, now) - goesFirst(a, now) : 0,
      explain(job, session) {
        const { now } = session;
        if (!(job instanceof Job) || hasItsMinimum(session, job) || !job.wait || !job.feasible) return [];
        const loan = loanAt(job, now);
        const lent = loan
          ? [`jobs that are as large, and were already waiting, may take it until ${formatTime(loan.until)}`]
          : [];
        if (isStarving(job)) return [describe(job), ...lent];
        const due = keeper.dueAt(session, job);
        return due > now ? [`it can get a reservation from ${formatTime(due)}`] : [];
      },
      metrics(session) {
        const idle = [...holders].reduce((sum, job) => sum.add(roomOutlook(session, job).idle), new Total());
        return [
          { name: 'rota_reservations', help: 'Jobs that hold a reservation.', value: holders.size },
          ...amountSamples('rota_reserved_idle', 'What reservations keep idle on nodes', idle),
        ];
      },
    };
  },
});
