/** Totals over groups of jobs: the cluster, each queue, and whatever a plugin groups jobs by. */
import { type Amounts, atLeast, excess, NOTHING, sameAmounts, Total } from './amounts.ts';
import type { Job } from './job.ts';

const COLUMNS = [
  'allocated',
  'held',
  'stuck',
  'outOfModels',
  'owed',
  'elastic',
  'demand',
  'reserved',
] as const;
type Column = (typeof COLUMNS)[number];

/** What one job adds to each of its accounts. */
export type Usage = Record<Column, Amounts> & { accounts: readonly Account[] };

/** Names the account that a job belongs to, if any. It must depend on the job's PodGroup alone. */
export type Grouping = (job: Job) => string | undefined;

function changesOf(before: Usage | undefined, after: Usage | undefined) {
  const changes = [];
  for (const column of COLUMNS) {
    const old = before?.[column] ?? NOTHING;
    const current = after?.[column] ?? NOTHING;
    if (old !== current) changes.push({ column, old, current });
  }
  return changes;
}

export class Account {
  readonly #accounts: Accounts;
  readonly #totals = Object.fromEntries(COLUMNS.map((column) => [column, new Total()])) as Record<
    Column,
    Total
  >;
  readonly #holders = new Set<Job>();
  #jobs = 0;
  #version = 0;

  /** The name is for messages, as in `queue "a"`. */
  constructor(
    readonly name: string,
    accounts: Accounts,
  ) {
    this.#accounts = accounts;
  }

  /** What pods on nodes are charged. */
  get allocated(): Total {
    return this.#read('allocated');
  }

  /** What admitted jobs hold and do not use. */
  get held(): Total {
    return this.#read('held');
  }

  /** The part of `held` that belongs to jobs that were found unplaceable. */
  get stuck(): Total {
    return this.#read('stuck');
  }

  /** @internal The part of `stuck` that belongs to jobs whose GPU models are all spent. */
  get outOfModels(): Total {
    return this.#read('outOfModels');
  }

  /** @internal The part of `held` that belongs to jobs with pods on nodes, which need it to finish. */
  get owed(): Total {
    return this.#read('owed');
  }

  /** The part of `allocated` beyond the `minResources` of jobs that state them. */
  get elastic(): Total {
    return this.#read('elastic');
  }

  /** What its jobs would use if all could start, Pending ones included. */
  get demand(): Total {
    return this.#read('demand');
  }

  /** @internal The quota that reservations keep, before any of them gives way to a job. */
  get reserved(): Total {
    return this.#read('reserved');
  }

  /** The jobs behind `held`. */
  get holders(): ReadonlySet<Job> {
    this.#accounts.settle();
    return this.#holders;
  }

  get jobs(): number {
    this.#accounts.settle();
    return this.#jobs;
  }

  /** @internal Rises with each change of a total. */
  get version(): number {
    this.#accounts.settle();
    return this.#version;
  }

  /** For `Accounts` alone: replaces what a job adds. Its accounts can share one list of `changes`. */
  post(
    job: Job,
    before: Usage | undefined,
    after: Usage | undefined,
    changes = changesOf(before, after),
  ): void {
    this.#jobs += (after ? 1 : 0) - (before ? 1 : 0);
    for (const { column, old, current } of changes) this.#totals[column].add(old, -1).add(current);
    this.#version += changes.length;
    if (after?.held.size) this.#holders.add(job);
    else this.#holders.delete(job);
  }

  #read(column: Column): Total {
    this.#accounts.settle();
    return this.#totals[column];
  }
}

const unserved = ({ demand, allocated }: Account, resource: string): number =>
  demand.of(resource) - allocated.of(resource);

/** Jobs of `all` that are outside the account wait for the resource. */
export const isWantedElsewhere = (all: Account, account: Account, resource: string): boolean =>
  unserved(all, resource) > unserved(account, resource);

/** Keeps the accounts. A changed job is posted only when a total is next read, so a gang is posted once. */
export class Accounts {
  readonly all = new Account('the cluster', this);
  readonly #jobs: ReadonlyMap<string, Job>;
  readonly #groupings = new Map<Grouping, Map<string, Account>>();
  readonly #outdated = new Set<Job>();
  readonly #moved = new Set<Job>();

  constructor(jobs: ReadonlyMap<string, Job>) {
    this.#jobs = jobs;
  }

  outdate(job: Job): void {
    this.#outdated.add(job);
  }

  /** The job may belong to other accounts now. */
  move(job: Job): void {
    this.#outdated.add(job);
    this.#moved.add(job);
  }

