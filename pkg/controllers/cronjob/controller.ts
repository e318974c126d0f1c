import { CronJobs, type Job, Jobs } from '../../api/batch.ts';
import { keyOf } from '../../kube/client.ts';
import { type Context, tolerate } from '../context.ts';
import { controllerOf, isDeleting, isKind, normal, refOf, sameJson, warning } from '../objects.ts';
import { decide } from './decide.ts';

function ownerKeyOf(job: Job): string | undefined {
  const owner = controllerOf(job);
  return owner && isKind(owner, CronJobs)
    ? keyOf({ namespace: job.metadata.namespace, name: owner.name })
    : undefined;
}

export function runCronJobController(context: Context): void {
  const { client, jobs } = context;
  const cronJobs = context.watch(CronJobs);
  const jobsOf = jobs.index(ownerKeyOf);

  const work = context.workQueue('cronjob', 8, async (key) => {
    const cronJob = cronJobs.get(refOf(key));
    if (!cronJob || isDeleting(cronJob)) return {};
    const owned = jobsOf(key).filter((job) => controllerOf(job)?.uid === cronJob.metadata.uid);
    const { replace, create, status, expire, note, wakeAt } = decide(cronJob, owned, Date.now());
    if (note) context.report(CronJobs, cronJob, note);
    const remove = async (job: Job) => {
      await context.remove(Jobs, job);
      context.report(CronJobs, cronJob, normal('SuccessfulDelete', `deleted Job ${job.metadata.name}`));
    };
    for (const job of replace) await remove(job);
    if (create) {
      // The name tells the minute, so a run that a crash left unrecorded is not made twice.
      const job = await client.create(Jobs, create).catch((error: Error) => {
        context.report(
          CronJobs,
          cronJob,
          warning('FailedCreate', `cannot create Job ${create.metadata.name}: ${error.message}`),
        );
        return tolerate(409)(error);
      });
      if (job)
        context.record(CronJobs, cronJob, normal('SuccessfulCreate', `created Job ${job.metadata.name}`));
      await jobs.shows(job);
    }
    if (!sameJson(cronJob.status, status)) {
      await cronJobs.shows(await client.replace(CronJobs, { ...cronJob, status }, { subresource: 'status' }));
    }
    for (const job of expire) await remove(job);
    return { wakeAt };
  });
  work.follow(cronJobs, (cronJob) => keyOf(cronJob.metadata));
  work.follow(jobs, ownerKeyOf);
}
