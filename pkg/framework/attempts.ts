/** Places a given list of pods, for `placeGroup`. An attempt that fails leaves the transaction as it was. */
import { type Amounts, describeAmounts } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { chargeOf, type Task } from '../model/task.ts';
import type { Diagnosis, Wait } from '../model/wait.ts';
import { areAlike } from '../placement/alike.ts';
import type { Kind } from '../placement/counting.ts';
import { describeDiagnosis } from '../placement/diagnosis.ts';
import { type GangRetry, leadersFirst } from '../placement/domains.ts';
import type { Filter } from '../placement/rules.ts';
import { unplaceable } from './gates.ts';
import { lanesOf } from './lanes.ts';
import { Offers } from './offers.ts';
import { type Room, WASTE_LIMIT } from './room.ts';
import type { Session } from './session.ts';
import type { Transaction } from './transaction.ts';

/** Backtracking is for small gangs: it takes up to so many pods, and so much work for one gang. */
const MAX_BACKTRACKED = 16;
const BACKTRACK_LIMIT = 150_000;
const MAX_ORDERS = 4;

type Scope = GangRetry['scope'];

/** Where the pods of an attempt may go, and where they had better. */
export interface Bounds {
  readonly within?: Filter;
  /** Parts of `within` in which to look for free room first, in this order. */
  prefer?(task: Task): readonly Filter[];
  /** The pods of this shape choose before the others, which could take the places that were counted for them. */
  readonly first?: Shape;
}

interface Manner {
  readonly scope?: Scope;
  readonly keepPart?: boolean;
  readonly unsteered?: boolean;
  /** The pods, divided. The next to go is the first that has a node, among those at the head of a lane. */
  readonly lanes?: readonly (readonly Task[])[];
}

function both(outer: Filter | undefined, inner: Filter | undefined): Filter | undefined {
  return outer && inner
    ? { ...outer, allows: (node) => outer.allows(node) && inner.allows(node) }
    : (outer ?? inner);
}

/** `placed` of the `needed` pods were found room before this one was not. */
export function noRoomWait(task: Task, misfit: Diagnosis, placed = 0, needed = 1): Wait {
  const pod = `a pod that asks for ${describeAmounts(task.shape.requests)}`;
  const cause = describeDiagnosis(misfit);
  const facts = { misfit, retryOn: misfit.retryOn, unplaceable: true, wantsNodes: true };
  if (misfit.never)
    return {
      reason: 'NoNodeFits',
      message: `${pod} fits no node, even when empty: ${cause}`,
      hopeless: true,
      ...facts,
    };
  const message =
    needed > 1
      ? `the gang does not fit now: there is room for ${placed} of the ${needed} pods that it needs; for ${pod}, ${cause}`
      : `${pod} does not fit now: ${cause}`;
  return { reason: 'NotEnoughResources', message, ...facts };
}

export class Attempts {
  /** A `bestNode` hook has overruled the scores, and may have taken another member's only room. */
  steered = false;
  /** They hold for every attempt, until they are set anew. */
  bounds: Bounds = {};
  #wasted = 0;
  #backtracked = 0;
  /** The last pod that found no node, and how many had been placed before it. */
  #stuck = { task: undefined as Task | undefined, placed: 0 };

  constructor(
    readonly session: Session,
    readonly transaction: Transaction,
    readonly job: Job,
    readonly room: Room | undefined,
  ) {}

  get exhausted(): boolean {
    return !!this.room && this.#wasted >= WASTE_LIMIT;
  }

  refuses(asked: Amounts): Wait | undefined {
    const charge = this.session.models?.least(asked) ?? asked;
    return this.room ? this.room.refuses(charge) : this.session.refusesCharge(this.job, charge);
  }