  /** The accounts of a grouping, by name. It is kept up to date from the first call on. */
  by(grouping: Grouping): ReadonlyMap<string, Account> {
    if (!this.#groupings.has(grouping)) {
      this.#groupings.set(grouping, new Map());
      for (const job of this.#jobs.values()) this.move(job);
    }
    this.settle();
    return this.#groupings.get(grouping)!;
  }

  forgetGroupings(): void {
    if (this.#groupings.size === 0) return;
    this.#groupings.clear();
    for (const job of this.#jobs.values()) this.move(job);
  }

  /** Posts the jobs that have changed, or those among `jobs`. */
  settle(jobs: Iterable<Job> = this.#outdated): void {
    if (this.#outdated.size === 0) return;
    for (const job of [...jobs]) if (this.#outdated.delete(job)) this.#post(job);
  }

  #post(job: Job): void {
    const before = job.usage;
    const moved = this.#moved.delete(job) || !before;
    const after = usageOf(job, moved ? this.#accountsOf(job) : before.accounts);
    job.usage = after;
    if (!moved) {
      const changes = changesOf(before, after);
      if (changes.length > 0) for (const account of after.accounts) account.post(job, before, after, changes);
      return;
    }
    // It leaves all and joins all, so that the version of a parent rises when the job moves between its children.
    const left = before?.accounts ?? [];
    for (const account of left) account.post(job, before, undefined);
    for (const account of after.accounts) account.post(job, undefined, after);
    for (const account of left) {
      for (const accounts of this.#groupings.values()) {
        if (accounts.get(account.name) === account && account.jobs === 0) accounts.delete(account.name);
      }
    }
  }

  #accountsOf(job: Job): Account[] {
    if (!job.queue) return [];
    const accounts = new Set([...job.queue.path.map((queue) => queue.account), this.all]);
    for (const [grouping, named] of this.#groupings) {
      const name = grouping(job);
      if (name === undefined) continue;
      accounts.add(named.get(name) ?? named.set(name, new Account(name, this)).get(name)!);
    }
    return [...accounts];
  }
}

const reservedFor = ({ reservation, ready, reservedCharge }: Job, held: Amounts): Amounts =>
  atLeast(atLeast(reservation!.quota ?? NOTHING, ready ? NOTHING : held), reservedCharge ?? NOTHING);

function demandOf({ requested, surplus }: Job, allocated: Amounts, unmet: Amounts): Amounts {
  const further = excess(excess(requested, surplus), unmet);
  return allocated.size + further.size === 0 ? unmet : new Total().add(allocated).add(unmet).add(further);
}

function usageOf(job: Job, accounts: readonly Account[]): Usage {
  const { usage: before, minResources } = job;
  /** The last value if it is still right, which `changesOf` then skips. Only `job.allocated` changes in place. */
  const keep = (column: Column, amounts: Amounts): Amounts => {
    if (amounts.size === 0) return NOTHING;
    if (before && sameAmounts(before[column], amounts)) return before[column];
    return amounts === job.allocated ? new Map(amounts) : amounts;
  };
  const allocated = keep('allocated', job.allocated);
  const unmet = job.phase === 'Completed' || job.minimumOutOfReach ? NOTHING : job.unmet;
  const held = job.admitted && !job.excludedBy ? keep('held', unmet) : NOTHING;
  const wants = job.contends && unmet.size + job.requested.size > 0;
  const beyond = minResources.size > 0 ? excess(allocated, minResources) : NOTHING;
  return {
    accounts,
    allocated,
    held,
    stuck: job.stuck || job.outOfModels ? held : NOTHING,
    outOfModels: job.outOfModels ? held : NOTHING,
    owed: job.active > 0 && !job.outOfModels ? held : NOTHING,
    elastic:
      beyond.size > 0
        ? keep('elastic', new Map([...beyond].filter(([each]) => minResources.has(each))))
        : NOTHING,
    demand: keep('demand', wants ? demandOf(job, allocated, unmet) : allocated),
    reserved: job.reservation ? keep('reserved', reservedFor(job, held)) : NOTHING,
  };
}

/** Whether this change of one job's usage leaves other jobs more quota, or a larger share. */
export function freesQuota(before: Usage, after: Usage): boolean {
  if (before.accounts.some((account) => !after.accounts.includes(account))) return true;
  const falls = (column: Column, plus?: Column): boolean => {
    const of = (usage: Usage, resource: string): number =>
      (usage[column].get(resource) ?? 0) + ((plus && usage[plus].get(resource)) ?? 0);
    for (const resource of before[column].keys()) if (of(after, resource) < of(before, resource)) return true;
    return false;
  };
  const begins = (column: Column): boolean => after[column].size > 0 && before[column].size === 0;
  if (begins('stuck') || begins('outOfModels')) return true;
  // A limit on the supply binds only while a job that has started is owed some of it.
  for (const resource of before.owed.keys()) if (!after.owed.has(resource)) return true;
  return falls('allocated') || falls('demand') || falls('held', 'allocated') || falls('owed', 'allocated');
}
