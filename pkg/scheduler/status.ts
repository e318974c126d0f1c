/** Makes PodGroups and pending pods say what the model says. Each object has one write in flight, at most. */
import { type Pod, Pods } from '../api/core.ts';
import { REQUEUED, SCHEDULED, UNSCHEDULABLE } from '../api/names.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { formatTime } from '../api/time.ts';
import { isApiError, isTransient, WriteRefused } from '../kube/errors.ts';
import type { Job } from '../model/job.ts';
import { isNominated } from '../model/reservation.ts';
import type { Task } from '../model/task.ts';
import { headline, type Wait } from '../model/wait.ts';
import { type Context, isKnown } from './context.ts';
import { explain, groupPatch } from './group-status.ts';
import { NodeDemand } from './node-demand.ts';
import { storedOf } from './observe-pods.ts';
import { type Flow, retryPause, send } from './outbox.ts';
import { liftQueueGate } from './queue-gate.ts';

/** Changes within this time share a write, and a wait that ends within it gets none. */
const GATHER = 500;
/** A wait that is usually over in a moment is shown once it has lasted this long. */
const TRANSIENT_FOR = 5000;

interface Progress {
  /** The reason of the job's wait, and since when it has had it. */
  reason: string | undefined;
  since: number;
  /** When the next look at the job is due, of those that are queued. */
  lookAt: number;
  urgent: boolean;
  writing: boolean;
  failures: number;
}

export class StatusWriter {
  readonly #context: Context;
  readonly #demand: NodeDemand;
  readonly #progress = new WeakMap<Job, Progress>();
  readonly #writingPods = new WeakSet<Task>();

  constructor(context: Context) {
    this.#context = context;
    this.#demand = new NodeDemand(context);
  }

  /** The job has changed. A requeue goes out with the binds, and so does an admission that pods wait for. */
  review(job: Job): void {
    const { host, outbox } = this.#context;
    const now = host.now();
    let progress = this.#progress.get(job);
    if (!progress) {
      progress = {
        reason: undefined,
        since: now,
        lookAt: Infinity,
        urgent: false,
        writing: false,
        failures: 0,
      };
      this.#progress.set(job, progress);
    }
    if (progress.reason !== job.wait?.reason)
      Object.assign(progress, { reason: job.wait?.reason, since: now });
    if (progress.writing || progress.urgent) return;
    const stored = job.group?.status?.phase || 'Pending';
    const isAwaited = job.phase === 'Pending' || (job.idle && job.lacks('present') > 0);
    progress.urgent = job.phase !== stored && isAwaited;
    if (progress.urgent) outbox.start('decisions', this.#look(job, progress, undefined));
    else this.#lookLater(job, progress, GATHER);
  }

  #lookLater(job: Job, progress: Progress, delay: number): void {
    const { host, outbox } = this.#context;
    const at = host.now() + delay;
    if (at >= progress.lookAt) return;
    progress.lookAt = at;
    outbox.start('groups', this.#look(job, progress, at), delay);
  }

  /** `at` is undefined for an urgent look. */
  *#look(job: Job, progress: Progress, at: number | undefined): Flow {
    if (at === undefined) progress.urgent = false;
    else if (at === progress.lookAt) progress.lookAt = Infinity;
    else return;
    if (progress.writing) return;
    const context = this.#context;
    const { waiting, wakeups } = context.cluster;
    // In a long backlog its turn may still be to come. Until then, the stored reason is the best there is.
    const isUntried = !job.wait && waiting.has(job) && wakeups.awake.has(job);
    if (at !== undefined && isUntried) return this.#lookLater(job, progress, GATHER);
    const now = context.host.now();
    const hiddenFor = this.#hiddenFor(job);
    const patch = job.group && groupPatch(job, hiddenFor > 0 ? undefined : job.wait, now);
    for (const other of at === undefined ? [] : this.#demand.update()) if (other !== job) this.review(other);
    if (at !== undefined) for (const task of job.pendingTasks()) this.#reviewPod(task);
    if (!patch) {
      if (at === undefined || hiddenFor > 0)
        this.#lookLater(job, progress, at === undefined ? GATHER : hiddenFor);
      return;
    }

    const group = job.group!;
    progress.writing = true;
    const { answer, error } = yield* send<PodGroup>({
      verb: 'patch',
      kind: PodGroups,
      ref: job,
      body: patch,
    });
    progress.writing = false;
    if (answer && job.uid === answer.metadata.uid) {
      context.upsert(PodGroups, answer);
      this.#announce(job, group, answer);
    }
    progress.failures = error ? progress.failures + 1 : 0;
    if (!error || job.uid !== patch.metadata.uid) return this.review(job);
    this.#failed(error, { podgroup: `${job.namespace}/${job.name}` });
    progress.writing = true;
    yield retryPause(progress.failures, 200, isTransient(error) ? 10_000 : 300_000);
    progress.writing = false;
    this.review(job);
  }

  #hiddenFor(job: Job): number {
    const { wait, group } = job;
    if (!wait?.transient) return 0;
    // One that was shown before a restart stays shown.
    const stored = group?.status?.conditions?.findLast(({ type }) => type === UNSCHEDULABLE);
    if (stored?.status === 'True' && headline(stored.message) === headline(wait.message)) return 0;
    return (this.#progress.get(job)?.since ?? 0) + TRANSIENT_FOR - this.#context.host.now();
  }

  /** An event for each condition that has just become true, or has a new cause. */
  #announce(job: Job, before: PodGroup, after: PodGroup): void {
    for (const { type = '', status, reason, message = '' } of after.status?.conditions ?? []) {
      const old = before.status?.conditions?.findLast((each) => each.type === type);
      if (status !== 'True' || (old?.status === status && old.message === message)) continue;
      // A lone pod's own event says as much.
      if (type === SCHEDULED && job.tasks.size > 1) this.#context.event(job, 'Normal', type, message);
      if (type === UNSCHEDULABLE || type === REQUEUED)
        this.#context.event(job, 'Warning', type, `${reason}: ${message}`);
    }
  }

