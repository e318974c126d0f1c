/** Where a starving gang will go, and when that room is expected to be whole. */
import { RUNNING_ESTIMATE } from '../../api/names.ts';
import { cover, type Placements, placeByClearing, SUPPOSE_COST } from '../../framework/clearing.ts';
import type { Session } from '../../framework/session.ts';
import type { Account } from '../../model/account.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Claim, NodeInfo } from '../../model/node.ts';
import { compareText, type Task } from '../../model/task.ts';
import { annotatedDuration } from '../annotations.ts';

/** The shorter of the pod's deadline and its job's estimate. Infinity if it declares neither. */
export function runTime(session: Session, { deadline, job }: Task): number {
  return Math.min(deadline ?? Infinity, annotatedDuration(session, job!, RUNNING_ESTIMATE) ?? Infinity);
}

/** Rota's pods on a node, in the order in which they should end. Those of other schedulers are taken to stay. */
function draining(session: Session, node: NodeInfo, unknown: (task: Task) => number) {
  const endOf = (task: Task): number => {
    if (task.state === 'leaving') return task.goneBy ?? session.now;
    const end = (task.startedAt ?? session.now) + runTime(session, task);
    return end < Infinity ? end : unknown(task);
  };
  return [...node.tasks]
    .filter((task) => task.job)
    .map((task) => ({ task, end: endOf(task) }))
    .sort((a, b) => a.end - b.end || compareText(a.task.name, b.task.name));
}

const requestsOf = ({ task }: { task: Task }): Amounts => task.shape.requests;

/** The nodes that should drain soonest. Undefined if the pods would not fit even then. */
export function planRoom(session: Session, tasks: readonly Task[]): Placements | undefined {
  const { now } = session;
  const { job } = tasks[0]!;
  // A pod that declares nothing is guessed to be half-way, which steers clear of services.
  const others = (node: NodeInfo) =>
    draining(session, node, (task) => 2 * now - (task.startedAt ?? now)).filter(
      ({ task }) => task.job !== job,
    );
  const trial = session.begin();
  const placements = placeByClearing(session, trial, tasks, {
    price(node, lack) {
      const leaving = cover(lack, others(node), requestsOf);
      return leaving && [Math.max(now, leaving.at(-1)?.end ?? now), leaving.length];
    },
    clear: (node, task) =>
      others(node).some((other) => {
        session.spend(SUPPOSE_COST);
        trial.suppose(other.task);
        return session.search(task).fits(node);
      }),
  });
  trial.rollback();
  return placements;
}

export interface Outlook {
  /** The earliest time at which the room can be whole: a pod that declares no run time may end at once. */
  readonly wholeAt: number;
  /** The part of the room that is free. */
  readonly idle: Amounts;
  /** What the pods in the room will give back to each account as they drain. */
  readonly returning: ReadonlyMap<Account, Total>;
}

export function outlookOf(session: Session, claims: readonly Claim[]): Outlook {
  const claimed = new Map<NodeInfo, Total>();
  for (const { node, shape } of claims)
    claimed.set(node, (claimed.get(node) ?? new Total()).add(shape.requests));
  const outlook = { wholeAt: -Infinity, idle: new Total(), returning: new Map<Account, Total>() };
  for (const [node, amounts] of claimed) {
    const lack = new Map<string, number>();
    for (const [resource, amount] of amounts) {
      const free = Math.max(0, node.meter(resource).free);
      if (amount > free) lack.set(resource, amount - free);
    }
    outlook.idle.add(amounts).add(lack, -1);
    const leaving =
      lack.size > 0
        ? cover(
            lack,
            draining(session, node, () => -Infinity),
            requestsOf,
          )
        : [];
    for (const { task, end } of leaving ?? []) {
      outlook.wholeAt = Math.max(outlook.wholeAt, end);
      const part = new Map<string, number>();
      for (const [resource, missing] of lack) {
        part.set(resource, Math.min(missing, task.shape.charge.get(resource) ?? 0));
        lack.set(resource, missing - part.get(resource)!);
      }
      for (const account of task.job!.entry?.accounts ?? [])
        outlook.returning.set(account, (outlook.returning.get(account) ?? new Total()).add(part));
    }
  }
  return outlook;
}
