/** Gives the pods on nodes no more `activeDeadlineSeconds` than their queue allows. Their kubelet ends them. */
import { Pods } from '../api/core.ts';
import { isApiError, isTransient, WriteRefused } from '../kube/errors.ts';
import type { Job } from '../model/job.ts';
import { isActive, type Task } from '../model/task.ts';
import { type Context, isKnown } from './context.ts';
import { type Flow, retryPause, send } from './outbox.ts';

const writing = new WeakSet<Task>();

const limitOf = ({ job }: Task): number => job?.queue?.maxRunTime ?? Infinity;
const isOverLimit = (task: Task): boolean => isActive(task) && (task.deadline ?? Infinity) > limitOf(task);

/** A deadline can never be raised, so a pod that waits gets none: its job may yet move to another queue. */
export function limitRunTimes(context: Context, jobs: Iterable<Job>): void {
  for (const job of jobs) {
    if (job.active === 0 || (job.queue?.maxRunTime ?? Infinity) === Infinity) continue;
    for (const task of job.tasks) {
      if (writing.has(task) || !isOverLimit(task)) continue;
      writing.add(task);
      context.outbox.start('decisions', setDeadline(context, task));
    }
  }
}

function* setDeadline(context: Context, task: Task): Flow {
  for (let failures = 0; isKnown(context.cluster, task) && isOverLimit(task); ) {
    const limit = limitOf(task);
    const body = { metadata: { uid: task.uid }, spec: { activeDeadlineSeconds: limit / 1000 } };
    const { error } = yield* send({ verb: 'patch', kind: Pods, ref: task, body });
    if (!error) task.deadline = Math.min(task.deadline ?? Infinity, limit);
    else {
      if (!isTransient(error) && !isApiError(error, 404, 409) && !(error instanceof WriteRefused))
        context.report(
          task,
          'RunTimeNotLimited',
          `cannot set activeDeadlineSeconds: ${error.message.slice(0, 300)}`,
        );
      yield retryPause(++failures, 200, 60_000);
    }
  }
  writing.delete(task);
}
