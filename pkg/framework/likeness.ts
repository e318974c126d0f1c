/** Which waiting jobs are so alike that a try of one stands for a try of all. */
import type { Job } from '../model/job.ts';
import { headline } from '../model/wait.ts';
import { wantsDevices } from '../placement/devices.ts';
import type { Session } from './session.ts';

/** Jobs with equal keys get equal plans, so one failure stands for all. Undefined if the job is like no other. */
export function twinKey(job: Job): string | undefined {
  const { usage, priority, namespace, unmet, phase, minMember, queue, topology } = job;
  const isOrdered = queue?.object?.spec?.dequeueStrategy === 'fifo';
  if (job.active > 0 || job.reservation || job.subgroups || isOrdered) return undefined;
  const needed = job.lacks('present') > 0 ? 0 : job.lacks('placed');
  if (job.count.pending !== needed) return undefined;
  const counts = new Map<string, number>();
  for (const { shape, peers, volumes, claims, nomination } of job.pendingTasks()) {
    if (peers || volumes || claims || nomination) return undefined;
    counts.set(shape.key, (counts.get(shape.key) ?? 0) + 1);
  }
  const accounts = usage?.accounts.map(({ name }) => name);
  return `${accounts} ${priority} ${namespace} ${phase} ${minMember} ${[...unmet]} ${[...counts]} ${JSON.stringify(topology)}`;
}

function likenessOf(session: Session, job: Job): string {
  // The victims of a large gang are many, and Pending while their pods stop.
  const key = (job.allocated.size === 0 || !job.admitted) && !job.ready && twinKey(job);
  const tasks = job.pendingTasks();
  if (!key || tasks.some((task) => task.refusal || wantsDevices(task, session.cluster))) return '';
  const mayPreempt = [job.group?.spec?.priorityClassName, tasks.every((task) => task.mayPreempt)];
  const stopping = job.allocated.size > 0 && [...job.allocated, ...job.minResources];
  return `${key} ${job.runTime} ${job.ownedByJob} ${mayPreempt} ${stopping}`;
}

/** Equal for jobs that are alike, and lack room or quota in the same way. Undefined if the job stands for itself. */
export function cohortKey(session: Session, job: Job): string | undefined {
  const { tiers, now } = session;
  const { wait, record } = job;
  // A plugin of the admin's own may tell jobs apart by anything.
  if (!wait || !tiers.areBuiltIn || !(wait.shortages || wait.overdrawn || wait.misfit)) return undefined;
  job.likeness ??= likenessOf(session, job);
  const hasOwnRules = (): boolean =>
    job.pendingTasks().some((task) => tiers.all('taskFilters').some((hook) => hook(task, session)?.length));
  if (!job.likeness || hasOwnRules()) return undefined;
  const isBackingOff = (record.nextAttempt ?? now) > now;
  return `${job.likeness} ${job.stuck} ${job.contends} ${isBackingOff} ${isBackingOff ? wait.reason : headline(wait.message)}`;
}
