/** Where a starving gang will go: the nodes that should drain first. */
import type { MayGo } from '../../framework/fit.ts';
import { compareItems, coverOn, type Placements, type Room, SUPPOSE_COST } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import type { Amounts } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { isStuck } from '../../model/leaving.ts';
import type { NodeInfo } from '../../model/node.ts';
import { reservedByNode } from '../../model/reservation.ts';
import { compareText, requestsOf, type Task } from '../../model/task.ts';
import { wantsDevices } from '../../placement/devices.ts';

const HOUR = 3_600_000;

/** Infinity for a pod that declares no run time. */
export const endOf = (task: Task): number =>
  task.state === 'leaving'
    ? (task.goneBy ?? -Infinity)
    : (task.startedAt ?? task.createdAt) + task.job!.runTimeOf(task);

/** The holder's own pods, those of other schedulers, and those that are stuck terminating are taken to stay. */
const endsBefore =
  ({ now }: Session, holder: Job): MayGo =>
  (task) =>
    !!task.job && (task.state === 'leaving' ? !isStuck(task, now) : task.job !== holder);

/** Those of the pods that end before the job starts, in the order in which they should. */
export function draining(
  session: Session,
  pods: Iterable<Task>,
  job: Job,
  undeclared: (task: Task) => number,
) {
  const ending: { task: Task; end: number }[] = [];
  const ends = endsBefore(session, job);
  for (const task of pods) {
    if (!ends(task)) continue;
    const end = endOf(task);
    ending.push({ task, end: end < Infinity ? end : undeclared(task) });
  }
  // Guesses grow with age, so with the youngest first their steps never change the order.
  const youngest = (a: Task, b: Task): number => (b.startedAt ?? Infinity) - (a.startedAt ?? Infinity);
  return ending.sort(
    (a, b) => a.end - b.end || youngest(a.task, b.task) || compareText(a.task.name, b.task.name),
  );
}

/** Makes a function that says when the last of some repellers ends: Infinity if one stays. It reads each set once. */
export function lastEnds(session: Session, job: Job, undeclared: (task: Task) => number) {
  const known = new Map<ReadonlySet<Task>, number>();
  const lastOf = (pods: ReadonlySet<Task>): number => {
    if (known.has(pods)) return known.get(pods)!;
    const ending = draining(session, pods, job, undeclared);
    return known.set(pods, ending.length < pods.size ? Infinity : ending.at(-1)!.end).get(pods)!;
  };
  return (repellers: readonly ReadonlySet<Task>[] = []): number => Math.max(...repellers.map(lastOf));
}

/**
 * A pod that declares nothing is guessed to run as long again, in steps of 1, 2, 4… hours. That steers
 * clear of services. Among young pods age says little, so their number decides.
 */
const guessedRest = ({ startedAt }: Task, now: number): number =>
  HOUR * 2 ** Math.ceil(Math.log2(Math.max(1, (now - (startedAt ?? now)) / HOUR)));

const guessedEnd = (task: Task, now: number): number => now + guessedRest(task, now);

/** Asks for a session when the guess for one of the node's pods takes its next step. */
function awaitGuesses(session: Session, node: NodeInfo): void {
  for (const task of node.tasks)
    if (task.job && task.startedAt !== undefined && endOf(task) === Infinity)
      session.wakeAt(task.startedAt + guessedRest(task, session.now) + 1);
}

const inTheWay = (session: Session, job: Job, node: NodeInfo, task: Task) =>
  draining(session, session.fit(task).occupants(node, endsBefore(session, job)), job, (each) =>
    guessedEnd(each, session.now),
  );

const demandFor = (session: Session, node: NodeInfo): number =>
  session.tiers.all('nodeDemand')[0]?.(node, session) ?? 1;

/** Whether another reservation is displaced, the time until the room is free, and how many pods must end. Both count for more on a node that is in demand. */
const priceFor =
  (session: Session, job: Job): Room['price'] =>
  (lacks, task) => {
    let [displaces, wait, pods] = [false, 0, 0];
    for (const [node, lack] of lacks) {
      const leaving = coverOn(
        session,
        { node, task, lack },
        inTheWay(session, job, node, task),
        (each) => each.task,
      );
      if (!leaving) return undefined;
      displaces ||= [...node.reserved].some((room) => room.job !== job && room.job.priority === job.priority);
      const demand = demandFor(session, node);
      wait = Math.max(wait, demand * ((leaving.at(-1)?.end ?? 0) - session.now));
      pods += demand * leaving.length;
    }
    return [Number(displaces), wait, pods];
  };

/** What is free once running jobs have ended. */
export function drainedRoom(session: Session, trial: Transaction, job: Job): Omit<Room, 'refuses'> {
  const pods = (node: NodeInfo, task: Task): Task[] =>
    inTheWay(session, job, node, task).map((each) => each.task);
  const end = (pod: Task): void => {
    session.spend(SUPPOSE_COST);
    trial.suppose(pod);
  };
  return {
    mayGo: endsBefore(session, job),
    harm: 2,
    price: priceFor(session, job),
    clear: (node, task) =>
      pods(node, task).some((pod) => {
        end(pod);
        return session.search(task).fits(node);
      }),
    freeMoreDevices(node, task) {
      const holder =
        wantsDevices(task, session.cluster) &&
        pods(node, task).find((pod) => pod.assignment?.devices?.length);
      if (holder) end(holder);
      return !!holder;
    },
  };
}