  /** Each pod takes its best node. */
  inOrder(
    tasks: readonly Task[],
    { scope, keepPart, unsteered, lanes = [tasks] }: Manner = {},
  ): Wait | undefined {
    const { session, transaction, room } = this;
    const refused = this.refuses(chargeOf(tasks));
    if (refused) return tasks.map((task) => unplaceable(session, task)).find(Boolean) ?? refused;
    const [start, work, wasted, steered] = [
      transaction.checkpoint(),
      session.work,
      this.#wasted,
      session.steered,
    ];
    const refusesPlaced = this.#chargeCheck(tasks);
    const offers: Offers[] = [];
    let failure: Wait | undefined;
    session.unsteered = !!unsteered;
    try {
      const done = lanes.map(() => 0);
      for (let placed = 0, lane = 0; placed < tasks.length && !failure; lane++) {
        const task = lanes[lane]![done[lane]!];
        if (!task) continue;
        failure = unplaceable(session, task);
        if (failure) break;
        const own = scope?.(task);
        const within = both(this.bounds.within, own);
        const kept =
          room && task.nomination && this.#clear(task.nomination.node, task, within)
            ? task.nomination.node
            : undefined;
        const node =
          kept ??
          this.#preferred(task, own) ??
          session.choose(task, session.search(task, within)) ??
          this.#makeRoom(task, own, offers);
        if (node) {
          session.place(transaction, task, node);
          done[lane]!++;
          [placed, lane] = [placed + 1, -1];
        } else if (lanes.every((pods, at) => at <= lane || done[at] === pods.length)) {
          failure = noRoomWait(task, this.#misfit(task, within, placed), placed, tasks.length);
          this.#stuck = { task, placed };
        }
      }
      failure ??= refusesPlaced();
    } finally {
      session.unsteered = false;
    }
    this.steered ||= session.steered > steered;
    if (failure && !keepPart) transaction.rollback(start);
    if (failure) this.#wasted = wasted + session.work - work;
    return failure;
  }

  /** A kind that finds no node may have lost it to an earlier one. So it goes first, for as long as that places more pods. */
  byKinds(given: readonly Kind[], scope: Scope): Wait | undefined {
    let kinds = given;
    for (let tries = 1, most = 0; ; tries++) {
      const wait = this.inOrder(leadersFirst(kinds.flat(), this.session.cluster), { scope });
      if (!wait?.misfit || wait.hopeless || tries === MAX_ORDERS || this.exhausted) return wait;
      const { task, placed } = this.#stuck;
      const kind = kinds.find((each) => each.includes(task!))!;
      if (placed <= most || kind === kinds[0]) return wait;
      most = placed;
      kinds = [kind, ...kinds.filter((each) => each !== kind)];
    }
  }

  /** Tries every node for each pod, within a budget. The caller has asked about quota. */
  backtrack(given: readonly Task[], scope: Scope): boolean {
    if (given.length > MAX_BACKTRACKED) return false;
    const tasks = [...given];
    const { session, transaction, room } = this;
    const end = session.work + BACKTRACK_LIMIT - this.#backtracked;
    const refusesPlaced = this.#chargeCheck(tasks);
    const lanes = lanesOf(session, given);
    const placeInstead = (index: number, lane: readonly Task[]): boolean => {
      const at = tasks.findIndex((other, place) => place >= index && lane.includes(other));
      if (at <= index) return false;
      tasks.splice(index, 0, ...tasks.splice(at, 1));
      const isPlaced = placeNext(index, 0);
      tasks.splice(at, 0, ...tasks.splice(index, 1));
      return isPlaced;
    };
    const place = (index: number, from: number): boolean => {
      if (index === tasks.length) return !refusesPlaced();
      if (placeNext(index, from)) return true;
      // A spread may allow this pod only after another.
      return (
        !!tasks[index]!.peers?.spread && lanes.some((lane) => session.work < end && placeInstead(index, lane))
      );
    };
    const placeNext = (index: number, from: number): boolean => {
      const task = tasks[index]!;
      const within = both(this.bounds.within, scope?.(task));
      const search = session.search(task, within);
      // Pods that are alike take their nodes in one order only.
      const next = tasks[index + 1];
      const isTwin = !!next && !task.peers && areAlike(task, next, session.cluster);
      for (const node of room ? search.eligible() : search.fitting()) {
        if (session.work >= end) break;
        const checkpoint = transaction.checkpoint();
        if (node.index < from || (room && !this.#clear(node, task, within))) continue;
        do {
          const cleared = transaction.checkpoint();
          session.place(transaction, task, node);
          if (place(index + 1, isTwin ? node.index : 0)) return true;
          transaction.rollback(cleared);
        } while (
          session.work < end &&
          room?.freeMoreDevices?.(node, task) &&
          this.#clear(node, task, within)
        );
        transaction.rollback(checkpoint);
      }
      return false;
    };
    const placed = place(0, 0);
    this.#backtracked = BACKTRACK_LIMIT - (end - session.work);
    return placed;
  }

  /** With budgets by model, "never" is not certain: another order might have left this member enough of one. */
  #misfit(task: Task, within: Filter | undefined, placed: number): Diagnosis {
    const misfit = this.session.search(task, within).misfit((task.wait ?? this.job.wait)?.misfit);
    return placed > 0 && this.session.models?.budgets ? { ...misfit, never: false } : misfit;
  }

  /**
   * Placed pods can be charged more than their shapes said, as for a whole card that is larger than the smallest.
   * The check asks about that charge, as if they were still pending and had their reserved room.
   */
  #chargeCheck(tasks: readonly Task[]): () => Wait | undefined {
    const { transaction } = this;
    const nominations = tasks.map(({ nomination }) => nomination);
    const isAsAsked = ({ assignment, shape }: Task): boolean =>
      assignment!.charge === shape.charge || assignment!.charge === shape.fullCharge;
    return () => {
      if (tasks.every(isAsAsked)) return undefined;
      const [charge, checkpoint] = [chargeOf(tasks), transaction.checkpoint()];
      for (const [index, task] of tasks.entries())
        transaction.suppose(task, { state: 'pending', node: undefined, nomination: nominations[index] });
      const wait = this.refuses(charge);
      transaction.rollback(checkpoint);
      return wait;
    };
  }

  #preferred(task: Task, scope: Filter | undefined): NodeInfo | undefined {
    const { session } = this;
    for (const part of this.bounds.prefer?.(task) ?? []) {
      const node = session.choose(task, session.search(task, both(part, scope)));
      if (node) return node;
    }
    return undefined;
  }

  #makeRoom(task: Task, scope: Filter | undefined, known: Offers[]): NodeInfo | undefined {
    if (!this.room || this.exhausted) return undefined;
    const { session, room, bounds } = this;
    const shared = known.findLast((each) => areAlike(each.task, task, session.cluster));
    const offers = shared ?? new Offers(session, task, room, bounds.within);
    if (!shared) known.push(offers);
    for (const node of offers.to(task, scope)) {
      if (this.#clear(node, task, undefined)) return node;
      if (this.exhausted) break;
    }
    return undefined;
  }

  #clear(node: NodeInfo, task: Task, within: Filter | undefined): boolean {
    const { session, transaction } = this;
    if (within?.allows(node) === false) return false;
    const [checkpoint, work] = [transaction.checkpoint(), session.work];
    if (session.search(task).fits(node) || this.room!.clear(node, task)) return true;
    transaction.rollback(checkpoint);
    this.#wasted += session.work - work;
    return false;
  }
}
