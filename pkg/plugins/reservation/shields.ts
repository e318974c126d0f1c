/**
 * Keeps `reclaim` off a job that has just started from a reservation. A borrower would otherwise be
 * evicted as soon as its room had drained, and drain it again, for ever.
 */
import { formatTime, parseTime } from '../../api/time.ts';
import type { Session } from '../../framework/session.ts';
import type { Job } from '../../model/job.ts';

const UNTIL = 'shielded-until';
const COUNT = 'shields';
const MAX_DOUBLINGS = 16;

const shieldEnds = ({ record: { notes } }: Job): number =>
  (notes[UNTIL] ? parseTime(notes[UNTIL]) : undefined) ?? -Infinity;

export class Shields {
  readonly #jobs = new Set<Job>();

  constructor(readonly duration: number) {}

  covers(job: Job): boolean {
    return this.#jobs.has(job);
  }

  restore(job: Job, now: number): void {
    if (this.duration > 0 && shieldEnds(job) > now) this.#jobs.add(job);
  }

  /** Each shield of a job lasts twice as long as the last, so one comes to outlast any finite run. */
  raise(session: Session, job: Job): void {
    if (this.duration === 0) return;
    const { notes } = job.record;
    const count = Math.min(/^\d+$/.test(notes[COUNT] ?? '') ? Number(notes[COUNT]) : 0, MAX_DOUBLINGS);
    const until = formatTime(session.now + this.duration * 2 ** count);
    const transaction = session.begin();
    transaction.record(job, { notes: { ...notes, [UNTIL]: until, [COUNT]: String(count + 1) } });
    transaction.commit();
    this.#jobs.add(job);
  }

  /** Drops those that have ended, and wakes the jobs that they may have held up. */
  review(session: Session): void {
    for (const job of this.#jobs) {
      const ends = job.group && job.phase !== 'Completed' ? shieldEnds(job) : -Infinity;
      session.wakeAt(ends);
      if (ends > session.now) continue;
      this.#jobs.delete(job);
      session.cluster.parking.raise('room');
    }
  }
}
