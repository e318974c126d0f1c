/** Spares a pass the work on a job that is like one for which that work has just failed. */
import type { Job } from '../model/job.ts';
import { twinKey } from './likeness.ts';
import type { Session } from './session.ts';

export class FailedTwins {
  readonly #session: Session;
  readonly #failed = new Map<string, Job>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Whether `work` succeeds. If it has failed for a twin, it is not run, and the job waits for the same changes. */
  attempt(job: Job, work: () => boolean): boolean {
    const { wakeups } = this.#session.cluster;
    // The twins of a job that leads a cohort are asleep.
    const key = wakeups.isInCohort(job) ? undefined : twinKey(this.#session, job);
    const twin = key && this.#failed.get(key);
    if (twin) wakeups.parkLike(job, twin);
    const succeeded = !twin && work();
    if (succeeded) this.#failed.clear();
    else if (key && !twin) this.#failed.set(key, job);
    return succeeded;
  }
}
