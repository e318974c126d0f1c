/** Which pods a job needs for its minimum, and what they are charged. */
import { type Amounts, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import type { Session } from './session.ts';

export function chargeOf(tasks: Iterable<Task>): Amounts {
  const total = new Total();
  for (const task of tasks) total.add(task.shape.charge);
  return total;
}

/** The job's pending pods in task order, split into those that its minimum needs and the rest. */
export function splitGang(job: Job, ordered: readonly Task[]): { needed: Task[]; spare: Task[] } {
  const needed = new Set<Task>();
  const taken = new Map<string, number>();
  for (const task of job.minRoles.size > 0 ? ordered : []) {
    const count = taken.get(task.role) ?? 0;
    if (count >= job.roleLacks(task.role, 'placed')) continue;
    taken.set(task.role, count + 1);
    needed.add(task);
  }
  const lacking = job.lacks('placed');
  for (const task of ordered) if (needed.size < lacking) needed.add(task);
  return {
    needed: ordered.filter((task) => needed.has(task)),
    spare: ordered.filter((task) => !needed.has(task)),
  };
}

/** The pods that would complete the gang, in task order. None while too few exist. */
export const neededTasks = (session: Session, job: Job): Task[] =>
  job.lacks('present') > 0 ? [] : splitGang(job, job.pendingTasks().sort(session.compareTasks)).needed;
