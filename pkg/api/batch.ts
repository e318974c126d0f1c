/** The kinds of `batch.volcano.sh` and `bus.volcano.sh`. Their schemas are imported as types only. */
import type { z } from 'zod';
import { defineKind, type KubeObject } from './core.ts';
import type { command } from './schemas/command.ts';
import type { cronJob } from './schemas/cronjob.ts';
import type { job } from './schemas/job.ts';

export type Job = KubeObject & z.input<typeof job.schema>;
export type JobSpec = Job['spec'];
export type TaskSpec = JobSpec['tasks'][number];
export type Policy = NonNullable<JobSpec['policies']>[number];
export type JobStatus = NonNullable<Job['status']>;
export type JobPhase = NonNullable<NonNullable<JobStatus['state']>['phase']>;
export type CronJob = KubeObject & z.input<typeof cronJob.schema>;
export type Command = KubeObject & z.input<typeof command.schema>;

export const Jobs = defineKind<Job>('batch.volcano.sh/v1alpha1', 'Job', 'jobs', 'Namespaced');
export const CronJobs = defineKind<CronJob>('batch.volcano.sh/v1alpha1', 'CronJob', 'cronjobs', 'Namespaced');
export const Commands = defineKind<Command>('bus.volcano.sh/v1alpha1', 'Command', 'commands', 'Namespaced');

/** With no more than this, a Job's record of its finished pods fits in its status whatever their order. */
export const MAX_REPLICAS = 50_000;
export const MAX_TASKS = 2048;
export const PLUGIN_NAMES = ['env', 'svc', 'ssh', 'pytorch', 'tensorflow', 'mpi', 'ray', 'hcclrank'] as const;
export const JOB_COMMANDS = ['AbortJob', 'ResumeJob', 'RestartJob', 'TerminateJob', 'CompleteJob'] as const;
export const POLICY_ACTIONS = [
  'AbortJob',
  'TerminateJob',
  'CompleteJob',
  'ResumeJob',
  'RestartJob',
  'RestartTask',
  'RestartPartition',
  'RestartPod',
] as const;
export const QUEUE_COMMANDS = ['OpenQueue', 'CloseQueue'] as const;

/** The Job will never run again. An Aborted one can be resumed. */
export const isFinished = (phase: JobPhase | undefined): boolean =>
  phase === 'Completed' || phase === 'Failed' || phase === 'Terminated';
