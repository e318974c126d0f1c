/** Places the pods of a job beyond its minimum, one in each turn. */
import type { Turn } from '../framework/agenda.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { misfitWait } from './gang.ts';
import { awaitsVictims, unplaceable } from './gates.ts';

/** Returns a turn for jobs whose gang is placed. It gives true while the job has more pods to try. */
export function memberTurns(session: Session, wanted: (task: Task) => boolean): Turn {
  const lists = new Map<Job, Task[]>();
  return (job) => {
    const tasks = lists.get(job) ?? job.pendingTasks().filter(wanted).sort(session.compareTasks).reverse();
    lists.set(job, tasks);
    let last: Task | undefined;
    for (let task = tasks.pop(); task; task = tasks.pop()) {
      task.wait = last && isAlike(last, task) ? last.wait : placeMember(session, job, task);
      if (!task.wait && tasks.length > 0) return true;
      last = task;
    }
    lists.delete(job);
    if (!awaitsVictims(session, job)) session.setWait(job, waitOfMembers(job));
    return false;
  };
}

/** What kept `failed` pending keeps `task` pending too. */
function isAlike(failed: Task, task: Task): boolean {
  const plain = (each: Task): boolean =>
    !each.volumes && !each.refusal && !each.nomination && !each.hasResourceClaims;
  if (failed.shape !== task.shape || !plain(failed) || !plain(task)) return false;
  if (failed.wait?.reason !== 'NotEnoughResources') return failed.wait?.misfit?.never ?? false;
  return JSON.stringify([failed.peers, failed.labels]) === JSON.stringify([task.peers, task.labels]);
}

function placeMember(session: Session, job: Job, task: Task): Wait | undefined {
  const wait = unplaceable(session, task) ?? session.refusesCharge(job, task.shape.charge);
  if (wait) return wait;
  const search = session.search(task);
  const node = session.choose(task, search);
  if (!node) return misfitWait(task, search.misfit(task.wait?.misfit));
  const transaction = session.begin();
  session.place(transaction, task, node);
  transaction.commit();
  return undefined;
}

/** The first reason among the job's pending pods, ended by whatever could help any of them. */
function waitOfMembers(job: Job): Wait | undefined {
  const waits = job.pendingTasks().flatMap((task) => task.wait ?? []);
  return (
    waits[0] && {
      ...waits[0],
      perTask: true,
      hopeless: waits.every((wait) => wait.hopeless),
      retryOn: [...new Set(waits.flatMap((wait) => wait.retryOn ?? []))],
      retryAt: waits.reduce((first, wait) => Math.min(first, wait.retryAt ?? Infinity), Infinity),
    }
  );
}
