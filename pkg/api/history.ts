/** How often a job was preempted, reclaimed or requeued. A PodGroup keeps it, and a Job across its groups. */
import { SCHEDULER_STATE_PREFIX } from './names.ts';
import { parseTime } from './time.ts';

/** The key among a job's notes. */
export const HISTORY_NOTE = 'history';
/** Annotation on a PodGroup. On a pod that is evicted it holds that one eviction, which may outlast the group. */
export const HISTORY = SCHEDULER_STATE_PREFIX + HISTORY_NOTE;
/** The key in a Job's `status.controlledResources`. */
export const JOB_HISTORY = 'rota.sh/history';

export const SETBACKS = ['Preempted', 'Reclaimed', 'Requeued'] as const;
export type SetbackKind = (typeof SETBACKS)[number];

export interface Setback {
  at: string;
  /** Who got its place: `job NAME`, or `a job of another namespace`. */
  for?: string;
  /** The reason of a requeue. */
  cause?: string;
}

/** `count` is of all time. `recent` is in order, and ends with the latest. */
export type History = Partial<Record<SetbackKind, { count: number; recent: Setback[] }>>;

const MAX_RECENT = 8;
const MAX_NAMED = 2;
const MAX_TEXT = 300;

const timeOf = ({ at }: Setback): number => parseTime(at)!;
const textOf = (value: unknown) => (typeof value === 'string' ? value.slice(0, MAX_TEXT) : undefined);

/** What cannot be read counts as absent: whoever can edit a pod can write this. */
export function parseHistory(text: string | undefined): History {
  const history: History = {};
  try {
    const stored: History = JSON.parse(text ?? '{}');
    for (const kind of SETBACKS) {
      const { count = 0, recent: given = [] } = stored[kind] ?? {};
      const recent = given
        .slice(-MAX_RECENT)
        .map((each) => ({ at: textOf(each.at)!, for: textOf(each.for), cause: textOf(each.cause) }))
        .filter(({ at }) => parseTime(at) !== undefined);
      if (recent.length > 0 && Number.isSafeInteger(count)) history[kind] = { count, recent };
    }
  } catch {
    return {};
  }
  return history;
}

export const formatHistory = (history: History): string | undefined =>
  SETBACKS.some((kind) => history[kind]) ? JSON.stringify(history) : undefined;

export const once = (kind: SetbackKind, setback: Setback): History => ({
  [kind]: { count: 1, recent: [setback] },
});

/** A setback that both tell of counts once, so the same news can be merged any number of times. */
export function mergeHistory(known: History, news: History): History {
  const merged: History = {};
  for (const kind of SETBACKS) {
    const { count = 0, recent = [] } = known[kind] ?? {};
    const forgotten = count > recent.length && recent[0] ? timeOf(recent[0]) : -Infinity;
    const isNew = (setback: Setback): boolean =>
      timeOf(setback) > forgotten &&
      !recent.some(({ at, for: who }) => at === setback.at && who === setback.for);
    const added = news[kind]?.recent.filter(isNew) ?? [];
    if (recent.length + added.length === 0) continue;
    merged[kind] = {
      count: Math.max(count + added.length, news[kind]?.count ?? 0),
      recent: [...recent, ...added].sort((a, b) => timeOf(a) - timeOf(b)).slice(-MAX_RECENT),
    };
  }
  return merged;
}

/** A line for each kind, such as `preempted by job urgent, 2 times, last at 2026-01-01T00:00:00Z`. */
export function describeHistory(history: History, when = (at: string) => `at ${at}`): string[] {
  return SETBACKS.flatMap((kind) => {
    const { count = 0, recent = [] } = history[kind] ?? {};
    if (count === 0) return [];
    const others = [...new Set(recent.toReversed().flatMap((each) => each.for ?? []))];
    const named = others.slice(0, MAX_NAMED).join(' and ') + (others.length > MAX_NAMED ? ' and others' : '');
    const who = named && ` ${kind === 'Requeued' ? 'for' : 'by'} ${named}`;
    const { at, cause } = recent.at(-1)!;
    const times = count === 1 ? `once, ${when(at)}` : `${count} times, last ${when(at)}`;
    return `${kind.toLowerCase()}${who}, ${times}${cause ? ` (${cause})` : ''}`;
  });
}
