/** All that `preempt` and `reclaim` differ in: whom a job may evict, and for which of its pods. */
import { borrowedResources } from '../../framework/protection.ts';
import type { Session } from '../../framework/session.ts';
import type { Amounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { withinMinimum } from '../../model/minimum.ts';
import type { QueueInfo } from '../../model/queue.ts';
import type { Task } from '../../model/task.ts';
import { nameFor } from '../../model/wait.ts';
import { borrowers, rightToReclaim } from './borrowing.ts';
import type { Prey, Right } from './victims.ts';

export interface Policy {
  readonly action: string;
  /** A quick test: false if the job certainly has nobody to evict. */
  hasVictims(session: Session, job: Job): boolean;
  /** All that any of its rights could cover. */
  preyOf(session: Session, job: Job): Prey;
  /** Asks for another try of the job when its rights may have grown. */
  watch?(session: Session, job: Job): void;
  /** Of these further members of a placed gang, those that the job is entitled to. */
  entitled(job: Job, members: readonly Task[]): readonly Task[];
  /** With `admitting`, the question is about admission, so what jobs hold counts as used. */
  rightOf(session: Session, job: Job, charge: Amounts, admitting: boolean): Right | undefined;
}

function hasLower({ admitted }: QueueInfo, priority: number): boolean {
  for (const level of admitted.keys()) if (level < priority) return true;
  return false;
}

export const PREEMPT: Policy = {
  action: 'preempt',
  hasVictims: (_, { queue, priority }) => hasLower(queue!, priority),
  preyOf: (_, job) => ({ queues: new Set([job.queue!]), below: job.priority }),
  watch(session, job) {
    const [queue, priority] = [job.queue!, job.priority];
    if (!hasLower(queue, priority))
      session.retryUnless(job, `lowest ${queue.name} ${priority}`, () => !hasLower(queue, priority));
    // Pods lose their protection as their queue passes its share.
    if (queue.inherited('protection') !== 'share') return;
    const beyond = (at: Session): string => `beyond ${queue.name} ${borrowedResources(at, queue)}`;
    const known = beyond(session);
    session.retryUnless(job, known, (later) => beyond(later) === known);
  },
  entitled: withinMinimum,
  rightOf: (session, job) => ({
    ...PREEMPT.preyOf(session, job),
    reason: 'Preempted',
    hook: 'preemptable',
    allows: () => true,
    explain: (victim) =>
      `${nameFor(victim, job)} with priority ${job.priority} needs its place in queue "${job.queue!.name}"; ` +
      `its own priority is ${victim.priority}`,
  }),
};

/** Who borrows, and beyond what. */
const borrowing = (session: Session): string =>
  `borrowing ${session.memo(borrowers).map((queue) => [queue.name, ...session.deserved(queue)])}`;

/** A job's own queue is among them too, so that one count of room serves the jobs of all queues. */
const allBorrowers = (session: Session): Prey => ({
  queues: new Set(session.memo(borrowers)),
  below: Infinity,
});

export const RECLAIM: Policy = {
  action: 'reclaim',
  hasVictims: (session, job) => session.memo(borrowers).some((queue) => queue !== job.queue),
  preyOf: (session) => session.memo(allBorrowers),
  watch(session, job) {
    const known = session.memo(borrowing);
    session.retryUnless(job, known, (later) => later.memo(borrowing) === known);
  },
  entitled: (_, members) => members,
  rightOf: (session, job, charge, admitting) =>
    rightToReclaim(session, session.memo(borrowers), job, charge, admitting),
};

const variants = new WeakMap<(session: Session) => void, Policy>();

/** An action that evicts by a variant of PREEMPT or RECLAIM, which `policiesOf` then gives in its place. */
export function withPolicy(policy: Policy, evict: (session: Session, policy: Policy) => void) {
  const run = (session: Session): void => evict(session, policy);
  variants.set(run, policy);
  return run;
}

export const policiesOf = ({ actions, steps }: Session): Policy[] =>
  [PREEMPT, RECLAIM]
    .filter(({ action }) => actions.includes(action))
    .map((policy) => variants.get(steps[actions.indexOf(policy.action)]!) ?? policy);
