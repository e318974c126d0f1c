/** Where a starving gang will go, and when that room is expected to be whole. */
import { cover, coverOn, type Room, SUPPOSE_COST } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import type { Account } from '../../model/account.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import { compareText, type Task } from '../../model/task.ts';
import { occupants } from '../../placement/devices.ts';

/** Rota's pods on a node, in the order in which they should end. Those of other schedulers are taken to stay. */
function draining(pods: Iterable<Task>, job: Job, unknown: (task: Task) => number) {
  const endOf = (task: Task): number => {
    if (task.state === 'leaving') return task.goneBy ?? -Infinity;
    const end = (task.startedAt ?? task.createdAt) + task.job!.runTimeOf(task);
    return end < Infinity ? end : unknown(task);
  };
  return [...pods]
    .filter((task) => task.job && (task.job !== job || task.state === 'leaving'))
    .map((task) => ({ task, end: endOf(task) }))
    .sort((a, b) => a.end - b.end || compareText(a.task.name, b.task.name));
}

const requestsOf = ({ task }: { task: Task }): Amounts => task.shape.requests;

/** What is free once running jobs have ended. The nodes that should drain soonest are the cheapest. */
export function drainedRoom(session: Session, trial: Transaction, job: Job): Omit<Room, 'refuses'> {
  const { now } = session;
  // A pod that declares nothing is guessed to be half-way, which steers clear of services.
  const others = (node: NodeInfo, task?: Task) =>
    draining(occupants(node, task, session.cluster), job, (task) => 2 * now - (task.startedAt ?? now));
  return {
    removable: (node) => others(node).map(({ task }) => task),
    harm: 2,
    price(lacks, task) {
      let [displaces, end, pods] = [false, now, 0];
      for (const [node, lack] of lacks) {
        const leaving = coverOn(session, { node, task, lack }, others(node, task), (other) => other.task);
        if (!leaving) return undefined;
        displaces ||= [...node.reserved].some(
          (room) => room.job !== job && room.job.priority === job.priority,
        );
        end = Math.max(end, leaving.at(-1)?.end ?? now);
        pods += leaving.length;
      }
      return [Number(displaces), end, pods];
    },
    clear: (node, task) =>
      others(node, task).some((other) => {
        session.spend(SUPPOSE_COST);
        trial.suppose(other.task);
        return session.search(task).fits(node);
      }),
  };
}

export interface Outlook {
  /** The earliest time at which the room can be whole: a pod that declares no run time may end at once. */
  readonly freeAt: number;
  /** No pod of another scheduler stands in the way. */
  readonly drains: boolean;
  /** The part of the room that is free. */
  readonly idle: Amounts;
  /** What the pods in the room will give back to each account as they drain. */
  readonly returning: ReadonlyMap<Account, Total>;
}

export function outlookOf(job: Job): Outlook {
  const claimed = new Map<NodeInfo, Total>();
  for (const { nomination, shape } of job.tasks)
    if (nomination)
      claimed.set(nomination.node, (claimed.get(nomination.node) ?? new Total()).add(shape.requests));
  const outlook = {
    freeAt: -Infinity,
    drains: true,
    idle: new Total(),
    returning: new Map<Account, Total>(),
  };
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
            draining(node.tasks, job, () => -Infinity),
            requestsOf,
          )
        : [];
    outlook.drains &&= !!leaving;
    for (const { task, end } of leaving ?? []) {
      outlook.freeAt = Math.max(outlook.freeAt, end);
      const part = new Map<string, number>();
      for (const [resource, missing] of lack) {
        part.set(resource, Math.min(missing, task.shape.charge.get(resource) ?? 0));
        lack.set(resource, missing - part.get(resource)!);
      }
      for (const account of task.job!.usage?.accounts ?? [])
        outlook.returning.set(account, (outlook.returning.get(account) ?? new Total()).add(part));
    }
  }
  return outlook;
}
