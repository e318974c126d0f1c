/** Quota that is promised: to a job whose victims are leaving, and to one with a hold. */
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import { outranks } from '../model/nomination.ts';
import type { Shortage } from '../model/wait.ts';
import type { Hold } from './hooks.ts';
import type { Session } from './session.ts';

const NO_HOLDS: ReadonlyMap<Job, Hold> = new Map();

export const holdsOf = (session: Session): ReadonlyMap<Job, Hold> =>
  session.tiers.all('holds')[0]?.(session) ?? NO_HOLDS;

/** What `job` must leave of an account when its pods are placed. A nomination outranks every hold. */
export function promised(session: Session, job: Job, account: Account, resource: string): number {
  const { nominees } = session.cluster;
  const counts = (other: Job): boolean => other !== job && !!other.entry?.accounts.includes(account);
  let sum = 0;
  for (const [nominee, charge] of nominees)
    if (counts(nominee) && !outranks(job, nominee)) sum += charge.of(resource);
  if (nominees.has(job)) return sum;
  for (const [holder, hold] of holdsOf(session))
    if (counts(holder) && !nominees.has(holder)) sum += hold.keeps(account, resource, job);
  return sum;
}

/** The job has a hold, or lacks only quota that admitted jobs with a hold do not keep from it. */
export function isExcused(session: Session, job: Job, shortages: readonly Shortage[]): boolean {
  const holds = holdsOf(session);
  const isCovered = ({ account, resource, missing }: Shortage): boolean => {
    let left = missing();
    for (const [holder, hold] of holds) {
      if (!account.holders.has(holder)) continue;
      left -= Math.max(0, (holder.entry!.held.get(resource) ?? 0) - hold.keeps(account, resource, job));
    }
    return left <= 0;
  };
  return holds.size > 0 && (holds.has(job) || shortages.every(isCovered));
}
