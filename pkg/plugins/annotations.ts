import { parseDuration } from '../api/time.ts';
import type { Session } from '../framework/session.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';

/** A duration in an annotation. One that cannot be read is reported on the object, and counts as absent. */
export function annotatedDuration(session: Session, about: Job | QueueInfo, key: string): number | undefined {
  const text = about.annotations[key];
  if (text === undefined) return undefined;
  const parsed = parseDuration(text);
  if (parsed === undefined) {
    session.report(
      about,
      'InvalidAnnotation',
      `${key}: "${text.slice(0, 64)}" is not a duration such as 30s or 5m, and is ignored`,
    );
  }
  return parsed;
}
