/** One reconciliation of a CronJob, without I/O. */
import { type CronJob, CronJobs, isFinished, type Job, Jobs } from '../../api/batch.ts';
import { formatTime, parseTime } from '../../api/time.ts';
import type { Draft } from '../../kube/client.ts';
import { createdAt, isDeleting, type Note, normal, ownedBy, warning } from '../objects.ts';
import { type Schedule, scheduleOf } from './schedule.ts';

/** Annotation on a Job: the time for which it was scheduled. */
const SCHEDULED_AT = 'volcano.sh/cronjob-scheduled-timestamp';

export interface Plan {
  /** Jobs that make way for the new one. */
  replace: Job[];
  create?: Draft<Job>;
  /** To be stored once the new Job exists. */
  status: NonNullable<CronJob['status']>;
  /** Jobs beyond the history limits. They go last, since until then they may be the only record of a run. */
  expire: Job[];
  note?: Note;
  wakeAt?: number;
}

const phaseOf = (job: Job) => job.status?.state?.phase;

function latest(times: (string | undefined)[]): string | undefined {
  const time = times.reduce((most, each) => Math.max(most, parseTime(each) ?? 0), 0);
  return time > 0 ? formatTime(time) : undefined;
}

function beyond(limit: number, jobs: Job[]): Job[] {
  return jobs
    .toSorted((a, b) => createdAt(b) - createdAt(a) || b.metadata.name.localeCompare(a.metadata.name))
    .slice(limit);
}

function jobFor({ metadata, spec }: CronJob, due: number): Draft<Job> {
  const { labels, annotations, finalizers } = spec.jobTemplate.metadata ?? {};
  return {
    metadata: {
      name: `${metadata.name}-${Math.floor(due / 60_000)}`,
      namespace: metadata.namespace,
      labels,
      annotations: { ...annotations, [SCHEDULED_AT]: formatTime(due) },
      finalizers,
      ownerReferences: ownedBy(CronJobs, metadata),
    },
    spec: spec.jobTemplate.spec,
  };
}

/** Of the runs that were missed, only the latest is made up for. `owned` holds the Jobs of this UID. */
export function decide(cronJob: CronJob, owned: Job[], now: number): Plan {
  const { spec, status: before } = cronJob;
  const jobs = owned.filter((job) => !isDeleting(job));
  const active = jobs.filter((job) => !isFinished(phaseOf(job)));
  const completed = jobs.filter((job) => phaseOf(job) === 'Completed');
  const failed = jobs.filter((job) => isFinished(phaseOf(job)) && phaseOf(job) !== 'Completed');
  const references = active
    .map(({ metadata: { namespace, name, uid } }) => ({
      apiVersion: Jobs.apiVersion,
      kind: Jobs.kind,
      namespace,
      name,
      uid,
    }))
    .sort((a, b) => a.name.localeCompare(b.name));
  const plan: Plan = {
    status: {
      active: references.length > 0 ? references : undefined,
      lastScheduleTime: latest([
        before?.lastScheduleTime,
        ...owned.map((job) => job.metadata.annotations?.[SCHEDULED_AT]),
      ]),
      lastSuccessfulTime: latest([
        before?.lastSuccessfulTime,
        ...completed.map((job) => job.status?.state?.lastTransitionTime),
      ]),
    },
    replace: [],
    expire: [
      ...beyond(spec.successfulJobsHistoryLimit ?? 3, completed),
      ...beyond(spec.failedJobsHistoryLimit ?? 1, failed),
    ],
  };
  let schedule: Schedule;
  try {
    schedule = scheduleOf(cronJob);
  } catch (error) {
    return {
      ...plan,
      note: warning('InvalidSchedule', `schedule "${spec.schedule}": ${(error as Error).message}`),
    };
  }
  if (spec.suspend) return plan;
  plan.wakeAt = schedule.next(now);
  const due = schedule.last(now);
  if (due <= (parseTime(plan.status.lastScheduleTime) ?? createdAt(cronJob))) return plan;
  if (Math.floor((now - due) / 1000) > (spec.startingDeadlineSeconds ?? Infinity)) {
    plan.note = warning(
      'MissSchedule',
      `the run of ${formatTime(due)} is skipped: startingDeadlineSeconds has passed`,
    );
  } else if (spec.concurrencyPolicy === 'Forbid' && active[0]) {
    plan.note = normal(
      'JobAlreadyActive',
      `the run of ${formatTime(due)} waits for Job ${active[0].metadata.name}`,
    );
  } else {
    if (spec.concurrencyPolicy === 'Replace') plan.replace = active;
    plan.create = jobFor(cronJob, due);
    plan.status.lastScheduleTime = formatTime(due);
  }
  return plan;
}
