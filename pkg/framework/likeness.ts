/** Which waiting jobs are so alike that a try of one stands for a try of all. */
import type { Job } from '../model/job.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { headline } from '../model/wait.ts';
import { wantsDevices } from '../placement/devices.ts';
import { isRepelled } from '../placement/reserved.ts';
import type { Session } from './session.ts';

const serials = new WeakMap<Shape, number>();
let lastSerial = 0;

/** A short id for a shape. Its key is long, and slow to hash. */
const serialOf = (shape: Shape): number => serials.get(shape) ?? serials.set(shape, ++lastSerial).get(shape)!;

/** All that rules read of the job itself. Empty if it is like no other. */
function traitsOf(session: Session, job: Job): string {
  const { usage, priority, namespace, unmet, phase, minMember, queue, topology } = job;
  const { tiers } = session;
  // A plugin of the admin's own may tell jobs apart by anything.
  if (!tiers.areBuiltIn || job.active > 0 || job.reservation || job.subgroups || queue?.isFifo) return '';
  const needed = job.lacks('present') > 0 ? 0 : job.lacks('placed');
  if (job.count.pending !== needed) return '';
  const tasks = job.pendingTasks();
  const counts = new Map<number, number>();
  for (const { shape, peers, volumes, claims, nomination, refusal } of tasks) {
    if (peers || volumes || claims || nomination || refusal) return '';
    counts.set(serialOf(shape), (counts.get(serialOf(shape)) ?? 0) + 1);
  }
  // Of the built-in rules, only a ResourceQuota reads the namespace other than through an account or a lane.
  const scope = tiers.has('resourcequota') && namespace;
  const owner = [usage?.accounts.map(({ name }) => name), scope, tiers.all('jobLane')[0]?.(job, session)];
  const rights = [priority, job.group?.spec?.priorityClassName, job.mayPreempt(tasks), job.mayPreempt()];
  return `${owner} ${rights} ${phase} ${minMember} ${job.runTime} ${[...unmet]} ${[...counts]} ${JSON.stringify(topology)}`;
}

/** The rules of other pods, on nodes or with reserved room, can single out a pod by its labels. */
function hasOwnRules(session: Session, job: Job): boolean {
  const isSingledOut = (task: Task): boolean =>
    isRepelled(task, session.cluster) ||
    session.tiers.all('taskFilters').some((hook) => hook(task, session)?.length);
  return job.pendingTasks().some(isSingledOut);
}

/** Jobs with equal keys get equal plans, so one failure stands for all. Undefined if the job is like no other. */
export function twinKey(session: Session, job: Job): string | undefined {
  const traits = traitsOf(session, job);
  return traits && !hasOwnRules(session, job) ? traits : undefined;
}

function likenessOf(session: Session, job: Job): string {
  // The victims of a large gang are many, and Pending while their pods stop.
  const traits = (job.allocated.size === 0 || !job.admitted) && !job.ready && traitsOf(session, job);
  if (!traits || job.pendingTasks().some((task) => wantsDevices(task, session.cluster))) return '';
  const stopping = job.allocated.size > 0 && [...job.allocated, ...job.minResources];
  return `${traits} ${job.ownedByJob} ${stopping}`;
}

/** Equal for jobs that are alike, and lack room or quota in the same way. Undefined if the job stands for itself. */
export function cohortKey(session: Session, job: Job): string | undefined {
  const { now } = session;
  const { wait, record } = job;
  if (!wait || !(wait.shortages || wait.overdrawn || wait.misfit)) return undefined;
  job.likeness ??= likenessOf(session, job);
  if (!job.likeness || hasOwnRules(session, job)) return undefined;
  const isBackingOff = (record.nextAttempt ?? now) > now;
  return `${job.likeness} ${job.stuck} ${job.contends} ${isBackingOff} ${isBackingOff ? wait.reason : headline(wait.message)}`;
}

/** A job that has come under rules of its own leaves its cohort before its try, so that the next keeps its place in line. */
export function reviewCohorts(session: Session): void {
  const { wakeups } = session.cluster;
  for (const job of wakeups.awake)
    if (wakeups.isInCohort(job) && hasOwnRules(session, job)) wakeups.leaveCohort(job);
}
