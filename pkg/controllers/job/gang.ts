/** Which of a Job's members may run now, and whether enough of them still can. */
import type { Task } from './blueprint.ts';
import { isBound, isReady } from './pod-state.ts';
import type { Run } from './run.ts';

/** The tasks that `dependsOn` holds back. One that has started goes on, even if what it waited for is lost. */
export function heldTasks(run: Run): Task[] {
  const { tasks } = run.blueprint;
  if (!tasks.some((task) => task.dependsOn)) return [];
  const up = tasks.filter(
    (task) => run.membersWith(task, isReady).length + run.count(task, 'succeeded') >= task.minAvailable,
  );
  const isUp = (name: string) => up.some((task) => task.name === name);
  return tasks.filter((task) => {
    const { name: names = [], iteration } = task.dependsOn ?? {};
    if (names.length === 0 || (iteration === 'any' ? names.some(isUp) : names.every(isUp))) return false;
    return (
      run.membersWith(task, isBound).length === 0 && !task.members.some((member) => run.isFinished(member))
    );
  });
}

/** Why the Job would fail with so many successes, if it would. */
export function shortfall({ blueprint }: Run, successesOf: (task: Task) => number): string | undefined {
  const { tasks, spec, minAvailable, perTask } = blueprint;
  const successes = tasks.map(successesOf);
  const total = successes.reduce((a, b) => a + b, 0);
  if (spec.minSuccess) return total < spec.minSuccess ? `minSuccess is ${spec.minSuccess}` : undefined;
  if (total < minAvailable) return `minAvailable is ${minAvailable}`;
  const short = perTask
    ? tasks.find((task, position) => successes[position]! < task.minAvailable)
    : undefined;
  return short && `minAvailable of task ${short.name} is ${short.minAvailable}`;
}

/** Why the Job must fail even if every pod that is left succeeds, if it must. */
export function doom(run: Run): string | undefined {
  if (run.ledger.failed.size === 0) return undefined;
  return shortfall(run, (task) => task.replicas - run.count(task, 'failed'));
}
