/** Totals over groups of jobs: the cluster, each queue, and whatever a plugin groups jobs by. */
import { type Amounts, excess, NOTHING, sameAmounts, Total } from './amounts.ts';
import type { Job } from './job.ts';

const COLUMNS = ['allocated', 'held', 'stuck', 'elastic', 'demand'] as const;
type Column = (typeof COLUMNS)[number];

/** What one job adds to its accounts. */
export type Entry = Record<Column, Amounts> & { accounts: readonly Account[] };

/** Names the account that a job belongs to, if any. It must depend on the job's PodGroup alone. */
export type Grouping = (job: Job) => string | undefined;

export class Account {
  readonly #books: Books;
  readonly #totals = Object.fromEntries(COLUMNS.map((column) => [column, new Total()])) as Record<
    Column,
    Total
  >;
  readonly #holders = new Set<Job>();
  #jobs = 0;

  /** The name is for messages, as in `queue "a"`. */
  constructor(
    readonly name: string,
    books: Books,
  ) {
    this.#books = books;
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

  /** The part of `allocated` beyond the `minResources` of jobs that state them. */
  get elastic(): Total {
    return this.#read('elastic');
  }

  /** What its jobs would use if all could start, Pending ones included. */
  get demand(): Total {
    return this.#read('demand');
  }

  /** The jobs behind `held`. */
  get holders(): ReadonlySet<Job> {
    this.#books.settle();
    return this.#holders;
  }

  get jobs(): number {
    this.#books.settle();
    return this.#jobs;
  }

  /** For `Books` alone: replaces what a job adds. */
  post(job: Job, before: Entry | undefined, after: Entry | undefined): void {
    this.#jobs += (after ? 1 : 0) - (before ? 1 : 0);
    for (const column of COLUMNS) {
      const old = before?.[column] ?? NOTHING;
      const current = after?.[column] ?? NOTHING;
      if (old !== current) this.#totals[column].add(old, -1).add(current);
    }
    if (after?.held.size) this.#holders.add(job);
    else this.#holders.delete(job);
  }

  #read(column: Column): Total {
    this.#books.settle();
    return this.#totals[column];
  }
}

/** Keeps the accounts. A changed job is posted only when a total is next read, so a gang is posted once. */
export class Books {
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
    const before = job.entry;
    const moved = this.#moved.delete(job) || !before;
    const after = entryOf(job, moved ? this.#accountsOf(job) : before.accounts);
    job.entry = after;
    if (!moved) {
      for (const account of after.accounts) account.post(job, before, after);
      return;
    }
    for (const account of after.accounts)
      account.post(job, before?.accounts.includes(account) ? before : undefined, after);
    for (const account of before?.accounts ?? []) {
      if (after.accounts.includes(account)) continue;
      account.post(job, before, undefined);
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

function entryOf(job: Job, accounts: readonly Account[]): Entry {
  const { entry: before, minResources, wait } = job;
  /** A copy, or the last one if it is still right: `post` skips a column that is the same object. */
  const keep = (column: Column, amounts: Amounts): Amounts => {
    if (amounts.size === 0) return NOTHING;
    if (before && sameAmounts(before[column], amounts)) return before[column];
    return amounts instanceof Total ? new Map(amounts) : amounts;
  };
  const allocated = keep('allocated', job.allocated);
  const unmet = job.phase === 'Completed' ? NOTHING : excess(minResources, allocated);
  const held = job.admitted ? keep('held', unmet) : NOTHING;
  let demand = allocated;
  if (!wait?.hopeless && unmet.size + job.requested.size > 0) {
    demand = keep('demand', new Total().add(allocated).add(unmet).add(excess(job.requested, unmet)));
  }
  const beyond = minResources.size > 0 ? excess(allocated, minResources) : NOTHING;
  const elastic = new Map([...beyond].filter(([resource]) => minResources.has(resource)));
  return {
    accounts,
    allocated,
    held,
    stuck: wait?.unplaceable ? held : NOTHING,
    elastic: keep('elastic', elastic),
    demand,
  };
}
