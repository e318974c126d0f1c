import { z } from 'zod';
import { MAX_STEPS } from '../flow.ts';
import { age, builtIn, column, count, type Definition, text, timestamp, wide } from './fields.ts';
import { jobSpec, jobStatus } from './job.ts';

const names = (description: string) => z.array(z.string()).optional().describe(description);
const checks = (description: string, fields: z.ZodRawShape) =>
  z
    .array(z.object({ taskName: z.string().max(253).optional().describe('The task to check.'), ...fields }))
    .optional()
    .describe(description);
const port = z.int32().min(0).max(65_535).describe('The port.');

const probe = z.object({
  httpGetList: checks('HTTP checks.', {
    path: text('The path.'),
    port: port.optional(),
    httpHeader: z
      .object({ name: z.string().describe('Its name.'), value: z.string().describe('Its value.') })
      .optional()
      .describe('A header to send.'),
  }),
  tcpSocketList: checks('TCP checks.', { port }),
  taskStatusList: checks("Checks of a task's phase.", {
    phase: z.string().max(63).optional().describe('The phase.'),
  }),
});

const step = z.object({
  name: z.string().min(1).describe('A JobTemplate in this namespace. The Job is named <jobflow>-<name>.'),
  dependsOn: z
    .object({
      targets: names('Steps whose Jobs must be Completed first.'),
      probe: probe.optional().describe('Has no effect, as in Volcano.'),
    })
    .optional()
    .describe('What the step waits for.'),
  patch: z
    .object({
      jobSpec: builtIn<Record<string, unknown>>(
        "Any part of a Job's spec. Maps are merged, and so are tasks, containers and other lists of named items.",
      ).optional(),
    })
    .optional()
    .describe('Changes to the template, for this flow only.'),
});

const span = {
  state: text("The Job's phase."),
  startTimestamp: timestamp('When it began.'),
  endTimestamp: timestamp('When it ended.'),
};

const status = z.object({
  state: z
    .object({
      phase: z
        .enum(['Pending', 'Running', 'Succeed', 'Failed', 'Terminating'])
        .optional()
        .describe('Succeed and Failed are final.'),
      reason: text('What is in the way, in one word.'),
      message: text('The same, for people.'),
    })
    .optional()
    .describe('The phase and its cause.'),
  pendingJobs: names('Jobs that are Pending.'),
  runningJobs: names('Jobs that are Running.'),
  completedJobs: names('Jobs that are Completed.'),
  failedJobs: names('Jobs that are Failed.'),
  terminatedJobs: names('Jobs that are Terminated, or were deleted before they ended.'),
  unKnowJobs: names('Jobs that are new, Restarting, Aborting or Aborted.'),
  conditions: z
    .record(
      z.string(),
      z.object({
        phase: text("The Job's phase."),
        createTime: timestamp('When the Job was created.'),
        runningDuration: text('From creation to the end.'),
        taskStatusCount: jobStatus.shape.taskStatusCount,
      }),
    )
    .optional()
    .describe('Each Job, by name.'),
  jobStatusList: z
    .array(
      z.object({
        name: text("The Job's name."),
        ...span,
        restartCount: count('Restarts so far.'),
        runningHistories: z.array(z.object(span)).optional().describe('Its latest phases, newest last.'),
      }),
    )
    .optional()
    .describe('Every Job that the flow has made, even if it has since been deleted.'),
});

export const jobFlow = {
  schema: z
    .object({
      spec: z
        .object({
          jobRetainPolicy: z
            .enum(['retain', 'delete'])
            .optional()
            .describe('Whether the Jobs stay once the flow has succeeded. Defaults to retain.'),
          flows: z.array(step).min(1).max(MAX_STEPS).describe('The steps.'),
        })
        .describe('What to run, and in which order.'),
      status: status.optional().describe('Written by the controller.'),
    })
    .meta({ description: 'Runs Jobs from JobTemplates, each after those that it depends on.' }),
  shortNames: ['jf'],
  statusSubresource: true,
  columns: [
    column('Status', 'string', '.status.state.phase'),
    age,
    column('Reason', 'string', '.status.state.reason'),
    wide('Message', 'string', '.status.state.message'),
  ],
} satisfies Definition;

export const jobTemplate = {
  schema: z
    .object({
      spec: jobSpec,
      status: z
        .object({ jobDependsOnList: names('The Jobs that were made from it and still exist.') })
        .optional()
        .describe('Written by the controller.'),
    })
    .meta({ description: 'The spec of a Job, for the steps of JobFlows.' }),
  shortNames: ['jt'],
  statusSubresource: true,
  columns: [age, wide('Queue', 'string', '.spec.queue')],
} satisfies Definition;
