/** Places the pods that a job lacks for its minimum: all of them, or none. */
import { chargeOf, splitGang } from '../framework/gang.ts';
import type { Session } from '../framework/session.ts';
import type { Transaction } from '../framework/transaction.ts';
import { describeAmounts, dominantShare, sameAmounts } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import type { Misfit, Wait } from '../model/wait.ts';
import { describeMisfit } from '../placement/diagnosis.ts';
import type { GangRetry } from '../placement/retries.ts';
import { incomplete, unplaceable } from './gates.ts';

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
  const { steered } = session;
  const start = transaction.checkpoint();
  const wait = tryGang(session, transaction, job, keepPart);
  if (!wait?.misfit || session.steered === steered) return wait;
  // A plugin's preferred node may have been the only room for another member.
  transaction.rollback(start);
  session.unsteered = true;
  try {
    return tryGang(session, transaction, job, keepPart);
  } finally {
    session.unsteered = false;
  }
}

function tryGang(session: Session, transaction: Transaction, job: Job, keepPart: boolean): Wait | undefined {
  const lacking = incomplete(job);
  if (lacking) return lacking;
  const tasks = job.pendingTasks().sort(session.compareTasks);
  const start = transaction.checkpoint();
  const attempt = (ordered: readonly Task[], scope?: GangRetry['scope']): Wait | undefined => {
    transaction.rollback(start);
    return tryOrder(session, transaction, job, ordered, scope);
  };

  const wait = attempt(tasks);
  if (!wait) return undefined;
  transaction.rollback(start);
  if (!wait.misfit?.never) {
    for (const ordered of otherOrders(session, job, tasks)) if (!attempt(ordered)) return undefined;
    transaction.rollback(start);
    const retries = wait.misfit
      ? session.tiers.all('gangScopes').flatMap((hook) => hook(tasks, session) ?? [])
      : [];
    for (const retry of retries) if (!attempt(retry.tasks, retry.scope)) return undefined;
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
  scope?: GangRetry['scope'],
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
    const search = wait ? undefined : session.search(task, scope?.(task));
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
