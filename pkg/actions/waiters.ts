/** Requeues jobs for the sake of one that waits for their quota, only if that one would then start. */

import { twinKey } from '../framework/likeness.ts';
import { neededTasks, placeGroup } from '../framework/place-group.ts';
import type { Session } from '../framework/session.ts';
import type { Permit } from '../framework/votes.ts';
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import type { Shortage } from '../model/wait.ts';
import { admit } from './enqueue.ts';
import { mayFindRoom, NOBODY } from './eviction/headroom.ts';
import { Planner } from './eviction/planner.ts';
import { type Policy, policiesOf } from './eviction/policies.ts';
import { gangTurn } from './gang-turn.ts';
import { type Backoff, mayRequeue, Requeues, requeuedRecord, verdict } from './requeues.ts';

/** Asking about one holder, in units of work. */
const VOTE_COST = 20;

/** Whether one whose resource claims are still being made would start is known in a moment. */
export const isWaiter = (job: Job): boolean =>
  job.phase === 'Pending' &&
  !!job.wait?.shortages &&
  job.contends &&
  !(job.count.gated > 0 && job.lacks('present') > 0);

export class Waiters {
  /** The idle holders of each account, the least important first. */
  readonly #holders = new Map<Account, Job[]>();
  /** For each kind of waiter, one that could not be served. */
  readonly #failed = new Map<string | undefined, Job>();

  readonly #inLine: boolean;
  readonly #policies: readonly Policy[];

  /** `inLine` is for the pass of `allocate`: it serves only a waiter that can be bound at once. */
  constructor(
    readonly session: Session,
    readonly backoff: Backoff,
    { inLine }: { inLine: boolean },
  ) {
    this.#inLine = inLine;
    this.#policies = inLine ? [] : policiesOf(session);
  }

  /** A turn that asks for no other. */
  serve(waiter: Job): false {
    if (!this.#inLine || waiter.lacks('present') === 0)
      this.session.at('admission', () => this.#serve(waiter));
    return false;
  }

  #serve(waiter: Job): undefined {
    const { session } = this;
    const tasks = neededTasks(session, waiter);
    const key = twinKey(session, waiter);
    const twin = key && this.#failed.get(key);
    if (twin) return void session.cluster.wakeups.parkLike(waiter, twin);
    session.retryOn(waiter, ['room', 'quota']);
    const policies = this.#policies.filter((policy) => policy.hasVictims(session, waiter));
    const preys = [NOBODY, ...policies.map((policy) => policy.preyOf(session, waiter))];
    const mayFit = tasks.length === 0 || preys.some((prey) => mayFindRoom(session, waiter, prey));
    const holders = mayFit && this.#choose(waiter);
    if (!holders) return void this.#failed.set(key, waiter);

    const requeues = new Requeues(session, this.backoff);
    for (const [holder, vote] of holders) session.attempt(holder, () => !!requeues.add(holder, vote, waiter));
    if ([...holders.keys()].some((holder) => holder.admitted)) return;
    admit(session, requeues.transaction, waiter).commit();
    this.#failed.clear();
    this.#holders.clear();
    // It starts now, or the next session could give the quota to a job that cannot use it.
    if (tasks.length > 0 && session.actions.includes('allocate'))
      session.at('placement', () => gangTurn(session, waiter));
    if (tasks.length > 0 && !waiter.ready)
      this.#planning((planner) => planner.evictFor(waiter, this.#policies));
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
    const next = (shortage: Shortage | undefined): boolean => {
      if (!shortage) return false;
      const before = chosen.size;
      for (const holder of this.#holdersOf(shortage.account, [...chosen.keys()])) {
        if (isMet(shortage)) break;
        if (!holder.idle || !holder.usage!.held.has(shortage.resource)) continue;
        if (this.#inLine && session.isUntried(holder) && session.compareJobs(holder, waiter) < 0) continue;
        session.spend(VOTE_COST);
        const vote = session.guard(() => verdict(session, holder, waiter), holder);
        if (vote?.verdict === 'permit') release(holder, vote);
        else session.retryOn(waiter, [], vote?.verdict === 'abstain' ? vote.until : vote?.wait.retryAt);
        if (vote?.verdict !== 'permit' && !this.#inLine && session.isUntried(holder))
          session.postpone(waiter);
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
    const trial = admit(session, session.begin(), waiter);
    const wait = session.at('placement', () => placeGroup(session, trial, waiter));
    session.retryOn(waiter, wait?.retryOn, wait?.retryAt);
    const starts = !wait || !!this.#planning((planner) => planner.planFor(waiter, this.#policies));
    trial.rollback();
    return starts;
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
      idle.push(...released.filter((job) => job.usage?.accounts.includes(account)));
      this.#holders.set(account, idle.sort(session.compareJobs).reverse());
    }
    return this.#holders.get(account)!;
  }
}
