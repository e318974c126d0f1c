/** The pass of an action that evicts. */
import type { Session } from '../../framework/session.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import { isNominated } from '../../model/reservation.ts';
import type { Task } from '../../model/task.ts';
import { wantsDevices } from '../../placement/devices.ts';
import { Planner } from './planner.ts';
import { type Policy, policiesOf } from './policies.ts';

/** Other jobs are in its way, for room or for quota. */
export const isBlocked = (job: Job): boolean =>
  !!job.queue && !!job.wait && job.contends && (job.admitted ? job.count.pending > 0 : !!job.wait.shortages);

/**
 * Deals with the nominations of an earlier process or config, before any job can take their room. A pod stores its
 * nominated node, but not its devices. And only the actions that evict review nominations, which the config may have lost.
 */
export function restoreNominations(session: Session): void {
  const { cluster } = session;
  const nominated = [...cluster.reserving].filter(isNominated);
  if (nominated.length === 0) return;
  if (policiesOf(session).length === 0) {
    for (const job of nominated) cluster.release(job);
    return;
  }
  const lacksDevices = (task: Task): boolean =>
    !!task.nomination && !task.nomination.devices && wantsDevices(task, cluster);
  const restored = nominated.filter((job) => job.queue && job.pendingTasks().some(lacksDevices));
  withPlanner(session, (planner) => {
    for (const job of restored.sort(bySeniority)) session.guard(() => planner.review(job), job);
  });
}

function withPlanner(session: Session, work: (planner: Planner) => void): void {
  const planner = new Planner(session);
  try {
    session.at('eviction', () => work(planner));
  } finally {
    planner.close();
  }
}

/** The nominated jobs in whose queues a higher priority was bound in this session, the junior first. */
function overtaken({ cluster, outcome }: Session): Job[] {
  const nominated = [...cluster.reserving].filter(isNominated);
  const top = new Map<Job['queue'], number>();
  for (const [task] of nominated.length > 0 ? outcome.binds : []) {
    const { queue, priority } = task!.job!;
    top.set(queue, Math.max(priority, top.get(queue) ?? priority));
  }
  return nominated
    .filter((job) => job.priority < (top.get(job.queue) ?? -Infinity))
    .sort((a, b) => bySeniority(b, a));
}

export function evictFor(session: Session, policy: Policy): void {
  for (const job of policy.watch ? session.jobs : [])
    if (isBlocked(job) && !isNominated(job)) policy.watch!(session, job);
  // A job uses its later rights too before a lower priority evicts, or it would take that one's room afterwards.
  const order = (each: Policy): number => session.actions.indexOf(each.action);
  const later = policiesOf(session).filter((each) => order(each) > order(policy));
  const rightsOf = (job: Job): Policy[] => [policy, ...later.filter((each) => each.hasVictims(session, job))];
  const wanted = (job: Job): boolean =>
    isNominated(job) || (isBlocked(job) && policy.hasVictims(session, job));
  const turn = (planner: Planner, job: Job): boolean => {
    if (!isNominated(job)) session.outcome.evictionAttempts.push(policy.action);
    // A plan that has failed is made again at once, by whichever right, before others take its room.
    if (!isNominated(job)) planner.evictFor(job, rightsOf(job));
    else if (!planner.review(job)) planner.evictFor(job, policiesOf(session));
    return false;
  };
  withPlanner(session, (planner) => {
    // What is kept for them may no longer be there, and would fail the review of a job that gave way to nobody.
    for (const job of overtaken(session)) session.attempt(job, () => turn(planner, job));
    session.takeTurns(policy.action, wanted, (job) => turn(planner, job));
  });
}
