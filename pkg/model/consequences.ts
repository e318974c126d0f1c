/** Which waiting jobs a change of a pod, or of a job, may help. */
import { sameAmounts } from './amounts.ts';
import type { Cluster } from './cluster.ts';
import type { Job, JobFacts } from './job.ts';
import type { NodeInfo } from './node.ts';
import { isForeseen, isStarving } from './reservation.ts';
import { isActive, reachesBeyondNode, type Task, type TaskFacts } from './task.ts';
import { HELD, REARRANGED } from './wait.ts';

/** Pods of other schedulers change the shares. They take no notice of reservations, and may spoil one's plan for good. */
function afterForeignChange(cluster: Cluster, { peers }: Task, node: NodeInfo): void {
  cluster.wakeups.doubt();
  const spoilt = new Set([...node.reserved].map((room) => room.job));
  for (const holder of cluster.reserving) {
    if (!isStarving(holder) || spoilt.has(holder)) continue;
    const nominated = holder.pendingTasks().filter((task) => task.nomination);
    // One that keeps only quota could go to any node, and so could further members that have no room yet.
    if (nominated.length === 0 || holder.ready) spoilt.add(holder);
    // The next session sees whether a rule that reaches across nodes is about this pod.
    else if (peers?.antiAffinity || nominated.some(reachesBeyondNode)) cluster.update(holder, {});
  }
  for (const holder of spoilt) {
    holder.upsets++;
    cluster.wakeups.wake(holder);
  }
}

/** Every plan counts on a leaving pod until it is stuck. */
export function afterStuckChange({ wakeups, reserving }: Cluster): void {
  wakeups.raise('room', 'quota', 'victims', REARRANGED);
  for (const holder of reserving) holder.upsets++;
}

export function afterTaskAdded(cluster: Cluster, task: Task): void {
  const { wakeups } = cluster;
  if (task.job) wakeups.wake(task.job);
  if (task.ofNode) wakeups.wakeAll();
  if (task.node) wakeups.raise('pods', 'victims', REARRANGED);
  if (task.node && !task.job) afterForeignChange(cluster, task, task.node);
}

/** Quota is judged by `Cluster.announceUsage`. */
export function afterTaskChange(cluster: Cluster, task: Task, before: TaskFacts): void {
  const { wakeups } = cluster;
  const { job, node, nomination } = task;
  const resized = before.shape !== task.shape && !sameAmounts(before.shape.requests, task.shape.requests);
  const relabelled = before.labels !== task.labels;
  if (before.node && relabelled) wakeups.raise('pods', 'room');
  if (!job && (before.node !== node || resized || relabelled) && (node ?? before.node))
    afterForeignChange(cluster, task, (node ?? before.node)!);
  if (before.node && before.annotations !== task.annotations) wakeups.raise('victims');
  if (isActive(before) && isActive(task) && before.node === node && before.job === job && !resized) return;

  for (const each of before.job === job ? [job] : [before.job, job]) if (each) wakeups.wake(each);
  if (before.node || node) wakeups.raise('pods');
  if (!isForeseen(before, task)) wakeups.raise(REARRANGED);
  const leaves = before.node && (before.node !== node || resized);
  if (leaves) wakeups.raise('room');
  // What other schedulers' pods take is not shared out, and what runs on an offline node is capacity.
  if (leaves && !job) wakeups.raise('quota');
  if (leaves && (job ? !before.node!.schedulable : task.ofNode)) wakeups.wakeAll();
  const given = before.nomination?.node;
  if (given && given !== (nomination?.node ?? node)) wakeups.raise('room', 'quota');
  if (node && (before.node || given || job?.canSpare(task))) wakeups.raise('victims');
}

export function afterJobUpdate(
  { wakeups, nodes, reserving }: Cluster,
  job: Job,
  before: Partial<JobFacts>,
): void {
  const differs = (key: keyof JobFacts): boolean => key in before && before[key] !== job[key];
  const edited =
    'queue' in before || differs('priority') || differs('neverPreempts') || differs('minResources');
  const moved = before.record && before.record.phase !== job.phase;
  if (edited || moved || differs('reservation') || differs('infeasible')) wakeups.wake(job);
  // It may have been admitted in this same session, which `announceUsage` would not see.
  if (moved && job.phase === 'Pending') wakeups.raise('quota');
  if ((moved && job.admitted) || (differs('reservation') && job.reservation)) wakeups.raise(HELD);
  if (edited && job.announced) wakeups.raise('quota', 'victims', REARRANGED);
  if (edited && job.reservation) for (const holder of reserving) holder.upsets++;
  // Who may evict its pods is part of what their nodes hold.
  if (edited) for (const { node } of job.tasks) if (node) nodes.touch(node);
  if (differs('priority') && job.announced && job.active > 0) wakeups.wakeAll();
  if (differs('reservation') ? before.reservation : edited && job.reservation) wakeups.raise('room', 'quota');
}
