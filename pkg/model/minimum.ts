/** Which pods make up a job's minimum: its `minMember`, its roles' minimums and its subgroups. */
import { Total } from './amounts.ts';
import type { Job } from './job.ts';
import type { Subgroup } from './subgroups.ts';
import type { Task } from './task.ts';

/** These pending pods, as the sets that must start together: a subgroup's minimum, or one pod. */
export const unitsOf = (job: Job, ordered: readonly Task[]): Task[][] =>
  job.subgroups?.unitsOf(ordered) ?? ordered.map((task) => [task]);

/** The first of these pending pods that complete the job's minimum, as far as they can. */
export function neededOf(job: Job, ordered: readonly Task[]): readonly Task[] {
  const lacking = job.lacks('placed');
  const { subgroups, minRoles } = job;
  if (!subgroups && (minRoles.size === 0 || ordered.length <= lacking)) return ordered.slice(0, lacking);
  const subgroupOf = ([task]: readonly Task[]): Subgroup | undefined => subgroups?.of(task!);
  // A subgroup that has lost a member is mended before another is begun.
  const isBegun = (unit: readonly Task[]): number => Number(!!subgroupOf(unit)?.count.placed);
  const units = unitsOf(job, ordered).sort((a, b) => isBegun(b) - isBegun(a));
  const cores = new Map(units.toReversed().map((unit) => [subgroupOf(unit), unit]));
  const needed = new Set<Task>();
  const taken = new Map<string, number>();
  const take = (unit: readonly Task[]): void => {
    const subgroup = subgroupOf(unit);
    for (const task of subgroup ? [...cores.get(subgroup)!, ...unit] : unit)
      if (needed.size < needed.add(task).size) taken.set(task.role, (taken.get(task.role) ?? 0) + 1);
  };
  for (const policy of subgroups?.policies ?? []) {
    const open = [...new Set(units.map(subgroupOf))].filter(
      (each) => each?.policy === policy && subgroups!.shortOf(each, 'placed') > 0,
    );
    for (const each of open.slice(0, Math.max(0, subgroups!.missing(policy, 'placed'))))
      take(cores.get(each)!);
  }
  for (const unit of units)
    if (unit.some(({ role }) => (taken.get(role) ?? 0) < job.roleLacks(role, 'placed'))) take(unit);
  for (const unit of units) if (needed.size < lacking) take(unit);
  return ordered.filter((task) => needed.has(task));
}

/** For a job whose gang is placed: the first of these further members that its `minResources` cover. */
export function withinMinimum(job: Job, members: readonly Task[]): readonly Task[] {
  const charge = new Total();
  const beyond = members.findIndex((task) => !job.isWithinMinimum(charge.add(task.shape.charge)));
  return beyond < 0 ? members : members.slice(0, beyond);
}

/** Whether placing these pending pods would complete the job's gang. */
export function isCompletedBy(job: Job, given: readonly Task[]): boolean {
  const { subgroups } = job;
  const tasks = unitsOf(job, given).flat();
  const has = (role: string): number => tasks.filter((task) => task.role === role).length;
  const completed = [...new Set(tasks.map((task) => subgroups?.of(task)))].filter(
    (each) => each && subgroups!.shortOf(each, 'placed') > 0,
  );
  return (
    tasks.length >= job.lacks('placed') &&
    [...job.minRoles.keys()].every((role) => has(role) >= job.roleLacks(role, 'placed')) &&
    (subgroups?.policies ?? []).every(
      (policy) =>
        completed.filter((each) => each!.policy === policy).length >= subgroups!.missing(policy, 'placed'),
    )
  );
}
