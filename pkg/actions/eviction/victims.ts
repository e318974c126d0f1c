/** Chooses the victims of one preemptor. All of it is a trial: the pods are only supposed gone. */
import { type Budgets, isProtected } from '../../framework/protection.ts';
import {
  compareItems,
  coverOn,
  type Placements,
  type Room,
  SUPPOSE_COST,
  WASTE_LIMIT,
} from '../../framework/room.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { type Amounts, dominantShare } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { QueueInfo } from '../../model/queue.ts';
import type { JobRecord } from '../../model/record.ts';
import { chargeOf, isActive, type Task, type TaskFacts } from '../../model/task.ts';
import { HELD, type Wait } from '../../model/wait.ts';
import { Anchors, type NodeOf } from './anchors.ts';
import { type Candidate, HARM_ITEMS, Prices } from './order.ts';
import type { Quotes } from './quotes.ts';

/** A preemptor that a bind holds up is tried again after this long. */
const BIND_TIME = 1000;

/** The jobs of these queues that have a lower priority than `below`. */
export interface Prey {
  readonly queues: ReadonlySet<QueueInfo>;
  readonly below: number;
}

export const covers = ({ queues, below }: Prey, { queue, priority }: Job): boolean =>
  priority < below && queues.has(queue!);

/** Whom one preemptor may evict. */
export interface Right extends Prey {
  /** Stored on the victims. */
  readonly reason: string;
  /** It takes only the members that their jobs can spare. */
  readonly sparesGangs?: boolean;
  /** The plugins that can narrow it. */
  readonly hook: 'preemptable' | 'reclaimable';
  /** Whether `freed` may go too, with the earlier victims gone, for a preemptor that lacks these resources. */
  allows(victim: Job, freed: Amounts, lacking: readonly string[]): boolean;
  /** For the victim's event. */
  explain(victim: Job): string;
}

/** A candidate that was taken, with what is needed to put it back. */
export interface Victim {
  readonly job: Job;
  readonly whole: boolean;
  /** Its subgroup stayed whole without it. */
  readonly ofWholeSubgroup: boolean;
  readonly price: readonly number[];
  readonly record: JobRecord;
  readonly pods: ReadonlyMap<Task, Pick<TaskFacts, 'state' | 'node' | 'assignment'>>;
}

/** The victim is a spare pod of a subgroup that has been taken since, and must not come back without it. */
function wouldBeAlone({ job, pods, ofWholeSubgroup }: Victim): boolean {
  const subgroup = ofWholeSubgroup && job.subgroups?.of([...pods.keys()][0]!);
  return !!subgroup && subgroup.count.placed < subgroup.policy.size;
}

/** False if not even all its pods take as much as is lacking, as on a node that is kept for another preemptor. */
function holdsEnough(node: NodeInfo, lack: Amounts): boolean {
  for (let [resource, missing] of lack) {
    for (const { shape } of node.tasks) missing -= shape.requests.get(resource) ?? 0;
    if (missing > 0) return false;
  }
  return true;
}

/** A candidate, by way of one of its pods on the node in question. */
type Local = Candidate & { readonly pod: Task };

export class Victims implements Room {
  readonly chosen: Victim[] = [];
  readonly harm = HARM_ITEMS;
  readonly #prices = new Prices();
  readonly #anchors: Anchors;
  readonly #mayGoWhole = new Map<Job, boolean>();

  constructor(
    readonly session: Session,
    readonly budgets: Budgets,
    readonly trial: Transaction,
    readonly preemptor: Job,
    readonly right: Right,
    readonly quotes?: Quotes,
  ) {
    this.#anchors = new Anchors(session, preemptor);
  }

  /** A lack of quota is for `relieve` to mend. */
  refuses(charge: Amounts): Wait | undefined {
    const wait = this.session.refusesCharge(this.preemptor, charge);
    return wait?.shortages || wait?.overdrawn ? undefined : wait;
  }

