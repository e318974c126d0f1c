/**
 * What the scheduler tells every user, in one ConfigMap: quota, lines and expected starts. It names queues, but no
 * job, user or namespace. A job appears as the end of its PodGroup's UID, which only its own namespace can read.
 */
export const OVERVIEW = { name: 'rota-overview', key: 'overview.json' };

/** Resource names to cores, bytes or units. */
export type Units = Record<string, number>;

export interface QueueUsage {
  name: string;
  parent?: string;
  state: string;
  weight: number;
  pending: number;
  inqueue: number;
  running: number;
  used: Units;
  held: Units;
  cap: Units;
  /** Its share at the present demand. */
  deserved?: Units;
  /** What it has without borrowing, and may reclaim. */
  entitled?: Units;
  guarantee: Units;
  demand: Units;
  /** The most that it could have: the least of its cap, those above it, and the cluster. */
  reach: Units;
  notes: string[];
}

export interface Prospects {
  /** When it starts if jobs run for as long as they say, and none arrives to go ahead of it. */
  expectedStart?: string;
  /** Quota and room are kept for it. */
  reserved?: boolean;
  /** For each of preempt and reclaim that is on, why it does not help. */
  noEviction?: Record<string, string>;
}

export interface Overview {
  version: 1;
  /** A parent comes before its children. */
  queues: QueueUsage[];
  /** What nodes offer, each size once. Absent if there are too many sizes. */
  nodeSizes?: { count: number; allocatable: Units }[];
  /** For each queue, how many jobs wait, and the IDs of the first in their order, with spaces between. */
  lines: Record<string, { length: number; ids: string }>;
  /** The IDs of jobs that could not start even on empty nodes. They are in no line. */
  infeasible: string;
  prospects: Record<string, Prospects>;
}

export interface Standing extends Prospects {
  /** Counts from 1. Absent for a job that is further back than the overview lists. */
  place?: number;
  lineLength?: number;
  infeasible?: boolean;
}

export const idOf = (uid: string): string => uid.slice(-8);

export const toUnits = (amounts: ReadonlyMap<string, number>): Units =>
  Object.fromEntries(
    [...amounts]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, amount]) => [name, name === 'cpu' ? amount / 1000 : amount]),
  );

export const fromUnits = (units: Units = {}): Map<string, number> =>
  new Map(Object.entries(units).map(([name, n]) => [name, name === 'cpu' ? Math.round(n * 1000) : n]));

/** Returns a function that looks up a waiting job by the UID of its PodGroup. */
export function standings({
  lines,
  infeasible,
  prospects,
}: Overview): (uid: string, queue: string) => Standing {
  const never = new Set(infeasible.split(' '));
  const byQueue = new Map(
    Object.entries(lines).map(([queue, { length, ids }]) => [
      queue,
      { length, places: new Map(ids.split(' ').map((id, index) => [id, index + 1])) },
    ]),
  );
  return (uid, queue) => {
    const id = idOf(uid);
    if (never.has(id)) return { infeasible: true };
    const { length, places } = byQueue.get(queue) ?? {};
    const place = places?.get(id);
    if (place) return { place, lineLength: length, ...prospects[id] };
    // A job that is missing from a whole line is only newer than the overview.
    return places && places.size < length! ? { lineLength: length } : {};
  };
}
