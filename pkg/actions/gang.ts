/** Places the pods that a job lacks for its minimum: all of them, or none. */
import type { Session } from '../framework/session.ts';
import type { Transaction } from '../framework/transaction.ts';
import { type Amounts, describeAmounts, dominantShare, sameAmounts, Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import type { Misfit, Wait } from '../model/wait.ts';
import { describeMisfit } from '../placement/diagnosis.ts';
import type { Filter } from '../placement/rules.ts';
import { incomplete, unplaceable } from './gates.ts';

export function chargeOf(tasks: readonly Task[]): Amounts {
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

/** `placed` of the `needed` pods were found room before this one was not. */
export function misfitWait(task: Task, misfit: Misfit, placed = 0, needed = 1): Wait {
  const pod = `a pod that asks for ${describeAmounts(task.shape.requests)}`;
  const cause = describeMisfit(misfit);
  const facts = { misfit, retryOn: misfit.retryOn, unplaceable: true, wantsNodes: true };
  if (misfit.never) {
    return {
      reason: 'NoNodeFits',
      message: `${pod} fits no node, even when empty: ${cause}`,
      hopeless: true,
      ...facts,
    };
  }
  const message =
    needed > 1
      ? `the gang does not fit now: there is room for ${placed} of the ${needed} pods that it needs; for ${pod}, ${cause}`
      : `${pod} does not fit now: ${cause}`;
  return { reason: 'NotEnoughResources', message, ...facts };
}

/**
 * Leaves the placements in the transaction, or else says why not and leaves it as it was.
 * With `keepPart`, a gang that fails leaves the pods that did fit.
 */
export function placeGang(
  session: Session,
  transaction: Transaction,
  job: Job,
  keepPart = false,
): Wait | undefined {
  const lacking = incomplete(job);
  if (lacking) return lacking;
  const tasks = job.pendingTasks().sort(session.compareTasks);
  const start = transaction.checkpoint();
  const attempt = (ordered: readonly Task[], scope?: Filter): Wait | undefined => {
    transaction.rollback(start);
    return tryOrder(session, transaction, job, ordered, scope);
  };

  const wait = attempt(tasks);
  if (!wait) return undefined;
  transaction.rollback(start);
  if (!wait.misfit?.never) {
    for (const ordered of otherOrders(session, job, tasks)) if (!attempt(ordered)) return undefined;
    transaction.rollback(start);
    const scopes = wait.misfit
      ? session.tiers.all('gangScopes').flatMap((hook) => hook(tasks, session) ?? [])
      : [];
    for (const scope of scopes) if (!attempt(tasks, scope)) return undefined;
    if (keepPart && wait.misfit) return attempt(tasks);
  }
  transaction.rollback(start);
  return wait;
}

/** Small pods can take the only room that a large one has, and a large one can be more than the minimum needs. */
function otherOrders(session: Session, job: Job, tasks: readonly Task[]): (readonly Task[])[] {
  if (tasks.every((task) => task.shape === tasks[0]!.shape)) return [];
  const size = (task: Task): number => dominantShare(task.shape.requests, session.cluster.capacity);
  const ascending = tasks.toSorted((a, b) => size(a) - size(b));
  const { needed, spare } = splitGang(job, ascending);
  return [[...needed.toSorted((a, b) => size(b) - size(a)), ...spare]];
}

/** A spare pod can stand in for one that does not fit. */
function tryOrder(
  session: Session,
  transaction: Transaction,
  job: Job,
  ordered: readonly Task[],
  scope?: Filter,
): Wait | undefined {
  const { needed, spare } = splitGang(job, ordered);
  const charge = chargeOf(needed);
  const refused = session.refusesCharge(job, charge);
  if (refused)
    return (spare.length === 0 && needed.map((task) => unplaceable(session, task)).find(Boolean)) || refused;

  const start = transaction.checkpoint();
  const placed: Task[] = [];
  let failure: Wait | undefined;
  let spares = spare.length;
  for (const task of [...needed, ...spare]) {
    if (job.ready) break;
    if (failure && job.roleLacks(task.role, 'placed') === 0 && !lacksAnyRole(job)) continue;
    const wait = unplaceable(session, task);
    const search = wait ? undefined : session.search(task, scope);
    const node = search && session.choose(task, search);
    if (node) {
      session.place(transaction, task, node);
      placed.push(task);
      continue;
    }
    failure ??= wait ?? misfitWait(task, search!.misfit(job.wait?.misfit), placed.length, needed.length);
    if (spares-- === 0) break;
  }
  if (!job.ready)
    return spare.length > 0 && failure?.hopeless
      ? { ...failure, hopeless: false, retryOn: ['room'] }
      : failure;
  if (!failure || sameAmounts(chargeOf(placed), charge)) return undefined;

  // Stand-ins changed the charge. Plugins judge it against the totals without it.
  const placements = placed.map((task) => [task, task.node!] as const);
  transaction.rollback(start);
  const refusedNow = session.refusesCharge(job, chargeOf(placed));
  if (!refusedNow) for (const [task, node] of placements) session.place(transaction, task, node);
  return refusedNow;
}

/** The job lacks more members than its roles' minimums call for. */
function lacksAnyRole(job: Job): boolean {
  const inRoles = [...job.minRoles.keys()].reduce((sum, role) => sum + job.roleLacks(role, 'placed'), 0);
  return job.lacks('placed') > inRoles;
}
