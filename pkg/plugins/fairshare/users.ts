/** One session's view of the users of each queue. Each part is computed when it is first needed. */
import type { Session } from '../../framework/session.ts';
import type { Account, Grouping } from '../../model/account.ts';
import { type Amounts, dominantShare, NOTHING, Total } from '../../model/amounts.ts';
import { withoutModels } from '../../model/flavors.ts';
import type { Job } from '../../model/job.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { reachOf } from '../../quota/scope.ts';
import { fillDominant } from '../../quota/water-fill.ts';
import { asShare, pastShare } from '../past.ts';

const ROUNDING = 1e-9;
const ACCOUNT_NAME = /^user "(.*?)" of queue "(.*)"$/s;
export const accountName = (user: string, queue: string): string => `user "${user}" of queue "${queue}"`;

export interface Settings {
  readonly grouping: Grouping;
  readonly jobsPerPass: number;
  readonly minJobsPerUser: number;
  /** 0 if the past does not count. */
  readonly halfLife: number;
  /** The one resource that counts in a queue, if not all do. */
  resourceOf?(queue: QueueInfo): string;
}

/** Shares are dominant shares of the queue's cap or, where it has none, of the cluster. */
export interface UserShare {
  readonly queue: string;
  readonly user: string;
  readonly account: Account;
  /** What it has running or admitted. */
  readonly share: number;
  /** What water-filling gives it. */
  readonly grant: number;
  /** The jobs that a pass examines for it. */
  readonly budget: number;
  /** Its share, averaged with the half-life. Undefined if the past does not count. */
  readonly past?: number;
}

const lowerTo = (amounts: Amounts, limit: Amounts): Amounts =>
  new Map([...amounts].map(([name, amount]) => [name, Math.min(amount, limit.get(name) ?? Infinity)]));

export class Users {
  readonly #session: Session;
  readonly #settings: Settings;
  readonly #accounts: ReadonlyMap<string, Account>;
  readonly #wholes = new Map<QueueInfo, Amounts>();
  readonly #shares = new Map<QueueInfo, Map<Account, UserShare>>();
  readonly #past = new Map<Account, number>();
  #byQueue: Map<string, [user: string, Account][]> | undefined;

  constructor(session: Session, settings: Settings) {
    this.#session = session;
    this.#settings = settings;
    this.#accounts = session.cluster.accounts.by(settings.grouping);
  }

  accountOf(job: Job): Account {
    return this.#accounts.get(this.#settings.grouping(job)!)!;
  }

  /** As it was when first asked for in this session. */
  of(job: Job): UserShare {
    return this.in(job.queue!).get(this.accountOf(job))!;
  }

  in(queue: QueueInfo): ReadonlyMap<Account, UserShare> {
    return this.#shares.get(queue) ?? this.#shares.set(queue, this.#divide(queue)).get(queue)!;
  }

  /** What the job's user has now. While pods are placed, that is what runs: a hold is what they are about to use. */
  has(job: Job): number {
    const account = this.accountOf(job);
    const placing = this.#session.stage === 'placement';
    return this.#share(job.queue!, account, placing ? NOTHING : account.held);
  }

  /** For how many seconds the job's user has had all of the queue, in effect. Older use counts for less. */
  past(job: Job): number {
    return this.#pastOf(this.accountOf(job), job.queue!);
  }

  #pastOf(account: Account, queue: QueueInfo): number {
    const { halfLife } = this.#settings;
    if (halfLife === 0) return 0;
    if (!this.#past.has(account)) {
      const { cluster, now } = this.#session;
      const seconds = cluster.past
        .decayed(halfLife, now)
        .of(queue.name, ACCOUNT_NAME.exec(account.name)![1]!, now);
      this.#past.set(account, pastShare(this.#counted(queue, seconds), this.#whole(queue)));
    }
    return this.#past.get(account)!;
  }

  hasGrant(job: Job): boolean {
    const has = this.has(job);
    return has > 0 && has > this.of(job).grant - ROUNDING;
  }

  /** Its user would stay within the grant if this Pending job were admitted. */
  isWithinGrant(job: Job): boolean {
    const { account, grant } = this.of(job);
    return this.#share(job.queue!, account, new Total().add(account.held).add(job.unmet)) < grant + ROUNDING;
  }

  #share(queue: QueueInfo, { allocated }: Account, more: Amounts): number {
    const whole = this.#whole(queue);
    let share = dominantShare(this.#counted(queue, allocated), whole);
    for (const [resource, amount] of this.#counted(queue, more)) {
      const offered = resource !== 'pods' && whole.get(resource);
      if (offered) share = Math.max(share, (allocated.of(resource) + amount) / offered);
    }
    return share;
  }

  #counted(queue: QueueInfo, amounts: Amounts): Amounts {
    const only = this.#settings.resourceOf?.(queue);
    return only
      ? new Map([...amounts].filter(([resource]) => resource === only))
      : withoutModels(this.#session.cluster.supply.flavors, amounts);
  }

  #whole(queue: QueueInfo): Amounts {
    if (!this.#wholes.has(queue)) this.#wholes.set(queue, reachOf(this.#session, queue));
    return this.#wholes.get(queue)!;
  }

  /** What other queues and other schedulers leave it. */
  #available(queue: QueueInfo): Amounts {
    const session = this.#session;
    const { capacity, used } = session.pool(queue) ?? session.cluster;
    const whole = this.#whole(queue);
    const left = (name: string): number =>
      Math.max(0, capacity.of(name) - used.of(name)) + queue.account.allocated.of(name);
    const deserved = session.tiers.all('queueShare').map((hook) => hook(queue, session) ?? NOTHING);
    return [whole, ...deserved].reduce(lowerTo, new Map([...whole.keys()].map((name) => [name, left(name)])));
  }

  #divide(queue: QueueInfo): Map<Account, UserShare> {
    if (!this.#byQueue) {
      this.#byQueue = new Map();
      for (const account of this.#accounts.values()) {
        const [, user = '', name = ''] = ACCOUNT_NAME.exec(account.name)!;
        (this.#byQueue.get(name) ?? this.#byQueue.set(name, []).get(name)!).push([user, account]);
      }
    }
    const users = this.#byQueue.get(queue.name) ?? [];
    const demands = users.map(([, account]) => this.#counted(queue, account.demand));
    const grants = fillDominant(this.#whole(queue), this.#available(queue), demands);
    const granted = grants.reduce((sum, grant) => sum + grant, 0);
    const { jobsPerPass, minJobsPerUser, halfLife } = this.#settings;
    return new Map(
      users.map(([user, account], index) => {
        const grant = grants[index]!;
        const part = granted > 0 ? grant / granted : 1 / users.length;
        const budget = Math.max(minJobsPerUser, Math.round(jobsPerPass * part));
        const share = this.#share(queue, account, account.held);
        const past = halfLife > 0 ? asShare(this.#pastOf(account, queue), halfLife) : undefined;
        return [account, { queue: queue.name, user, account, share, grant, budget, past }];
      }),
    );
  }
}
