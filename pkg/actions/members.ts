/** Places the pods of a job beyond its minimum: one pod, or one subgroup, in each turn. */
import type { Turn } from '../framework/agenda.ts';
import { placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import { unitsOf } from '../model/minimum.ts';
import { isNominated } from '../model/reservation.ts';
import type { Task } from '../model/task.ts';
import { endedByAny, type Wait } from '../model/wait.ts';

/** Returns a turn for jobs whose gang is placed. It gives true while the job has more pods to try. */
export function memberTurns(session: Session, wanted: (task: Task) => boolean): Turn {
  const lists = new Map<Job, Task[][]>();
  return (job) => {
    const units =
      lists.get(job) ??
      unitsToTry(session, job)
        .filter((unit) => unit.some(wanted))
        .reverse();
    lists.set(job, units);
    let last: Task[] | undefined;
    for (let unit = units.pop(); unit; unit = units.pop()) {
      const wait = last && standsFor(last, unit) ? last[0]!.wait : placeMembers(session, job, unit);
      for (const task of unit) task.wait = wait;
      if (!wait && units.length > 0) return true;
      last = unit;
    }
    lists.delete(job);
    if (!job.pendingTasks().some((task) => task.nomination && isNominated(job)))
      session.setWait(job, waitOfMembers(job));
    return false;
  };
}

/** The pods that must start together. One whose subgroup has too few is tried alone, to be told so. */
function unitsToTry(session: Session, job: Job): Task[][] {
  const pending = session.pendingInOrder(job);
  const units = unitsOf(job, pending);
  const whole = new Set(job.subgroups && units.flat());
  return job.subgroups
    ? [...units, ...pending.filter((task) => !whole.has(task)).map((task) => [task])]
    : units;
}

const standsFor = ([failed, ...more]: Task[], [task, ...others]: Task[]): boolean =>
  more.length + others.length === 0 &&
  task!.job!.subgroups?.of(task!) === task!.job!.subgroups?.of(failed!) &&
  isAlike(failed!, task!);

/** Why these pods cannot start without more of their subgroup. */
function shortSubgroup({ subgroups }: Job, members: readonly Task[]): Wait | undefined {
  const subgroup = subgroups?.of(members[0]!);
  if (!subgroup || subgroups!.shortOf(subgroup, 'placed') <= members.length) return undefined;
  const { key, policy, count } = subgroup;
  // A pod beyond its subgroup's size waits for what the first ones wait for.
  const first = [...subgroup.tasks].find(
    (task) => task.state === 'pending' && task.wait && !members.includes(task),
  );
  if (first && subgroups!.shortOf(subgroup, 'present') === 0) return first.wait;
  const message = `a subgroup has too few pods: ${key} of "${policy.name}" has ${count.present} of ${policy.size}`;
  return { reason: 'NotEnoughTasks', message, transient: true };
}

/** What kept `failed` pending keeps `task` pending too. */
function isAlike(failed: Task, task: Task): boolean {
  const plain = (each: Task): boolean => !each.volumes && !each.refusal && !each.nomination;
  if (failed.shape !== task.shape || !plain(failed) || !plain(task)) return false;
  if (!failed.wait?.misfit || failed.wait.misfit.never)
    return !!(failed.wait?.misfit ?? failed.wait?.shortages);
  return JSON.stringify([failed.peers, failed.labels]) === JSON.stringify([task.peers, task.labels]);
}

function placeMembers(session: Session, job: Job, members: readonly Task[]): Wait | undefined {
  const transaction = session.begin();
  const wait = shortSubgroup(job, members) ?? placeGroup(session, transaction, job, { members });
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
