/** Members that plugins of release 0.1.0 can see and that the core no longer uses, in terms of what replaced them. */
import type { Accounts, Usage } from '../model/account.ts';
import type { Total } from '../model/amounts.ts';
import { Cluster } from '../model/cluster.ts';
import { Job } from '../model/job.ts';
import { NodeInfo, type ReservedRoom } from '../model/node.ts';
import { isNominated } from '../model/reservation.ts';
import type { Topic, Wait } from '../model/wait.ts';
import type { Wakeups } from '../model/wakeups.ts';
import { Session } from './session.ts';
import { Transaction } from './transaction.ts';

declare module '../model/cluster.ts' {
  interface Cluster {
    readonly books: Accounts;
    readonly parking: Wakeups;
    readonly claims: Set<ReservedRoom>;
    readonly nominees: Map<Job, Total>;
    addClaim(claim: ReservedRoom): void;
    removeClaim(claim: ReservedRoom): void;
    dropVacancies(job: Job): void;
  }
}
declare module '../model/job.ts' {
  interface Job {
    readonly entry: Usage | undefined;
    readonly vacancies: { claims: ReservedRoom[]; until: number } | undefined;
  }
}
declare module '../model/node.ts' {
  interface NodeInfo {
    readonly claims: Set<ReservedRoom>;
  }
}
declare module './session.ts' {
  interface Session {
    readonly interests: Map<Job, Topic[]>;
    readonly revived: Map<Job, Wait>;
    released(holder: Job): void;
  }
}
declare module './transaction.ts' {
  interface Transaction {
    dropNominations(job: Job): void;
  }
}

function alias<T>(
  { prototype }: { prototype: T },
  members: { [Key in keyof T]?: (self: T) => T[Key] },
): void {
  for (const [name, read] of Object.entries(members) as [string, (self: T) => unknown][])
    Object.defineProperty(prototype, name, {
      get() {
        return read(this);
      },
    });
}

class Interests extends Map<Job, Topic[]> {
  session: Session | undefined;

  override set(job: Job, topics: Topic[]): this {
    this.session?.retryOn(job, topics);
    return super.set(job, topics);
  }
}

const interests = (session: Session): Interests => Object.assign(new Interests(), { session });
const revived = (): Map<Job, Wait> => new Map();

alias(Cluster, {
  books: (cluster) => cluster.accounts,
  parking: (cluster) => cluster.wakeups,
  claims: (cluster) => cluster.reserved,
  nominees: ({ reserving }) =>
    new Map([...reserving].filter(isNominated).map((job) => [job, job.reservedCharge!])),
  addClaim: (cluster) => (claim) => cluster.countReserved(claim, 1),
  removeClaim: (cluster) => (claim) => cluster.countReserved(claim, -1),
  dropVacancies: (cluster) => (job) => job.reservation?.vacant && cluster.release(job),
});
alias(Job, {
  entry: (job) => job.usage,
  vacancies: ({ reservation }) =>
    reservation?.vacant && { claims: [...reservation.vacant], until: reservation.until },
});
alias(NodeInfo, { claims: (node) => node.reserved });
alias(Session, {
  interests: (session) => session.memo(interests),
  revived: (session) => session.memo(revived),
  released: () => () => {},
});
alias(Transaction, {
  dropNominations: (transaction) => (job) => isNominated(job) && transaction.reserve(job, undefined),
});
