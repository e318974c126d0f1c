/** What a policy or a Command does to a Job. Pods and the PodGroup then follow from the new state. */
import { isFinished, JOB_COMMANDS, type JobPhase, type Policy } from '../../api/batch.ts';
import { isAimedAt, issued, refused, remarkOf } from '../commands.ts';
import { type Cause, normal, warning } from '../objects.ts';
import { indexOf } from './blueprint.ts';
import type { Run } from './run.ts';

export interface Order {
  action: Policy['action'];
  reason: string;
  /** What gave cause for it, for people. */
  text: string;
  /** The members that gave cause for it. */
  members: string[];
  /** A restart uses up no retry. */
  free?: true;
}

const STOPS: Partial<Record<Order['action'], JobPhase>> = {
  AbortJob: 'Aborting',
  TerminateJob: 'Terminating',
  CompleteJob: 'Completing',
};

const OUTCOMES: Partial<Record<Order['action'], string>> = {
  AbortJob: 'suspended',
  ResumeJob: 'resumed',
  TerminateJob: 'terminated',
  CompleteJob: 'completed',
};

/** The state is read by the Job's owner, who need not know the names of actions. Events have those. */
const causeOf = ({ action, reason, text }: Order): Cause => ({
  reason,
  message: `${OUTCOMES[action] ?? 'restarted'}, because ${text}`,
});

export const isStop = ({ action }: Pick<Order, 'action'>): boolean => action in STOPS;

export function stop(run: Run, phase: JobPhase, cause: Cause): void {
  run.version++;
  run.ledger.timers = [];
  run.enter(phase, cause);
  if (isFinished(phase)) run.notes.push((phase === 'Failed' ? warning : normal)(cause.reason, cause.message));
}

function scopeOf({ blueprint }: Run, { action, members }: Order): string[] {
  if (action === 'RestartJob' || members.length === 0) return [...blueprint.taskOf.keys()];
  if (action === 'RestartPod') return members;
  const task = blueprint.taskOf.get(members[0]!)!;
  const size =
    action === 'RestartTask' ? task.replicas : (task.partitionPolicy?.partitionSize ?? task.replicas);
  const starts = new Set(members.map((member) => indexOf(member) - (indexOf(member) % size)));
  return [...starts].flatMap((start) => task.members.slice(start, start + size));
}

function rerun({ ledger }: Run, members: string[]): void {
  for (const member of members) {
    ledger.restarting.add(member);
    for (const set of [ledger.succeeded, ledger.failed, ...ledger.timers.map((timer) => timer.members)])
      set.delete(member);
  }
}

/** What fails while a restart is under way joins it, so that one fault in many pods costs one retry. */
function restart(run: Run, order: Order): void {
  const { maxRetry } = run.blueprint;
  if (run.phase !== 'Restarting') {
    if (!order.free) run.retryCount++;
    run.enter('Restarting', causeOf(order));
  }
  if (run.retryCount >= maxRetry) {
    stop(run, 'Failed', {
      reason: 'MaxRetryReached',
      message: `gave up after ${run.retryCount > 1 ? `${run.retryCount} attempts` : 'one attempt'}: ${order.text}`,
    });
    return;
  }
  if (order.action === 'RestartJob' || order.members.length === 0) {
    run.version++;
    run.ledger.timers = [];
  }
  rerun(run, scopeOf(run, order));
}

/** False if the action does not apply in the Job's phase. */
export function execute(run: Run, order: Order): boolean {
  const suspended = run.phase === 'Aborting' || run.phase === 'Aborted';
  if (order.action === 'ResumeJob') {
    if (!suspended) return false;
    run.enter('Restarting', causeOf(order));
    rerun(
      run,
      [...run.blueprint.taskOf.keys()].filter((member) => !run.ledger.succeeded.has(member)),
    );
  } else if (isStop(order)) {
    if (!run.active && !(suspended && order.action !== 'AbortJob')) return false;
    stop(run, STOPS[order.action]!, causeOf(order));
  } else {
    if (!run.active) return false;
    restart(run, order);
  }
  return true;
}

/** Carries out the oldest Command, once the one before it is gone. */
export function obey(run: Run): void {
  const { commands, job } = run.observed;
  const [command] = commands;
  if (!command || commands.some(({ metadata }) => metadata.uid === run.ledger.command)) return;
  run.ledger.command = command.metadata.uid;
  // Volcano's CRD takes any word for an action.
  const action = JOB_COMMANDS.find((each) => each === command.action);
  const text = `${action?.startsWith('Restart') ? 'a restart' : 'that'} was requested${remarkOf(command)}`;
  const order = { members: [], reason: 'CommandIssued', text };
  if (!isAimedAt(command, job)) run.notes.push(refused(command, 'it names the UID of another Job'));
  else if (!action) run.notes.push(refused(command, 'that is not an action for a Job'));
  else if (execute(run, { ...order, action })) run.notes.push(issued(command));
  else run.notes.push(refused(command, `the Job is ${run.phase}`));
}
