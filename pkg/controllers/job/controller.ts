/** Watches what concerns Jobs, and carries out the plan that `decide` makes for each. */
import { Counter } from 'prom-client';
import { Commands, isFinished, type Job, Jobs } from '../../api/batch.ts';
import { type KubeObject, Nodes, PersistentVolumeClaims, type Pod, PriorityClasses } from '../../api/core.ts';
import { DEFAULT_QUEUE } from '../../api/names.ts';
import { PodGroups } from '../../api/scheduling.ts';
import { QUEUE_ANNOTATION, queueIn } from '../../api/tenancy.ts';
import { isApiError, keyOf, type Ref } from '../../kube/client.ts';
import { backoff } from '../../kube/errors.ts';
import { inOrder, refused } from '../commands.ts';
import type { Context } from '../context.ts';
import { applyGroup } from '../groups.ts';
import { controllerOf, isDeleting, isKind, refOf, versionOf, warning } from '../objects.ts';
import type { Outcome } from '../work-queue.ts';
import { type Blueprint, compile } from './blueprint.ts';
import { decide, type Plan } from './decide.ts';
import { groupName, JOB_NAME } from './names.ts';
import { obstacleTo } from './obstacles.ts';
import { isTracked } from './pod-state.ts';
import type { Observed, Refusal } from './run.ts';
import { Trailer } from './trailer.ts';
import { asRefusal, Refused, Writer } from './writer.ts';

/** What is kept about a Job between runs. Losing it costs only a few repeated requests. */
interface Memory {
  /** The newest that is known, which after a write is newer than the cache's. */
  job: Job;
  blueprint: Blueprint;
  /** Whether its claims and its plugins' objects were last seen to be in place or gone. */
  companions?: 'provided' | 'cleared';
  templatesTried?: boolean;
  statusIsDue?: boolean;
  refusal?: Refusal;
  refusals: number;
}

const WORKERS = 64;
/** A run takes time in proportion to a Job's size, so a large Job's changes are left to pile up in between. */
const REST_PER_REPLICA = 0.02;
const FIRST_RETRY = 1000;
const LAST_RETRY = 30_000;

/** The Job that the object belongs to, by name. A pod that was orphaned still has to lose its finalizer. */
function jobKeyOf(object: KubeObject, orphaned = false): string | undefined {
  const { namespace, labels } = object.metadata;
  const owner = controllerOf(object);
  const name = isKind(owner, Jobs)
    ? owner?.name
    : orphaned
      ? (labels?.[JOB_NAME] ?? object.metadata.name)
      : undefined;
  return name && keyOf({ namespace, name });
}

/**
 * Pods of one Job that a run creates, deletes or releases, so that a large Job still hears of its events.
 * It grows with the Job, since each run looks at every pod.
 */
const batchOf = ({ blueprint, pods }: Observed) =>
  Math.max(1000, Math.ceil(Math.max(blueprint.taskOf.size, pods.length) / 10));

const podKeyOf = (pod: Pod) => jobKeyOf(pod, isTracked(pod));

