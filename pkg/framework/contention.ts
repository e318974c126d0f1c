/** Which jobs wait for quota that others hold without using it. */
import type { Account } from '../model/account.ts';
import { Total } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Shortage } from '../model/wait.ts';

export class Contention {
  /** By account and resource, the highest priority first. */
  readonly #waiters = new Map<Account, Map<string, Job[]>>();
  readonly #idle = new Map<Account, Map<number, Total>>();
  readonly #answers = new Map<Job[], Map<number, Job | undefined>>();

  constructor(jobs: Iterable<Job>) {
    for (const job of jobs) {
      for (const { account, resource } of job.wait?.shortages ?? []) {
        const byResource = this.#waiters.get(account) ?? this.#waiters.set(account, new Map()).get(account)!;
        (byResource.get(resource) ?? byResource.set(resource, []).get(resource)!).push(job);
      }
    }
    for (const byResource of this.#waiters.values()) {
      for (const waiters of byResource.values()) waiters.sort((a, b) => b.priority - a.priority);
    }
  }

  /** Call this after a hold was released: the waiter that it served is no longer short. */
  released(job: Job): void {
    this.#answers.clear();
    for (const account of job.entry?.accounts ?? []) {
      for (const [below, total] of this.#idle.get(account) ?? [])
        if (job.priority < below) total.add(job.unmet, -1);
    }
  }

  /**
   * A job that is short of something that `holder` holds, and that would get its quota if idle
   * holders let go. With `outranking`, it must outrank `holder` and all those that would have to.
   */
  waiterFor(holder: Job, outranking: boolean): Job | undefined {
    if (this.#waiters.size === 0) return undefined;
    for (const [account, byResource] of this.#waiters) {
      if (!account.holders.has(holder)) continue;
      for (const resource of holder.entry!.held.keys()) {
        const waiters = byResource.get(resource);
        const waiter =
          waiters && this.#first(waiters, account, resource, outranking ? holder.priority : -Infinity);
        if (waiter && waiter !== holder) return waiter;
      }
    }
    return undefined;
  }

  #first(waiters: Job[], account: Account, resource: string, above: number): Job | undefined {
    const answers = this.#answers.get(waiters) ?? this.#answers.set(waiters, new Map()).get(waiters)!;
    if (answers.has(above)) return answers.get(above);
    const isHelped = (waiter: Job): boolean => {
      const shortages = waiter.wait?.shortages ?? [];
      const below = above === -Infinity ? Infinity : waiter.priority;
      const isThis = (each: Shortage): boolean => each.account === account && each.resource === resource;
      return (
        waiter.priority > above &&
        shortages.some((each) => isThis(each) && each.missing() > 0) &&
        shortages.every((each) => each.missing() <= this.#idleBelow(each.account, below).of(each.resource))
      );
    };
    return answers.set(above, waiters.find(isHelped)).get(above);
  }

  /** What idle jobs below a priority hold of an account. */
  #idleBelow(account: Account, priority: number): Total {
    const totals = this.#idle.get(account) ?? this.#idle.set(account, new Map()).get(account)!;
    let total = totals.get(priority);
    if (!total) {
      total = new Total();
      for (const job of account.holders) if (job.idle && job.priority < priority) total.add(job.unmet);
      totals.set(priority, total);
    }
    return total;
  }
}