  #reviewPod(task: Task): void {
    if (this.#writingPods.has(task) || !this.#podChanges(task)) return;
    this.#writingPods.add(task);
    this.#context.outbox.start('pods', this.#writePod(task));
  }

  #podChanges(task: Task): { wait?: Wait; reason?: string; nominatedNodeName?: string | null } | undefined {
    const { job, stored, state, nomination } = task;
    if (state !== 'pending' || !job || !stored || !isKnown(this.#context.cluster, task)) return undefined;
    const own = job.wait?.perTask ? task.wait : this.#hiddenFor(job) > 0 ? undefined : job.wait;
    const wait = (own?.wantsNodes && this.#demand.refusalOf(task)) || own;
    // An autoscaler adds nodes for this one reason.
    const reason = wait?.wantsNodes ? UNSCHEDULABLE : wait?.reason;
    // Behind the queue gate a pod goes on saying `SchedulingGated`, until it has to ask for nodes.
    const waitChanged =
      wait &&
      (wait.wantsNodes || !task.queueGated) &&
      (reason !== stored.reason || headline(wait.message) !== headline(stored.message));
    // A restart reads it as room that victims are leaving.
    const nominated = isNominated(job) ? nomination?.node.name : undefined;
    if (!waitChanged && nominated === stored.nominatedNode) return undefined;
    return {
      ...(waitChanged && { wait, reason }),
      ...(nominated !== stored.nominatedNode && { nominatedNodeName: nominated ?? null }),
    };
  }

  *#writePod(task: Task): Flow {
    const context = this.#context;
    let failures = 0;
    for (let changes = this.#podChanges(task); changes; changes = this.#podChanges(task)) {
      const { wait, reason, nominatedNodeName } = changes;
      if (wait && task.queueGated) {
        const error = yield* liftQueueGate(context, task);
        if (!error) continue;
        this.#failed(error, { pod: `${task.namespace}/${task.name}` });
        yield retryPause(++failures, 200, 300_000);
        continue;
      }
      const message = wait && explain(task.job!, wait);
      const lastTransitionTime = task.stored!.reason ? undefined : formatTime(context.host.now());
      const conditions = wait && [
        { type: 'PodScheduled', status: 'False', reason, message, lastTransitionTime },
      ];
      // With the version, this cannot land on a pod that has been bound or replaced meanwhile.
      const body = {
        metadata: { resourceVersion: task.stored!.version },
        status: { conditions, nominatedNodeName },
      };
      const { answer, error } = yield* send<Pod>({
        verb: 'patch',
        kind: Pods,
        ref: task,
        type: 'strategic',
        subresource: 'status',
        body,
      });
      if (answer && task.stored && !(Number(task.stored.version) > Number(answer.metadata.resourceVersion)))
        task.stored = storedOf(answer);
      if (answer && message) context.event(task, 'Warning', 'FailedScheduling', message);
      if (!error) break;
      this.#failed(error, { pod: `${task.namespace}/${task.name}` });
      yield retryPause(++failures, 200, 300_000);
    }
    this.#writingPods.delete(task);
    if (task.job && this.#podChanges(task)) this.review(task.job);
  }

  #failed(error: Error, about: object): void {
    const expected = isApiError(error, 404, 409) || error instanceof WriteRefused;
    this.#context.host.log[expected ? 'debug' : 'warn'](about, `cannot write the status: ${error.message}`);
  }
}
