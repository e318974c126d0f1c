/** Renders a Job's status, and says in it why the Job waits. */
import { isFinished, type JobStatus } from '../../api/batch.ts';
import { NEXT_ATTEMPT, REQUEUE_COUNT, UNSCHEDULABLE } from '../../api/names.ts';
import { formatDuration } from '../../api/time.ts';
import { type Cause, createdAt, isDeleting, type Note, sum, warning } from '../objects.ts';
import type { Task } from './blueprint.ts';
import { claimsOf } from './claims.ts';
import { editNotices } from './edits.ts';
import { heldTasks } from './gang.ts';
import { LEDGER, writeLedger } from './ledger.ts';
import { phaseOf } from './pod-state.ts';
import type { Run } from './run.ts';

const MAX_MESSAGE = 2048;
/** Waits that are part of a Job's normal course, and so get no warning. */
const ROUTINE = ['WaitingForAdmission', 'WaitingForDependency', 'Starting'];

function causeOfWait(run: Run): Cause | undefined {
  const { obstacle, refusal, blueprint } = run.observed;
  if (blueprint.problem) return { reason: 'InvalidSpec', message: blueprint.problem };
  if (refusal || run.phase === 'Running') return refusal;
  if (obstacle && !run.admitted) return obstacle;
  const { requeue } = run;
  if (requeue) {
    const { [NEXT_ATTEMPT]: next, [REQUEUE_COUNT]: count = 1 } = run.group?.metadata.annotations ?? {};
    const message = `requeue ${count} (${requeue.reason})${next ? `, next attempt at ${next}` : ''}: ${requeue.message}`;
    return { reason: 'Requeued', message };
  }
  const unschedulable = run.groupCondition(UNSCHEDULABLE);
  if (unschedulable)
    return { reason: 'PodGroupPending', message: `${unschedulable.reason}: ${unschedulable.message}` };
  if (!run.admitted) {
    return {
      reason: 'WaitingForAdmission',
      message: `waiting for the scheduler to admit it to queue ${blueprint.spec.queue}`,
    };
  }
  const [held] = heldTasks(run);
  if (held)
    return {
      reason: 'WaitingForDependency',
      message: `task ${held.name} waits for ${held.dependsOn?.name?.join(', ')}`,
    };
  return { reason: 'Starting', message: 'admitted, and waiting for its pods to start' };
}

function countPods(run: Run, task: Task): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const member of task.members) {
    const pod = run.livePod(member);
    let phase = pod && phaseOf(pod);
    if (run.isFinished(member)) phase = run.ledger.succeeded.has(member) ? 'Succeeded' : 'Failed';
    if (phase) counts[phase] = (counts[phase] ?? 0) + 1;
  }
  return counts;
}

function explain(run: Run, notes: Note[]): JobStatus['state'] {
  const before = run.observed.job.status?.state;
  if (!before?.phase) notes.push(...run.blueprint.notices.map((notice) => warning('NotActedOn', notice)));
  if (run.phase !== 'Pending' && run.phase !== 'Running') return run.state;
  const edits = editNotices(run);
  for (const edit of edits) if (!before?.message?.includes(edit)) notes.push(warning('NotActedOn', edit));
  const notices = [...edits, ...run.blueprint.notices];
  const cause = causeOfWait(run);
  const reason = cause?.reason ?? (notices.length > 0 ? 'NotActedOn' : undefined);
  const message =
    [...(cause ? [cause.message] : []), ...notices].join('; ').slice(0, MAX_MESSAGE) || undefined;
  // The scheduler's message moves with the cluster, and has events of its own.
  const changed = reason === 'PodGroupPending' ? reason !== before?.reason : message !== before?.message;
  if (cause && changed && !ROUTINE.includes(cause.reason)) notes.push(warning(cause.reason, cause.message));
  return { ...run.state, reason, message };
}

/** The status, and the events to record once it is stored. Plugins are listed until their objects are gone. */
export function statusOf(run: Run, cleared: boolean): { status: JobStatus; notes: Note[] } {
  const { blueprint, observed } = run;
  const before = observed.job.status;
  const notes = [...run.notes];
  const counts = blueprint.tasks.map((task) => [task.name, { phase: countPods(run, task) }] as const);
  const total = (phase: string) => sum(counts, ([, count]) => count.phase[phase] ?? 0) || undefined;
  const controlled: Record<string, string> = {};
  if (!cleared) for (const name of blueprint.plugins.keys()) controlled[`plugin-${name}`] = name;
  for (const { name } of claimsOf(blueprint)) controlled[`volume-pvc-${name}`] = name;
  const ledger = writeLedger(run.ledger);
  if (ledger) controlled[LEDGER] = ledger;
  const ended = isFinished(run.phase) ? Date.parse(run.state.lastTransitionTime!) : undefined;
  const status: JobStatus = {
    state: explain(run, notes),
    minAvailable: blueprint.minAvailable,
    pending: total('Pending'),
    running: total('Running'),
    succeeded: total('Succeeded'),
    failed: total('Failed'),
    unknown: total('Unknown'),
    terminating: observed.pods.filter(isDeleting).length || undefined,
    version: run.version || undefined,
    retryCount: run.retryCount || undefined,
    // TorchX fails on a task that is listed with no phase.
    taskStatusCount: Object.fromEntries(counts.filter(([, { phase }]) => Object.keys(phase).length > 0)),
    runningDuration: ended ? formatDuration(ended - createdAt(observed.job)) : before?.runningDuration,
    controlledResources: controlled,
    conditions: run.conditions,
  };
  return { status, notes };
}
