/** Room and quota that are kept for a job, and who may use them meanwhile. */
import type { Account } from './account.ts';
import type { Amounts } from './amounts.ts';
import type { Devices } from './devices.ts';
import { bySeniority, type Job } from './job.ts';
import type { NodeInfo, ReservedRoom } from './node.ts';
import type { Shape } from './shape.ts';
import { isActive, requestsOf, type Task, type TaskFacts } from './task.ts';

/** A job has at most one. Its room is the nominations of the job's pending pods, and `vacant`. */
export interface Reservation {
  /** Its victims are leaving, it has lost members, or it has waited too long. */
  readonly cause: 'victims' | 'loss' | 'starvation';
  readonly until: number;
  /** It keeps at least this much quota, even while it has no room. */
  readonly quota?: Amounts;
  /** Room for pods that do not exist yet. */
  readonly vacant?: readonly ReservedRoom[];
  /** The earliest time at which its room and its quota can be free. */
  readonly freeAt?: number;
  /** What running pods will have given back to each account by the time that it can start. */
  readonly returning?: ReadonlyMap<Account, Amounts>;
  readonly loan?: Loan;
  /** It is for further members of a gang that is placed. */
  readonly beyondGang?: boolean;
}

/** Until that time, these jobs may use a reservation however long they run. */
export interface Loan {
  readonly until: number;
  isFor(other: Job, charge: Amounts): boolean;
}

/** It ends when the job starts, or when its plan no longer works. */
export const FOR_VICTIMS: Reservation = { cause: 'victims', until: Infinity };

export const isNominated = (job: Job): boolean => job.reservation?.cause === 'victims';
export const isStarving = (job: Job): boolean => job.reservation?.cause === 'starvation';

export const loanAt = ({ reservation }: Job, now: number): Loan | undefined =>
  reservation?.loan && now < reservation.loan.until ? reservation.loan : undefined;

/** Pods were evicted for the job while a priority as high as that of `other` waited in its queue. */
export const hasPassed = ({ queue, record }: Job, other: Job): boolean =>
  other.queue === queue && other.priority <= (record.passedPriority ?? -Infinity);

/** Pods of this charge are part of the job's minimum, and not elastic. */
export const needs = (job: Job, charge: Amounts): boolean => !job.ready || job.isWithinMinimum(charge);

/** Whether `other` may use what is reserved for `job`, for pods of this charge. */
export function yieldsTo(job: Job, other: Job, charge: Amounts, now: number): boolean {
  if (!isStarving(job)) {
    // A victim in another queue could have any priority, and must not win its room back.
    const outranks = other.queue === job.queue && other.priority > job.priority && !hasPassed(job, other);
    return outranks && other.mayPreempt() && needs(other, charge);
  }
  const isServed = job.ready && !(job.reservation!.beyondGang && job.reservedCharge?.size);
  if (isServed || other.priority > job.priority || isNominated(other)) return true;
  // In a FIFO queue the job may not start before a senior one, so each would wait for the other.
  const isInLine = other.queue === job.queue && job.queue!.isFifo && !other.ready && !job.ready;
  if ((isStarving(other) || isInLine) && bySeniority(other, job) < 0) return true;
  // The reservation waits for running jobs to end, which they cannot do without their minimum.
  if (other.started && needs(other, charge)) return true;
  if (loanAt(job, now)?.isFor(other, charge)) return true;
  const { freeAt = -Infinity } = job.reservation!;
  return freeAt > now && now + other.runTime <= freeAt;
}

/** A change of a pod that plans count on, or that cannot bear on them: a victim goes, or a pod takes its reserved room. */
export function isForeseen(before: TaskFacts, after: TaskFacts): boolean {
  if (after.nomination) return false;
  if (!before.node) return !after.node || after.node === before.nomination?.node;
  return before.state === 'leaving' && !!after.job && !isActive(after);
}

/** All the quota that is reserved for the job, as last posted to its accounts. */
export const reservedQuota = (job: Job, resource: string): number => job.usage?.reserved.get(resource) ?? 0;

/** The pods that have room reserved, by node. */
export function reservedByNode(job: Job): Map<NodeInfo, Task[]> {
  const byNode = new Map<NodeInfo, Task[]>();
  for (const task of job.tasks) {
    const node = task.nomination?.node;
    if (node && !byNode.get(node)?.push(task)) byNode.set(node, [task]);
  }
  return byNode;
}

/** The terminating pods that must go before the job's pods have their room, even if all others have gone. */
export function awaitedBy(job: Job): Task[] {
  return [...reservedByNode(job)].flatMap(([node, tasks]) => {
    const leaving = [...node.tasks].filter(({ state }) => state === 'leaving');
    const spare = requestsOf(leaving).add(requestsOf(tasks), -1);
    const isNeeded = ({ shape }: Task): boolean =>
      [...shape.requests].some(
        ([resource, amount]) => amount > node.meter(resource).free + spare.of(resource),
      );
    return leaving.filter(isNeeded);
  });
}

/** Without a task, it is for a pod that does not exist yet. */
export function roomFor(
  job: Job,
  node: NodeInfo,
  shape: Shape,
  task?: Task,
  devices?: Devices,
): ReservedRoom {
  return {
    job,
    node,
    task,
    shape,
    devices,
    yieldsTo: (other, now) => yieldsTo(job, other.job!, other.shape.charge, now),
  };
}