export function lackFor(node: NodeInfo, tasks: readonly Task[]): Map<string, number> {
  const lack = new Map<string, number>();
  for (const [resource, amount] of requestsOf(tasks)) {
    const missing = amount - Math.max(0, node.meter(resource).free);
    if (missing > 0) lack.set(resource, missing);
  }
  return lack;
}

const priceOfNode = (session: Session, job: Job, node: NodeInfo, tasks: readonly Task[]) =>
  priceFor(session, job)(new Map([[node, lackFor(node, tasks)]]), tasks[0]!);

/** False only if the node's price has a longer wait. It spares sorting the pods of most nodes. */
function mayDrainWithin(session: Session, node: NodeInfo, wanted: Amounts, wait: number): boolean {
  const { now } = session;
  const demand = demandFor(session, node);
  for (const [resource, amount] of wanted) {
    const { offered, used } = node.meter(resource);
    if (used + amount <= offered) continue;
    // What pods may keep of the resource once `lackFor` is freed.
    let mayStay = Math.max(offered, used) - amount;
    for (const task of node.tasks) {
      const end = task.job ? endOf(task) : Infinity;
      if (demand * ((end < Infinity ? end : guessedEnd(task, now)) - now) > wait)
        mayStay -= task.shape.requests.get(resource) ?? 0;
      if (mayStay < 0) return false;
    }
  }
  return true;
}

/** Finds the part of a job's room that had better move. It looks only at nodes that have changed. */
export class Laggards {
  readonly #looked = new WeakMap<Job, { layout: number; position: number; price: readonly number[] }>();

  /** The pods on the reserved node that should drain last, if another node would drain sooner for them. */
  of(session: Session, job: Job): Task[] | undefined {
    const { nodes } = session.cluster;
    const priceOn = (node: NodeInfo, tasks: Task[]): readonly number[] => {
      session.spend(20 + 3 * node.tasks.size);
      return priceOfNode(session, job, node, tasks) ?? [Infinity];
    };
    const reserved = reservedByNode(job);
    const [last] = [...reserved]
      .map(([node, tasks]) => ({ node, tasks, price: priceOn(node, tasks) }))
      .sort((a, b) => compareItems(b.price, a.price) || b.node.index - a.node.index);
    // A gang that is tied to a domain cannot move a node at a time.
    if (!last || job.topology || job.subgroups) return undefined;
    for (const node of reserved.keys()) awaitGuesses(session, node);
    const { tasks, price } = last;
    const looked = this.#looked.get(job);
    const { neighbours } = session.fit(tasks[0]!);
    // A repeller that ends changes the price of other nodes than its own.
    const layout = neighbours?.areLocal === false ? -1 : nodes.layout;
    const isKnown = looked?.layout === nodes.layout && compareItems(price, looked.price) <= 0;
    const [search, wanted] = [session.search(tasks[0]!), requestsOf(tasks)];
    const lastEnd = lastEnds(session, job, (each) => guessedEnd(each, session.now));
    const mayBeSooner = (node: NodeInfo): boolean => {
      const end = lastEnd(neighbours?.repellers(node));
      if (price[0]! > 0) return end < Infinity;
      // A zone's repellers are dear to price for each of its nodes, so behind them a tie is not worth a move.
      const wait = price[1]! - Number(end > -Infinity);
      return (
        demandFor(session, node) * (end - session.now) <= wait && mayDrainWithin(session, node, wanted, wait)
      );
    };
    const isSooner = (node: NodeInfo): boolean =>
      !reserved.has(node) &&
      mayBeSooner(node) &&
      search.isEligible(node) &&
      compareItems(priceOn(node, tasks), price) < 0;
    this.#looked.set(job, { layout, position: nodes.position, price });
    return (isKnown ? nodes.changedSince(looked.position) : nodes.list).some(isSooner) ? tasks : undefined;
  }

  /** Whether each node that a pod would move to drains sooner than the one that was given up. Otherwise they might move back. */
  gains(session: Session, job: Job, tasks: readonly Task[], room: Placements): boolean {
    const { price } = this.#looked.get(job)!;
    // A rule between members, such as a spread, can make others take the node that these leave.
    const moved = [...room.keys()].filter((task) => room.get(task)!.node !== task.nomination?.node);
    return [...new Set([...tasks, ...moved].map((task) => room.get(task)?.node))].every((node) => {
      const there = [...room.keys()].filter((task) => room.get(task)!.node === node);
      const after = node && priceOfNode(session, job, node, there);
      return !!after && compareItems(after, price) < 0;
    });
  }

  moved(job: Job): void {
    this.#looked.delete(job);
  }
}
