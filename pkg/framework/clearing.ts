/** Finds where a gang would go if some pods left: what reservation and eviction both start from. */
import TinyQueue from 'tinyqueue';
import { type Amounts, dominantShare } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { lackOn } from '../placement/claims.ts';
import type { GangRetry } from '../placement/retries.ts';
import type { Session } from './session.ts';
import type { Transaction } from './transaction.ts';

/** Work units for supposing one pod gone, and back. */
export const SUPPOSE_COST = 150;
/** A plan gives up after this much work on what led nowhere. */
export const WASTE_LIMIT = 600_000;
/** Nodes are compared this many at a time, those that lack least first. */
const BATCH = 200;

export interface Clearing {
  /** The price of making room on the node, compared item by item. Undefined if it cannot be done. */
  price(node: NodeInfo, lack: Amounts): readonly number[] | undefined;
  /** Supposes pods gone until the task fits. If it never does, the caller undoes that. */
  clear(node: NodeInfo, task: Task): boolean;
}

export type Placements = ReadonlyMap<Task, NodeInfo>;

export function compareItems(a: readonly number[], b: readonly number[]): number {
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return a[index]! - b[index]!;
  return 0;
}

/** Takes `items` in order, skipping those that free nothing of what is still lacking. Undefined if they are too few. */
export function cover<T>(lack: Amounts, items: Iterable<T>, frees: (item: T) => Amounts): T[] | undefined {
  const left = new Map(lack);
  const taken: T[] = [];
  for (const item of items) {
    if (left.size === 0) break;
    for (const [resource, amount] of frees(item)) {
      const missing = left.get(resource);
      if (missing === undefined) continue;
      if (taken.at(-1) !== item) taken.push(item);
      if (missing > amount) left.set(resource, missing - amount);
      else left.delete(resource);
    }
  }
  return left.size === 0 ? taken : undefined;
}

/** Jobs with equal keys get equal plans, so one failure stands for all. Undefined if the job is like no other. */
export function planKey({ entry, priority, namespace, active }: Job, tasks: readonly Task[]) {
  if (active > 0 || tasks.some((task) => task.peers || task.volumes || task.nomination)) return undefined;
  const shapes = [...new Set(tasks.map((task) => task.shape))];
  const counts = shapes.map((shape) => [shape.key, tasks.filter((task) => task.shape === shape).length]);
  return `${entry?.accounts.map(({ name }) => name)} ${priority} ${namespace} ${counts}`;
}

/** Leaves the placements, and the pods supposed gone, in `trial`. A failure leaves it as it was. */
export function placeByClearing(
  session: Session,
  trial: Transaction,
  tasks: readonly Task[],
  clearing: Clearing,
): Placements | undefined {
  const start = trial.checkpoint();
  let wasted = 0;
  const attempt = ({ tasks: ordered, scope }: GangRetry): Placements | undefined => {
    const placements = new Map<Task, NodeInfo>();
    const offers = new Map<object, Iterator<NodeInfo, undefined, boolean>>();
    const [begun, wastedBefore] = [session.work, wasted];
    const makeRoom = (task: Task): NodeInfo | undefined => {
      const kind = task.volumes ? task : task.shape;
      const nodes = offers.get(kind) ?? byPrice(session, task, clearing);
      offers.set(kind, nodes);
      for (let served = true; wasted < WASTE_LIMIT; served = false) {
        const node = nodes.next(served).value;
        if (!node) break;
        if (scope?.(task)?.allows(node) === false) continue;
        const [checkpoint, work] = [trial.checkpoint(), session.work];
        if (clearing.clear(node, task)) return node;
        trial.rollback(checkpoint);
        wasted += session.work - work;
      }
      return undefined;
    };
    for (const task of ordered) {
      const node = session.choose(task, session.search(task, scope?.(task))) ?? makeRoom(task);
      if (!node) {
        trial.rollback(start);
        wasted = wastedBefore + session.work - begun;
        return undefined;
      }
      session.place(trial, task, node);
      placements.set(task, node);
    }
    return placements;
  };

  const size = (task: Task): number => dominantShare(task.shape.requests, session.cluster.capacity);
  const alike = tasks.every((task) => task.shape === tasks[0]!.shape);
  let placements = attempt({ tasks: alike ? tasks : tasks.toSorted((a, b) => size(b) - size(a)) });
  if (placements) return placements;
  const retries = session.tiers.all('gangScopes').flatMap((hook) => hook(tasks, session) ?? []);
  for (const retry of alike ? retries : [{ tasks }, ...retries])
    if (wasted < WASTE_LIMIT) placements ??= attempt(retry);
  return placements;
}

/** The task's nodes, the cheapest to clear first. One that served is offered again, at its new price. */
function* byPrice(session: Session, task: Task, clearing: Clearing): Generator<NodeInfo, undefined, boolean> {
  const shortfall = (node: NodeInfo): number => {
    let most = 0;
    for (const [resource, amount] of task.shape.requests)
      most = Math.max(most, 1 - node.meter(resource).free / amount);
    return most;
  };
  const eligible = session.search(task).eligible();
  session.spend(5 * eligible.length);
  const unpriced = new TinyQueue(
    eligible.map((node) => ({ node, shortfall: shortfall(node) })),
    (a, b) => a.shortfall - b.shortfall || a.node.index - b.node.index,
  );
  const priced = new TinyQueue<{ node: NodeInfo; price: readonly number[] }>(
    [],
    (a, b) => compareItems(a.price, b.price) || a.node.index - b.node.index,
  );
  const offer = (node: NodeInfo): void => {
    session.spend(20 + 3 * node.tasks.size);
    const price = clearing.price(node, lackOn(node, task, session.now));
    if (price) priced.push({ node, price });
  };
  for (;;) {
    while (priced.length < BATCH && unpriced.length > 0) offer(unpriced.pop()!.node);
    const node = priced.pop()?.node;
    if (!node) return undefined;
    if (yield node) offer(node);
  }
}