  readonly mayGo = (task: Task): boolean =>
    !!task.job &&
    covers(this.right, task.job) &&
    isActive(task) &&
    this.#isEvictable(task) &&
    (this.#prices.isSpare(task) || this.#canStop(task.job));

  price(lacks: ReadonlyMap<NodeInfo, Amounts>, task: Task): number[] | undefined {
    const price = this.#priceNow(lacks, task);
    if (lacks.size === 1 && this.chosen.length === 0)
      for (const [node, lack] of lacks) this.quotes?.set(node, task.shape, lack, price);
    return price;
  }

  quote(node: NodeInfo, lack: Amounts, task: Task): number[] | undefined {
    return this.chosen.length === 0 ? this.quotes?.get(node, task.shape, lack) : undefined;
  }

  #priceNow(lacks: ReadonlyMap<NodeInfo, Amounts>, task: Task): number[] | undefined {
    const needed: Local[] = [];
    for (const [node, lack] of lacks) {
      if (!holdsEnough(node, lack)) return undefined;
      const candidates = this.#on(node, task);
      const blockers = this.#blockers(
        node,
        task,
        candidates.map(({ pod }) => pod),
      );
      const covering =
        blockers && coverOn(this.session, { node, task, lack }, candidates, ({ pod }) => pod, blockers);
      // With room and devices to spare, it is kept off by a rule about some pod.
      const here = covering?.length === 0 ? candidates.slice(0, 1) : covering;
      if (!here?.length) return undefined;
      needed.push(...here);
    }
    return this.#priceOf(needed);
  }

  #priceOf(needed: readonly Local[]): number[] {
    const byJob = new Map<Job, Local[]>();
    for (const each of needed) if (!byJob.get(each.job)?.push(each)) byJob.set(each.job, [each]);
    const taken = [...byJob].flatMap(([job, own]): Candidate[] => {
      if (!own.every(({ task }) => task)) return [{ job }];
      // A subgroup is priced once, however many of its pods are in the way.
      const going = new Set<Task>();
      const distinct: Local[] = [];
      for (const each of own) {
        if (!going.has(each.pod)) distinct.push(each);
        for (const pod of job.goingWith(each.pod)) going.add(pod);
      }
      return job.canSpareAll([...going]) ? distinct : [{ job }];
    });
    return this.#prices.of(taken);
  }

  /** Small victims can use up what a budget or a share allows, where one large victim would have done. */
  clear(node: NodeInfo, task: Task): boolean {
    const { session } = this;
    const start = this.trial.checkpoint();
    const wanted = session.fit(task).lackOn(node);
    const candidates = this.#on(node, task);
    const nodeOf = (member: Task) => (member === task ? node : member.node);
    let refused = false;
    const clearIn = (order: readonly Local[]): boolean => {
      this.trial.rollback(start);
      let pods = order.map(({ pod }) => pod);
      for (let pod = this.#next(node, task, pods); pod; pod = this.#next(node, task, pods)) {
        const lacking = [...wanted.keys(), ...this.#devicesOf(pod, task)];
        if (!this.#take(this.#local(pod), lacking, nodeOf)) refused = true;
        else if (session.search(task).fits(node)) return true;
        pods = pods.filter((other) => other !== pod && isActive(other));
      }
      return false;
    };
    const size = ({ pod }: Local): number =>
      dominantShare(new Map([...pod.shape.requests].filter(([resource]) => wanted.has(resource))), wanted);
    return clearIn(candidates) || (refused && clearIn(candidates.toSorted((a, b) => size(b) - size(a))));
  }

  /** Takes victims until `refusal` ends, for pods that are to have these places. */
  relieve(refusal: () => Wait | undefined, placements?: Placements): boolean {
    const { session, right } = this;
    const nodeOf = (member: Task) => placements?.get(member)?.node;
    let wasted = 0;
    for (let wait = refusal(); wait; ) {
      const shortages = wait.shortages ?? wait.overdrawn ?? [];
      const lacking = shortages.map(({ resource }) => resource);
      const missing = (): number[] => shortages.map((each) => Math.max(0, each.missing()));
      let [before, helped] = [missing(), false];
      for (const { job, task } of shortages.length > 0 ? this.#prices.below(right.queues, right.below) : []) {
        if (wasted > WASTE_LIMIT) return false;
        if (task ? !isActive(task) || !job.canSpare(task) : !job.admitted) continue;
        const [checkpoint, work] = [this.trial.checkpoint(), session.work];
        session.spend(10);
        const has = (resource: string): boolean =>
          task
            ? task.assignment!.charge.has(resource)
            : job.allocated.has(resource) || job.minResources.has(resource);
        const after = lacking.some(has) && this.#take({ job, task }, lacking, nodeOf) ? missing() : before;
        if (after.some((amount, index) => amount < before[index]!)) {
          [before, helped] = [after, true];
          wait = refusal();
          if (!wait || after.every((amount) => amount === 0)) break;
        } else {
          this.trial.rollback(checkpoint);
          wasted += session.work - work;
        }
      }
      if (!helped) return false;
    }
    return true;
  }

  /** Returns the victims without those, the dearest first, whose return `works` accepts. They stay in the trial. */
  reprieve(works: (victim: Victim) => boolean): Victim[] {
    const dearest = this.chosen.toReversed().sort((a, b) => compareItems(b.price, a.price));
    const goneWhole = new Set(dearest.filter(({ whole }) => whole).map(({ job }) => job));
    return dearest.filter((victim) => {
      if (!victim.whole && (goneWhole.has(victim.job) || wouldBeAlone(victim))) return true;
      const checkpoint = this.trial.checkpoint();
      this.session.spend(SUPPOSE_COST * victim.pods.size);
      for (const [task, facts] of victim.pods) this.trial.suppose(task, facts);
      if (victim.whole) this.trial.record(victim.job, victim.record);
      if (!works(victim)) {
        this.trial.rollback(checkpoint);
        return true;
      }
      if (victim.whole) goneWhole.delete(victim.job);
      return false;
    });
  }

  /** A whole victim also hands back what it holds. */
  suppose(victim: Victim): void {
    const { session, budgets, trial } = this;
    const tasks = [...victim.pods.keys()];
    session.spend(SUPPOSE_COST * tasks.length);
    for (const task of tasks) trial.suppose(task);
    if (victim.whole) trial.record(victim.job, { phase: 'Pending' });
    budgets.spend(tasks, 1);
    this.chosen.push(victim);
    trial.also(() => {
      budgets.spend(tasks, -1);
      this.chosen.pop();
    });
  }

  #take(candidate: Candidate, lacking: readonly string[], nodeOf: NodeOf): boolean {
    const { job, task } = candidate;
    if (!task && this.right.sparesGangs) return false;
    const tasks = task ? job.goingWith(task) : [...job.tasks].filter(isActive);
    this.session.spend(10 * tasks.length);
    if (!tasks.every((each) => this.#isEvictable(each)) || !this.#withinBudgets(tasks)) return false;
    if (task && !this.#isSpareForSure(job, tasks)) return false;
    if (this.#anchors.include(tasks, nodeOf)) return false;
    if (!this.right.allows(job, chargeOf(tasks), lacking)) {
      // The right grows as others take more: the preemptor then lacks more, or the victim's queue borrows more.
      this.session.retryOn(this.preemptor, ['pods', HELD]);
      return false;
    }
    const pods = new Map(
      tasks.map((each) => [each, { state: each.state, node: each.node, assignment: each.assignment }]),
    );
    const subgroup = task && job.subgroups?.of(task);
    const ofWholeSubgroup = !!subgroup && subgroup.count.placed > subgroup.policy.size;
    this.suppose({
      job,
      whole: !task,
      ofWholeSubgroup,
      price: this.#prices.of([candidate]),
      record: job.record,
      pods,
    });
    return true;
  }

  /** A bind can fail, so members that are on their way to a node make no other spare. */
  #isSpareForSure(job: Job, tasks: readonly Task[]): boolean {
    if (job.count.binding === 0) return true;
    const isSure = job.canSpareAll([...tasks, ...[...job.tasks].filter(({ state }) => state === 'binding')]);
    if (!isSure) this.session.retryOn(this.preemptor, [], this.session.now + BIND_TIME);
    return isSure;
  }

  /** The cheapest of these pods to evict for the task's devices, with those that repel it. */
  #blockers(node: NodeInfo, task: Task, pods: readonly Task[]): ReadonlySet<Task> | undefined {
    const price = (some: ReadonlySet<Task>): number[] => this.#priceOf([...some].map(this.#local));
    return this.session
      .fit(task)
      .waysToFree(node, pods)
      .sort((a, b) => compareItems(price(a), price(b)))[0];
  }

  /** The first of these pods whose going would bring the task closer to the node. Repellers and devices come first. */
  #next(node: NodeInfo, task: Task, pods: readonly Task[]): Task | undefined {
    const blockers = this.#blockers(node, task, pods);
    if (!blockers || blockers.size > 0) return blockers && [...blockers][0];
    const lack = [...this.session.fit(task).lackOn(node).keys()];
    const helps = ({ shape }: Task): boolean =>
      lack.length === 0 || lack.some((each) => shape.requests.has(each));
    return pods.find((pod) => pod.node === node && helps(pod));
  }

  /** The resources under which a pod is charged for devices of a kind that the task wants. */
  #devicesOf({ assignment }: Task, task: Task): string[] {
    const kinds = this.session.cluster.deviceKinds.filter((kind) => kind.isWantedBy(task));
    return kinds.flatMap((kind) =>
      [...(assignment?.charge.keys() ?? [])].filter((each) => kind.counts(each)),
    );
  }

  readonly #local = (pod: Task): Local => ({
    job: pod.job!,
    task: this.#prices.isSpare(pod) ? pod : undefined,
    pod,
  });

  #on(node: NodeInfo, task: Task): Local[] {
    return this.#prices.cheapestFirst(
      this.session.fit(task).occupants(node, this.mayGo).sort(this.session.compareTasks).map(this.#local),
    );
  }

  /** A member that must stay keeps its whole gang. */
  #canStop(job: Job): boolean {
    if (this.right.sparesGangs) return false;
    if (job.active === 1) return true;
    if (!this.#mayGoWhole.has(job))
      this.#mayGoWhole.set(
        job,
        [...job.tasks].every((task) => !isActive(task) || this.#isEvictable(task)),
      );
    return this.#mayGoWhole.get(job)!;
  }

  #isEvictable(task: Task): boolean {
    const { session, preemptor } = this;
    const busyUntil = task.state === 'binding' ? session.now + BIND_TIME : (task.refusal?.until ?? 0);
    if (busyUntil > session.now) session.retryOn(preemptor, [], busyUntil);
    return (
      busyUntil <= session.now &&
      !isProtected(session, task, this.trial) &&
      this.#withinBudgets([task]) &&
      session.tiers.all(this.right.hook).every((hook) => hook(task, preemptor, session))
    );
  }

  #withinBudgets(tasks: readonly Task[]): boolean {
    const allowed = this.budgets.allow(tasks);
    if (!allowed) this.session.retryOn(this.preemptor, ['budgets']);
    return allowed;
  }
}
