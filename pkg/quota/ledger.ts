/**
 * The one answer to "is there quota?". Plugins supply limits on accounts; the ledger knows what is
 * used, held and reserved in each, and says what a charge lacks.
 */
import type { Account } from '../model/account.ts';
import { type Amounts, atLeast } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import { stuckPods } from '../model/leaving.ts';
import type { Pool } from '../model/pool.ts';
import { awaitedBy, isNominated, isStarving, reservedQuota, yieldsTo } from '../model/reservation.ts';
import { chargeOf, type Task } from '../model/task.ts';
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
   * - `supply` keeps free at placement what started jobs still need, in whichever queue they are.
   */
  readonly kind: 'cap' | 'overcommit' | 'guarantee' | 'share' | 'supply';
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
  /** Only the holds of these jobs count. */
  covers?(holder: Job): boolean;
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

/** Is there this much of one resource, under one limit? */
interface Question {
  readonly limit: Limit;
  readonly job: Job;
  readonly charge: Amounts;
  readonly stage: Stage;
  readonly resource: string;
  readonly most: number;
}

/** Which reservations are summed. */
interface Selection {
  readonly stage?: Stage;
  readonly among?: (holder: Job) => boolean;
  /** The caller has already counted the holds of these jobs. */
  readonly counted?: (holder: Job) => boolean;
}

const EMPTY: Balance = { used: 0, revocable: 0, held: 0, reserved: 0, wanted: 0 };

/** Quota that a plugin keeps for a job that waits. */
export interface Hold {
  /** How much of an account's resource `other` must leave alone. */
  keeps(account: Account, resource: string, other: Job): number;
}

const sumOf = ({ used, revocable, held, reserved, wanted }: Balance): number =>
  used - revocable + held + reserved + wanted;

export const postsTo = (job: Job, account: Account): boolean => !!job.usage?.accounts.includes(account);
const heldBy = (job: Job, resource: string): number => job.usage?.held.get(resource) ?? 0;

/** A gang starts only with all of its minimum, unless that could never be had. */
function wantedBy({ job, charge, resource, most }: Question): number {
  const [asked, unmet] = [charge.get(resource) ?? 0, job.unmet.get(resource) ?? 0];
  return job.ready || unmet > most ? asked : Math.max(asked, unmet);
}

/** Shares may move after pods were evicted for a job, or after it has started. It gets its minimum all the same. */
const isPromised = (job: Job, charge: Amounts): boolean =>
  isNominated(job) || (job.ready && job.isWithinMinimum(charge));

/** Their plans leave enough for both once all victims have gone. */
const arePeers = (a: Job, b: Job): boolean => isNominated(a) && isNominated(b) && a.queue === b.queue;

const chargeIn = (account: Account, pods: readonly Task[], resource: string): number =>
  chargeOf(pods.filter((pod) => pod.job && postsTo(pod.job, account))).get(resource) ?? 0;

function applies({ kind }: Limit, job: Job, charge: Amounts, stage: Stage): boolean {
  if (kind === 'cap') return true;
  if (kind === 'overcommit') return stage === 'admission';
  // One gang may pass a share, and that was asked before the first of its subgroups was placed.
  const isUnderWay = job.count.binding > 0 && !job.ready;
  if (kind === 'share' && (isPromised(job, charge) || isUnderWay || !job.feasible)) return false;
  return stage === 'placement' || stage === 'eviction';
}

export class Ledger {
  readonly #cluster: Cluster;
  readonly #now: number;
  readonly #holds: () => ReadonlyMap<Job, Hold>;
  readonly #isOutOfModels: (job: Job) => boolean;

  constructor(
    cluster: Cluster,
    now: number,
    holds: () => ReadonlyMap<Job, Hold>,
    isOutOfModels: (job: Job) => boolean,
  ) {
    this.#isOutOfModels = isOutOfModels;
    this.#cluster = cluster;
    this.#now = now;
    this.#holds = holds;
  }

  /** What the job lacks for `charge`. Empty if there is quota. */
  lacks(limits: readonly Limit[], job: Job, charge: Amounts, stage: Stage): Lack[] {
    const lacks: Lack[] = [];
    const isWhole = stage === 'admission' || (!job.ready && job.minResources.size > 0);
    // Evicted pods that have yet to go count against a gang's minimum too.
    const whole = isWhole && charge !== job.minResources ? atLeast(charge, job.minResources) : charge;
    for (const limit of limits) {
      if (!applies(limit, job, charge, stage)) continue;
      const { account, covers } = limit;
      for (const resource of (limit.kind === 'cap' || stage === 'admission' ? whole : charge).keys()) {
        const most = limit.of(resource);
        if (most === Infinity) continue;
        const measure = () => this.#balance({ limit, most, job, charge, stage, resource });
        const balance = measure();
        if (sumOf(balance) > most)
          lacks.push({
            limit,
            account,
            covers,
            resource,
            isShare: limit.kind === 'share',
            missing: () => sumOf(measure()) - most,
            ...balance,
          });
      }
    }
    return lacks;
  }

