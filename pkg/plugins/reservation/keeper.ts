/** Grants, restores and ends the reservations of starving jobs. A job's notes are the truth, and the model follows them. */
import TinyQueue from 'tinyqueue';
import { formatDuration, formatTime } from '../../api/time.ts';
import { barred } from '../../framework/gates.ts';
import { BACK_TO_PENDING } from '../../framework/phases.ts';
import { placeGroup } from '../../framework/place-group.ts';
import { type Placements, placementsOf, WASTE_LIMIT } from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import { FailedTwins } from '../../framework/twins.ts';
import { type Amounts, atLeast, describeAmounts, excess, NOTHING, sameAmounts } from '../../model/amounts.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import { unitsOf } from '../../model/minimum.ts';
import { isNominated, isStarving, type Reservation } from '../../model/reservation.ts';
import { chargeOf, type Task } from '../../model/task.ts';
import { listNodes, type Wait } from '../../model/wait.ts';
import { surroundingsOf } from '../../placement/neighbours.ts';
import { refusalFor } from '../../quota/refusal.ts';
import { loanOf } from './loan.ts';
import { awaitedTasks, hasItsMinimum, hasItsShare, inLine, isCrowdedOut, waitingSince } from './need.ts';
import { raiseShield, readNotes, storedRoom, storeRoom, writeNotes } from './notes.ts';
import { outlookOf, repelledUntil, roomOutlook, unmetOnceLeft } from './outlook.ts';
import { drainedRoom, Laggards } from './room.ts';

/** For one reservation in one review. Each move looks at every node. */
const MAX_MOVES = 4;
const NO_ROOM: Placements = new Map();

export interface Settings {
  readonly starvation: number;
  readonly duration: number;
  readonly coolDown: number;
  readonly shield: number;
  readonly most: number;
  readonly lending: number;
}

/** It differs after anything that a session can do to nodes or to quota. */
const stateOf = ({ cluster, outcome }: Session): string =>
  `${outcome.binds.length} ${outcome.evictions.length} ${cluster.accounts.all.version} ${cluster.reserving.size}`;

export class Keeper {
  readonly holders = new Set<Job>();
  readonly #settings: Settings;
  #restored = false;
  /** For each holder, the state of the cluster in which its room was last checked. */
  readonly #checked = new WeakMap<Job, string>();
  readonly #laggards = new Laggards();
  #changes = 0;
  /** The state of the cluster after the review with which the session opened. */
  #opened = '';

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** When the job may get a reservation. */
  dueAt(session: Session, job: Job): number {
    const due = waitingSince(session, job) + this.#settings.starvation;
    return Math.max(due, readNotes(job).notBefore ?? -Infinity);
  }

  open(session: Session): void {
    if (!this.#restored) {
      for (const job of session.cluster.jobs.values())
        if (readNotes(job).since !== undefined) this.holders.add(job);
      // All get their room back before any may move.
      this.#reviewAll(session);
      this.#restored = true;
    }
    this.#reviewAll(session);
    this.#opened = stateOf(session);
  }

