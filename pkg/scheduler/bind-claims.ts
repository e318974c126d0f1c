/**
 * Writes the devices of placed pods into their resource claims, which must be done before they are bound,
 * and gives back what was written for pods that were not bound after all.
 */
import { type Pod, Pods } from '../api/core.ts';
import {
  type Allocation,
  CLAIM_FINALIZER,
  type ResourceClaim,
  ResourceClaims,
  takenBy,
} from '../api/resource.ts';
import { keyOf } from '../kube/client.ts';
import { ApiError, isApiError, isTransient, WriteRefused } from '../kube/errors.ts';
import type { Task } from '../model/task.ts';
import { devicesIn } from '../placement/claims/allocation.ts';
import { claimStore, claimUses } from '../placement/claims/store.ts';
import { type Context, isKnown } from './context.ts';
import { type Flow, NO_VERDICT, type Request, retryPause, send } from './outbox.ts';

const ATTEMPTS = 3;
/** Conflicts in a row, after which a claim counts as refused. */
const MAX_ROUNDS = 12;

/** The pod cannot have its claim. With a refusal, trying again at once would not help. */
export interface ClaimFailure {
  readonly task: Task;
  readonly refusal?: string;
}

/** The claims that a flow is at work on. One at a time, so that none acts on what another is undoing. */
const locks = new WeakMap<Context, Set<string>>();
const locksOf = (context: Context): Set<string> =>
  locks.get(context) ?? locks.set(context, new Set()).get(context)!;

function* exclusively<Result>(context: Context, key: string, flow: Flow<Result>): Flow<Result> {
  const held = locksOf(context);
  for (let round = 1; held.has(key); round++) yield retryPause(round, 5, 200);
  held.add(key);
  try {
    return yield* flow;
  } finally {
    held.delete(key);
  }
}

/**
 * Patches this version of a claim, and leaves the model with what the API server then holds. A request whose
 * answer was lost could still take effect, so it returns only once one was answered. It gives a refusal's text.
 */
function* update(
  context: Context,
  claim: ResourceClaim,
  patch: { metadata?: object; status?: object },
): Flow<string | undefined> {
  const { metadata } = claim;
  const ref = { namespace: metadata.namespace, name: metadata.name };
  const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: metadata.resourceVersion } };
  const subresource = patch.status && 'status';
  const store = claimStore(context.cluster);
  const take = (copy: ResourceClaim | undefined): undefined => {
    const known = store.get(keyOf(ref))?.metadata;
    if (known?.uid !== metadata.uid) return;
    if (copy?.metadata.uid !== metadata.uid)
      return void context.remove(ResourceClaims, { ...ref, uid: metadata.uid });
    const version = Number(copy.metadata.resourceVersion);
    if (version <= Number(known.resourceVersion)) return;
    context.upsert(ResourceClaims, copy);
    store.ahead.set(keyOf(ref), version);
  };
  const request: Request = { verb: 'patch', kind: ResourceClaims, ref, body, subresource };
  for (let attempt = 1; ; attempt++) {
    const { answer, error } = yield* send<ResourceClaim>(request);
    if (!error) return take(answer);
    const answered = error instanceof ApiError && !NO_VERDICT.includes(error.code);
    const read =
      error instanceof WriteRefused
        ? undefined
        : yield* send<ResourceClaim>({ verb: 'get', kind: ResourceClaims, ref });
    if (read && !read.error) {
      take(read.answer);
      if (read.answer?.metadata.resourceVersion !== metadata.resourceVersion) return undefined;
      const passes = (isTransient(error) || isApiError(error, 409)) && attempt < ATTEMPTS;
      if (answered && !passes) return error.message;
    }
    yield retryPause(attempt);
  }
}

/** Makes the claim hold this allocation, reserved for these pods. */
function* reserve(
  context: Context,
  key: string,
  { allocation, tasks }: { allocation: Allocation; tasks: readonly Task[] },
  isWanted: () => boolean,
): Flow<ClaimFailure | undefined> {
  const store = claimStore(context.cluster);
  const task = tasks[0]!;
  const taken = takenBy(allocation);
  let refusal: string | undefined;
  for (let round = 1; !refusal; round++) {
    const claim = store.get(key);
    if (!claim || claim.metadata.deletionTimestamp || !isWanted()) return { task };
    const { allocation: stored, reservedFor = [] } = claim.status ?? {};
    // Another scheduler was first, with this claim or with one of these devices.
    if (stored ? devicesIn(stored) !== devicesIn(allocation) : taken.some((id) => store.allocated.has(id)))
      return { task };
    const missing = tasks.filter(({ uid }) => !reservedFor.some((each) => each.uid === uid));
    if (stored && missing.length === 0) return undefined;
    const { finalizers = [] } = claim.metadata;
    if (round > MAX_ROUNDS) refusal = 'it keeps changing';
    else if (!stored && !finalizers.includes(CLAIM_FINALIZER))
      refusal = yield* update(context, claim, { metadata: { finalizers: [...finalizers, CLAIM_FINALIZER] } });
    else {
      const added = missing.map(({ name, uid }) => ({ resource: 'pods', name, uid }));
      const status = { allocation: stored ? undefined : allocation, reservedFor: [...reservedFor, ...added] };
      // The pods could be deleted meanwhile, and the devices would then look free.
      for (const id of taken) store.inFlight.file(id, key, 1);
      refusal = yield* update(context, claim, { status });
      for (const id of taken) store.inFlight.file(id, key, -1);
      if (taken.some((id) => !store.isTaken(id, {}))) context.cluster.wakeups.raise('room');
    }
  }
  return { task, refusal: `claim "${key.split('/')[1]}": ${refusal}` };
}

