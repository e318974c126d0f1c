/**
 * Order alone would let one user's small jobs take each core as it is freed, and another's larger
 * jobs would never be admitted. So quota is kept for jobs that it is owed to.
 */
import type { Account } from '../../model/account.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import type { Users } from './users.ts';

/** Quota is all that it lacks, and its user's grant covers it. */
const isOwed = (job: Job, users: Users): boolean =>
  !!job.queue && job.phase === 'Pending' && !!job.wait?.shortages && users.isWithinGrant(job);

export class Owed {
  /** One candidate for each user. A stale one is dropped when it is met: freed quota brings all to the vote again. */
  readonly #candidates = new WeakMap<QueueInfo, Map<Account, Job>>();
  readonly #blocking = new Set<Job>();

  /** Call this for each job that is voted on. Returns a resource that the job must leave to another user. */
  keptFrom(job: Job, users: Users): string | undefined {
    const queue = job.queue!;
    const candidates = this.#candidates.get(queue) ?? this.#candidates.set(queue, new Map()).get(queue)!;
    const account = users.accountOf(job);
    const own = candidates.get(account);
    if (!own || own.priority < job.priority || !isOwed(own, users)) candidates.set(account, job);

    for (const [other, waiter] of candidates) {
      if (other === account) continue;
      if (waiter.queue !== queue || !isOwed(waiter, users)) candidates.delete(other);
      else if (!users.hasGrant(job)) break;
      else if (waiter.priority >= job.priority) {
        const shortage = waiter.wait!.shortages!.find(({ resource }) => job.unmet.has(resource));
        if (!shortage) continue;
        this.#blocking.add(waiter);
        return shortage.resource;
      }
    }
    return undefined;
  }

  /** Whether a job for which others were refused has stopped being owed quota since the last call. */
  anySettled(users: Users): boolean {
    const settled = [...this.#blocking].filter((job) => !isOwed(job, users));
    for (const job of settled) this.#blocking.delete(job);
    return settled.length > 0;
  }
}
