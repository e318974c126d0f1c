/** What counts as free for a gang, beyond what is free now: the room of victims, or of pods that will end. */
import { type Amounts, excess, NOTHING, Total } from '../model/amounts.ts';
import type { Placement } from '../model/assignment.ts';
import type { NodeInfo } from '../model/node.ts';
import { requestsOf, type Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { FREE_NOW, type Free } from '../placement/counting.ts';
import type { MayGo } from './fit.ts';
import type { Session } from './session.ts';

/** Work units for supposing one pod gone, and back. */
export const SUPPOSE_COST = 150;
/** A plan gives up after this much work on what led nowhere. */
export const WASTE_LIMIT = 600_000;

export interface Room {
  /** Why the job could not be charged this much, even with the room made. */
  refuses(charge: Amounts): Wait | undefined;
  /** Whether the pod's room could be had. */
  readonly mayGo: MayGo;
  /** So many of a price's items tell of harm done. The rest only break ties. */
  readonly harm: number;
  /** The price of freeing what these nodes lack for pods like the task, compared item by item. Undefined if it cannot be done. */
  price(lacks: ReadonlyMap<NodeInfo, Amounts>, task: Task): readonly number[] | undefined;
  /** A price from an earlier plan. It costs nothing to ask for, and may be too low. */
  quote?(node: NodeInfo, lack: Amounts, task: Task): readonly number[] | undefined;
  /** Supposes pods gone until the task fits. If it never does, the caller undoes that. */
  clear(node: NodeInfo, task: Task): boolean;
  /** Supposes the next holder of devices gone, since another member may need the first to fall free. False if none is left. */
  freeMoreDevices?(node: NodeInfo, task: Task): boolean;
}

/** What is free with the room made. It remembers each node, so it serves one count. */
export function freeWith(room: Room | undefined): Free {
  if (!room) return FREE_NOW;
  const freed = new Map<NodeInfo, Total>();
  return (node, resource) => {
    let total = freed.get(node);
    if (!total) {
      total = requestsOf([...node.tasks].filter(room.mayGo));
      freed.set(node, total);
    }
    return FREE_NOW(node, resource) + total.of(resource);
  };
}

export type Placements = ReadonlyMap<Task, Placement>;

export const placementsOf = (tasks: readonly Task[]): Placements =>
  new Map(tasks.map((task) => [task, task.assignment!]));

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

/** As `cover`, for a task on a node: first the pods that repel it or hold the devices that it needs, then those for the rest. */
export function coverOn<T>(
  session: Session,
  { node, task, lack }: { node: NodeInfo; task: Task; lack: Amounts },
  items: readonly T[],
  podOf: (item: T) => Task,
  blockers = session.fit(task).waysToFree(node, items.map(podOf))[0],
): T[] | undefined {
  if (!blockers) return undefined;
  const frees = (item: T): Amounts => (podOf(item).node === node ? podOf(item).shape.requests : NOTHING);
  if (blockers.size === 0) return cover(lack, items, frees);
  const isBlocker = (item: T): boolean => blockers.has(podOf(item));
  const freed = items.filter(isBlocker).reduce((sum, item) => sum.add(frees(item)), new Total());
  const rest = cover(
    excess(lack, freed),
    items.filter((item) => !isBlocker(item)),
    frees,
  );
  return rest && items.filter((item) => isBlocker(item) || rest.includes(item));
}
