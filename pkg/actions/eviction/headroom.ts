/** Rules out, by counting, a job that would not fit even if every pod that it may evict were gone. */
import QuickLRU from 'quick-lru';
import { isProtected } from '../../framework/protection.ts';
import type { Session } from '../../framework/session.ts';
import { type Amounts, Total } from '../../model/amounts.ts';
import type { Cluster } from '../../model/cluster.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Shape } from '../../model/shape.ts';
import { isActive, type Task } from '../../model/task.ts';
import { FREE_NOW, kindsOf, placesOn } from '../../placement/counting.ts';
import { covers, type Prey } from './victims.ts';

const [MAX_PREYS, MAX_SHAPES] = [16, 64];

export const NOBODY: Prey = { queues: new Set(), below: -Infinity };

/** The nodes that could take pods of one shape, and how many: each, and in all. */
class Places extends Map<NodeInfo, number> {
  total = 0;
}

/** What nodes would have free without one prey, or without any what they have. It outlives sessions, and catches up from the journal of nodes. */
class Headroom {
  readonly #freed = new Map<NodeInfo, { changedAt: number; amounts: Amounts }>();
  readonly #byShape = new QuickLRU<Shape, { position: number; places: Places }>({
    maxSize: MAX_SHAPES,
  });

  constructor(
    readonly prey: Prey | undefined,
    readonly epoch: number,
  ) {}

  placesFor(session: Session, shape: Shape): Places {
    const { nodes } = session.cluster;
    const known = this.#byShape.get(shape);
    const places = known?.places ?? new Places();
    for (const node of known ? nodes.changedSince(known.position) : nodes.list) {
      const freed = this.#freedOn(session, node);
      const count = placesOn(
        node,
        shape.requests,
        (_, name) => FREE_NOW(node, name) + (freed.get(name) ?? 0),
      );
      places.total += count - (places.get(node) ?? 0);
      if (count > 0) places.set(node, count);
      else places.delete(node);
    }
    this.#byShape.set(shape, { position: nodes.position, places });
    return places;
  }

  #freedOn(session: Session, node: NodeInfo): Amounts {
    const known = this.#freed.get(node);
    if (known?.changedAt === node.changedAt) return known.amounts;
    const amounts = new Total();
    for (const task of node.tasks) if (this.#mayGo(session, task)) amounts.add(task.shape.requests);
    this.#freed.set(node, { changedAt: node.changedAt, amounts });
    return amounts;
  }

  /** Protection that rests on a queue's share ends with no change to the pod's node, so it is not counted on. */
  #mayGo(session: Session, task: Task): boolean {
    if (!this.prey) return false;
    if (!isActive(task)) return true;
    if (!task.job || !covers(this.prey, task.job)) return false;
    return task.job.queue!.inherited('protection') === 'share' || !isProtected(session, task);
  }
}

const headrooms = new WeakMap<Cluster, QuickLRU<string, Headroom>>();

const keys = new WeakMap<Prey, string>();

function keyOf(prey: Prey): string {
  if (!keys.has(prey)) keys.set(prey, `${prey.below} ${[...prey.queues].map(({ name }) => name)}`);
  return keys.get(prey)!;
}

function headroomOf(cluster: Cluster, prey?: Prey): Headroom {
  const all = headrooms.get(cluster) ?? new QuickLRU<string, Headroom>({ maxSize: MAX_PREYS });
  headrooms.set(cluster, all);
  const key = prey ? keyOf(prey) : '';
  if (all.get(key)?.epoch !== cluster.wakeups.epoch) all.set(key, new Headroom(prey, cluster.wakeups.epoch));
  return all.get(key)!;
}

/** False only if the nodes certainly lack the room for so many pods like this one, as things stand. */
export function mayHavePlaces(session: Session, task: Task, needed: number): boolean {
  const places = headroomOf(session.cluster).placesFor(session, task.shape);
  if (places.total < needed) return false;
  const free = session.fit(task).besideReserved(FREE_NOW);
  let found = 0;
  for (const node of places.keys()) {
    found += placesOn(node, task.shape.requests, free);
    if (found >= needed) break;
  }
  return found >= needed;
}

export function mayFindRoom(session: Session, job: Job, prey: Prey): boolean {
  session.retryOn(job, prey === NOBODY ? ['room'] : ['room', 'victims']);
  const headroom = headroomOf(session.cluster, prey);
  let lacking = job.ready ? 1 : job.lacks('placed');
  for (const kind of kindsOf(job.pendingTasks())) {
    const places = headroom.placesFor(session, kind[0]!.shape);
    if (places.size === 0) continue;
    const search = session.search(kind[0]!);
    let found = 0;
    for (const [node, count] of places) {
      if (search.isEligible(node)) found += count;
      if (found >= Math.min(kind.length, lacking)) break;
    }
    lacking -= Math.min(kind.length, found);
    if (lacking <= 0) break;
  }
  return lacking <= 0;
}
