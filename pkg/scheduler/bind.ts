/** Turns assumed placements into binds. A pod keeps its room until the outcome is known. */
import { type Pod, Pods, type StringMap } from '../api/core.ts';
import { ApiError, isTransient, WriteRefused } from '../kube/errors.ts';
import type { Job } from '../model/job.ts';
import type { Task } from '../model/task.ts';
import { bindClaims } from './bind-claims.ts';
import { bindVolumes, type Need, needsOf } from './bind-volumes.ts';
import { type Context, isKnown, release } from './context.ts';
import { holdsCards } from './handover.ts';
import { type Flow, NO_VERDICT, type Request, retryPause, send } from './outbox.ts';
import { liftQueueGate } from './queue-gate.ts';

const ATTEMPTS = 3;
const REFUSAL_BACKOFF = { base: 1000, max: 60_000 };
const MAX_REFUSAL_LENGTH = 300;

/** For each gang that waits for its volumes or claims, the elastic members that were placed after it. */
const heldBack = new WeakMap<Job, (readonly Task[])[]>();

/** `tasks` are a gang, or one elastic member. Their binds go out together, once all their volumes and claims are ready. */
export function bindTasks(context: Context, tasks: readonly Task[], mayLead = true): void {
  const job = tasks[0]!.job!;
  const needs = needsOf(context.cluster, tasks);
  if (heldBack.has(job)) heldBack.get(job)!.push(tasks);
  else if (needs.length === 0 && !tasks.some((task) => task.claims)) startBinds(context, tasks);
  else {
    const leads = mayLead && job.lacks('confirmed') > 0;
    if (leads) heldBack.set(job, []);
    context.outbox.start('decisions', bindOnceReady(context, tasks, needs, leads ? job : undefined));
  }
}

function startBinds(context: Context, tasks: readonly Task[]): void {
  for (const task of tasks) {
    if (holdsCards(task)) context.handover.enqueue(task, (annotations) => bind(context, task, annotations));
    else context.outbox.start('decisions', bind(context, task));
  }
}

function* bindOnceReady(context: Context, tasks: readonly Task[], needs: Need[], led?: Job): Flow {
  const isOpen = (task: Task): boolean => task.state === 'binding' && isKnown(context.cluster, task);
  const finish = (ready: boolean): void => {
    const followers = led ? heldBack.get(led)! : [];
    if (led) heldBack.delete(led);
    if (ready) {
      startBinds(context, tasks);
      for (const more of followers) if (more.every(isOpen)) bindTasks(context, more, false);
    } else for (const task of [tasks, ...followers].flat().filter(isOpen)) release(context, task);
  };
  // Volumes can take minutes, and no device is written until they are there.
  if (needs.length > 0 && !(yield* bindVolumes(context, tasks, needs))) return finish(false);
  bindClaims(context, tasks, (failure) => {
    if (failure?.refusal && isOpen(failure.task)) refuse(context, failure.task, failure.refusal);
    finish(!failure);
  });
}

function* bind(context: Context, task: Task, annotations?: StringMap): Flow {
  const { cluster } = context;
  const { namespace, name, uid } = task;
  // The watch can settle the matter at any time.
  const open = (): boolean => task.state === 'binding' && isKnown(cluster, task);
  if (!open()) return;
  const node = task.node!.name;
  const ref = { namespace, name };
  const body = {
    apiVersion: 'v1',
    kind: 'Binding',
    metadata: { name, uid, ...(annotations && { annotations }) },
    target: { kind: 'Node', name: node },
  };
  const request: Request = { verb: 'post', kind: Pods, ref, subresource: 'binding', body };

  // A request whose answer was lost can still take effect, so its room is kept until another is answered.
  let inDoubt = false;
  for (let attempt = 1; open(); attempt++) {
    // The API server would bind a pod to a node that is gone.
    if (!inDoubt && task.node!.uid === undefined) return release(context, task);
    const error = (task.queueGated && (yield* liftQueueGate(context, task))) || (yield* send(request)).error;
    if (!error) return confirm(context, task, node);
    if (!open()) break;
    if (error instanceof WriteRefused) {
      yield retryPause(attempt);
      continue;
    }
    const answered = error instanceof ApiError && !NO_VERDICT.includes(error.code);
    inDoubt = !answered;
    const pod = yield* readPod(ref, open);
    if (!open()) break;
    if (pod?.metadata.uid !== uid) return context.remove(Pods, task);
    if (pod.spec.nodeName || pod.metadata.deletionTimestamp) {
      context.upsert(Pods, pod);
      break;
    }
    if (answered && (!isTransient(error) || attempt >= ATTEMPTS)) return refuse(context, task, error.message);
    yield retryPause(attempt);
  }
  if (task.state !== 'pending' && task.node?.name === node) confirm(context, task, node);
}

function* readPod(ref: Request['ref'], wanted: () => boolean): Flow<Pod | undefined> {
  for (let failures = 1; wanted(); failures++) {
    const { answer, error } = yield* send<Pod | undefined>({ verb: 'get', kind: Pods, ref });
    if (!error) return answer;
    yield retryPause(failures);
  }
  return undefined;
}

function confirm(context: Context, task: Task, node: string): void {
  const { cluster, host } = context;
  if (task.state === 'binding' && isKnown(cluster, task)) cluster.change(task, { state: 'bound' });
  task.refusal = task.wait = undefined;
  context.event(task, 'Normal', 'Scheduled', `Assigned ${task.namespace}/${task.name} to ${node}`);
  host.bound?.(task);
}

function refuse(context: Context, task: Task, text: string): void {
  const { host } = context;
  const count = (task.refusal?.count ?? 0) + 1;
  const message = text.slice(0, MAX_REFUSAL_LENGTH);
  task.refusal = {
    count,
    message,
    until: host.now() + retryPause(count, REFUSAL_BACKOFF.base, REFUSAL_BACKOFF.max),
  };
  host.log.warn({ pod: `${task.namespace}/${task.name}`, node: task.node?.name }, `bind refused: ${message}`);
  host.bindRefused?.(task);
  release(context, task);
}
