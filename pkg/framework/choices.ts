/** The sets of pods with which an elastic gang could start. */
import type { Job } from '../model/job.ts';
import { unitsOf } from '../model/minimum.ts';
import type { Task } from '../model/task.ts';
import { kindsOf, selections } from '../placement/counting.ts';

/** Each costs a search of the domains, so one gang gets no more than this. */
export const MAX_CHOICES = 16;

/** The first pods in order, then others that differ from them in more than their names. */
export function* choicesOf(job: Job, ordered: readonly Task[]): Generator<readonly Task[]> {
  const first = job.neededOf(ordered);
  yield first;
  if (first.length === ordered.length) return;
  const kinds = kindsOf(ordered);
  const kindOf = new Map(kinds.flatMap((kind, index) => kind.map((task) => [task, index])));
  const describe = (unit: readonly Task[]): string => {
    const subgroup = job.subgroups?.of(unit[0]!);
    // A subgroup with members on nodes is tied to their domain, so it is like no other.
    return `${subgroup?.policy.name} ${subgroup?.count.placed ? subgroup.key : ''} ${unit.map((task) => kindOf.get(task)).sort()}`;
  };
  const signature = (pods: readonly Task[]): string => unitsOf(job, pods).map(describe).sort().join(';');
  function* others(): Generator<readonly Task[]> {
    if (!job.subgroups) for (const chosen of selections(job, kinds)) yield chosen.flat();
    const units = job.subgroups?.unitsOf(ordered).map((pods) => ({ pods, sort: describe(pods) })) ?? [];
    const only = (keeps: (each: (typeof units)[number]) => boolean): readonly Task[] =>
      job.neededOf(units.filter(keeps).flatMap(({ pods }) => pods));
    for (const sort of [...new Set(units.map((each) => each.sort))].slice(0, MAX_CHOICES)) {
      yield only((each) => each.sort !== sort);
      yield only((each) => each.sort === sort);
    }
  }
  const seen = new Set([signature(first)]);
  for (const pods of others()) {
    if (!job.isCompletedBy(pods) || seen.size === seen.add(signature(pods)).size) continue;
    yield pods;
    if (seen.size === MAX_CHOICES) return;
  }
}
