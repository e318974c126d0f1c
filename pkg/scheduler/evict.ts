/** Carries out evictions, through the Eviction API. */
import { Pods } from '../api/core.ts';
import { formatHistory, HISTORY } from '../api/history.ts';
import { EVICTION_REASON } from '../api/names.ts';
import type { PlannedEviction as Eviction, EvictionPlan } from '../framework/transaction.ts';
import { ApiError, isApiError } from '../kube/errors.ts';
import { STUCK_AFTER } from '../model/leaving.ts';
import { isActive, type Task } from '../model/task.ts';
import { type Context, isKnown } from './context.ts';
import { evictionOf, remember } from './history.ts';
import { type Flow, retryPause, send } from './outbox.ts';

const RETRY = { base: 1000, max: 30_000 };
/** How long a pod whose eviction was refused is left out of plans. */
const SPARED = { base: 10_000, max: 600_000 };

/** How many dry runs of each plan have been answered, and whether all passed. */
const rehearsals = new WeakMap<EvictionPlan, { answered: number; passed: boolean }>();

/** Those that were refused, and have no further try in flight. */
const refused = new WeakSet<Eviction>();

/** A plan of several pods goes ahead only if the API server would evict each of them. */
export function* evict(context: Context, eviction: Eviction, decidedAt: number): Flow {
  const { plan, task } = eviction;
  if (!plan || plan.evictions.length === 1) return yield* carryOut(context, eviction, decidedAt);
  const rehearsal = rehearsals.get(plan) ?? rehearsals.set(plan, { answered: 0, passed: true }).get(plan)!;
  const error = yield* post(task, ['All']);
  if (error && !isGone(error)) {
    rehearsal.passed = false;
    noteRefusal(context, eviction, error, false);
  }
  if (++rehearsal.answered < plan.evictions.length) return;
  for (const each of plan.evictions) {
    if (rehearsal.passed) context.outbox.start('decisions', carryOut(context, each, decidedAt));
    else callOff(context, each);
  }
}

function* carryOut(context: Context, eviction: Eviction, decidedAt: number): Flow {
  const { task, reason, message } = eviction;
  const setback = evictionOf(eviction, decidedAt);
  let marked = false;
  for (let failures = 1; isAwaited(context, task); failures++) {
    let error: Error | undefined = marked ? undefined : yield* mark(task, reason, formatHistory(setback));
    marked = !error;
    error ??= yield* post(task);
    if (!error) {
      task.refusal = undefined;
      remember(context.cluster, task.job!, setback);
      context.event(task, 'Warning', 'Evict', `${reason}: ${message}`);
      return context.host.evicted?.(eviction);
    }
    if (isGone(error)) return;
    const isLate = context.host.now() >= decidedAt + STUCK_AFTER;
    noteRefusal(context, eviction, error, isLate);
    // Without an answer, the pod may have been evicted after all.
    if (error instanceof ApiError) giveUpIfDue(context, eviction, isLate);
    if (isActive(task)) break;
    yield retryPause(failures, RETRY.base, RETRY.max);
    refused.delete(eviction);
  }
  if (marked && isActive(task)) yield* mark(task, null, null);
}

/**
 * A job whose evictions were all refused stays whole. One that has lost pods is tried until STUCK_AFTER, and no longer:
 * a disruption budget may be waiting for their replacements, which cannot start without the rest.
 */
function giveUpIfDue(context: Context, eviction: Eviction, isLate: boolean): void {
  const { task, plan } = eviction;
  refused.add(eviction);
  const own = plan?.evictions.filter((each) => each.task.job === task.job);
  if (own?.every((each) => refused.has(each))) for (const each of own) callOff(context, each);
  // A broken gang without replacements would only be requeued again.
  else if (isLate && (plan || task.job!.count.pending > 0)) letStay(context, eviction);
}

const isAwaited = ({ cluster }: Context, task: Task): boolean =>
  isKnown(cluster, task) && task.state === 'leaving' && task.goneBy === undefined;

const isGone = (error: Error): boolean => isApiError(error, 404);

function* mark(
  { namespace, name, uid }: Task,
  reason: string | null,
  history?: string | null,
): Flow<Error | undefined> {
  const body = { metadata: { uid, annotations: { [EVICTION_REASON]: reason, [HISTORY]: history } } };
  return (yield* send({ verb: 'patch', kind: Pods, ref: { namespace, name }, body })).error;
}

function* post({ namespace, name, uid }: Task, dryRun?: ['All']): Flow<Error | undefined> {
  const ref = { namespace, name };
  const deleteOptions = { preconditions: { uid }, dryRun };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: ref, deleteOptions };
  return (yield* send({ verb: 'post', kind: Pods, ref, subresource: 'eviction', body })).error;
}

function noteRefusal(
  context: Context,
  { task, reason }: Eviction,
  { message }: Error,
  lasting: boolean,
): void {
  const count = (task.refusal?.count ?? 0) + 1;
  task.refusal = {
    count,
    message,
    until: context.host.now() + retryPause(count, SPARED.base, SPARED.max),
    lasting,
  };
  // A session must see that it now counts as stuck.
  if (lasting && isAwaited(context, task)) context.cluster.update(task.job!, {});
  context.report(task, 'EvictionRefused', `cannot evict it (${reason}): ${message}`);
}

function letStay(context: Context, { task, plan }: Eviction): void {
  if (!isAwaited(context, task)) return;
  const { cluster } = context;
  const job = task.job!;
  task.evicting = false;
  cluster.change(task, { state: task.startedAt === undefined ? 'bound' : 'running' });
  const before = plan?.records?.get(job);
  if (!before || plan!.evictions.some((each) => each.task.job === job && !isActive(each.task))) return;
  // It has lost no pod, so it has its admission back as it was.
  const { phase, admittedAt, brokenSince } = before;
  cluster.update(job, { record: { ...job.record, phase, admittedAt, brokenSince } });
}

/** The pod stays, and the preemptor plans again. */
function callOff(context: Context, eviction: Eviction): void {
  letStay(context, eviction);
  context.cluster.release(eviction.plan!.claimant);
}
