/** Pods → tasks. */
import { isDeepStrictEqual } from 'node:util';
import type { Pod, StringMap } from '../api/core.ts';
import { GROUP_NAME, TASK_PRIORITY, TASK_SPEC } from '../api/names.ts';
import { endOf, hasEnded } from '../api/pod-end.ts';
import { podSlots } from '../api/slots.ts';
import { parseTime } from '../api/time.ts';
import { Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import { roomFor } from '../model/reservation.ts';
import { forCardSize, Shapes } from '../model/shape.ts';
import { isActive, type StoredPod, type Task, type TaskFacts, type TaskState } from '../model/task.ts';
import type { Context } from './context.ts';
import { keysOf, reportIdleKeys } from './idle-keys.ts';
import { lean } from './lean.ts';
import { newTask, readInteger } from './new-task.ts';
import { awaitsClaims } from './observe-claims.ts';
import { hasOnlyQueueGate, queueGateProblem } from './queue-gate.ts';
import { traitsOf, vacantRoom } from './vacancy.ts';

/** How long the room of a lost member is kept for its replacement. A batch/v1 Job replaces a pod after 10 s. */
const VACANCY_TIMEOUT = 15_000;
const NO_STRINGS: StringMap = {};

/** It was deleted after its work was done, which its last update may no longer tell. */
const leavesFinished = ({ state, job, name }: Task): boolean =>
  state === 'leaving' && !!job?.succeeded?.has(name);

function stateOf(pod: Pod, known: Task | undefined, queueGated: boolean): TaskState {
  const { metadata, spec, status } = pod;
  const deleted = metadata.deletionTimestamp !== undefined;
  if (hasEnded(pod)) {
    if (known?.state === 'succeeded' || known?.state === 'failed' || known?.state === 'gone')
      return known.state;
    const end = known && leavesFinished(known) ? 'Finished' : endOf(pod);
    return end === 'Finished' ? 'succeeded' : end === 'Failed' || end === 'Evicted' ? 'failed' : 'gone';
  }
  if (spec.nodeName) {
    if (deleted || known?.evicting) return 'leaving';
    return status?.phase === 'Running' ? 'running' : 'bound';
  }
  if (deleted) return 'gone';
  // The event is older than our bind.
  if (known?.node) return known.state;
  return (spec.schedulingGates?.length && !queueGated) || awaitsClaims(pod) ? 'gated' : 'pending';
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

function scheduledAt({ status }: Pod): number | undefined {
  const condition = status?.conditions?.find(
    (each) => each.type === 'PodScheduled' && each.status === 'True',
  );
  return parseTime(condition?.lastTransitionTime);
}

export class PodObserver {
  readonly #context: Context;
  readonly #schedulerNames: readonly string[];
  readonly #queueGates: boolean;
  readonly #shapes = new Shapes();

  constructor(context: Context, schedulerNames: readonly string[], queueGates: boolean) {
    this.#queueGates = queueGates;
    this.#context = context;
    this.#schedulerNames = schedulerNames;
  }

  upsert(pod: Pod): void {
    const { cluster } = this.#context;
    const { metadata, spec, status } = lean(pod);
    const known = cluster.tasks.get(metadata.uid);
    const queueGated = this.#queueGates && hasOnlyQueueGate(pod);
    const state = stateOf(pod, known, queueGated);
    const occupies = isActive({ state }) || state === 'leaving';
    const own = this.#schedulerNames.includes(spec.schedulerName ?? '');
    if (!own && !occupies) {
      this.remove(metadata.uid);
      return;
    }

    const { labels = NO_STRINGS, annotations = NO_STRINGS } = metadata;
    const { slots, problem } = podSlots(metadata);
    // What a pod is charged, and to whom, is settled when it gets a node.
    const settled = known?.node || known?.state === 'succeeded' ? known : undefined;
    const group = settled?.job?.name || (annotations[GROUP_NAME] ?? '');
    const shape = forCardSize(
      this.#shapes.of(pod, own ? (settled?.shape.slots ?? slots) : 0),
      () => settled?.shape.sized?.size ?? cluster.nodes.smallestCard,
    );
    const facts: TaskFacts = {
      job: own ? cluster.job(metadata.namespace!, group) : undefined,
      state,
      node: occupies ? (spec.nodeName ? cluster.nodes.named(spec.nodeName) : known?.node) : undefined,
      nomination: state === 'pending' && known?.job?.name === group ? known.nomination : undefined,
      shape: known?.shape.plain === shape ? known.shape : shape,
      role: annotations[TASK_SPEC] ?? labels[TASK_SPEC] ?? '',
      labels: known && isDeepStrictEqual(known.labels, labels) ? known.labels : labels,
      annotations:
        known && isDeepStrictEqual(known.annotations, annotations) ? known.annotations : annotations,
    };
    const task = known ?? newTask(pod, facts);
    const { deadline } = task;
    // It only ever falls, and the answer to our own write may be ahead of the watch.
    if (spec.activeDeadlineSeconds)
      task.deadline = Math.min(task.deadline ?? Infinity, spec.activeDeadlineSeconds * 1000);
    task.queueGated = queueGated;
    if (spec.nodeName) task.scheduledAt ??= scheduledAt(pod);
    task.startedAt ??= parseTime(status?.startTime);
    task.goneBy = parseTime(metadata.deletionTimestamp);
    // The answer to our own write may be ahead of the watch.
    if (spec.nodeName) task.stored = undefined;
    else if (!(Number(task.stored?.version) > Number(metadata.resourceVersion))) task.stored = storedOf(pod);

    // Pods that already run at start-up have been told.
    const isRemarked = known
      ? known.labels !== facts.labels || known.annotations !== facts.annotations
      : !spec.nodeName;
    if (known) this.#change(task, facts);
    else this.#add(task);
    // Its work is done, though it keeps its room until its kubelet has stopped it.
    if (state === 'leaving' && task.job && endOf(pod) === 'Finished') {
      task.job.setSucceeded(task.name, task.role);
      cluster.change(task, {});
    }
    // It may now end in time to use reserved room.
    if (known && state === 'pending' && task.deadline !== deadline) cluster.change(task, {});
    if (!own) return;
    if (isRemarked) reportIdleKeys(this.#context, 'Pod', task, keysOf(metadata));
    const stuck = queueGateProblem(pod, this.#queueGates);
    if (stuck) this.#context.report(task, 'GateNotLifted', stuck);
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
    if (leavesFinished(task)) this.#change(task, { state: 'succeeded', node: undefined });
    const { job, state, name, role } = task;
    if (state === 'succeeded' && job?.hasSpareSuccess(role)) job.setSucceeded(name, undefined);
    else if (state === 'succeeded' && job?.group && job.minResources.size > 0 && job.phase !== 'Completed')
      cluster.update(job, { retired: new Total().add(job.retired).add(task.shape.charge) });
    if (state !== 'succeeded') this.#change(task, { state: 'gone', node: undefined, nomination: undefined });
    cluster.remove(task);
  }

  #add(task: Task): void {
    const { cluster } = this.#context;
    const { job, state, stored } = task;
    // A new pod of the same name takes the place of one that succeeded.
    if (state !== 'gone') job?.setSucceeded(task.name, state === 'succeeded' ? task.role : undefined);
    cluster.add(task);
    if (job && state === 'pending' && stored?.nominatedNode)
      cluster.change(task, {
        nomination: roomFor(job, cluster.nodes.named(stored.nominatedNode), task.shape, task),
      });
  }

  #change(task: Task, facts: Partial<TaskFacts>): void {
    const { cluster } = this.#context;
    const changed = (Object.keys(facts) as (keyof TaskFacts)[]).filter((key) => facts[key] !== task[key]);
    if (changed.length === 0) return;
    const { job = task.job, state = task.state, role = task.role } = facts;
    if (job !== task.job) task.job?.setSucceeded(task.name, undefined);
    if (state === 'succeeded') job?.setSucceeded(task.name, role);
    const before = cluster.change(task, facts);
    if (job && before.node && !task.node && !task.evicting) this.#keepVacancy(job, task, before);
  }

  /** A gang that has just lost a member gets its room back, if the replacement comes soon. */
  #keepVacancy(job: Job, task: Task, { node, assignment }: TaskFacts): void {
    if (!job.group || job.ready || job.active === 0 || !node?.uid) return;
    const { cause = 'loss', vacant = [] } = job.reservation ?? {};
    if (cause !== 'loss' || vacant.length >= job.lacks('placed')) return;
    const until = this.#context.host.now() + VACANCY_TIMEOUT;
    this.#context.cluster.update(job, {
      reservation: {
        cause,
        until,
        vacant: [...vacant, vacantRoom(job, node, task.shape, assignment?.devices, traitsOf(task))],
      },
    });
  }
}
