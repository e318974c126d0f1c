/** Reads annotations. One that cannot be read is reported on its object, and counts as absent. */
import { parseDuration } from '../api/time.ts';
import type { Subject } from '../framework/outcome.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';

export function reportUnreadable(
  session: Session,
  about: Subject,
  key: string,
  text: string,
  expected: string,
): void {
  session.report(
    about,
    'InvalidAnnotation',
    `${key}: "${text.slice(0, 64)}" is not ${expected}, and is ignored`,
  );
}

export function readDuration(
  session: Session,
  about: Subject,
  key: string,
  text: string | undefined,
): number | undefined {
  if (text === undefined) return undefined;
  const parsed = parseDuration(text);
  if (parsed === undefined) reportUnreadable(session, about, key, text, 'a duration such as 30s or 5m');
  return parsed;
}

export const annotatedDuration = (
  session: Session,
  about: Job | QueueInfo,
  key: string,
): number | undefined => readDuration(session, about, key, about.annotations[key]);

/** Undefined unless the text is a JSON object. */
export function jsonEntries(text: string): [string, unknown][] | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return value instanceof Object && !Array.isArray(value) ? Object.entries(value) : undefined;
  } catch {
    return undefined;
  }
}
