/** Turns what has happened to a Job's pods into the actions that its policies ask for. */
import type { Policy } from '../../api/batch.ts';
import { ADMITTED_AT } from '../../api/names.ts';
import { parseDuration, parseTime } from '../../api/time.ts';
import { createdAt, sum } from '../objects.ts';
import { isStop, type Order } from './actions.ts';
import type { Task } from './blueprint.ts';
import type { Timer } from './ledger.ts';
import { phaseOf, restartsOf } from './pod-state.ts';
import type { Run } from './run.ts';
import { eventsOf } from './validate.ts';

export interface Incident {
  event: Timer['event'];
  task?: Task;
  members: string[];
  exitCodes?: number[];
  /** Rota itself took the pod away, so a restart uses up no retry. */
  free?: true;
  /** What happened, for people. */
  text: string;
}

/** Beyond this many timers, the latest is put off to cover more pods, so that the status stays small. */
const MAX_TIMERS = 64;

const isPodEvent = ({ event }: Pick<Timer, 'event'>): boolean =>
  event === 'PodFailed' || event === 'PodEvicted';
const timeoutOf = (policy: Policy): number => parseDuration(policy.timeout ?? '0') ?? 0;

export function policyFor(
  run: Run,
  { event, task, exitCodes }: Omit<Incident, 'members' | 'text'>,
): Policy | undefined {
  return [...(task?.policies ?? []), ...(run.blueprint.spec.policies ?? [])].find((policy) => {
    if (policy.action === 'ResumeJob' || (event === 'PodPending' && !policy.timeout)) return false;
    if (policy.exitCode) return exitCodes?.includes(policy.exitCode);
    // To restart on success would fail every Job that has such a policy.
    const wildcard = event !== 'TaskCompleted' || isStop(policy);
    return eventsOf(policy).some((each) => each === event || (each === '*' && wildcard));
  });
}

/** The events that last for as long as their cause does. */
function lastingIncidents(run: Run): Incident[] {
  const incidents: Incident[] = [];
  for (const task of run.blueprint.tasks) {
    const { name, members, replicas, maxRetry } = task;
    if (replicas > 0 && run.count(task, 'succeeded') === replicas) {
      incidents.push({ event: 'TaskCompleted', task, members, text: `task ${name} has completed` });
    }
    const restarted = run.membersWith(task, (pod) => restartsOf(pod) > 0);
    const restarts = sum(restarted, (member) => restartsOf(run.pods.get(member)!));
    if (restarts >= maxRetry) {
      const text = `the containers of task ${name} have restarted ${restarts} times`;
      incidents.push({ event: 'TaskFailed', task, members: restarted, text });
    }
  }
  // A gang that is still forming is partial too, and the group's phase can trail behind its pods.
  const hasRun = run.conditions.findLast(({ status }) => status !== 'Pending')?.status === 'Running';
  const { spec, status } = run.group ?? {};
  if (
    hasRun &&
    status?.phase === 'Unknown' &&
    run.bound + run.ledger.succeeded.size < (spec?.minMember ?? 0)
  ) {
    incidents.push({ event: 'Unknown', members: [], text: 'only a part of the gang is running' });
  }
  return incidents;
}

function order({ event, members, free, text }: Incident, action: Order['action']): Order {
  return { action, members, free, reason: event, text };
}

/** These need no timer, since a pod knows its age. A restart would not help a pod that waits for admission. */
function overduePendingPods(run: Run): Order[] {
  return run.blueprint.tasks.flatMap((task) => {
    const policy = policyFor(run, { event: 'PodPending', task });
    if (!policy || (!run.admitted && !isStop(policy))) return [];
    const admitted = isStop(policy) ? 0 : (parseTime(run.group?.metadata.annotations?.[ADMITTED_AT]) ?? 0);
    const members = run.membersWith(
      task,
      (pod) =>
        phaseOf(pod) === 'Pending' && run.reached(Math.max(createdAt(pod), admitted) + timeoutOf(policy)),
    );
    const text = `pod ${run.blueprint.metadata.name}-${members[0]} has been pending for ${policy.timeout}`;
    return members.length > 0 ? [order({ event: 'PodPending', members, text }, policy.action)] : [];
  });
}

const concerns = (timer: Timer, { event, task }: Incident): boolean =>
  timer.event === event && timer.task === task?.name;

function startTimer({ ledger, observed }: Run, incident: Incident, policy: Policy): void {
  const { event, task, members, free } = incident;
  const alike = ledger.timers.filter(
    (timer) => concerns(timer, incident) && timer.action === policy.action && timer.free === free,
  );
  if (alike.some((timer) => !isPodEvent(timer) || timer.members.has(members[0]!))) return;
  const due = observed.now + timeoutOf(policy);
  const latest = alike.at(-1);
  if (latest && (latest.due === due || ledger.timers.length >= MAX_TIMERS)) {
    latest.due = Math.max(latest.due, due);
    latest.members.add(members[0]!);
  } else {
    const waiting = new Set(isPodEvent(incident) ? members : []);
    ledger.timers.push({ event, action: policy.action, task: task?.name, due, free, members: waiting });
  }
}

/** Drops the members that have recovered. A failed pod that is deleted in time gets a successor, which may. */
function stillMatters(run: Run, timer: Timer): boolean {
  for (const member of timer.members) {
    const pod = run.livePod(member);
    const recovered = (pod && phaseOf(pod) === 'Running') || run.ledger.succeeded.has(member);
    if (recovered || !run.blueprint.taskOf.has(member)) timer.members.delete(member);
    else if (timer.event === 'PodFailed' && !run.pods.has(member)) run.ledger.failed.delete(member);
  }
  return timer.members.size > 0;
}

/** Starts, cancels and fires timers, and returns the actions that are due. */
export function applyPolicies(run: Run, news: Incident[]): Order[] {
  const { ledger, blueprint } = run;
  const lasting = lastingIncidents(run);
  const orders = overduePendingPods(run);
  for (const incident of [...lasting, ...news]) {
    const policy = policyFor(run, incident);
    if (policy && timeoutOf(policy) > 0) startTimer(run, incident, policy);
    else if (policy) orders.push(order(incident, policy.action));
  }
  ledger.timers = ledger.timers.filter((timer) => {
    const cause = lasting.find((incident) => concerns(timer, incident));
    if (!cause && !stillMatters(run, timer)) return false;
    if (!run.reached(timer.due)) return true;
    const members = [...timer.members];
    const how = timer.event === 'PodFailed' ? 'failed' : 'was evicted';
    const text = `pod ${blueprint.metadata.name}-${members[0]} ${how} and did not recover in time`;
    orders.push(order(cause ?? { event: timer.event, members, free: timer.free, text }, timer.action));
    return false;
  });
  return orders;
}
