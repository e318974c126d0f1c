/**
 * The one answer to "is there quota?". Plugins supply limits on accounts; the ledger knows what is
 * used, held and reserved in each, and says what a charge lacks.
 */
import type { Account } from '../model/account.ts';
import { type Amounts, atLeast } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { Pool } from '../model/pool.ts';
import { isNominated, isStarving, reservedQuota, yieldsTo } from '../model/reservation.ts';
import type { Shortage } from '../model/wait.ts';

/**
 * - `admission`: may the job hold its minimum?
 * - `placement`: may these pods be bound now?
 * - `eviction`: the same for a preemptor, which may take what lower priorities hold.
 * - `drained`: the same once running jobs have ended.
 */
export type Stage = 'admission' | 'placement' | 'eviction' | 'drained';

export interface Limit {
  /**
   * - `cap` holds at every stage.
   * - `overcommit` holds at admission.
   * - `guarantee` keeps what is guaranteed to other queues free at placement.
   * - `share` is a cap at placement that one gang may pass.
   */
  readonly kind: 'cap' | 'overcommit' | 'guarantee' | 'share';
  readonly account: Account;
  /** What messages call it. */
  readonly name: string;
  /** The most that the account may have. */
  of(resource: string): number;
  /** What was configured, or is on offer, where `of` is derived from that. */
  base?(resource: string): number;
  readonly pool?: Pool;
  /** In place of the account's own totals. */
  used?(resource: string): number;
  held?(resource: string, wanted: number): number;
}

/** The limit is met if `used - revocable + held + reserved + wanted` stays within it. */
interface Balance {
  readonly used: number;
  /** The part of `used` that elastic members could give back in time. */
  readonly revocable: number;
  readonly held: number;
  readonly reserved: number;
  readonly wanted: number;
}

export interface Lack extends Shortage, Balance {
  readonly limit: Limit;
}

/** Quota that a plugin keeps for a job that waits. */
export interface Hold {
  /** How much of an account's resource `other` must leave alone. */
  keeps(account: Account, resource: string, other: Job): number;
}

const sumOf = ({ used, revocable, held, reserved, wanted }: Balance): number =>
  used - revocable + held + reserved + wanted;

const postsTo = (job: Job, account: Account): boolean => !!job.usage?.accounts.includes(account);
const heldBy = (job: Job, resource: string): number => job.usage?.held.get(resource) ?? 0;

function applies({ kind }: Limit, job: Job, stage: Stage): boolean {
  if (kind === 'cap') return true;
  if (kind === 'overcommit') return stage === 'admission';
  // Pods were evicted for a nominated job, so it starts even if the shares have moved since.
  if (kind === 'share' && (isNominated(job) || !job.feasible)) return false;
  return stage === 'placement' || stage === 'eviction';
}

export class Ledger {
  readonly #cluster: Cluster;
  readonly #now: number;
  readonly #holds: () => ReadonlyMap<Job, Hold>;

  constructor(cluster: Cluster, now: number, holds: () => ReadonlyMap<Job, Hold>) {
    this.#cluster = cluster;
    this.#now = now;
    this.#holds = holds;
  }

  /** What the job lacks for `charge`. Empty if there is quota. */
  lacks(limits: readonly Limit[], job: Job, charge: Amounts, stage: Stage): Lack[] {
    const lacks: Lack[] = [];
    const isWhole = stage === 'admission' || (!job.ready && job.minResources.size > 0);
    for (const limit of limits) {
      if (!applies(limit, job, stage)) continue;
      const { account } = limit;
      // A gang starts only with all of its minimum. Evicted pods that have yet to go count against it too.
      const resources =
        isWhole && (limit.kind === 'cap' || stage === 'admission')
          ? atLeast(charge, job.minResources)
          : charge;
      for (const resource of resources.keys()) {
        const most = limit.of(resource);
        if (most === Infinity) continue;
        const measure = () => this.#balance(limit, most, job, charge, stage, resource);
        const balance = measure();
        if (sumOf(balance) > most)
          lacks.push({ ...balance, limit, account, resource, missing: () => sumOf(measure()) - most });
      }
    }
    return lacks;
  }

  /** Whether no amount of waiting would give the job this charge. */
  exceeds(limits: readonly Limit[], job: Job, charge: Amounts, stage: Stage): boolean {
    const lasting = limits.filter(
      (each) => (each.kind === 'cap' || stage === 'admission') && applies(each, job, stage),
    );
    return lasting.some((limit) => [...charge].some(([resource, amount]) => amount > limit.of(resource)));
  }

  /** It is admitted whatever it lacks, and is not requeued. */
  isGuaranteed(job: Job): boolean {
    return isStarving(job) || this.#holds().has(job);
  }

