/** Chooses the victims of one claimant. All of it is a trial: the pods are only supposed gone. */
import { type Clearing, compareItems, cover, SUPPOSE_COST, WASTE_LIMIT } from '../../framework/clearing.ts';
import { chargeOf } from '../../framework/gang.ts';
import type { Session } from '../../framework/session.ts';
import type { Transaction } from '../../framework/transaction.ts';
import { type Amounts, dominantShare } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { QueueInfo } from '../../model/queue.ts';
import { compareText, isActive, type Task, type TaskFacts } from '../../model/task.ts';
import type { Wait } from '../../model/wait.ts';
import { lackOn } from '../../placement/claims.ts';
import { compareVictims, type Holders } from './holders.ts';
import { type Budgets, isProtected } from './protection.ts';

/** Whom one claimant may evict. */
export interface Right {
  readonly queues: ReadonlySet<QueueInfo>;
  /** Only jobs of a lower priority than this. */
  readonly below: number;
  /** The plugins that can narrow it. */
  readonly hook: 'preemptable' | 'reclaimable';
  /** Whether `freed` may go too, with the earlier victims gone, for a claimant that lacks these resources. */
  allows(victim: Job, freed: Amounts, lacking: readonly string[]): boolean;
  /** For the victim's event. */
  explain(victim: Job): string;
}

/** One elastic member, or all the rest of a gang. */
export interface Victim {
  readonly job: Job;
  readonly whole: boolean;
  readonly pods: ReadonlyMap<Task, Pick<TaskFacts, 'state' | 'node'>>;
}

/** What the plans of one pass share. */
export interface Stock {
  readonly session: Session;
  readonly holders: Holders;
  readonly budgets: Budgets;
}

export class Victims implements Clearing {
  readonly chosen: Victim[] = [];
  /** When a pod that was passed over may be evictable, and whether a budget protected one. */
  retryAt = Infinity;
  metBudget = false;
  readonly #shielded = new Map<Job, boolean>();

  constructor(
    readonly stock: Stock,
    readonly trial: Transaction,
    readonly claimant: Job,
    readonly right: Right,
  ) {}

  price(node: NodeInfo, lack: Amounts): number[] | undefined {
    const candidates = this.#on(node);
    const tasks =
      lack.size > 0 ? cover(lack, candidates, (task) => task.shape.requests) : candidates.slice(0, 1);
    if (!tasks?.length) return undefined;
    let [whole, priority, pods, admittedAt] = [0, -Infinity, 0, Infinity];
    for (const job of new Set(tasks.map((task) => task.job!))) {
      const own = tasks.filter((task) => task.job === job);
      const spare = own.every((task) => job.canSpare(task)) && own.length <= spareCount(job);
      whole ||= Number(!spare);
      priority = Math.max(priority, job.priority);
      pods += spare ? own.length : job.active;
      admittedAt = Math.min(admittedAt, job.record.admittedAt ?? 0);
    }
    return [whole, priority, pods, -admittedAt];
  }