  /** Whether no amount of waiting would give the job this charge. */
  exceeds(limits: readonly Limit[], job: Job, charge: Amounts, stage: Stage): boolean {
    for (const limit of limits) {
      if ((limit.kind !== 'cap' && stage !== 'admission') || !applies(limit, job, charge, stage)) continue;
      for (const [resource, amount] of charge) if (amount > limit.of(resource)) return true;
    }
    return false;
  }

  /** It is admitted whatever it lacks, and is not requeued. */
  isGuaranteed(job: Job): boolean {
    return isStarving(job) || this.#holds().has(job);
  }

  /** What `job` must leave of an account to reservations. */
  reserved(
    job: Job,
    charge: Amounts,
    account: Account,
    resource: string,
    { stage, among, counted }: Selection = {},
  ): number {
    let sum = 0;
    for (const holder of this.reserving()) {
      const isPeer = stage === 'placement' && arePeers(job, holder);
      if (holder === job || (isPeer && holder.priority <= job.priority)) continue;
      if (!postsTo(holder, account) || among?.(holder) === false) continue;
      // A lower priority may go first, if that cannot delay the higher.
      const returning = isPeer ? chargeIn(account, awaitedBy(holder), resource) : 0;
      const kept = this.#keeps(holder, job, charge, account, resource) - returning;
      sum += Math.max(0, kept - (counted?.(holder) ? heldBy(holder, resource) : 0));
    }
    return sum;
  }

  /** The job is guaranteed its admission, or lacks only what guaranteed jobs hold and let it use. */
  excuses(job: Job, shortages: readonly Shortage[]): boolean {
    const isLent = (shortage: Shortage): boolean => {
      const lent = this.lent(job, shortage);
      return lent > 0 && shortage.missing() <= lent;
    };
    return this.isGuaranteed(job) || shortages.every(isLent);
  }

  /** What guaranteed jobs hold of the resource, and let this job use. */
  lent(job: Job, { account, resource, covers }: Shortage): number {
    let lent = 0;
    for (const holder of this.reserving())
      if (
        this.isGuaranteed(holder) &&
        postsTo(holder, account) &&
        !holder.outOfModels &&
        covers?.(holder) !== false
      )
        lent += Math.max(
          0,
          heldBy(holder, resource) - this.#keeps(holder, job, job.unmet, account, resource),
        );
    return lent;
  }

  /** The jobs for which quota is kept. */
  reserving(): ReadonlySet<Job> {
    const { reserving, accounts } = this.#cluster;
    const holds = this.#holds();
    accounts.settle();
    return holds.size > 0 ? new Set([...reserving, ...holds.keys()]) : reserving;
  }

  #keeps(holder: Job, job: Job, charge: Amounts, account: Account, resource: string): number {
    const { reservation } = holder;
    if (!reservation) return isNominated(job) ? 0 : this.#holds().get(holder)!.keeps(account, resource, job);
    if (yieldsTo(holder, job, charge, this.#now)) return 0;
    const isItsModel = (name: string): boolean =>
      !!holder.reservedCharge?.has(name) && !!this.#cluster.supply.flavors?.plainOf(name);
    if (holder.outOfModels && ![...charge.keys()].some(isItsModel)) return 0;
    // What comes back with the room is not kept twice, so jobs on other hardware can use the rest.
    const returning = reservation.returning?.get(account)?.get(resource) ?? 0;
    return Math.max(0, reservedQuota(holder, resource) - returning);
  }

  #balance(question: Question): Balance {
    const { limit, job, charge, stage, resource, most } = question;
    const { account, kind } = limit;
    const used = limit.used?.(resource) ?? account.allocated.of(resource);
    const wanted = charge.get(resource) ?? 0;
    if (stage === 'admission') {
      // Of the holds of stuck jobs, overcommit counts only those in the job's own queue.
      const waived = (kind === 'overcommit' ? job.queue!.account : account).outOfModels.of(resource);
      const all = limit.held?.(resource, wanted) ?? account.held.of(resource);
      const held = waived > 0 && !this.#isOutOfModels(job) ? all - waived : all;
      return {
        used,
        held,
        wanted,
        reserved: 0,
        revocable: kind === 'cap' ? account.elastic.of(resource) : 0,
      };
    }
    if (stage === 'drained') return this.#onceDrained(question);
    if (kind === 'cap') return this.#besideHolds(question, used);
    // The other limits say nothing where placement itself would fail, since that names the nodes' reasons.
    if (kind === 'supply') {
      const balance = used + wanted <= most ? this.#besideHolds(question, used) : EMPTY;
      if (balance.held === 0) return EMPTY;
      // A preemptor's plan has counted on what these holds leave.
      if (isNominated(job)) return balance;
      const among = (holder: Job): boolean => isNominated(holder) && (limit.covers?.(holder) ?? true);
      return { ...balance, reserved: this.reserved(job, charge, account, resource, { among }) };
    }
    const held = limit.held?.(resource, wanted) ?? 0;
    if (kind === 'guarantee' && held === 0) return EMPTY;
    // Any rest of a share is enough for one more gang.
    return this.#besideReserved(question, { ...EMPTY, used, held, wanted: kind === 'share' ? 1 : wanted });
  }

