/** One job's hold on quota and room, and whom it lets pass. */
import { RUNNING_ESTIMATE } from '../../api/names.ts';
import type { Placements } from '../../framework/clearing.ts';
import { chargeOf } from '../../framework/gang.ts';
import type { Hold } from '../../framework/hooks.ts';
import type { Session } from '../../framework/session.ts';
import type { Account } from '../../model/account.ts';
import type { Amounts } from '../../model/amounts.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import type { Claim } from '../../model/node.ts';
import { annotatedDuration } from '../annotations.ts';
import { type Outlook, outlookOf, runTime } from './room.ts';

/** The holds of one config, and the session that last ran. */
export interface Ledger {
  readonly holds: Map<Job, Reservation>;
  readonly session: Session;
  /** A job that is being planned as if it had a hold already. */
  readonly applicant: Job | undefined;
}

const runTimes = (): Map<Job, number> => new Map();

/** How long the job's pending pods say that they will run. */
function declaredRunTime(session: Session, job: Job): number {
  const known = session.memo(runTimes);
  if (!known.has(job)) {
    const time =
      job.count.pending > 0
        ? job.pendingTasks().reduce((most, task) => Math.max(most, runTime(session, task)), 0)
        : annotatedDuration(session, job, RUNNING_ESTIMATE);
    known.set(job, time ?? Infinity);
  }
  return known.get(job)!;
}

export class Reservation implements Hold {
  /** One for each pod that the gang needs, in task order. None until those pods exist. */
  claims: readonly Claim[] = [];
  charge: Amounts;
  readonly #ledger: Ledger;
  #outlook: { value: Outlook; position: number; checked: Session } | undefined;

  constructor(
    ledger: Ledger,
    readonly job: Job,
    readonly since: number,
    readonly until: number,
  ) {
    this.#ledger = ledger;
    this.charge = job.unmet;
  }

  /** Replaces the room that it holds. */
  claim(placements: Placements): void {
    const { cluster } = this.#ledger.session;
    for (const claim of this.claims) cluster.removeClaim(claim);
    if (this.claims.length > 0) cluster.parking.raise('room');
    this.claims = [...placements].map(([{ shape }, node]) => ({
      job: this.job,
      node,
      shape,
      ofPlugin: true,
      yieldsTo: (task) => this.#yieldsTo(task.job!),
    }));
    for (const claim of this.claims) cluster.addClaim(claim);
    if (placements.size > 0) this.charge = chargeOf(placements.keys());
    this.#outlook = undefined;
  }

  /** Quota that comes back with the room is not kept twice, so jobs on other hardware can use the rest. */
  keeps(account: Account, resource: string, other: Job): number {
    const wanted = this.charge.get(resource);
    if (!wanted || this.#yieldsTo(other)) return 0;
    return wanted - (this.outlook.returning.get(account)?.of(resource) ?? 0);
  }

  /** Computed at most once in a session, and only if one of its nodes has changed. */
  get outlook(): Outlook {
    const { session } = this.#ledger;
    const known = this.#outlook;
    if (known?.checked === session) return known.value;
    const current = known && this.claims.every(({ node }) => node.changedAt < known.position);
    const value = current ? known.value : outlookOf(session, this.claims);
    this.#outlook = { value, position: session.cluster.nodes.position, checked: session };
    return value;
  }

  #yieldsTo(other: Job): boolean {
    const { job } = this;
    const { session, holds, applicant } = this.#ledger;
    if (job.ready || other.priority > job.priority || session.cluster.nominees.has(other)) return true;
    if ((other === applicant || holds.has(other)) && bySeniority(other, job) < 0) return true;
    const time = declaredRunTime(session, other);
    return time < Infinity && session.now + time <= this.outlook.wholeAt;
  }
}
