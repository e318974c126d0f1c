/** What no tier can vote away: protected pods and disruption budgets. */
import { type PodDisruptionBudget, PodDisruptionBudgets } from '../api/core.ts';
import { PREEMPTABLE } from '../api/names.ts';
import { judgedPart } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import { Leaving } from '../model/leaving.ts';
import type { QueueInfo } from '../model/queue.ts';
import { chargeOf, type Task } from '../model/task.ts';
import { Buckets, derived } from '../placement/buckets.ts';
import { matchesSelector } from '../placement/selectors.ts';
import type { Session } from './session.ts';

const CRITICAL = ['system-cluster-critical', 'system-node-critical'];

/** Pods that it has placed do not count as use: they will start only after the evictions. */
type Trial = { readonly placed: readonly Task[] };

/** The resources of which a queue uses more than it deserves, by the nearest share on its path. */
export function borrowedResources(session: Session, { path }: QueueInfo, trial?: Trial): string[] {
  const { deserved, account } = path[0]!;
  return [...judgedPart(session.cluster.supply.flavors, deserved, account.allocated).keys()].filter(
    (resource) => {
      const judge = path.find((queue) => session.deserved(queue).has(resource));
      if (!judge) return false;
      const tried = chargeOf(trial?.placed.filter(({ job }) => job!.queue!.path.includes(judge)) ?? []);
      const used = judge.account.allocated.of(resource) - (tried.get(resource) ?? 0);
      return used > session.deserved(judge).get(resource)!;
    },
  );
}

function mayProtectItself(session: Session, { job, assignment }: Task, trial?: Trial): boolean {
  const protection = job?.queue?.inherited('protection') ?? 'all';
  if (protection !== 'share') return protection === 'all';
  return !borrowedResources(session, job!.queue!, trial).some((resource) => assignment?.charge.has(resource));
}

/** The pod's own mark counts before its group's. One that cannot be read protects it. */
export function isProtected(session: Session, task: Task, trial?: Trial): boolean {
  if (task.namespace === 'kube-system' || CRITICAL.includes(task.priorityClassName ?? '')) return true;
  const markOf = (each: Task | Job | undefined): string | undefined =>
    each?.annotations[PREEMPTABLE] ?? each?.labels[PREEMPTABLE];
  const mark = markOf(task) ?? markOf(task.job);
  if (mark === undefined || /^\s*(true|t|1|yes|on)\s*$/i.test(mark)) return false;
  if (!mayProtectItself(session, task, trial)) return false;
  if (task.job && !/^\s*(false|f|0|no|off)\s*$/i.test(mark)) {
    const message = `${PREEMPTABLE}: "${mark.slice(0, 64)}" is neither true nor false, and counts as false`;
    session.report(task.job, 'InvalidAnnotation', message);
  }
  return true;
}

/** Whether all of these pods may be evicted now. */
export const areEvictable = (session: Session, tasks: readonly Task[]): boolean =>
  !tasks.some((task) => isProtected(session, task)) && new Budgets(session).allow(tasks);

const budgetsByNamespace = derived((budgets: Iterable<PodDisruptionBudget>) => {
  const found = new Buckets<PodDisruptionBudget>();
  for (const budget of budgets) found.file(budget.metadata.namespace!, budget, 1);
  return found;
});

/** What the disruption budgets still allow. The API server would refuse the rest, perhaps half-way through a gang. */
export class Budgets {
  readonly #byNamespace: Buckets<PodDisruptionBudget>;
  readonly #spent = new Map<PodDisruptionBudget, number>();

  /** Evictions that the API server has yet to count are counted here. */
  constructor({ cluster }: Session) {
    this.#byNamespace = budgetsByNamespace(cluster.objects(PodDisruptionBudgets));
    for (const task of cluster.tally(Leaving).tasks) {
      for (const budget of task.evicting && task.goneBy === undefined ? this.#over(task) : [])
        if (!Object.hasOwn(budget.status?.disruptedPods ?? {}, task.name)) this.#add(budget, 1);
    }
  }

  /** The API server evicts no pod that two budgets cover. */
  allow(tasks: readonly Task[]): boolean {
    const wanted = new Map<PodDisruptionBudget, number>();
    return tasks.every((task) => {
      const [budget, second] = this.#over(task);
      if (!budget) return true;
      const { metadata, status } = budget;
      const current = (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);
      const count = (wanted.get(budget) ?? this.#spent.get(budget) ?? 0) + 1;
      wanted.set(budget, count);
      return !second && current && count <= (status?.disruptionsAllowed ?? 0);
    });
  }

  spend(tasks: readonly Task[], sign: 1 | -1): void {
    for (const task of tasks) for (const budget of this.#over(task)) this.#add(budget, sign);
  }

  #add(budget: PodDisruptionBudget, count: number): void {
    this.#spent.set(budget, (this.#spent.get(budget) ?? 0) + count);
  }

  #over({ namespace, labels }: Task): PodDisruptionBudget[] {
    const budgets = this.#byNamespace.get(namespace);
    return budgets ? [...budgets].filter(({ spec }) => matchesSelector(spec?.selector, labels)) : [];
  }
}
