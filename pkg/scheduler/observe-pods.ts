/** Pods → tasks. */
import { isDeepStrictEqual } from 'node:util';
import type { Pod, StringMap } from '../api/core.ts';
import { GROUP_NAME, TASK_PRIORITY, TASK_SPEC } from '../api/names.ts';
import { endOf, hasEnded } from '../api/pod-end.ts';
import { podSlots } from '../api/slots.ts';
import { parseTime } from '../api/time.ts';
import { VACANCY_TIMEOUT } from '../framework/phases.ts';
import type { Job } from '../model/job.ts';
import { nominationOf } from '../model/nomination.ts';
import { Shapes } from '../model/shape.ts';
import { isActive, type StoredPod, type Task, type TaskFacts, type TaskState } from '../model/task.ts';
import type { Context } from './context.ts';
import { lean } from './lean.ts';

const NO_STRINGS: StringMap = {};
const NOT_ON_NODES = ['configMap', 'secret', 'emptyDir', 'projected', 'downwardAPI', 'hostPath', 'image'];
const isUnplaced = (state: TaskState): boolean => state === 'pending' || state === 'gated';

function stateOf(pod: Pod, known: Task | undefined): TaskState {
  const { metadata, spec, status } = pod;
  const deleted = metadata.deletionTimestamp !== undefined;
  if (hasEnded(pod)) {
    if (known?.state === 'succeeded' || known?.state === 'failed' || known?.state === 'gone')
      return known.state;
    const end = endOf(pod);
    return end === 'Finished' ? 'succeeded' : end === 'Failed' || end === 'Evicted' ? 'failed' : 'gone';
  }
  if (spec.nodeName) {
    if (deleted || known?.evicting) return 'leaving';
    return status?.phase === 'Running' ? 'running' : 'bound';
  }
  if (deleted) return 'gone';
  // The event is older than our bind.
  if (known?.node) return known.state;
  return spec.schedulingGates?.length ? 'gated' : 'pending';
}

export function storedOf({ metadata, status }: Pod): StoredPod {
  const condition = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return {
    version: metadata.resourceVersion,
    reason: condition?.reason,
    message: condition?.message,
    nominatedNode: status?.nominatedNodeName || undefined,
  };
}

export class PodObserver {
  readonly #context: Context;
  readonly #schedulerNames: readonly string[];
  readonly #shapes = new Shapes();

  constructor(context: Context, schedulerNames: readonly string[]) {
    this.#context = context;
    this.#schedulerNames = schedulerNames;
  }

  upsert(pod: Pod): void {
    const { cluster } = this.#context;
    const { metadata, spec, status } = lean(pod);
    const known = cluster.tasks.get(metadata.uid);
    const state = stateOf(pod, known);
    const occupies = isActive({ state }) || state === 'leaving';
    const own = this.#schedulerNames.includes(spec.schedulerName ?? '');
    if (!own && !occupies) {
      this.remove(metadata.uid);
      return;
    }

    const { labels = NO_STRINGS, annotations = NO_STRINGS } = metadata;
    const { slots, problem } = podSlots(metadata);
    const facts: TaskFacts = {
      job: own ? cluster.job(metadata.namespace!, annotations[GROUP_NAME] ?? '') : undefined,
      state,
      node: occupies ? (spec.nodeName ? cluster.nodes.named(spec.nodeName) : known?.node) : undefined,
      nomination: state === 'pending' ? known?.nomination : undefined,
      shape: this.#shapes.of(pod, own ? slots : 0),
      role: annotations[TASK_SPEC] ?? labels[TASK_SPEC] ?? '',
      labels: known && isDeepStrictEqual(known.labels, labels) ? known.labels : labels,
      annotations:
        known && isDeepStrictEqual(known.annotations, annotations) ? known.annotations : annotations,
    };
    const task = known ?? newTask(pod, facts);
    task.deadline = spec.activeDeadlineSeconds && spec.activeDeadlineSeconds * 1000;
    task.startedAt ??= parseTime(status?.startTime);
    task.goneBy = parseTime(metadata.deletionTimestamp);
    // The answer to our own write may be ahead of the watch.
    if (spec.nodeName) task.stored = undefined;
    else if (!(Number(task.stored?.version) > Number(metadata.resourceVersion))) task.stored = storedOf(pod);

    if (known) this.#change(task, facts);
    else this.#add(task);
    if (!own) return;
    if (problem) this.#context.report(task, 'InvalidAnnotation', problem);
    const priority = annotations[TASK_PRIORITY];
    if (priority !== undefined && readInteger(priority) === undefined) {
      const message = `${TASK_PRIORITY}: "${priority.slice(0, 64)}" is not an integer, and is ignored`;
      this.#context.report(task, 'InvalidAnnotation', message);
    }
  }