/** `schedulerName` goes on the pods of Jobs that name no scheduler. */
/** `mayExpire` can put off the deletion of a Job whose time to live has passed. */
export function runJobController(
  context: Context,
  schedulerName: string,
  mayExpire: (job: Job) => boolean,
): void {
  const { client, jobs, pods, groups, queues, commands, registry } = context;
  const claims = context.watch(PersistentVolumeClaims);
  const classes = context.watch(PriorityClasses);
  const nodes = context.watch(Nodes);
  const writer = new Writer(context, claims, schedulerName);
  const memories = new Map<string, Memory>();
  const work = context.workQueue('job', WORKERS, sync);
  const trailer = new Trailer(
    () => work.size,
    (key) => {
      const memory = memories.get(key);
      if (memory) memory.statusIsDue = true;
      work.add(key);
    },
  );
  const registers = [registry];
  const finishes = new Counter({
    name: 'rota_jobs_finished_total',
    help: 'Jobs that ended, by their last phase.',
    labelNames: ['phase'],
    registers,
  });
  const retries = new Counter({
    name: 'rota_job_retries_total',
    help: 'Retries that Jobs have used up.',
    registers,
  });

  const podsOf = pods.index(podKeyOf);
  const commandKeyOf = ({ metadata, target }: Observed['commands'][number]) =>
    target?.kind === Jobs.kind ? keyOf({ namespace: metadata.namespace, name: target.name }) : undefined;
  const commandsOf = commands.index(commandKeyOf);
  const childrenOf = queues.index((queue) => queue.spec?.parent);
  const waitingIn = jobs.index(({ spec, status }) =>
    isFinished(status?.state?.phase) ? undefined : spec?.queue || DEFAULT_QUEUE,
  );
  const mounting = jobs.index(({ metadata, spec }) =>
    (spec?.volumes ?? []).map(({ volumeClaimName: name = '' }) =>
      keyOf({ namespace: metadata.namespace, name }),
    ),
  );
  const terminatingOn = pods.index((pod) => (isDeleting(pod) ? pod.spec.nodeName : undefined));
  const wake = (job: Job) => work.add(keyOf(job.metadata));
  const giving = context.namespaces.index((each) => each.metadata.annotations?.[QUEUE_ANNOTATION]?.trim());
  const wakeDefaulted = ({ metadata: { name } }: KubeObject) => {
    for (const job of waitingIn(DEFAULT_QUEUE)) if (job.metadata.namespace === name) wake(job);
  };

  work.follow(jobs, (job) => keyOf(job.metadata));
  // After a restore of etcd, a Job comes back with the same UID and an older version.
  jobs.onChange((old, current) => {
    if (!current) memories.delete(keyOf(old!.metadata));
  });
  work.follow(pods, podKeyOf);
  work.follow(groups, (group) => jobKeyOf(group));
  work.follow(commands, commandKeyOf);
  claims.onChange((old, current) => {
    if (!old || !current) mounting(keyOf((old ?? current)!.metadata)).forEach(wake);
  });
  nodes.onChange((old, current) => {
    for (const key of terminatingOn((old ?? current)!.metadata.name).map(podKeyOf)) if (key) work.add(key);
  });
  queues.onChange((old, current) => {
    const same =
      old &&
      current &&
      old.status?.state === current.status?.state &&
      old.spec?.parent === current.spec?.parent;
    const names = same ? [] : [(old ?? current)!.metadata.name, old?.spec?.parent, current?.spec?.parent];
    for (const name of names) if (name) waitingIn(name).forEach(wake);
    for (const name of names) if (name) giving(name).forEach(wakeDefaulted);
  });
  context.namespaces.onChange((old, current) => {
    if (current && queueIn(old, undefined) !== queueIn(current, undefined)) wakeDefaulted(current);
  });

  function recall(key: string, cached: Job): Memory {
    let memory = memories.get(key);
    if (memory?.job.metadata.uid !== cached.metadata.uid) {
      memory = { job: cached, blueprint: compile(cached), refusals: 0 };
      const { version, controlledResources = {} } = cached.status ?? {};
      if (version && !Object.keys(controlledResources).some((name) => name.startsWith('plugin-')))
        memory.companions = 'cleared';
      memories.set(key, memory);
    }
    if (versionOf(cached) > versionOf(memory.job)) memory.job = cached;
    if (memory.job.metadata.generation !== memory.blueprint.metadata.generation) {
      Object.assign(memory, { blueprint: compile(memory.job), companions: undefined, refusal: undefined });
    }
    return memory;
  }

  function observe(key: string, { job, blueprint, refusal }: Memory): Observed {
    const { namespace, uid } = job.metadata;
    return {
      job,
      blueprint,
      refusal,
      pods: podsOf(key).filter((pod) => controllerOf(pod)?.uid === uid),
      group: groups.get({ namespace, name: groupName(job.metadata) }),
      commands: inOrder(commandsOf(key)),
      obstacle: obstacleTo(blueprint, {
        namespace: context.namespaces.get({ name: namespace! }),
        queue: (name) => queues.get({ name }),
        hasChildren: (name) => childrenOf(name).length > 0,
        hasClaim: (name) => claims.get({ namespace, name }) !== undefined,
      }),
      priorityOf: (name) => (name ? (classes.get({ name })?.value ?? 0) : 0),
      nodeOf: (name) => nodes.get({ name }),
      now: Date.now(),
    };
  }

  async function writeStatus(memory: Memory, { status, notes }: Plan): Promise<void> {
    const before = memory.job.status;
    try {
      memory.job = await client.replace(Jobs, { ...memory.job, status }, { subresource: 'status' });
    } catch (error) {
      // Without a status, only an event can say why the Job stands still.
      if (isApiError(error, 400, 403, 413, 422))
        context.report(Jobs, memory.job, warning('JobStatusError', (error as Error).message));
      throw error;
    }
    for (const note of notes) context.record(Jobs, memory.job, note);
    const phase = status.state?.phase;
    if (isFinished(phase) && phase !== before?.state?.phase) finishes.inc({ phase });
    retries.inc((status.retryCount ?? 0) - (before?.retryCount ?? 0));
  }

  /** Creates what the plan asks for. A refusal is remembered, for the next run to report and to wait out. */
  async function build(memory: Memory, observed: Observed, plan: Plan, atLeisure: boolean): Promise<void> {
    const { job, blueprint, refusal } = memory;
    const { group, pods: present } = observed;
    const untried = (task: string) =>
      Object.keys(plan.status.taskStatusCount?.[task]?.phase ?? {}).length === 0;
    // A pod that replaces another is also the moment to put back an object that somebody deleted.
    if (memory.companions !== 'provided' || (plan.create.length > 0 && job.status?.conditions?.[1])) {
      memory.companions = undefined;
      await writer.provide(job, blueprint, present.length === 0);
      memory.companions = 'provided';
    }
    if (!refusal && (!group || plan.create.length > 0)) trailer.noteCreation();
    await applyGroup(context, group, plan.group!).catch(asRefusal('PodGroupError', 'the PodGroup', !group));
    await writer.createPods(job, blueprint, plan.create.slice(0, batchOf(observed)), (member) =>
      untried(blueprint.taskOf.get(member)!.name),
    );
    // A Job that has to wait should not learn of a bad template only hours later.
    if (atLeisure && !memory.templatesTried && plan.create.length === 0) {
      for (const { name, members } of blueprint.tasks) {
        if (members[0] && untried(name)) await writer.tryPod(job, blueprint, members[0]);
      }
      memory.templatesTried = true;
    }
  }

  /** Resolves to whether the Job needs another run, though no object may have changed. */
  async function carryOut(
    memory: Memory,
    observed: Observed,
    plan: Plan,
    atLeisure: boolean,
  ): Promise<boolean> {
    const { job, blueprint, refusal } = memory;
    const batch = batchOf(observed);
    if (plan.dropCommand) await context.remove(Commands, plan.dropCommand);
    await writer.releasePods(plan.release.slice(0, batch));
    await writer.removePods(plan.remove.slice(0, batch)).catch((error: Error) => {
      context.record(Jobs, job, warning('FailedDelete', error.message));
      throw error;
    });
    await writer.abandonPods(job, plan.abandon.slice(0, batch));
    await writer.trackPods(plan.track.slice(0, batch));
    if (plan.dropGroup) await context.remove(PodGroups, plan.dropGroup);
    if (plan.expired) await context.remove(Jobs, job);
    if (plan.stopped) memory.refusal = undefined;
    if (plan.stopped && memory.companions !== 'cleared') {
      await writer.clear(job, blueprint);
      memory.companions = 'cleared';
      return blueprint.plugins.size > 0;
    }
    if (!plan.group) return false;
    try {
      await build(memory, observed, plan, atLeisure);
      memory.refusal = undefined;
      if (plan.create.length <= batch) memory.refusals = 0;
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      const retryAt = Date.now() + backoff(++memory.refusals, FIRST_RETRY, LAST_RETRY);
      memory.refusal = { reason: error.reason, message: error.message, kind: error.kind, retryAt };
    }
    return memory.refusal !== refusal;
  }

  /** The cache may only be late, so the API server is asked before a Command is thrown away. */
  async function dismissCommands(key: string, ref: Ref): Promise<void> {
    const aimless = commandsOf(key);
    if (aimless.length === 0 || (await client.get(Jobs, ref))) return;
    for (const command of aimless) {
      context.record(Commands, command, refused(command, `there is no Job ${ref.name}`));
      await context.remove(Commands, command);
    }
  }

  async function sync(key: string): Promise<Outcome> {
    const cached = jobs.get(refOf(key));
    const owner = cached && !isDeleting(cached) ? cached.metadata.uid : undefined;
    const strays = podsOf(key).filter((pod) => {
      const uid = controllerOf(pod)?.uid;
      return isTracked(pod) && (!uid || (uid !== owner && isDeleting(pod)));
    });
    await writer.releasePods(strays);
    if (!cached || !owner) {
      memories.delete(key);
      await dismissCommands(key, refOf(key));
      return { rest: podsOf(key).length * REST_PER_REPLICA };
    }
    const memory = recall(key, cached);
    const observed = observe(key, memory);
    const plan = decide(observed, memory.companions === 'cleared');
    if (plan.expired && !mayExpire(memory.job))
      Object.assign(plan, { expired: false, wakeAt: Date.now() + FIRST_RETRY });
    const { statusIsDue = false } = memory;
    memory.statusIsDue = false;
    if (plan.write === 'first' || (plan.write && statusIsDue)) await writeStatus(memory, plan);
    else if (plan.write) trailer.add(key);
    if (await carryOut(memory, observed, plan, statusIsDue)) work.add(key);
    return { wakeAt: plan.wakeAt, rest: memory.blueprint.taskOf.size * REST_PER_REPLICA };
  }
}
