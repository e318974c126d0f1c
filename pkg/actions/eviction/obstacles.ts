/** Says why preempt and reclaim do not start a job. It decides nothing. */

import { describeAmount } from '../../api/quantity.ts';
import { Budgets, isProtected } from '../../framework/protection.ts';
import type { Session } from '../../framework/session.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { hasPassed, isNominated } from '../../model/reservation.ts';
import { chargeOf, isActive, type Task } from '../../model/task.ts';
import { beyondShare, commitmentOf } from './borrowing.ts';
import { chargesOf } from './models.ts';
import { isBlocked } from './pass.ts';
import { invitesReclaim } from './passing.ts';
import { type Policy, policiesOf } from './policies.ts';
import type { Right } from './victims.ts';

const KEPT_BY = {
  mark: 'protected',
  budget: 'held by a disruption budget',
  refusal: 'refused by the API server',
  share: 'in room that was freed for another job, which it may not take beyond the share',
  gang: 'in a gang with one of those',
};

const sparedBy = (plugin: string): string => `spared by the plugin ${plugin}`;

const WORDS: Record<string, { victims: string; none: string }> = {
  preempt: { victims: 'of lower priority in its queue', none: 'no job in its queue has a lower priority' },
  reclaim: { victims: 'of queues that borrow', none: 'no other queue uses more than its share' },
};

const budgetsOf = (session: Session) => new Budgets(session);
const passersOf = ({ cluster }: Session): Job[] =>
  [...cluster.jobs.values()].filter(({ record }) => record.passedPriority !== undefined);
const censuses = () => new Map<string, string | undefined>();

function keeperOf(session: Session, task: Task, preemptor: Job, { hook }: Right, isBeyond: boolean) {
  if (isProtected(session, task)) return KEPT_BY.mark;
  if (!session.memo(budgetsOf).allow([task])) return KEPT_BY.budget;
  if ((task.refusal?.until ?? 0) > session.now) return KEPT_BY.refusal;
  if (isBeyond && hasPassed(task.job!, preemptor)) return KEPT_BY.share;
  const index = session.tiers.all(hook).findIndex((allows) => !allows(task, preemptor, session));
  return index < 0 ? undefined : sparedBy(session.tiers.owners(hook)[index]!);
}

/** Counts the pods that the right covers, by what keeps them. Undefined if it covers none. */
function census(
  session: Session,
  preemptor: Job,
  policy: Policy,
  right: Right,
  isBeyond: boolean,
): string | undefined {
  const texts = [...session.tiers.owners(right.hook).map(sparedBy), ...Object.values(KEPT_BY)];
  const kept = new Map(texts.map((text) => [text, 0]));
  const free: Task[] = [];
  let total = 0;
  const levels = [...right.queues].flatMap((queue) => [...queue.admitted]);
  for (const job of levels.flatMap(([priority, jobs]) => (priority < right.below ? [...jobs] : []))) {
    const tasks = [...job.tasks].filter(isActive);
    const keepers = tasks.map((task) => keeperOf(session, task, preemptor, right, isBeyond));
    const stays = keepers.some(Boolean);
    for (const [index, task] of tasks.entries()) {
      const keeper = keepers[index] ?? (stays && !job.canSpare(task) ? KEPT_BY.gang : undefined);
      if (keeper) kept.set(keeper, kept.get(keeper)! + 1);
      else free.push(task);
    }
    total += tasks.length;
  }
  if (total === 0) return undefined;
  const pods = `${total} ${total === 1 ? 'pod' : 'pods'} ${WORDS[policy.action]!.victims}`;
  const parts = [...kept].flatMap(([text, count]) =>
    count > 0 ? `${count} ${count === 1 ? 'is' : 'are'} ${text}` : [],
  );
  if (!session.memo(budgetsOf).allow(free)) parts.push('a disruption budget lets only some go');
  if (parts.length === 0) return `what it may take of the ${pods} would not let it start`;
  return `of the ${pods}, ${parts.join(', ')}${free.length > 0 ? '; what it may take of the rest would not let it start' : ''}`;
}

/** Only reclaim can lack the right. */
function whyNoRight(session: Session, job: Job, charge: Amounts): string {
  for (const queue of job.queue!.path.slice(0, -1)) {
    const [resource] =
      [...beyondShare(session, queue, job, charge, !job.admitted)].find(([, is]) => is) ?? [];
    if (!resource) continue;
    const share = describeAmount(resource, session.deserved(queue).get(resource)!);
    return `it would take queue "${queue.name}" beyond its share of ${resource}, which is ${share}`;
  }
  return [...charge.keys()].some((resource) =>
    job.queue!.path.some((each) => session.deserved(each).has(resource)),
  )
    ? 'the queues that borrow are not reclaimable'
    : `queue "${job.queue!.name}" deserves none of what it asks for`;
}

function obstacleTo(session: Session, job: Job, policy: Policy): string {
  const { none } = WORDS[policy.action]!;
  const tasks = job.neededOf(job.pendingTasks());
  if (!job.mayPreempt(tasks)) return 'its PriorityClass has the preemptionPolicy Never';
  if (!policy.hasVictims(session, job)) return none;
  const charges = chargesOf(session, job, tasks, job.admitted ? chargeOf(tasks) : job.unmet);
  const right = charges.map((charge) => policy.rightOf(session, job, charge, !job.admitted)).find(Boolean);
  if (!right) return whyNoRight(session, job, commitmentOf(job, charges[0]!));
  const passed = new Total();
  for (const other of session.memo(passersOf)) if (hasPassed(other, job)) passed.add(other.allocated);
  const isBeyond = passed.size > 0 && invitesReclaim(session, job, charges[0]!, passed);
  const key = `${policy.action} ${isBeyond} ${right.below} ${[...right.queues].map(({ name }) => name)}`;
  const known = session.memo(censuses);
  if (!known.has(key)) known.set(key, census(session, job, policy, right, isBeyond));
  return known.get(key) ?? none;
}

/** By action. Undefined if neither is on, or other jobs are not what is in this one's way. */
export function whyNotEvict(session: Session, job: Job): Record<string, string> | undefined {
  const policies = policiesOf(session);
  if (policies.length === 0 || !isBlocked(job) || job.ready || isNominated(job)) return undefined;
  const { misfit, shortages, overdrawn } = job.wait!;
  if (!misfit && !shortages && !overdrawn) return undefined;
  return Object.fromEntries(policies.map((policy) => [policy.action, obstacleTo(session, job, policy)]));
}
