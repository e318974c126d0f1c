/** The scheduler's own state of a job, and its stored form on the PodGroup. */
import type { StringMap } from '../api/core.ts';
import { ADMITTED_AT, NEXT_ATTEMPT, REQUEUE_COUNT, REQUEUED, SCHEDULER_STATE_PREFIX } from '../api/names.ts';
import type { PodGroup, PodGroupPhase } from '../api/scheduling.ts';
import { GIVEN_QUEUE } from '../api/tenancy.ts';
import { formatTime, parseTime } from '../api/time.ts';

const BROKEN_SINCE = `${SCHEDULER_STATE_PREFIX}broken-since`;
const PASSED_PRIORITY = `${SCHEDULER_STATE_PREFIX}passed-priority`;
export const SUCCEEDED = `${SCHEDULER_STATE_PREFIX}succeeded`;
export const RETIRED = `${SCHEDULER_STATE_PREFIX}retired`;
export const VACANT = `${SCHEDULER_STATE_PREFIX}vacant`;
/**
 * For each annotation that grows with a gang. All of an object's may take 256 KiB, and a job has at most three such:
 * its successes, and one or two for its one reservation.
 */
export const MAX_STORED_LENGTH = 64 * 1024;
/** A note: the job let an admission pass without making its pods. */
export const PODS_MISSING = 'pods-missing';
/** A note: `PODS_MISSING` was lifted to give a Volcano Job another chance, and it has had no pods since. */
export const PODS_MISSED = 'pods-missed';
const CORE_KEYS = [
  ADMITTED_AT,
  NEXT_ATTEMPT,
  REQUEUE_COUNT,
  BROKEN_SINCE,
  PASSED_PRIORITY,
  SUCCEEDED,
  RETIRED,
  VACANT,
  GIVEN_QUEUE,
];
const PHASES: readonly string[] = ['Pending', 'Inqueue', 'Running', 'Unknown', 'Completed'];

/** Read from the PodGroup once. From then on this is the truth, and the PodGroup follows it. */
export interface JobRecord {
  readonly phase: PodGroupPhase;
  readonly admittedAt: number | undefined;
  /** Requeues since it last ran. */
  readonly requeues: number;
  /** The end of its backoff. */
  readonly nextAttempt: number | undefined;
  /** Why it was requeued. Set until it is admitted again. */
  readonly requeued: { reason: string; message: string } | undefined;
  /** Since when it has had members on nodes, but too few. */
  readonly brokenSince: number | undefined;
  /** @internal For a job that evicted: the highest priority above its own that waited in its queue then. */
  readonly passedPriority?: number | undefined;
  /** Further state, such as a plugin's. Each is stored as the annotation `scheduler.rota.sh/<key>`. */
  readonly notes: StringMap;
}

export const NEW_RECORD: JobRecord = {
  phase: 'Pending',
  admittedAt: undefined,
  requeues: 0,
  nextAttempt: undefined,
  requeued: undefined,
  brokenSince: undefined,
  passedPriority: undefined,
  notes: {},
};

/** Without a value, the note is removed. */
export function withNote(record: JobRecord, key: string, value?: string): JobRecord {
  const { [key]: before, ...notes } = record.notes;
  if (before === value) return record;
  return { ...record, notes: value === undefined ? notes : { ...notes, [key]: value } };
}

/** A value that cannot be read goes to `report`, and counts as absent. */
export function readRecord({ metadata, status }: PodGroup, report: (problem: string) => void): JobRecord {
  const annotations = metadata.annotations ?? {};
  const read = (key: string, parse: (text: string) => number | undefined): number | undefined => {
    const text = annotations[key];
    const value = text === undefined ? undefined : parse(text);
    if (text !== undefined && value === undefined)
      report(`${key}: cannot read "${text.slice(0, 64)}"; it is reset`);
    return value;
  };
  const phase = status?.phase && PHASES.includes(status.phase) ? status.phase : 'Pending';
  const requeued = status?.conditions?.find((c) => c.type === REQUEUED && c.status === 'True');
  const notes = Object.entries(annotations)
    .filter(([key]) => key.startsWith(SCHEDULER_STATE_PREFIX) && !CORE_KEYS.includes(key))
    .map(([key, value]) => [key.slice(SCHEDULER_STATE_PREFIX.length), value]);
  return {
    phase,
    admittedAt: read(ADMITTED_AT, parseTime),
    requeues: read(REQUEUE_COUNT, (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined)) ?? 0,
    nextAttempt: read(NEXT_ATTEMPT, parseTime),
    requeued: requeued && { reason: requeued.reason ?? '', message: requeued.message ?? '' },
    brokenSince: read(BROKEN_SINCE, parseTime),
    passedPriority: read(PASSED_PRIORITY, (text) => (/^-?\d{1,10}$/.test(text) ? Number(text) : undefined)),
    notes: notes.length > 0 ? Object.fromEntries(notes) : NEW_RECORD.notes,
  };
}

export function recordAnnotations(record: JobRecord): Record<string, string> {
  const annotations: Record<string, string> = {};
  for (const [key, value] of Object.entries(record.notes)) annotations[SCHEDULER_STATE_PREFIX + key] = value;
  if (record.admittedAt !== undefined) annotations[ADMITTED_AT] = formatTime(record.admittedAt);
  if (record.requeues > 0) annotations[REQUEUE_COUNT] = String(record.requeues);
  if (record.nextAttempt !== undefined) annotations[NEXT_ATTEMPT] = formatTime(record.nextAttempt);
  if (record.brokenSince !== undefined) annotations[BROKEN_SINCE] = formatTime(record.brokenSince);
  if (record.passedPriority !== undefined) annotations[PASSED_PRIORITY] = String(record.passedPriority);
  return annotations;
}