  /** Reservations are told apart only if that could change the answer. */
  #besideReserved(question: Question, rest: Balance, counted?: (holder: Job) => boolean): Balance {
    const { limit, job, charge, stage, resource, most } = question;
    const { account } = limit;
    const all = account.reserved.of(resource) - (postsTo(job, account) ? reservedQuota(job, resource) : 0);
    const fitsAll = sumOf(rest) + all <= most && this.#holds().size === 0;
    return {
      ...rest,
      reserved: fitsAll ? all : this.reserved(job, charge, account, resource, { stage, counted }),
    };
  }

  #onceDrained(question: Question): Balance {
    const { limit, job, charge, resource } = question;
    const isAhead = (holder: Job): boolean =>
      isStarving(holder) && postsTo(holder, limit.account) && !yieldsTo(holder, job, charge, Infinity);
    let reserved = 0;
    for (const holder of this.reserving())
      if (holder !== job && isAhead(holder)) reserved += reservedQuota(holder, resource);
    const used = chargeIn(limit.account, stuckPods(this.#cluster, this.#now), resource);
    return { ...EMPTY, used, reserved, wanted: wantedBy(question) };
  }

  /** Jobs that run need their holds to finish. An elastic member leaves its queue's idle jobs theirs too. */
  #besideHolds(question: Question, used: number): Balance {
    const { limit, job, charge, stage, resource, most } = question;
    const { account, kind, covers } = limit;
    const [asked, wanted] = [charge.get(resource) ?? 0, wantedBy(question)];
    const isWithinHold = asked <= (job.unmet.get(resource) ?? 0);
    // Its plan left the holds of that time. Those of later admissions, as of its own victim, come second.
    const isPlanned = isNominated(job) && asked <= (job.reservedCharge?.get(resource) ?? 0);
    const isElastic = kind === 'cap' && job.ready && !isWithinHold && !isPlanned;
    // The holds of priorities below this one give way.
    let lowest = stage === 'eviction' || isNominated(job) ? job.priority : -Infinity;
    if (job.active > 0 && isWithinHold) lowest = job.priority + 1;
    // A victim in another queue may start again while its old pods leave, and must not win the room back.
    const isOwnQueueOnly = kind === 'supply' && isNominated(job);
    const counts = (holder: Job): boolean =>
      holder.priority >= lowest &&
      (!isOwnQueueOnly || holder.queue === job.queue) &&
      !holder.outOfModels &&
      (holder.active > 0 || (isElastic && holder.feasible)) &&
      (covers?.(holder) ?? true);
    const own = isElastic || (job.active > 0 && !job.outOfModels) ? heldBy(job, resource) : 0;
    const rest = {
      used,
      revocable: Math.min(account.elastic.of(resource), wanted - asked),
      held: (isElastic ? account.held : account.owed).of(resource) - own,
      reserved: 0,
      wanted,
    };
    const balance = kind === 'cap' ? this.#besideReserved(question, rest, counts) : rest;
    // Holders are told apart only if that could change the answer.
    const allCount = !isElastic && !covers && lowest === -Infinity;
    if (balance.held === 0 || allCount || sumOf(balance) <= most) return balance;
    let held = 0;
    for (const holder of account.holders)
      if (holder !== job && counts(holder)) held += heldBy(holder, resource);
    return { ...balance, held };
  }
}