/** Reserves all claims of these pods, side by side. After a failure, `then` must release all the pods. */
export function bindClaims(
  context: Context,
  tasks: readonly Task[],
  then: (failure?: ClaimFailure) => void,
): void {
  const needs = new Map<string, { allocation: Allocation; tasks: Task[] }>();
  for (const task of tasks) {
    for (const { claim, allocation } of claimUses(task)) {
      if (!needs.has(claim)) needs.set(claim, { allocation, tasks: [] });
      needs.get(claim)!.tasks.push(task);
    }
  }
  const stands = (task: Task): boolean => task.state === 'binding' && isKnown(context.cluster, task);
  let failure: ClaimFailure | undefined;
  let open = needs.size;
  const finish = (): void => {
    const lost = tasks.find((task) => !stands(task));
    then(failure ?? (lost && { task: lost }));
  };
  function* run(key: string, need: { allocation: Allocation; tasks: Task[] }): Flow {
    const flow = reserve(context, key, need, () => !failure && need.tasks.every(stands));
    const failed = yield* exclusively(context, key, flow);
    if (failed && !failure?.refusal) failure = failed;
    if (--open === 0) finish();
  }
  if (open === 0) finish();
  for (const [key, need] of needs) context.outbox.start('decisions', run(key, need));
}

const waits = (task: Task | undefined): boolean => !!task?.job && !task.node;

/**
 * What a claim's status should become. A pod that waits is not reserved for, and devices go back with the
 * last such pod. Devices that nobody has reserved go back if the pod does not fit with them.
 */
function releasedStatus(context: Context, key: string): { status: object; pods: Task[] } | undefined {
  const store = claimStore(context.cluster);
  const { allocation, reservedFor = [] } = store.get(key)?.status ?? {};
  const users = [...(store.users.get(key) ?? [])];
  const pods = users.filter((task) => waits(task) && reservedFor.some(({ uid }) => uid === task.uid));
  const kept = reservedFor.filter(({ uid }) => !pods.some((task) => task.uid === uid));
  const isInUse = kept.length > 0 || users.some((task) => task.node);
  const obstructs = users.some((task) => waits(task) && (task.wait ?? task.job!.wait)?.misfit);
  if (!allocation || (pods.length === 0 && (isInUse || !obstructs))) return undefined;
  const cleared = isInUse ? {} : { allocation: null, devices: null };
  return { status: { reservedFor: kept.length > 0 ? kept : null, ...cleared }, pods };
}

function* release(context: Context, key: string): Flow {
  const store = claimStore(context.cluster);
  for (let failures = 1, plan = releasedStatus(context, key); plan; plan = releasedStatus(context, key)) {
    // An earlier leader may have bound a pod, and the watch may not have said so yet.
    const waiting = new Set<Task>();
    for (const task of plan.pods) {
      const ref = { namespace: task.namespace, name: task.name };
      const { answer, error } = yield* send<Pod | undefined>({ verb: 'get', kind: Pods, ref });
      if (!error && !(answer?.metadata.uid === task.uid && answer.spec.nodeName)) waiting.add(task);
    }
    const now = releasedStatus(context, key);
    if (!now) return;
    const isSure = now.pods.every((task) => waiting.has(task));
    const refusal = isSure
      ? yield* exclusively(context, key, writeRelease(context, key, waiting))
      : undefined;
    if (refusal) context.host.log.warn({ claim: key }, `cannot give back the claim's devices: ${refusal}`);
    if (store.get(key) && releasedStatus(context, key)) yield retryPause(failures++, 200, 60_000);
  }
}

function* writeRelease(context: Context, key: string, waiting: ReadonlySet<Task>): Flow<string | undefined> {
  const plan = releasedStatus(context, key);
  if (!plan?.pods.every((task) => waiting.has(task))) return undefined;
  return yield* update(context, claimStore(context.cluster).get(key)!, { status: plan.status });
}

const releasing = new WeakMap<Context, Set<string>>();

/** Call it after a session, which has had its chance to place the pods that name these claims. */
export function releaseClaims(context: Context, idle: Set<string>): void {
  const store = claimStore(context.cluster);
  const busy = releasing.get(context) ?? releasing.set(context, new Set()).get(context)!;
  function* run(key: string): Flow {
    try {
      yield* release(context, key);
    } finally {
      busy.delete(key);
    }
  }
  for (const key of idle) {
    if (!store.get(key)?.status?.allocation || ![...(store.users.get(key) ?? [])].some(waits))
      idle.delete(key);
    else if (!busy.has(key) && releasedStatus(context, key)) {
      busy.add(key);
      context.outbox.start('decisions', run(key));
    }
  }
}
