/** Which passes have tried each job since it last woke, and the premises on which they refused it. */
import type { Job } from '../model/job.ts';
import type { Wakeups } from '../model/wakeups.ts';
import { type Backlog, runAgenda, type Turn } from './agenda.ts';
import type { Session } from './session.ts';

/** A fact that is worked out from the model, so that no single change announces its end. */
export type Premise = (session: Session) => boolean;

export class Passes {
  readonly #wakeups: Wakeups;
  readonly #bits = new Map<string, number>();
  readonly #backlogs = new Map<string, Backlog>();
  readonly #worked = new Map<string, number>();
  readonly #premises = new Map<string, Premise>();
  /** The passes of this session, and the jobs that each takes. */
  readonly #run = new Map<number, (job: Job) => boolean>();

  constructor(wakeups: Wakeups) {
    this.#wakeups = wakeups;
  }

  /** Notes that the job is tried. False if it was already. */
  mark(name: string, job: Job): boolean {
    return this.#wakeups.mark(job, this.#bitOf(name));
  }

  /** A pass of this session takes the job, and has not tried it or the one that stands for it. */
  owe(job: Job): boolean {
    const standIn = job.queue && this.#wakeups.standIn(job);
    if (!standIn) return false;
    for (const [bit, wanted] of this.#run) if (!(standIn.tried & bit) && wanted(job)) return true;
    return false;
  }

  /** A job waits for the earlier passes, so that nothing is evicted for one that could simply be placed. */
  run(session: Session, name: string, wanted: (job: Job) => boolean, turn: Turn): void {
    const bit = this.#bitOf(name);
    this.#run.delete(bit);
    const isDue = (job: Job): boolean => !!job.queue && !(job.tried & bit) && wanted(job) && !this.owe(job);
    const earlier = this.#backlogs.get(name);
    // What is left over comes first, since it is still in order.
    const jobs: Job[] = [];
    for (const job of earlier?.jobs ?? []) if (session.jobs.has(job) && isDue(job)) jobs.push(job);
    for (const job of session.jobs) if (!earlier?.jobs.has(job) && isDue(job)) jobs.push(job);
    this.#run.set(bit, wanted);
    const begin = (job: Job): void => void this.mark(name, job);
    if (jobs.length === 0) return void this.#backlogs.delete(name);
    const [start, worked = 0] = [session.work, this.#worked.get(name)];
    this.#backlogs.set(name, runAgenda(session, jobs, earlier, worked, begin, turn));
    this.#worked.set(name, worked + session.work - start);
  }

  /** Puts the jobs to sleep that every pass has tried. */
  close(session: Session, kindOf: (job: Job) => string | undefined): void {
    const orders = session.tiers.all('jobOrder');
    const ties = (a: Job, b: Job): boolean => session.order(orders, a, b) === 0;
    for (const job of this.#wakeups.awake) if (!this.owe(job)) this.#wakeups.sleep(job, kindOf(job), ties);
    this.#wakeups.hasPremises = this.#premises.size > 0;
    this.#wakeups.endSession();
    this.#run.clear();
  }

  assume(job: Job, key: string, holds: Premise): void {
    this.#premises.set(key, holds);
    this.#wakeups.park(job, [key], Infinity);
  }

  checkPremises(session: Session): void {
    for (const [key, holds] of [...this.#premises]) {
      if (this.#wakeups.isAwaited(key) && session.guard(() => holds(session))) continue;
      this.#premises.delete(key);
      this.#wakeups.raise(key);
    }
  }

  #bitOf(name: string): number {
    if (!this.#bits.has(name)) this.#bits.set(name, 1 << this.#bits.size);
    return this.#bits.get(name)!;
  }
}
