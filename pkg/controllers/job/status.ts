/** Renders a Job's status, and says in it why the Job waits. */
import { isFinished, type JobStatus } from '../../api/batch.ts';
import { JOB_HISTORY } from '../../api/history.ts';
import { NEXT_ATTEMPT, REQUEUE_COUNT, UNSCHEDULABLE } from '../../api/names.ts';
import { troubleOf } from '../../api/pod-trouble.ts';
import { formatDuration } from '../../api/time.ts';
import { type Cause, createdAt, isDeleting, type Note, sum, warning } from '../objects.ts';
import type { Task } from './blueprint.ts';
import { claimsOf } from './claims.ts';
import { editNotices } from './edits.ts';
import { heldTasks } from './gang.ts';
import { historyOf } from './history.ts';
import { LEDGER, writeLedger } from './ledger.ts';
import { lostNode, timeoutNotices } from './lost-nodes.ts';
import { phaseOf } from './pod-state.ts';
import type { Run } from './run.ts';

const MAX_MESSAGE = 2048;
/** Waits that are part of a Job's normal course, and so get no warning. */
const ROUTINE = ['WaitingForAdmission', 'WaitingForDependency', 'Starting'];
/** Whoever takes a pod away records an event of their own. */
const TOLD_ELSEWHERE = ['Preempted', 'BrokenGang', 'Disrupted'];
/** Their messages move with the cluster, so only a new reason is worth a warning. */
const WORDY = ['PodGroupPending', 'ImagePullBackOff', 'CrashLoopBackOff'];

/** That of the first pod in trouble. A plain failure shows in the counts, and explains no wait. */
function podTrouble(run: Run): Cause | undefined {
  for (const member of run.blueprint.taskOf.keys()) {
    const pod = run.pods.get(member);
    if (!pod?.spec.nodeName || (run.isFinished(member) && run.phase !== 'Running')) continue;
    const trouble = run.ledger.succeeded.has(member) || run.isStale(member, pod) ? undefined : troubleOf(pod);
    if (trouble && trouble.reason !== 'Error') return trouble;
  }
  return undefined;
}

function causeOfWait(run: Run): Cause | undefined {
  const { obstacle, refusal, blueprint } = run.observed;
  if (blueprint.problem) return { reason: 'InvalidSpec', message: blueprint.problem };
  if (refusal || run.phase === 'Running') return refusal ?? podTrouble(run);
  if (obstacle && !run.admitted) return obstacle;
  const { requeue } = run;
  if (requeue) {
    const { [NEXT_ATTEMPT]: next, [REQUEUE_COUNT]: count = 1 } = run.group?.metadata.annotations ?? {};
    const message = `requeue ${count} (${requeue.reason})${next ? `, next attempt at ${next}` : ''}: ${requeue.message}`;
    return { reason: 'Requeued', message };
  }
  const trouble = podTrouble(run);
  if (trouble) return trouble;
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
  const waits = run.phase === 'Pending' || run.phase === 'Running';
  const lost = isFinished(run.phase) ? undefined : lostNode(run);
  run.ledger.cause = lost && !waits ? { reason: run.state.reason, message: run.state.message } : undefined;
  if (!waits && !lost) return run.state;
  const edits = [...editNotices(run), ...timeoutNotices(run)];
  for (const edit of edits) if (!before?.message?.includes(edit)) notes.push(warning('NotActedOn', edit));
  const notices = [...edits, ...run.blueprint.notices];
  const cause = lost ?? causeOfWait(run);
  const reason = cause?.reason ?? (notices.length > 0 ? 'NotActedOn' : undefined);
  const message =
    [...(cause ? [cause.message] : []), ...notices].join('; ').slice(0, MAX_MESSAGE) || undefined;
  const changed = WORDY.includes(reason ?? '') ? reason !== before?.reason : message !== before?.message;
  const told = notes.some((note) => note.message === cause?.message);
  if (cause && changed && !told && ![...ROUTINE, ...TOLD_ELSEWHERE].includes(cause.reason))
    notes.push(warning(cause.reason, cause.message));
  return { ...run.state, reason, message };
}

/** The status, and the events to record once it is stored. Plugins are listed until their objects are gone. */
export function statusOf(run: Run, cleared: boolean): { status: JobStatus; notes: Note[] } {
  const { blueprint, observed } = run;
  const before = observed.job.status;
  const notes = [...run.notes];
  const state = explain(run, notes);
  const counts = blueprint.tasks.map((task) => [task.name, { phase: countPods(run, task) }] as const);
  const total = (phase: string) => sum(counts, ([, count]) => count.phase[phase] ?? 0) || undefined;
  const controlled: Record<string, string> = {};
  if (!cleared) for (const name of blueprint.plugins.keys()) controlled[`plugin-${name}`] = name;
  for (const { name } of claimsOf(blueprint)) controlled[`volume-pvc-${name}`] = name;
  const ledger = writeLedger(run.ledger);
  if (ledger) controlled[LEDGER] = ledger;
  const history = historyOf(observed);
  if (history) controlled[JOB_HISTORY] = history;
  const ended = isFinished(run.phase) ? Date.parse(run.state.lastTransitionTime!) : undefined;
  const status: JobStatus = {
    state,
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
