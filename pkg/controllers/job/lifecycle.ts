/** A Job's state machine. */
import type { JobPhase } from '../../api/batch.ts';
import { troubleOf } from '../../api/pod-trouble.ts';
import { isDeleting, normal } from '../objects.ts';
import { execute, isStop, obey, stop } from './actions.ts';
import { recordEndings } from './endings.ts';
import { doom, heldTasks, shortfall } from './gang.ts';
import { isBound, isLive, isTracked, phaseOf } from './pod-state.ts';
import { applyPolicies, type Incident } from './policies.ts';
import type { Run } from './run.ts';

const AT_REST: Partial<Record<JobPhase, JobPhase>> = {
  Aborting: 'Aborted',
  Terminating: 'Terminated',
  Completing: 'Completed',
};

function react(run: Run, news: Incident[]): void {
  const orders = applyPolicies(run, news);
  // Workers often fail because their master has finished, so a stop outranks a restart.
  const final = orders.find(isStop);
  // They also fail because a peer was preempted. If that restart goes first, they join it at no cost.
  const due = final ? [final] : orders.toSorted((a, b) => Number(!a.free) - Number(!b.free));
  if (due[0]) run.notes.push(normal('ExecuteAction', `${due[0].action}, because ${due[0].text}`));
  for (const order of due) {
    if (!order.members.every((member) => run.ledger.restarting.has(member)) || !order.members[0])
      execute(run, order);
  }
}

/** A pod that is slow to terminate holds the Job up only if the gang cannot do without it. */
function finishRestart(run: Run): void {
  const stale = [...run.pods].filter(([member, pod]) => run.isStale(member, pod)).map(([, pod]) => pod);
  const { replicas, minAvailable } = run.blueprint;
  if (stale.some((pod) => !isDeleting(pod) || isTracked(pod))) return;
  if (stale.length > 0 && replicas - stale.length < minAvailable) return;
  run.ledger.restarting.clear();
  run.enter('Pending');
}

function followPods(run: Run): void {
  const { tasks, replicas, minAvailable } = run.blueprint;
  const inPhase = (phase: string) =>
    tasks.flatMap((task) => run.membersWith(task, (pod) => phaseOf(pod) === phase)).length;
  const started = inPhase('Running') + run.ledger.succeeded.size + run.ledger.failed.size;
  if (run.phase === 'Running') {
    // A victim of preemption can lose its admission with its pods, and then gets no pending ones.
    const displaced = !run.admitted && started < minAvailable;
    if (run.requeue || displaced || inPhase('Pending') > replicas - minAvailable) run.enter('Pending');
  } else if (!run.requeue && started >= minAvailable && (started > 0 || run.admitted)) run.enter('Running');
}

function firstFailure({ ledger, pods }: Run): string {
  const pod = [...ledger.failed]
    .sort()
    .map((member) => pods.get(member))
    .find(Boolean);
  const trouble = pod && troubleOf(pod);
  return trouble ? `: ${trouble.message}` : '';
}

function conclude(run: Run): void {
  const { tasks, replicas, spec } = run.blueprint;
  const { succeeded, failed, timers } = run.ledger;
  if (succeeded.size + failed.size === 0) return;
  const held = heldTasks(run).filter((task) => task.replicas > 0);
  const done = tasks.every(
    (task) => held.includes(task) || task.members.every((member) => run.isFinished(member)),
  );
  const missed = shortfall(run, (task) => run.count(task, 'succeeded'));
  const score = `${succeeded.size} of ${replicas} pods succeeded`;
  if (!missed && ((done && held.length === 0) || spec.minSuccess))
    stop(run, 'Completed', { reason: 'PodsSucceeded', message: score });
  else if (timers.length > 0) return;
  else if (done && held[0]) {
    const message = `${score}: task ${held[0].name} can never start, because a task in its dependsOn failed`;
    stop(run, 'Failed', { reason: 'DependencyFailed', message });
  } else if (done || (run.bound === 0 && doom(run))) {
    // The scheduler would never place what is left of such a gang.
    stop(run, 'Failed', {
      reason: 'PodsFailed',
      message: `${score} and ${failed.size} failed, but ${missed}${firstFailure(run)}`,
    });
  }
}

/** Forgets the members that scaling has removed. */
function trimLedger({ ledger, blueprint }: Run): void {
  for (const members of [ledger.succeeded, ledger.failed]) {
    for (const member of members) if (!blueprint.taskOf.has(member)) members.delete(member);
  }
}

export function advance(run: Run): void {
  const { blueprint, observed } = run;
  const { refusal } = observed;
  const news = recordEndings(run);
  if (run.active && blueprint.problem) {
    // An edit that spoils a Job at work only holds it, since it can be undone.
    const untouched = run.phase === 'Pending' && run.pods.size === 0 && run.ledger.succeeded.size === 0;
    if (untouched) stop(run, 'Failed', { reason: 'InvalidSpec', message: blueprint.problem });
  } else if (run.active && refusal?.kind === 'invalid') stop(run, 'Failed', refusal);
  else if (run.active) {
    trimLedger(run);
    if (run.phase !== 'Restarting') followPods(run);
    if (run.ledger.succeeded.size < (blueprint.spec.minSuccess ?? Infinity)) react(run, news);
    if (run.active && run.phase !== 'Restarting') conclude(run);
  }
  obey(run);
  if (run.phase === 'Restarting') finishRestart(run);
  const rest = AT_REST[run.phase];
  const occupied = observed.pods.some((pod) => isLive(pod) || (isDeleting(pod) && isBound(pod)));
  if (rest && !occupied) run.enter(rest, run.state);
}
