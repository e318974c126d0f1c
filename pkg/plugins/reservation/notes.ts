/** What a PodGroup stores of its reservation, as annotations `scheduler.rota.sh/<key>`. */
import { formatTime, parseTime } from '../../api/time.ts';
import type { Placements } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Job } from '../../model/job.ts';
import { MAX_STORED_LENGTH } from '../../model/record.ts';
import type { Task } from '../../model/task.ts';

const SINCE = 'reserved-at';
const NODES = 'reserved-nodes';
const PODS = 'reserved-pods';
const EXPIRED = 'reservations-expired';
const NOT_BEFORE = 'reserve-after';
const SHIELDED_UNTIL = 'shielded-until';
const SHIELDS = 'shields';
const MAX_DOUBLINGS = 16;

export interface Notes {
  since?: number;
  /** A node for each pod that the gang needs, in task order. */
  nodes?: readonly string[];
  /** Which pods those are, if the gang has more than it needs. */
  pods?: readonly string[];
  expired?: number;
  notBefore?: number;
}

const parsed = new WeakMap<Job['record']['notes'], Readonly<Notes>>();

/** A value that cannot be read counts as absent. */
export function readNotes({ record: { notes } }: Job): Readonly<Notes> {
  if (!parsed.has(notes))
    parsed.set(notes, {
      since: parseTime(notes[SINCE]),
      nodes: notes[NODES]?.split(','),
      pods: notes[PODS]?.split(','),
      expired: /^\d{1,2}$/.test(notes[EXPIRED] ?? '') ? Number(notes[EXPIRED]) : 0,
      notBefore: parseTime(notes[NOT_BEFORE]),
    });
  return parsed.get(notes)!;
}

/** A list that is too long is not stored: the room is chosen anew after a restart. */
function listOf(names: readonly string[] = []): string {
  const list = names.join();
  return list.length > MAX_STORED_LENGTH ? '' : list;
}

/** The stored room, for these pods that the gang needs or for those that stood in for them. */
export function storedRoom({ cluster }: Session, job: Job, needed: readonly Task[]): Placements | undefined {
  const { nodes = [], pods = [] } = readNotes(job);
  const isForThem = job.ready ? nodes.length <= needed.length : nodes.length === needed.length;
  if (!isForThem || needed.some((task) => task.nomination)) return undefined;
  const byName = new Map(job.pendingTasks().map((task) => [task.name, task]));
  const named = pods.flatMap((name) => byName.get(name) ?? []);
  return new Map(
    (named.length === nodes.length ? named : needed).flatMap((task, index) => {
      const node = cluster.nodes.get(nodes[index]!);
      return node?.uid ? [[task, { node }] as const] : [];
    }),
  );
}

/** Returns whether that is a change. */
export function storeRoom(session: Session, job: Job, room: Placements): boolean {
  const before = readNotes(job);
  const tasks = [...room.keys()].sort(session.compareTasks);
  const nodes = tasks.map((task) => room.get(task)!.node.name);
  const pods = tasks.length < job.count.pending ? tasks.map(({ name }) => name) : [];
  writeNotes(session, job, { ...before, nodes, pods });
  return `${nodes}` !== `${before.nodes ?? []}`;
}

export function writeNotes(
  session: Session,
  job: Job,
  { since, nodes, pods, expired, notBefore }: Notes,
): void {
  write(session, job, {
    [SINCE]: since === undefined ? '' : formatTime(since),
    [NODES]: listOf(nodes),
    [PODS]: listOf(pods),
    [EXPIRED]: expired ? String(expired) : '',
    [NOT_BEFORE]: notBefore === undefined ? '' : formatTime(notBefore),
  });
}

export const shieldEnds = ({ record: { notes } }: Job): number =>
  (notes[SHIELDED_UNTIL] ? parseTime(notes[SHIELDED_UNTIL]) : undefined) ?? -Infinity;

/**
 * Keeps `reclaim` off a job that has just started from a reservation. A borrower would otherwise be evicted as
 * soon as its room had drained, and drain it again. Each shield lasts twice as long as the last, so one comes
 * to outlast any finite run.
 */
export function raiseShield(session: Session, job: Job, duration: number): void {
  const stored = job.record.notes[SHIELDS] ?? '';
  const count = Math.min(/^\d+$/.test(stored) ? Number(stored) : 0, MAX_DOUBLINGS);
  write(session, job, {
    [SHIELDED_UNTIL]: formatTime(session.now + duration * 2 ** count),
    [SHIELDS]: String(count + 1),
  });
}

/** An empty value removes its note. */
function write(session: Session, job: Job, own: Record<string, string>): void {
  const { notes } = job.record;
  if (Object.entries(own).every(([key, value]) => value === (notes[key] ?? ''))) return;
  const kept = Object.entries({ ...notes, ...own }).filter(([key, value]) => value || !(key in own));
  const transaction = session.begin();
  transaction.record(job, { notes: Object.fromEntries(kept) });
  transaction.commit();
}