  /** What `job` must leave of an account to reservations, beyond the holds that `counted` selects. */
  reserved(
    job: Job,
    charge: Amounts,
    account: Account,
    resource: string,
    counted?: (holder: Job) => boolean,
  ): number {
    let sum = 0;
    for (const holder of this.#reserving()) {
      if (holder === job || !postsTo(holder, account)) continue;
      const kept = this.#keeps(holder, job, charge, account, resource);
      sum += Math.max(0, kept - (counted?.(holder) ? heldBy(holder, resource) : 0));
    }
    return sum;
  }

  /** The job is guaranteed its admission, or lacks only what guaranteed jobs hold and let it use. */
  excuses(job: Job, shortages: readonly Shortage[]): boolean {
    const holders = [...this.#reserving()].filter((holder) => this.isGuaranteed(holder));
    const isLent = ({ account, resource, missing }: Shortage): boolean => {
      let left = missing();
      for (const holder of holders.filter((each) => postsTo(each, account)))
        left -= Math.max(
          0,
          heldBy(holder, resource) - this.#keeps(holder, job, job.unmet, account, resource),
        );
      return left <= 0;
    };
    return holders.length > 0 && (holders.includes(job) || shortages.every(isLent));
  }

  #reserving(): ReadonlySet<Job> {
    const { reserving, accounts } = this.#cluster;
    const holds = this.#holds();
    accounts.settle();
    return holds.size > 0 ? new Set([...reserving, ...holds.keys()]) : reserving;
  }

  #keeps(holder: Job, job: Job, charge: Amounts, account: Account, resource: string): number {
    const { reservation } = holder;
    if (!reservation) return isNominated(job) ? 0 : this.#holds().get(holder)!.keeps(account, resource, job);
    if (yieldsTo(holder, job, charge, this.#now)) return 0;
    // What comes back with the room is not kept twice, so jobs on other hardware can use the rest.
    return reservedQuota(holder, resource) - (reservation.returning?.get(account)?.get(resource) ?? 0);
  }

  #balance(limit: Limit, most: number, job: Job, charge: Amounts, stage: Stage, resource: string): Balance {
    const { account, kind } = limit;
    const used = limit.used?.(resource) ?? account.allocated.of(resource);
    const asked = charge.get(resource) ?? 0;
    if (stage === 'admission') {
      const held = limit.held?.(resource, asked) ?? account.held.of(resource);
      const revocable = kind === 'cap' ? account.elastic.of(resource) : 0;
      return { used, revocable, held, reserved: 0, wanted: asked };
    }
    if (kind !== 'cap') {
      const reserved = this.reserved(job, charge, account, resource);
      const held = limit.held?.(resource, asked) ?? 0;
      if (kind === 'share') return { used, revocable: 0, held, reserved, wanted: 1 };
      return { used, revocable: 0, held, reserved, wanted: held > 0 ? asked : -Infinity };
    }

    const unmet = job.unmet.get(resource) ?? 0;
    const wanted = job.ready || unmet > most ? asked : Math.max(asked, unmet);
    if (stage === 'drained') {
      let reserved = 0;
      for (const holder of this.#cluster.reserving) {
        if (
          holder !== job &&
          isStarving(holder) &&
          postsTo(holder, account) &&
          !yieldsTo(holder, job, charge, this.#now)
        )
          reserved += reservedQuota(holder, resource);
      }
      return { used: 0, revocable: 0, held: 0, reserved, wanted };
    }
    const revocable = Math.min(account.elastic.of(resource), wanted - asked);
    // Jobs that run need their holds to finish. An elastic member leaves those of idle jobs too.
    const isElastic = job.ready && asked > unmet;
    const all = (isElastic ? account.held : account.owed).of(resource);
    const own = isElastic || job.active > 0 ? heldBy(job, resource) : 0;
    const evicts = stage === 'eviction' || isNominated(job);
    const lowest = job.active > 0 && asked <= unmet ? job.priority + 1 : evicts ? job.priority : -Infinity;
    const counts = (holder: Job): boolean =>
      holder.priority >= lowest && (holder.active > 0 || (isElastic && holder.feasible));
    const reserved = this.reserved(job, charge, account, resource, counts);
    let held = all - own;
    // Holders are told apart only if that could change the answer.
    if (held > 0 && (isElastic || lowest > -Infinity) && used - revocable + held + reserved + wanted > most) {
      held = 0;
      for (const holder of account.holders)
        if (holder !== job && counts(holder)) held += heldBy(holder, resource);
    }
    return { used, revocable, held, reserved, wanted };
  }
}
