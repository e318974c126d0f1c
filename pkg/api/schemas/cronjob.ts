import { z } from 'zod';
import {
  age,
  column,
  count,
  type Definition,
  rules,
  sparingStored,
  templateMetadata,
  text,
  timestamp,
  wide,
} from './fields.ts';
import { jobSpec, podNamesFit } from './job.ts';

/** A Job is named after its CronJob, a dash, and eight digits for the minutes since 1970. */
const MINUTE_SUFFIX = 9;

const spec = z.object({
  schedule: z
    .string()
    .max(512)
    .meta({
      description: 'When to run: five cron fields, a name such as @hourly, or @every and a duration.',
      ...rules(
        ["!self.contains('TZ')", 'put the time zone in timeZone, not in schedule'],
        [
          String.raw`self.matches(r'^\s*(@\w+( .+)?|\S+(\s+\S+){4})\s*$')`,
          'a schedule has five fields (minute, hour, day, month, weekday) or is a name such as @hourly',
        ],
      ),
    }),
  timeZone: z
    .string()
    .max(64)
    .optional()
    .meta({
      description: 'The zone of the schedule, such as Europe/Paris. Defaults to UTC.',
      ...rules([
        "timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
        'timeZone must be a name such as Europe/Paris',
      ]),
    }),
  startingDeadlineSeconds: z.int().min(0).optional().describe('A run that is later than this is skipped.'),
  concurrencyPolicy: z
    .enum(['Allow', 'Forbid', 'Replace'])
    .default('Allow')
    .describe('If the last Job has not finished: run beside it, wait for it, or delete it.'),
  suspend: z.boolean().default(false).describe('Start no further Jobs.'),
  successfulJobsHistoryLimit: count('Completed Jobs to keep.').meta({ default: 3 }),
  failedJobsHistoryLimit: count('Failed and Terminated Jobs to keep.').meta({ default: 1 }),
  jobTemplate: z.object({ metadata: templateMetadata, spec: jobSpec }).describe('The Job to create.'),
});

const reference = z.object({
  apiVersion: text('Its API version.'),
  kind: text('Its kind.'),
  namespace: text('Its namespace.'),
  name: text('Its name.'),
  uid: text('Its UID.'),
});

const status = z.object({
  active: z.array(reference).optional().describe('Jobs that have not finished.'),
  lastScheduleTime: timestamp('When the last Job was due.'),
  lastSuccessfulTime: timestamp('When a Job last completed.'),
});

export const cronJob = {
  schema: z
    .object({
      spec: spec.describe('What to run, and when.'),
      status: status.optional().describe('Written by the controller.'),
    })
    .meta({
      description: 'Creates Jobs on a schedule.',
      ...rules(
        ['size(self.metadata.name) <= 52', 'the name of a CronJob must not exceed 52 characters'],
        ...sparingStored(
          podNamesFit('self.spec.jobTemplate.spec', MINUTE_SUFFIX),
          'pod names, <cronjob>-<minute>-<task>-<index>, must not exceed 63 characters, of which the minute takes 8',
        ),
      ),
    }),
  shortNames: ['cronvcjob', 'cronvj'],
  statusSubresource: true,
  columns: [
    column('Schedule', 'string', '.spec.schedule'),
    column('Timezone', 'string', '.spec.timeZone'),
    column('Suspend', 'boolean', '.spec.suspend'),
    column('Last schedule', 'date', '.status.lastScheduleTime'),
    age,
    wide('Queue', 'string', '.spec.jobTemplate.spec.queue'),
  ],
} satisfies Definition;
