/** When a holder can start at the earliest, and what comes back by then, so that it keeps only the rest. */
import { cover } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Account } from '../../model/account.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { reservedByNode } from '../../model/reservation.ts';
import { chargeOf, type Task } from '../../model/task.ts';
import { draining, endOf, lackFor, lastEnds } from './room.ts';

export interface RoomOutlook {
  /** The earliest time at which the room can be whole: a pod that declares no run time may end at once. */
  readonly freeAt: number;
  /** No pod that is taken to stay stands in the way. */
  readonly drains: boolean;
  /** The part of the room that is free. */
  readonly idle: Amounts;
  /** The pods that must end, each with the part of its charge that the room lacks. */
  readonly leaving: ReadonlyMap<Task, Amounts>;
}

export function roomOutlook(session: Session, job: Job): RoomOutlook {
  const outlook = { freeAt: -Infinity, drains: true, idle: new Total(), leaving: new Map<Task, Amounts>() };
  for (const [node, tasks] of reservedByNode(job)) {
    const lack = lackFor(node, tasks);
    for (const { shape } of tasks) outlook.idle.add(shape.requests);
    outlook.idle.add(lack, -1);
    const pods = lack.size > 0 ? draining(session, node.tasks, job, () => -Infinity) : [];
    const leaving = cover(lack, pods, ({ task }) => task.shape.requests);
    outlook.drains &&= !!leaving;
    for (const { task, end } of leaving ?? []) {
      outlook.freeAt = Math.max(outlook.freeAt, end);
      const part = new Map<string, number>();
      for (const [resource, missing] of lack) {
        part.set(resource, Math.min(missing, task.shape.charge.get(resource) ?? 0));
        lack.set(resource, missing - part.get(resource)!);
      }
      outlook.leaving.set(task, part);
    }
  }
  return outlook;
}

/** The earliest time at which no pod repels the job from its room. Infinity if one is there to stay. */
export function repelledUntil(session: Session, job: Job): number {
  const lastEnd = lastEnds(session, job, () => -Infinity);
  let until = -Infinity;
  for (const task of job.tasks)
    if (task.nomination)
      until = Math.max(until, lastEnd(session.fit(task).neighbours?.repellers(task.nomination.node)));
  return until;
}

/** What the job will lack of its `minResources` once its terminating pods have gone. */
export function unmetOnceLeft(session: Session, job: Job): Amounts {
  if (job.count.leaving === 0) return job.unmet;
  const trial = session.begin();
  for (const task of job.tasks) if (task.state === 'leaving') trial.suppose(task);
  const { unmet } = job;
  trial.rollback();
  return unmet;
}

/** The pods that are charged to the account: those with an end, the first to end first, and the rest. */
function podsIn(session: Session, account: Account, holder: Job) {
  const { cluster } = session;
  const [dated, undated]: [Task[], Task[]] = [[], []];
  for (const queue of cluster.queues.list.filter(({ path }) => path.some((each) => each.account === account)))
    for (const jobs of queue.admitted.values())
      for (const job of jobs)
        for (const task of job.tasks)
          if (task.node && endOf(task) < Infinity) dated.push(task);
          else if (task.node && job !== holder) undated.push(task);
  return { dated: draining(session, dated, holder, endOf), undated };
}

/** For a holder that needs this much quota. */
export function outlookOf(session: Session, job: Job, quota: Amounts) {
  const room = roomOutlook(session, job);
  let freeAt = Math.max(room.freeAt, repelledUntil(session, job));
  const capped = new Map<Account, ReturnType<typeof draining>>();
  for (const { kind, account, base, of } of session.limits(job) ?? []) {
    const caps = [...quota].filter(([resource]) => kind === 'cap' && base!(resource) < Infinity);
    if (caps.length === 0) continue;
    const { dated, undated } = podsIn(session, account, job);
    capped.set(account, dated);
    if (dated.length === 0) continue;
    // A pod that declares no run time may end at once.
    const freed = chargeOf(undated);
    const lack = caps.map(
      ([resource, amount]) =>
        [
          resource,
          account.allocated.of(resource) - (freed.get(resource) ?? 0) + amount - of(resource),
        ] as const,
    );
    const leaving = cover(
      new Map(lack.filter(([, amount]) => amount > 0)),
      dated,
      ({ task }) => task.assignment!.charge,
    );
    freeAt = Math.max(freeAt, leaving?.at(-1)?.end ?? -Infinity);
  }

  const returning = new Map<Account, Total>();
  const give = (account: Account, amounts: Amounts): void =>
    void returning.set(account, (returning.get(account) ?? new Total()).add(amounts));
  for (const [account, pods] of capped)
    for (const { task } of pods) if (endOf(task) <= freeAt) give(account, task.assignment!.charge);
  for (const [task, part] of room.leaving) {
    // Without a time to keep, quota is kept only as room falls idle, whichever queue has the room now.
    const isDeclared = endOf(task) < Infinity;
    const withModel = session.cluster.supply.onModel(task.node!, part);
    for (const account of (isDeclared ? task.job! : job).usage?.accounts ?? [])
      if (!isDeclared || !capped.has(account)) give(account, withModel);
  }
  return { freeAt, returning };
}
