/** Grants, restores and ends reservations. A session costs it only the jobs that were awake. */
import TinyQueue from 'tinyqueue';
import { formatDuration, formatTime } from '../../api/time.ts';
import { type Placements, planKey, WASTE_LIMIT } from '../../framework/clearing.ts';
import { chargeOf, neededTasks } from '../../framework/gang.ts';
import { promised } from '../../framework/promises.ts';
import type { Session } from '../../framework/session.ts';
import { type Amounts, describeAmounts } from '../../model/amounts.ts';
import { bySeniority, type Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import { SHARE_USED } from '../quota.ts';
import { type Ledger, Reservation } from './hold.ts';
import { readNotes, writeNotes } from './notes.ts';
import { planRoom } from './room.ts';
import { Shields } from './shields.ts';

/** A job for which no room could be planned is not tried again sooner, unless a node, queue or hold changes. */
const REPLAN_AFTER = 30_000;
const CANDIDATE_COST = 100;
const BACKOFF = 'RequeueBackoff';

export interface Settings {
  readonly starvation: number;
  readonly duration: number;
  readonly coolDown: number;
  readonly shield: number;
  readonly most: number;
}

/** It waits for room or quota that running work has. */
function isCrowdedOut({ wait, ready, group }: Job): boolean {
  if (!wait || !group || wait.misfit?.never) return false;
  const crowded = !wait.hopeless && (wait.shortages || wait.misfit || wait.reason === 'QueueFull');
  return !ready && (!!crowded || wait.reason === BACKOFF);
}

export class Keeper implements Ledger {
  readonly holds = new Map<Job, Reservation>();
  readonly shields: Shields;
  session!: Session;
  applicant: Job | undefined;
  readonly #settings: Settings;
  readonly #timers = new TinyQueue<{ job: Job; due: number }>([], (a, b) => a.due - b.due);
  readonly #timed = new WeakMap<Job, number>();
  readonly #starving = new Set<Job>();
  readonly #failedAt = new Map<Job, number>();
  /** A grant may be possible that was not at the last look. */
  #hopeful = false;
  #epoch = '';

  constructor(settings: Settings) {
    this.#settings = settings;
    this.shields = new Shields(settings.shield);
  }

  /** When the job may get a reservation. */
  dueAt(job: Job): number {
    const waitingSince = job.record.brokenSince ?? job.createdAt;
    return Math.max(waitingSince + this.#settings.starvation, readNotes(job).notBefore ?? -Infinity);
  }

  open(session: Session): void {
    const first = !this.session;
    this.session = session;
    for (const job of first ? session.cluster.jobs.values() : []) {
      this.shields.restore(job, session.now);
      const { since } = readNotes(job);
      if (since !== undefined) this.#review(this.#hold(job, since), true);
    }
  }

  close(session: Session): void {
    const { cluster, now } = session;
    const epoch = `${cluster.nodes.layout} ${cluster.queues.version}`;
    const reshaped = epoch !== this.#epoch;
    this.#epoch = epoch;
    if (reshaped) this.#retryFailed();
    for (const hold of this.holds.values()) this.#review(hold, reshaped);
    for (const job of cluster.changed) {
      if (job.group && !job.ready) continue;
      this.#starving.delete(job);
      this.#failedAt.delete(job);
      if (job.group && readNotes(job).expired) writeNotes(session, job, {});
    }
    for (const job of session.jobs) this.#consider(job);
    while (this.#timers.length > 0 && this.#timers.peek()!.due <= now)
      this.#consider(this.#timers.pop()!.job);
    if (this.#hopeful) this.#grantAll();
    this.shields.review(session);
    session.wakeAt(this.#timers.peek()?.due ?? Infinity);
    for (const { until } of this.holds.values()) session.wakeAt(until);
  }

  #consider(job: Job): void {
    if (this.#starving.has(job) || this.holds.has(job) || !isCrowdedOut(job)) return;
    const { now } = this.session;
    const due = this.dueAt(job);
    if (due > now) {
      if (this.#timed.get(job) !== due) this.#timers.push({ job, due });
      this.#timed.set(job, due);
    } else if (now >= (this.#failedAt.get(job) ?? -Infinity) + REPLAN_AFTER) {
      this.#starving.add(job);
      this.#hopeful = true;
    }
  }

  #retryFailed(): void {
    for (const job of this.#failedAt.keys()) this.#starving.add(job);
    this.#failedAt.clear();
    this.#hopeful = true;
  }

  /** Holds of lower priorities do not count against the limit. */
  #grantAll(): void {
    const { session } = this;
    const lowestBarred = (): number =>
      [...this.holds.keys()].map((job) => job.priority).sort((a, b) => b - a)[this.#settings.most - 1] ??
      -Infinity;
    let bar = lowestBarred();
    const candidates = new TinyQueue(
      [...this.#starving].filter((job) => job.priority > bar && job.queue),
      bySeniority,
    );
    const failedKeys = new Set<string | undefined>();
    for (const end = session.work + WASTE_LIMIT; candidates.length > 0 && session.work < end; ) {
      const job = candidates.pop()!;
      session.spend(CANDIDATE_COST);
      if (job.priority <= bar) continue;
      this.#starving.delete(job);
      if (!isCrowdedOut(job) || !session.guard(() => this.#grant(job, failedKeys), job)) continue;
      bar = lowestBarred();
      if (!candidates.data.some((each) => each.priority > bar)) candidates.length = 0;
    }
    this.#hopeful = candidates.length > 0;
    if (this.#hopeful) session.wakeAt(session.now + 1);
  }

  #grant(job: Job, failedKeys: Set<string | undefined>): boolean {
    const { session } = this;
    const tasks = neededTasks(session, job);
    const key = tasks.length > 0 ? planKey(job, tasks) : undefined;
    const isNew = !(key && failedKeys.has(key));
    const free = isNew && this.#roomFor(job, tasks);
    const room = free || (isNew && this.#roomAheadOfJuniors(job, tasks));
    if (!room) {
      failedKeys.add(key);
      this.#failedAt.set(job, session.now);
      return false;
    }
    const hold = this.#hold(job, session.now);
    this.#settle(hold, room);
    if (!free) this.#displaceJuniors(hold);
    session.cluster.parking.wake(job);
    const waited = `it has waited ${formatDuration(this.#settings.starvation)} or more`;
    session.report(job, 'Reserved', `${waited}, so ${describeHold(hold)}`);
    return true;
  }

  /** Empty for a job that has no pods yet, and lacks quota. */
  #roomFor(job: Job, tasks: readonly Task[]): Placements | undefined {
    if (!withinCaps(this.session, job, tasks.length > 0 ? chargeOf(tasks) : job.unmet)) return undefined;
    return tasks.length > 0 ? this.#plan(tasks) : job.wait!.shortages && new Map();
  }

  /** Without this, the holds of younger jobs could follow each other for ever on the nodes that it needs. */
  #roomAheadOfJuniors(job: Job, tasks: readonly Task[]): Placements | undefined {
    if (![...this.holds.keys()].some((holder) => bySeniority(job, holder) < 0)) return undefined;
    this.applicant = job;
    try {
      return this.#roomFor(job, tasks);
    } finally {
      this.applicant = undefined;
    }
  }

  /** Holds that overlapped would keep room and quota idle twice over. */
  #displaceJuniors({ job, claims }: Reservation): void {
    const nodes = new Set(claims.map(({ node }) => node));
    for (const other of [...this.holds.keys()].sort(bySeniority)) {
      if (other.priority !== job.priority || bySeniority(job, other) >= 0) continue;
      const hold = this.holds.get(other)!;
      if (hold.claims.some(({ node }) => nodes.has(node)) || !withinCaps(this.session, other, hold.charge))
        this.#end(hold, 'an older job needs what it held');
    }
  }

  #hold(job: Job, since: number): Reservation {
    const until = since + this.#settings.duration * 2 ** readNotes(job).expired!;
    const hold = new Reservation(this, job, since, until);
    this.holds.set(job, hold);
    return hold;
  }

  #plan(tasks: readonly Task[]): Placements | undefined {
    const { session } = this;
    const room = tasks.some((task) => session.refusesTask(task)) ? undefined : planRoom(session, tasks);
    return room && new Map(tasks.map((task) => [task, room.get(task)!]));
  }

  #settle(hold: Reservation, room: Placements): void {
    hold.claim(room);
    const nodes = [...room.values()].map((node) => node.name);
    writeNotes(this.session, hold.job, { since: hold.since, nodes, expired: readNotes(hold.job).expired });
  }

  #review(hold: Reservation, reshaped: boolean): void {
    const { job } = hold;
    const served = !job.group || job.ready || job.phase === 'Completed';
    if (job.group && job.ready && this.session.actions.includes('reclaim'))
      this.shields.raise(this.session, job);
    if (served || readNotes(job).since === undefined) this.#end(hold);
    else if (this.session.now >= hold.until) this.#end(hold, 'it did not start in time', true);
    else if (job.wait?.hopeless && job.wait.reason !== BACKOFF) this.#end(hold, job.wait.message);
    // Room that is kept idle for a queue that has its share would be taken from the others.
    else if (job.wait?.reason === SHARE_USED) this.#settle(hold, new Map());
    else this.#findRoom(hold, reshaped);
  }

  /** Only if its pods are new or its nodes have changed. */
  #findRoom(hold: Reservation, reshaped: boolean): void {
    const { session } = this;
    const { job, claims } = hold;
    const tasks = reshaped || session.jobs.has(job) ? neededTasks(session, job) : [];
    const same = tasks.length === claims.length && tasks.every((task, i) => task.shape === claims[i]!.shape);
    if (tasks.length === 0 || (same && !reshaped)) return;
    const names = claims.length > 0 ? claims.map(({ node }) => node.name) : (readNotes(job).nodes ?? []);
    const kept = keepRoom(session, tasks, names);
    if (kept && same) return;
    const room = kept ?? this.#plan(tasks);
    if (room) this.#settle(hold, room);
    else this.#end(hold, 'it would not fit even if running work drained');
  }

  /** A hold that failed also gives back the admission, which it may have had beyond quota. */
  #end(hold: Reservation, failure?: string, expires = false): void {
    const { session } = this;
    const { job } = hold;
    hold.claim(new Map());
    this.holds.delete(job);
    this.#retryFailed();
    session.cluster.parking.raise('quota');
    if (!job.group) return;
    const { expired = 0 } = readNotes(job);
    const notBefore = expires ? session.now + this.#settings.coolDown * 2 ** expired : undefined;
    writeNotes(session, job, failure ? { expired: expired + Number(expires), notBefore } : {});
    if (!failure) return;
    const next = notBefore ? `; it can get another at ${formatTime(notBefore)}` : '';
    session.report(job, 'ReservationEnded', `its reservation has ended: ${failure}${next}`);
    const transaction = session.begin();
    if (job.idle) transaction.record(job, { phase: 'Pending', admittedAt: undefined });
    transaction.commit();
    session.cluster.parking.wake(job);
  }
}

/** Beside what is promised to other jobs. */
const withinCaps = (session: Session, job: Job, charge: Amounts): boolean =>
  job.queue!.path.every((queue) =>
    [...session.capability(queue)].every(
      ([resource, cap]) =>
        !charge.has(resource) ||
        charge.get(resource)! + promised(session, job, queue.account, resource) <= cap,
    ),
  );

/** The named nodes, if each could still take its pod. */
function keepRoom(
  session: Session,
  tasks: readonly Task[],
  names: readonly string[],
): Placements | undefined {
  const eligible = new Map<object, Set<NodeInfo | undefined>>();
  const room = new Map<Task, NodeInfo>();
  for (const [index, task] of tasks.length === names.length ? tasks.entries() : []) {
    if (!eligible.has(task.shape)) eligible.set(task.shape, new Set(session.search(task).eligible()));
    const node = session.cluster.nodes.get(names[index]!);
    if (eligible.get(task.shape)!.has(node)) room.set(task, node!);
  }
  return room.size === tasks.length ? room : undefined;
}

export function describeHold({ charge, claims, until }: Reservation): string {
  const nodes = [...new Set(claims.map(({ node }) => node.name))];
  const more = nodes.length > 3 ? ` and ${nodes.length - 3} more nodes` : '';
  const where = nodes.length > 0 ? `on ${nodes.slice(0, 3).join(', ')}${more}` : 'of its quota';
  return `${describeAmounts(charge)} is reserved for it ${where}, until ${formatTime(until)}`;
}
