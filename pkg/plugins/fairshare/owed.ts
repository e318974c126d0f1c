/**
 * Order alone would let one user's small jobs take each core as it is freed, and another's larger
 * jobs would never be admitted. So quota is kept for jobs that it is owed to.
 */
import type { Session } from '../../framework/session.ts';
import type { Account } from '../../model/account.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import type { Users } from './users.ts';

/** One session's view. */
export class Owed {
  readonly #session: Session;
  readonly #users: Users;
  readonly #lines = new Map<QueueInfo, Map<Account, Job[]>>();
  readonly #next = new Map<readonly Job[], { version: number; job: Job | undefined }>();
  /** How many of the session's successors are in the lines. */
  #seen: number | undefined;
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
      const waiter = this.#nextOf(line);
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

  /** For each user, the Pending jobs by seniority. A cohort counts by its leader. */
  #linesOf(queue: QueueInfo): Iterable<Job[]> {
    const { cluster, now } = this.#session;
    const { successors } = cluster.wakeups;
    const added = this.#seen === undefined ? cluster.wakeups.leaders() : successors.slice(this.#seen);
    this.#seen = successors.length;
    const grown = new Set<Job[]>();
    for (const job of added.filter((each) => isCandidate(each, now))) {
      const lines = this.#lines.get(job.queue!) ?? this.#lines.set(job.queue!, new Map()).get(job.queue!)!;
      const user = this.#users.accountOf(job);
      const line = lines.get(user) ?? lines.set(user, []).get(user)!;
      line.push(job);
      grown.add(line);
    }
    for (const line of grown) line.sort(bySeniority);
    return this.#lines.get(queue)?.values() ?? [];
  }

  /** The first of the line that its user's grant covers. It is looked for once for each state of the user's account. */
  #nextOf(line: readonly Job[]): Job | undefined {
    const { version } = this.#users.accountOf(line[0]!);
    if (this.#next.get(line)?.version !== version)
      this.#next.set(line, { version, job: line.find((each) => this.#isNext(each)) });
    return this.#next.get(line)!.job;
  }
}

const isCandidate = (job: Job, now: number): boolean =>
  !!job.queue && job.phase === 'Pending' && job.contends && (job.record.nextAttempt ?? now) <= now;
