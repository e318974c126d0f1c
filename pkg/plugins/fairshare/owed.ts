/**
 * Order alone would let one user's small jobs take each core as it is freed, and another's larger
 * jobs would never be admitted. So quota is kept for jobs that it is owed to.
 */
import TinyQueue from 'tinyqueue';
import type { Session } from '../../framework/session.ts';
import type { Account } from '../../model/account.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import type { Users } from './users.ts';

/** Of each user, so many of the senior Pending jobs are looked at. */
const LOOKED_AT = 20;

/** One session's view. */
export class Owed {
  readonly #session: Session;
  readonly #users: Users;
  readonly #lines = new Map<QueueInfo, Job[][]>();
  readonly #lacking = new Map<Job, { version: number; resources: string[] }>();
  #asking = false;

  constructor(session: Session, users: Users) {
    this.#session = session;
    this.#users = users;
  }

  /** Another user's job to which this one must leave a resource. */
  keptFrom(job: Job): { waiter: Job; resource: string } | undefined {
    const users = this.#users;
    if (this.#asking || !users.hasGrant(job) || this.#session.ledger.isGuaranteed(job)) return undefined;
    for (const line of this.#linesOf(job.queue!)) {
      if (users.accountOf(line[0]!) === users.accountOf(job) || users.hasGrant(line[0]!)) continue;
      const waiter = line.find((each) => this.#isNext(each));
      const resource =
        waiter && waiter.priority >= job.priority && this.lacking(waiter).find((each) => job.unmet.has(each));
      if (resource) return { waiter, resource };
    }
    return undefined;
  }

  /** The resources that it is owed: quota is all that it lacks, and its user's grant covers it. */
  lacking(job: Job): string[] {
    if (!this.#isNext(job)) return [];
    const { version } = this.#session.cluster.accounts.all;
    if (this.#lacking.get(job)?.version !== version) {
      this.#asking = true;
      try {
        const resources =
          this.#session.refusesAdmission(job)?.shortages?.map(({ resource }) => resource) ?? [];
        this.#lacking.set(job, { version, resources });
      } finally {
        this.#asking = false;
      }
    }
    return this.#lacking.get(job)!.resources;
  }

  #isNext(job: Job): boolean {
    return isCandidate(job, this.#session.now) && this.#users.isWithinGrant(job);
  }

  #linesOf(queue: QueueInfo): Job[][] {
    if (!this.#lines.has(queue)) {
      const { cluster, now } = this.#session;
      const byUser = new Map<Account, Job[]>();
      for (const job of cluster.waiting) {
        if (job.queue !== queue || !isCandidate(job, now)) continue;
        const user = this.#users.accountOf(job);
        (byUser.get(user) ?? byUser.set(user, []).get(user)!).push(job);
      }
      const seniors = (jobs: Job[]): Job[] => {
        const line = new TinyQueue(jobs, bySeniority);
        return Array.from({ length: Math.min(LOOKED_AT, line.length) }, () => line.pop()!);
      };
      this.#lines.set(queue, [...byUser.values()].map(seniors));
    }
    return this.#lines.get(queue)!;
  }
}

const isCandidate = (job: Job, now: number): boolean =>
  !!job.queue &&
  job.phase === 'Pending' &&
  job.feasible &&
  !job.awaitsPods &&
  (job.record.nextAttempt ?? now) <= now;
