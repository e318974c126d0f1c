/** Requeues jobs for the sake of one that waits for their quota, only if that one would then start. */
import { placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import { FailedTwins } from '../framework/twins.ts';
import type { Permit } from '../framework/votes.ts';
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import { unitsOf } from '../model/minimum.ts';
import type { Shortage, Wait } from '../model/wait.ts';
import { postsTo } from '../quota/ledger.ts';
import { admit } from './enqueue.ts';
import { mayFindRoom, NOBODY } from './eviction/headroom.ts';
import { Planner } from './eviction/planner.ts';
import type { Policy } from './eviction/policies.ts';
import { gangTurn } from './gang-turn.ts';
import { type Backoff, mayRequeue, Requeues, requeuedRecord, verdict } from './requeues.ts';

/** Asking about one holder, in units of work. */
const VOTE_COST = 20;

/** Whether one would start is known only once its resource claims have been made, or its stopping pods replaced. */
export const isWaiter = (job: Job): boolean =>
  job.phase === 'Pending' &&
  !!job.wait?.shortages &&
  job.contends &&
  !(job.count.leaving > 0 && job.lacks('present') > 0) &&
  !(job.count.gated > 0 && (job.lacks('present') > 0 || job.count.pending === 0));

/** More is missing than all of the account's jobs hold. */
const isBeyondHolds = ({ account, resource, missing }: Shortage): boolean =>
  missing() > account.held.of(resource);

export class Waiters {
  /** The waiters that depend on a holder which has yet to have its own turn. */
  readonly undecided = new Set<Job>();
  /** The idle holders of each account, the least important first. */
  readonly #holders = new Map<Account, Job[]>();
  readonly #twins: FailedTwins;

  /** `policies` are the ways in which a waiter may evict. Without any, it must fit as things stand. */
  constructor(
    readonly session: Session,
    readonly backoff: Backoff,
    readonly policies: readonly Policy[] = [],
  ) {
    this.#twins = new FailedTwins(session);
  }

  /** A turn that asks for no other. */
  serve(waiter: Job): false {
    const { session } = this;
    session.retryOn(waiter, ['quota']);
    if (!waiter.wait?.shortages?.some(isBeyondHolds))
      this.#twins.attempt(waiter, () => session.at('admission', () => this.#serve(waiter)));
    return false;
  }

  #serve(waiter: Job): boolean {
    const { session } = this;
    const hasPods = waiter.lacks('present') === 0 && !waiter.ready;
    session.retryOn(waiter, ['room']);
    const policies = this.policies.filter((policy) => policy.hasVictims(session, waiter));
    const preys = [NOBODY, ...policies.map((policy) => policy.preyOf(session, waiter))];
    const mayFit = !hasPods || preys.some((prey) => mayFindRoom(session, waiter, prey));
    const isInVain = (): boolean => {
      // Idle holders take no room, and count in the shares whether they are admitted or not.
      const wait = hasPods && policies.length === 0 ? this.#tryOut(waiter, (found) => found) : undefined;
      return !!(wait?.misfit || wait?.overdrawn);
    };
    const holders = mayFit && !isInVain() && this.#choose(waiter);
    if (!holders) return false;

    const requeues = new Requeues(session, this.backoff);
    for (const [holder, vote] of holders) session.attempt(holder, () => !!requeues.add(holder, vote, waiter));
    if ([...holders.keys()].some((holder) => holder.admitted)) return false;
    admit(session, requeues.transaction, waiter).commit();
    this.#holders.clear();
    // It starts now, or the next session could give the quota to a job that cannot use it.
    if (hasPods && session.actions.includes('allocate'))
      session.at('placement', () => gangTurn(session, waiter));
    if (hasPods && !waiter.ready) this.#planning((planner) => planner.evictFor(waiter, this.policies));
    return true;
  }

  /** The fewest holders that plugins vote out and that let the waiter start. */
  #choose(waiter: Job): Map<Job, Permit> | undefined {
    const { session } = this;
    const trial = session.begin();
    const chosen = new Map<Job, Permit>();
    const records = new Map<Job, Job['record']>();
    const release = (holder: Job, vote: Permit): void => {
      records.set(holder, holder.record);
      chosen.set(holder, vote);
      trial.record(holder, requeuedRecord(session, holder, vote, this.backoff));
    };
    const isMet = (shortage: Shortage): boolean =>
      shortage.missing() <= session.ledger.lent(waiter, shortage);
    // A senior holder has its own turn first, since it may fit by now.
    const isAhead = (holder: Job): boolean =>
      session.isUntried(holder) && session.compareJobs(holder, waiter) < 0;
    const next = (shortage: Shortage | undefined): boolean => {
      if (!shortage) return false;
      const before = chosen.size;
      const holders = this.#holdersOf(shortage.account, [...chosen.keys()]);
      // The hold of a stuck job counts for less, and a new process learns which are stuck by trying them.
      if (holders.some((holder) => !holder.wait && isAhead(holder))) {
        this.undecided.add(waiter);
        return false;
      }
      for (const holder of holders) {
        if (isMet(shortage)) break;
        if (!holder.idle || !holder.usage!.held.has(shortage.resource)) continue;
        session.spend(VOTE_COST);
        const vote = isAhead(holder)
          ? undefined
          : session.guard(() => verdict(session, holder, waiter), holder);
        if (vote?.verdict === 'permit') release(holder, vote);
        else {
          session.retryOn(waiter, [], vote?.verdict === 'abstain' ? vote.until : vote?.wait.retryAt);
          if (session.isUntried(holder)) this.undecided.add(waiter);
        }
      }
      return chosen.size > before && isMet(shortage);
    };
    let wait = session.refusesAdmission(waiter);
    while (next(wait?.shortages?.find((each) => !isMet(each)))) wait = session.refusesAdmission(waiter);
    const works = !wait && chosen.size > 0 && this.#wouldStart(waiter);
    for (const [holder, vote] of works && chosen.size > 1 ? [...chosen].reverse() : []) {
      trial.record(holder, records.get(holder)!);
      if (!session.refusesAdmission(waiter) && this.#wouldStart(waiter)) chosen.delete(holder);
      else release(holder, vote);
    }
    trial.rollback();
    return works ? chosen : undefined;
  }

  #wouldStart(waiter: Job): boolean {
    const { session } = this;
    if (waiter.lacks('present') > 0) {
      const { capacity, used } = session.pool(waiter.queue!) ?? session.cluster;
      return [...waiter.unmet].every(
        ([resource, amount]) => amount <= capacity.of(resource) - used.of(resource),
      );
    }
    const mayEvict = (): boolean => !!this.#planning((planner) => planner.planFor(waiter, this.policies));
    return this.#tryOut(waiter, (wait) => !wait || mayEvict());
  }

  /** Admits and places the waiter in a trial, which lasts while `judge` runs. */
  #tryOut<T>(waiter: Job, judge: (wait: Wait | undefined) => T): T {
    const { session } = this;
    const trial = admit(session, session.begin(), waiter);
    // Successes can make up a job's whole minimum. It then starts with its next member.
    const members = waiter.ready ? unitsOf(waiter, session.pendingInOrder(waiter))[0] : undefined;
    const wait = session.at('placement', () => placeGroup(session, trial, waiter, { members }));
    session.retryOn(waiter, wait?.retryOn, wait?.retryAt);
    const result = judge(wait);
    trial.rollback();
    return result;
  }

  #planning<T>(work: (planner: Planner) => T): T {
    const planner = new Planner(this.session);
    try {
      return this.session.at('eviction', () => work(planner));
    } finally {
      planner.close();
    }
  }

  /** The list outlasts the trial, so it has those too that are `released` in it. */
  #holdersOf(account: Account, released: readonly Job[]): Job[] {
    const { session } = this;
    if (!this.#holders.has(account)) {
      const idle = [...account.holders].filter((job) => job.idle && mayRequeue(session, job));
      idle.push(...released.filter((job) => postsTo(job, account)));
      this.#holders.set(account, idle.sort(session.compareJobs).reverse());
    }
    return this.#holders.get(account)!;
  }
}
