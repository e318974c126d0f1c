/** Places the pods of a job beyond its minimum, one in each turn. */
import type { Turn } from '../framework/agenda.ts';
import { placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import type { Task } from '../model/task.ts';
import { endedByAny, type Wait } from '../model/wait.ts';

/** Returns a turn for jobs whose gang is placed. It gives true while the job has more pods to try. */
export function memberTurns(session: Session, wanted: (task: Task) => boolean): Turn {
  const lists = new Map<Job, Task[]>();
  return (job) => {
    const tasks = lists.get(job) ?? session.pendingInOrder(job).filter(wanted).reverse();
    lists.set(job, tasks);
    let last: Task | undefined;
    for (let task = tasks.pop(); task; task = tasks.pop()) {
      task.wait = last && isAlike(last, task) ? last.wait : placeMember(session, job, task);
      if (!task.wait && tasks.length > 0) return true;
      last = task;
    }
    lists.delete(job);
    if (!job.pendingTasks().some((task) => task.nomination && isNominated(job)))
      session.setWait(job, waitOfMembers(job));
    return false;
  };
}

/** What kept `failed` pending keeps `task` pending too. */
function isAlike(failed: Task, task: Task): boolean {
  const plain = (each: Task): boolean =>
    !each.volumes && !each.refusal && !each.nomination && !each.hasResourceClaims;
  if (failed.shape !== task.shape || !plain(failed) || !plain(task)) return false;
  if (!failed.wait?.misfit || failed.wait.misfit.never)
    return !!(failed.wait?.misfit ?? failed.wait?.shortages);
  return JSON.stringify([failed.peers, failed.labels]) === JSON.stringify([task.peers, task.labels]);
}

function placeMember(session: Session, job: Job, task: Task): Wait | undefined {
  const transaction = session.begin();
  const wait = placeGroup(session, transaction, job, { members: [task] });
  if (!wait) transaction.commit();
  return wait;
}

/** The first reason among the job's pending pods, ended by whatever could help any of them. */
function waitOfMembers(job: Job): Wait | undefined {
  const waits = job.pendingTasks().flatMap((task) => task.wait ?? []);
  return (
    waits[0] && {
      ...endedByAny(waits[0], waits),
      perTask: true,
      hopeless: waits.every((wait) => wait.hopeless),
    }
  );
}