  remove(uid: string): void {
    const { cluster } = this.#context;
    const task = cluster.tasks.get(uid);
    if (!task) return;
    const { job, state, name, role } = task;
    if (state === 'succeeded' && job?.hasSpareSuccess(role)) job.setSucceeded(name, undefined);
    if (state !== 'succeeded') this.#change(task, { state: 'gone', node: undefined, nomination: undefined });
    cluster.remove(task);
  }

  #add(task: Task): void {
    const { cluster } = this.#context;
    const { job, state, node, stored } = task;
    // A new pod of the same name takes the place of one that succeeded.
    if (state !== 'gone') job?.setSucceeded(task.name, state === 'succeeded' ? task.role : undefined);
    cluster.add(task);
    if (job && state === 'pending' && stored?.nominatedNode)
      cluster.change(task, { nomination: nominationOf(task, cluster.nodes.named(stored.nominatedNode)) });
    if (job) cluster.parking.wake(job);
    if (node) cluster.parking.raise('pods');
  }

  #change(task: Task, facts: Partial<TaskFacts>): void {
    const { cluster } = this.#context;
    const { parking } = cluster;
    const changed = (Object.keys(facts) as (keyof TaskFacts)[]).filter((key) => facts[key] !== task[key]);
    if (changed.length === 0) return;
    const { job = task.job, state = task.state, role = task.role } = facts;
    if (job !== task.job) task.job?.setSucceeded(task.name, undefined);
    if (state === 'succeeded') job?.setSucceeded(task.name, role);
    const before = cluster.change(task, facts);

    const moved = before.node !== task.node;
    const resized =
      before.shape !== task.shape && !isDeepStrictEqual(before.shape.requests, task.shape.requests);
    if (!moved && !resized && isActive(before) && isActive(task) && before.job === task.job) {
      if (before.labels !== task.labels) parking.raise('pods', 'room');
      return;
    }
    for (const each of new Set([before.job, task.job]))
      if (each && (each.group || each.tasks.size > 0)) parking.wake(each);
    if (before.node || task.node) parking.raise('pods');
    if ((before.node && (moved || resized)) || (before.nomination && !task.nomination)) parking.raise('room');
    if (before.job && (before.job !== task.job || resized || (!task.node && !isUnplaced(state))))
      parking.raise('quota');
    if (job && before.node && !task.node && !task.evicting) this.#keepVacancy(job, task, before);
  }

  /** A gang that has just lost a member gets its room back, if the replacement comes soon. */
  #keepVacancy(job: Job, task: Task, { node }: TaskFacts): void {
    if (!job.group || job.ready || job.active === 0 || !node?.uid) return;
    job.vacancies ??= { claims: [], until: 0 };
    if (job.vacancies.claims.length >= job.lacks('placed')) return;
    const claim = nominationOf(task, node);
    job.vacancies.claims.push(claim);
    job.vacancies.until = this.#context.host.now() + VACANCY_TIMEOUT;
    this.#context.cluster.addClaim(claim);
  }
}

const readInteger = (text: string | undefined): number | undefined =>
  text !== undefined && /^\s*[+-]?\d{1,10}\s*$/.test(text) ? Number(text) : undefined;

function newTask({ metadata, spec }: Pod, facts: TaskFacts): Task {
  const { podAffinity: affinity, podAntiAffinity: antiAffinity } = spec.affinity ?? {};
  const spread = spec.topologySpreadConstraints;
  const volumes = spec.volumes?.filter((volume) => !NOT_ON_NODES.some((source) => source in volume));
  const ordinal = /-(\d{1,9})$/.exec(metadata.name)?.[1];
  return {
    uid: metadata.uid,
    namespace: metadata.namespace!,
    name: metadata.name,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    ordinal: Number(ordinal ?? -1),
    priority: readInteger(facts.annotations[TASK_PRIORITY]) ?? spec.priority ?? 0,
    priorityClassName: spec.priorityClassName,
    mayPreempt: spec.preemptionPolicy !== 'Never',
    peers: affinity || antiAffinity || spread?.length ? { affinity, antiAffinity, spread } : undefined,
    volumes: volumes?.length ? volumes : undefined,
    hasResourceClaims: !!spec.resourceClaims?.length,
    job: facts.job,
    state: facts.state,
    node: facts.node,
    nomination: undefined,
    shape: facts.shape,
    role: facts.role,
    labels: facts.labels,
    annotations: facts.annotations,
    deadline: undefined,
    startedAt: undefined,
    goneBy: undefined,
    evicting: false,
    wait: undefined,
    refusal: undefined,
    stored: undefined,
  };
}