  /** Small victims can use up what a budget or a share allows, where one large victim would have done. */
  clear(node: NodeInfo, task: Task): boolean {
    const { session } = this.stock;
    const start = this.trial.checkpoint();
    const wanted = lackOn(node, task, session.now);
    const lacking = [...wanted.keys()];
    let refused = false;
    const clearIn = (order: readonly Task[]): boolean => {
      this.trial.rollback(start);
      for (const whole of [false, true]) {
        for (const other of order) {
          if (!isActive(other) || (!whole && !other.job!.canSpare(other))) continue;
          const lack = [...lackOn(node, task, session.now).keys()];
          if (lack.length > 0 && !lack.some((resource) => other.shape.requests.has(resource))) continue;
          if (!this.#take(other.job!, whole ? undefined : other, lacking)) refused = true;
          else if (session.search(task).fits(node)) return true;
        }
      }
      return false;
    };
    const candidates = this.#on(node);
    const size = ({ shape }: Task): number =>
      dominantShare(new Map([...shape.requests].filter(([resource]) => wanted.has(resource))), wanted);
    return clearIn(candidates) || (refused && clearIn(candidates.toSorted((a, b) => size(b) - size(a))));
  }

  /** Takes victims until `refusal` ends. With `admitting`, a whole victim also hands back what it holds. */
  relieve(refusal: () => Wait | undefined, admitting = false): boolean {
    const { session } = this.stock;
    let wasted = 0;
    for (let wait = refusal(); wait; ) {
      const shortages = wait.shortages ?? wait.overdrawn ?? [];
      const lacking = shortages.map(({ resource }) => resource);
      const missing = (): number[] => shortages.map((each) => Math.max(0, each.missing()));
      let [before, helped] = [missing(), false];
      for (const [job, task] of shortages.length > 0 ? this.#inOrder() : []) {
        if (wasted > WASTE_LIMIT) return false;
        const [checkpoint, work] = [this.trial.checkpoint(), session.work];
        session.spend(10);
        const has = (resource: string): boolean =>
          task
            ? task.shape.charge.has(resource)
            : job.allocated.has(resource) || job.minResources.has(resource);
        const taken = lacking.some(has) && this.#take(job, task, lacking);
        if (taken && admitting && !task) this.trial.record(job, { phase: 'Pending' });
        const after = taken ? missing() : before;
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
    const price = ({ job, whole, pods }: Victim) => [Number(whole), job.priority, pods.size];
    const dearest = this.chosen.toReversed().sort((a, b) => compareItems(price(b), price(a)));
    const goneWhole = new Set<Job>();
    return dearest.filter((victim) => {
      if (goneWhole.has(victim.job)) return true;
      const checkpoint = this.trial.checkpoint();
      this.stock.session.spend(SUPPOSE_COST * victim.pods.size);
      for (const [task, facts] of victim.pods) this.trial.suppose(task, facts);
      if (works(victim)) return false;
      this.trial.rollback(checkpoint);
      if (victim.whole) goneWhole.add(victim.job);
      return true;
    });
  }

  suppose(victim: Victim): void {
    const { session, budgets } = this.stock;
    const tasks = [...victim.pods.keys()];
    session.spend(SUPPOSE_COST * tasks.length);
    for (const task of tasks) this.trial.suppose(task);
    budgets.spend(tasks, 1);
    this.chosen.push(victim);
    this.trial.also(() => {
      budgets.spend(tasks, -1);
      this.chosen.pop();
    });
  }

  /** Without a task, it takes the whole gang. */
  #take(job: Job, task: Task | undefined, lacking: readonly string[]): boolean {
    const tasks = task ? [task] : [...job.tasks].filter(isActive);
    this.stock.session.spend(10 * tasks.length);
    if (!tasks.every((each) => this.#isEvictable(each)) || !this.#withinBudgets(tasks)) return false;
    if (!this.right.allows(job, chargeOf(tasks), lacking)) return false;
    const pods = new Map(tasks.map((each) => [each, { state: each.state, node: each.node }]));
    this.suppose({ job, whole: !task, pods });
    return true;
  }

  /** Elastic members, the last first, and then whole gangs. */
  *#inOrder(): Generator<[Job, Task?]> {
    const { session, holders } = this.stock;
    const { queues, below } = this.right;
    for (const job of holders.below(queues, below, 'elastic')) {
      for (const task of [...job.tasks].filter(isActive).sort(session.compareTasks).reverse())
        if (isActive(task) && job.canSpare(task) && this.#covers(job)) yield [job, task];
    }
    for (const job of holders.below(queues, below, 'all')) if (job.admitted && this.#covers(job)) yield [job];
  }

  /** The pods on a node that could go, the cheapest first. */
  #on(node: NodeInfo): Task[] {
    const [spare, needed]: [Task[], Task[]] = [[], []];
    for (const task of node.tasks) {
      const { job } = task;
      if (!job || !this.#covers(job) || !isActive(task) || !this.#isEvictable(task)) continue;
      if (job.canSpare(task)) spare.push(task);
      else if (!this.#isShielded(job)) needed.push(task);
    }
    const cheaper = (a: Task, b: Task): number =>
      a.job === b.job
        ? a.priority - b.priority || b.ordinal - a.ordinal || compareText(b.name, a.name)
        : compareVictims(a.job!, b.job!);
    return [...spare.sort(cheaper), ...needed.sort(cheaper)];
  }

  #covers({ priority, queue }: Job): boolean {
    return priority < this.right.below && this.right.queues.has(queue!);
  }

  /** A member that must stay keeps its whole gang. */
  #isShielded(job: Job): boolean {
    if (job.active === 1) return false;
    if (!this.#shielded.has(job))
      this.#shielded.set(
        job,
        [...job.tasks].some((task) => isActive(task) && !this.#isEvictable(task)),
      );
    return this.#shielded.get(job)!;
  }

  #isEvictable(task: Task): boolean {
    const { session } = this.stock;
    const busyUntil = task.state === 'binding' ? session.now + 1000 : (task.refusal?.until ?? 0);
    if (busyUntil > session.now) this.retryAt = Math.min(this.retryAt, busyUntil);
    return (
      busyUntil <= session.now &&
      !isProtected(session, task) &&
      this.#withinBudgets([task]) &&
      session.tiers.all(this.right.hook).every((hook) => hook(task, this.claimant, session))
    );
  }

  #withinBudgets(tasks: readonly Task[]): boolean {
    const allowed = this.stock.budgets.allow(tasks);
    this.metBudget ||= !allowed;
    return allowed;
  }
}

const spareCount = (job: Job): number => job.active + (job.succeeded?.size ?? 0) - job.minMember;