  close(session: Session): void {
    if (stateOf(session) !== this.#opened) this.#reviewAll(session);
    for (const job of session.cluster.changed)
      if (job.group && job.ready && readNotes(job).expired && hasItsMinimum(session, job))
        writeNotes(session, job, {});
    this.#grantAll(session);
  }

  #reviewAll(session: Session): void {
    for (const job of [...this.holders].sort(bySeniority))
      session.guard(() => this.#review(session, job), job);
  }

  /** Reservations of lower priorities do not count against the limit. */
  #lowestBarred(): number {
    return (
      [...this.holders].map((job) => job.priority).sort((a, b) => b - a)[this.#settings.most - 1] ?? -Infinity
    );
  }

  #grantAll(session: Session): undefined {
    const { cluster, now } = session;
    let bar = this.#lowestBarred();
    const due: Job[] = [];
    const leaders = cluster.wakeups.leaders();
    for (const job of leaders) {
      if (job.priority <= bar || job.reservation || this.holders.has(job)) continue;
      const earliest = job.createdAt + this.#settings.starvation;
      const time = earliest > now ? earliest : this.dueAt(session, job);
      // One that is due later than its age implies, as after a cool-down, cannot stand for its cohort.
      const next = time > earliest && cluster.wakeups.setApart(job);
      if (next) leaders.push(next);
      if (time <= now) due.push(job);
      else if (isCrowdedOut(session, job)) session.wakeAt(time);
    }
    const candidates = new TinyQueue(due, inLine);
    const twins = new FailedTwins(session);
    const end = session.work + WASTE_LIMIT;
    for (let job = candidates.pop(); job && job.priority > bar; job = candidates.pop()) {
      // After a restart, a senior job keeps its place until it has been tried.
      if (!job.wait && session.isUntried(job)) return;
      if (session.work > end) return void session.wakeAt(now + 1);
      if (!job.wait || !isCrowdedOut(session, job)) continue;
      // Quota may not be what it lacks any more, which its next try will tell.
      if ((job.wait.overdrawn && session.isUntried(job)) || !session.isFirstTry('reserve', job)) continue;
      session.retryOn(job, ['room', 'quota']);
      if (twins.attempt(job, () => !!session.guard(() => this.#grant(session, job), job)))
        bar = this.#lowestBarred();
      const successor = cluster.wakeups.successorOf(job);
      if (successor && this.dueAt(session, successor) <= now) candidates.push(successor);
    }
  }

  /**
   * While its queue has its share, a job that lacks quota would only keep the reservation from others. But juniors
   * may refill that share for ever. So unless the share itself refuses it, it is put off for one term only.
   */
  #isPutOff(session: Session, job: Job): boolean {
    const { misfit, overdrawn } = job.wait!;
    if (!job.admitted || (misfit && !overdrawn) || !hasItsShare(session, job)) return false;
    const isShare = overdrawn?.some((each) => each.isShare);
    const until = isShare ? Infinity : this.dueAt(session, job) + this.#settings.duration;
    if (session.now >= until) return false;
    session.retryOn(job, [], until);
    const premise = `share of ${job.queue!.name} in ${[...job.requested.keys()]}`;
    session.retryUnless(job, premise, (later) => !!job.queue && hasItsShare(later, job));
    return true;
  }

  #grant(session: Session, job: Job): boolean {
    if (this.#isPutOff(session, job)) return false;
    const room = this.#plan(session, job);
    if (!room) return false;
    this.holders.add(job);
    this.#changes++;
    writeNotes(session, job, { since: session.now, expired: readNotes(job).expired });
    this.#keep(session, job, hasItsShare(session, job) ? NO_ROOM : room);
    const waited = `it has waited ${formatDuration(this.#settings.starvation)} or more`;
    session.report(job, 'Reserved', `${waited}, so ${describe(job)}`);
    // Those of younger jobs may be in the way.
    this.#reviewAll(session);
    return true;
  }

  /** Where the job would go once running jobs have ended. Empty if it has no pods yet. `moving` choose anew. */
  #plan(session: Session, job: Job, moving: readonly Task[] = []): Placements | undefined {
    const trial = session.begin();
    trial.update(job, { reservation: { cause: 'starvation', until: Infinity } });
    const tasks = awaitedTasks(session, job);
    const stored = storedRoom(session, job, tasks);
    if (stored) trial.reserve(job, job.reservation, stored);
    for (const task of moving) trial.nominate(task, undefined);
    // Once granted, it rests on limits alone: other votes change without notice.
    const isGranted = this.holders.has(job);
    const refuses = (charge: Amounts): Wait | undefined => {
      if (!isGranted) return session.refusesCharge(job, charge);
      const lacks = session.ledger.lacks(session.limits(job) ?? [], job, charge, 'drained');
      return lacks.length > 0 ? refusalFor(lacks, job, 'drained') : undefined;
    };
    const drained = { ...drainedRoom(session, trial, job), refuses };
    const place = (members?: readonly Task[]) => placeGroup(session, trial, job, { room: drained, members });
    // Further members need not start together, so as many as fit have room.
    const placeMembers = (): Wait | undefined => {
      const wait = place(tasks);
      return wait && unitsOf(job, tasks).findIndex((unit) => place(unit)) === 0 ? wait : undefined;
    };
    const wait =
      barred(job) ??
      (job.admitted || isGranted ? undefined : session.refusesAdmission(job)) ??
      session.at('drained', () =>
        tasks.length === 0 ? refuses(unmetOnceLeft(session, job)) : job.ready ? placeMembers() : place(),
      );
    const room = placementsOf(trial.placed);
    trial.rollback();
    return wait ? undefined : room;
  }

  #review(session: Session, job: Job): undefined {
    const { cluster, now } = session;
    const { since } = readNotes(job);
    const { shield } = this.#settings;
    const isServed = hasItsMinimum(session, job);
    if (job.group && isServed && shield > 0 && session.actions.includes('reclaim'))
      raiseShield(session, job, shield);
    if (since === undefined || isServed || job.phase === 'Completed') return this.#end(session, job);
    if (now >= this.#untilOf(job)) return this.#end(session, job, 'it did not start in time', true);
    session.wakeAt(this.#untilOf(job));
    if (isNominated(job)) return;
    const lacksPods = job.awaitsPods || (job.active > 0 && job.lacks('present') > 0);
    if (lacksPods) return this.#end(session, job, 'it has too few pods', true);
    if (!job.feasible) return this.#end(session, job, 'it would not fit even on an empty cluster');

    const pending = job.pendingTasks();
    const nominated = pending.filter((task) => task.nomination);
    const keepsRoom = !hasItsShare(session, job);
    // A shape changes when a claim that the pod shares is allocated.
    const shapes = [...new Set(nominated.map(({ shape }) => shape.key))];
    const others = `${job.upsets} ${surroundingsOf(pending, cluster)}`;
    const members = job.ready && [nominated.length, awaitedTasks(session, job).length];
    const state = `${cluster.wakeups.epoch} ${this.#changes} ${job.lacks('present')} ${members} ${job.started} ${keepsRoom} ${shapes} ${others}`;
    const drains = (): boolean => roomOutlook(session, job).drains && repelledUntil(session, job) < Infinity;
    const isWhole = job.lacks('present') > 0 || !keepsRoom || (job.isCompletedBy(nominated) && drains());
    const isKnown = isStarving(job) && isWhole && this.#checked.get(job) === state;
    const room = isKnown
      ? new Map(nominated.map((task) => [task, task.nomination!]))
      : this.#plan(session, job);
    this.#checked.set(job, state);
    if (!room)
      return this.#end(
        session,
        job,
        'it would not fit beside older reservations or pods that stay, even if running work drained',
      );
    this.#keep(session, job, keepsRoom ? room : NO_ROOM);
    // Until all have their room back, that of a younger job would look free.
    if (this.#restored) this.#move(session, job);
  }

  /** Gives up the node that should drain last, for as long as another would drain sooner. */
  #move(session: Session, job: Job): undefined {
    for (let moves = 0; moves < MAX_MOVES; moves++) {
      const tasks = this.#laggards.of(session, job);
      const room = tasks && this.#plan(session, job, tasks);
      if (!room || !this.#laggards.gains(session, job, tasks, room)) return;
      this.#keep(session, job, room);
      this.#laggards.moved(job);
    }
  }

  #untilOf(job: Job): number {
    const { since = -Infinity, expired = 0 } = readNotes(job);
    return since + this.#settings.duration * 2 ** expired;
  }

  #keep(session: Session, job: Job, room: Placements): void {
    const transaction = session.begin();
    const before = isStarving(job) ? job.reservation : undefined;
    const until = this.#untilOf(job);
    transaction.reserve(job, before ?? { cause: 'starvation', until }, room);
    const quota = atLeast(unmetOnceLeft(session, job), chargeOf(awaitedTasks(session, job)));
    const { freeAt, returning } = outlookOf(session, job, quota);
    const loan = loanOf(job, session.cluster.nodes, readNotes(job).since!, this.#settings.lending);
    const after = {
      cause: 'starvation',
      until,
      quota,
      freeAt,
      returning,
      loan,
      beyondGang: job.ready,
    } as const;
    if (!before || !isSame(before, after)) transaction.update(job, { reservation: after });
    transaction.commit();
    const hasMoved = storeRoom(session, job, room);
    // The room or the quota of younger jobs may now be in its way.
    if (!before || hasMoved || excess(quota, before.quota ?? quota).size > 0) this.#changes++;
  }

  /** One that failed also gives back the admission, which the job may have had beyond quota. */
  #end(session: Session, job: Job, failure?: string, expires = false): undefined {
    this.holders.delete(job);
    this.#changes++;
    if (isStarving(job)) session.cluster.release(job);
    if (!job.group) return;
    const { expired = 0 } = readNotes(job);
    const notBefore = expires ? session.now + this.#settings.coolDown * 2 ** expired : undefined;
    writeNotes(session, job, failure ? { expired: expired + Number(expires), notBefore } : {});
    if (!failure) return;
    const next = notBefore ? `; it can get another at ${formatTime(notBefore)}` : '';
    session.report(job, 'ReservationEnded', `its reservation has ended: ${failure}${next}`);
    const transaction = session.begin();
    if (job.idle && !isNominated(job)) transaction.record(job, BACK_TO_PENDING);
    transaction.commit();
  }
}

function isSame(
  a: Reservation,
  b: Reservation & Required<Pick<Reservation, 'quota' | 'returning'>>,
): boolean {
  if (a.until !== b.until || a.freeAt !== b.freeAt || a.loan?.until !== b.loan?.until) return false;
  if (a.beyondGang !== b.beyondGang || !a.quota || !sameAmounts(a.quota, b.quota)) return false;
  const { returning = new Map() } = a;
  return (
    returning.size === b.returning.size &&
    [...b.returning].every(([account, amounts]) => sameAmounts(returning.get(account) ?? NOTHING, amounts))
  );
}

export function describe(job: Job): string {
  const nodes = job.pendingTasks().flatMap((task) => task.nomination?.node ?? []);
  const { quota, until } = job.reservation!;
  const where = nodes.length > 0 ? `on ${listNodes(nodes)}` : 'of its quota';
  return `${describeAmounts(quota!)} is reserved for it ${where}, until ${formatTime(until)}`;
}
