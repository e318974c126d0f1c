/** On which GPU models a job may run, in which order they are tried, and how much of each it can have. */
import { type Amounts, NOTHING, Total } from '../model/amounts.ts';
import { type Flavors, modelResource, NO_MODEL } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Shape } from '../model/shape.ts';
import { chargeOf, isActive, type Task } from '../model/task.ts';
import { confinedParts, FREE_IF_EMPTY, kindsOf, placesOn } from '../placement/counting.ts';
import type { Filter } from '../placement/rules.ts';
import type { Stage } from '../quota/ledger.ts';
import { treeOf } from '../quota/tree.ts';
import type { Session } from './session.ts';

/** How much of each model's resource a gang may take. */
type Budget = (name: string, wanted: number) => number;

/** One model, or several with a budget for each. While it is `Session.models`, every search keeps to it. */
export class ModelChoice {
  readonly #flavors: Flavors;
  /** What the job may be charged for each model, with what it has already. */
  readonly #ceilings: Total | undefined;

  /** Without `confines`, the pods could go to no other model anyway. */
  constructor(
    flavors: Flavors,
    readonly job: Job,
    readonly models: readonly string[],
    readonly confines: boolean,
    readonly budgets?: Amounts,
  ) {
    this.#flavors = flavors;
    this.#ceilings = budgets && new Total().add(job.allocated).add(budgets);
  }

  filterFor({ job, shape }: Task): Filter | undefined {
    const flavors = this.#flavors;
    if (!this.confines || job !== this.job || !flavors.isAskedBy(shape.charge)) return undefined;
    const ceilings = this.#ceilings;
    const isOpen = (model: string): boolean =>
      !ceilings ||
      [...flavors.partOn(model, shape.charge)].every(
        ([name, amount]) => job.allocated.of(name) + amount <= ceilings.of(name),
      );
    const open = this.models.filter(isOpen);
    return {
      reason: ceilings ? 'of a model without quota left' : 'of another model',
      allows: (node) => open.includes(flavors.modelOf(node)),
      mask: `models ${JSON.stringify([open, !ceilings])}`,
    };
  }

  /** The least that pods of this charge come to. Placed pods are charged for their models already. */
  least(charge: Amounts): Amounts {
    if (this.budgets) return charge;
    return new Map([...this.#flavors.partOn(this.models[0]!, charge), ...charge]);
  }

  /** The most that they come to, of each model. */
  most(charge: Amounts): Amounts {
    return this.budgets ? new Map([...this.budgets, ...charge]) : this.least(charge);
  }
}

export function onModels<T>(session: Session, choice: ModelChoice | undefined, work: () => T): T {
  const before = session.models;
  session.models = choice;
  try {
    return work();
  } finally {
    session.models = before;
  }
}

/** By model, how many pods of one shape the nodes that allow them would take if nothing ran. */
type ModelPlaces = ReadonlyMap<string, number>;

const reachable = new WeakMap<
  Flavors,
  { epoch: number; byShape: WeakMap<Shape, Map<QueueInfo, ModelPlaces>> }
>();

function countPlaces(
  session: Session,
  flavors: Flavors,
  task: Task,
  among?: readonly NodeInfo[],
): ModelPlaces {
  const search = onModels(session, undefined, () => session.search(task));
  const places = new Map<string, number>();
  for (const node of among?.filter((each) => search.isEligible(each)) ?? search.eligible()) {
    const model = flavors.modelOf(node);
    places.set(model, (places.get(model) ?? 0) + placesOn(node, task.shape.requests, FREE_IF_EMPTY));
  }
  return places;
}

function placesByModel(session: Session, flavors: Flavors, task: Task): ModelPlaces {
  const { epoch } = session.cluster.wakeups;
  if (reachable.get(flavors)?.epoch !== epoch) reachable.set(flavors, { epoch, byShape: new WeakMap() });
  const { byShape } = reachable.get(flavors)!;
  const byQueue = byShape.get(task.shape) ?? byShape.set(task.shape, new Map()).get(task.shape)!;
  const known = task.volumes ? undefined : byQueue.get(task.job!.queue!);
  if (known) return known;
  const places = countPlaces(session, flavors, task);
  if (!task.volumes) byQueue.set(task.job!.queue!, places);
  return places;
}

/** The models of the nodes that would take any of these pods if nothing ran. Without pods, all. */
export function modelsFor(session: Session, flavors: Flavors, tasks: readonly Task[]): readonly string[] {
  if (tasks.length === 0) return flavors.models;
  const kinds = new Map(tasks.map((task) => [task.volumes ? task : task.shape, task]));
  const asking = [...kinds.values()].filter(({ shape }) => flavors.isAskedBy(shape.charge));
  return [...new Set(asking.flatMap((task) => [...placesByModel(session, flavors, task).keys()]))].sort();
}

const lacksOf = (session: Session, job: Job, name: string, wanted: number, stage: Stage) =>
  session.ledger
    .lacks(session.limits(job) ?? [], job, new Map([[name, wanted]]), stage)
    .filter(({ resource }) => resource === name);

/** What the ledger would let the job have. */
export const quotaLeft =
  (session: Session, job: Job, stage: Stage): Budget =>
  (name, wanted) =>
    Math.max(
      0,
      wanted - Math.max(0, ...lacksOf(session, job, name, wanted, stage).map((lack) => lack.missing())),
    );

/** What is left of the queue's own share of a model. Undefined if the model is nobody's share. */
function shareLeft(session: Session, job: Job, name: string): number | undefined {
  const left = (treeOf(session).branches.get(job.queue!)?.path ?? []).flatMap((branch) => {
    const { deserved, guarantee, queue } = branch;
    if (!deserved.has(name) && !guarantee.has(name)) return [];
    const share = Math.max(deserved.get(name) ?? 0, guarantee.get(name) ?? 0);
    const reserved = session.ledger.reserved(job, NOTHING, queue!.account, name);
    return Math.max(0, share - queue!.account.allocated.of(name) - reserved);
  });
  return left.length > 0 ? Math.min(...left) : undefined;
}

/** For each model's resource, what the budget allows of the charge. Undefined if together they are too little. */
function split(
  flavors: Flavors,
  models: readonly string[],
  tasks: readonly Task[],
  charge: Amounts,
  budget: Budget,
  room?: Total,
): Amounts | undefined {
  const budgets = new Total();
  for (const resource of flavors.resources.filter((each) => charge.has(each))) {
    const wanted = charge.get(resource)!;
    const smallest = tasks.reduce(
      (least, { shape }) => Math.min(least, shape.charge.get(resource) ?? least),
      wanted,
    );
    const unit =
      tasks.every(({ shape }) => (shape.charge.get(resource) ?? 0) % smallest === 0) && tasks.length > 0
        ? smallest
        : 1;
    let sum = 0;
    for (const model of models) {
      const name = modelResource(resource, model);
      const allowed = model === NO_MODEL ? wanted : budget(name, wanted);
      const amount = Math.floor(Math.min(wanted, allowed, room?.of(name) ?? wanted) / unit) * unit;
      if (model !== NO_MODEL) budgets.add(new Map([[name, amount]]));
      sum += amount;
    }
    if (sum < wanted) return undefined;
  }
  return budgets;
}

/** The most that these pods could take of each model's resource, and of `NO_MODEL`'s, if nothing ran. */
function roomByModel(
  session: Session,
  flavors: Flavors,
  tasks: readonly Task[],
  among?: readonly NodeInfo[],
): Total {
  const room = new Total();
  for (const kind of kindsOf(tasks).filter(([task]) => flavors.isAskedBy(task!.shape.charge))) {
    const byModel = among
      ? countPlaces(session, flavors, kind[0]!, among)
      : placesByModel(session, flavors, kind[0]!);
    for (const [model, all] of byModel) {
      const places = Math.min(kind.length, all);
      for (const resource of flavors.resources) {
        const name = modelResource(resource, model);
        room.set(name, room.of(name) + places * (kind[0]!.shape.charge.get(resource) ?? 0));
      }
    }
  }
  return room;
}

/** Whether the caps on its models would keep these pods from starting, `among` some nodes or on all, even if nothing ran. */
export function exceedsModels(
  session: Session,
  job: Job,
  tasks: readonly Task[],
  among?: readonly NodeInfo[],
): boolean {
  const { flavors } = session.cluster.supply;
  if (!flavors) return false;
  const caps = (session.limits(job) ?? []).filter(({ kind }) => kind === 'cap');
  const most: Budget = (name) => Math.min(...caps.map((limit) => limit.of(name)));
  const fit = (some: readonly Task[]): boolean => {
    const [models, charge] = [modelsFor(session, flavors, some), chargeOf(some)];
    const isCapped = (model: string): boolean =>
      [...flavors.partOn(model, charge)].some(([name, wanted]) => most(name, wanted) < wanted);
    // What a cap keeps off one model needs room on the others.
    const room =
      some.length > 1 && models.some(isCapped) ? roomByModel(session, flavors, some, among) : undefined;
    return !!split(flavors, models, some, charge, most, room);
  };
  return [tasks, ...confinedParts(kindsOf(tasks), (kind) => modelsFor(session, flavors, kind))].some(
    (part) => !fit(part),
  );
}

/** Whether every model that the job could use is spent, in its quota or on the nodes. */
export function isOutOfModels(session: Session, job: Job): boolean {
  const { flavors, capacity, used } = session.cluster.supply;
  if (!flavors || !(flavors.isAskedBy(job.unmet) || flavors.isAskedBy(job.requested))) return false;
  const pending = job.pendingTasks();
  const asking = pending.filter(({ shape }) => flavors.isAskedBy(shape.charge));
  const tasks = job.ready ? asking.slice(0, 1) : job.lacks('present') > 0 ? [] : job.neededOf(pending);
  const quota = quotaLeft(session, job, 'placement');
  const left: Budget = (name, wanted) => {
    const free = Math.max(0, capacity.of(name) - used.of(name));
    return free > 0 ? Math.min(free, quota(name, wanted)) : 0;
  };
  return !split(
    flavors,
    modelsFor(session, flavors, asking),
    tasks,
    tasks.length > 0 ? chargeOf(tasks) : job.unmet,
    left,
  );
}

/** The ways to try a job, if it asks for a resource that has models. */
export class ModelChoices {
  private constructor(
    readonly session: Session,
    readonly flavors: Flavors,
    readonly job: Job,
    readonly tasks: readonly Task[],
    readonly charge: Amounts,
    readonly models: readonly string[],
  ) {}

  /** `tasks` are the pods to place, and `pending` those that may stand in. A job with no pods gives its charge. */
  static of(session: Session, job: Job, tasks: readonly Task[], pending = tasks, charge?: Amounts) {
    const { flavors } = session.cluster.supply;
    if (!flavors || session.models) return undefined;
    const models = modelsFor(session, flavors, pending);
    const isAsked = pending.length > 0 || flavors.isAskedBy(charge ?? NOTHING);
    if (!isAsked || models.every((model) => model === NO_MODEL)) return undefined;
    return new ModelChoices(session, flavors, job, tasks, charge ?? chargeOf(tasks), models);
  }

  /**
   * One model at a time: that of its reserved room or its other members, then its queue's own share, then what
   * is nobody's, and then what it would borrow. Among equals, the model of the best node is first.
   */
  *singles(): Generator<ModelChoice> {
    const { session, flavors, job, models, tasks } = this;
    const choose = (some: readonly string[]) => new ModelChoice(flavors, job, some, models.length > 1);
    if (models.length === 1) return yield choose(models);
    const ranks = this.#ranks();
    const first = tasks.find(({ shape }) => flavors.isAskedBy(shape.charge));
    for (const rank of [...new Set(ranks.values())].sort((a, b) => a - b)) {
      let left = models.filter((model) => ranks.get(model) === rank);
      while (left.length > 0) {
        const among = left.length === models.length ? undefined : choose(left);
        const best =
          first &&
          left.length > 1 &&
          onModels(session, among, () => session.choose(first, session.search(first)));
        const model = best && left.includes(flavors.modelOf(best)) ? flavors.modelOf(best) : left[0]!;
        left = left.filter((each) => each !== model);
        yield choose([model]);
      }
    }
  }

  /** Several models at once: within its share, then within its quota and, for a preemptor, within its caps. */
  *mixes(): Generator<ModelChoice> {
    const { session, flavors, job, models, tasks, charge } = this;
    if (!this.mayMix) return;
    const stage = session.placementStage;
    const share: Budget = (name, wanted) => shareLeft(session, job, name) ?? wanted;
    const [quota, cap] = [quotaLeft(session, job, stage), quotaLeft(session, job, 'drained')];
    const within =
      (budget: Budget): Budget =>
      (name, wanted) =>
        Math.min(share(name, wanted), budget(name, wanted));
    const tried = new Set<string>();
    // A share could part the pods from the room that is reserved for them.
    const first = tasks.some(({ nomination }) => nomination) ? [quota] : [within(quota), quota];
    for (const budget of [...first, ...(stage === 'eviction' ? [within(cap), cap] : [])]) {
      const budgets = split(flavors, models, tasks, charge, budget);
      if (!budgets || tried.has(`${[...budgets]}`)) continue;
      tried.add(`${[...budgets]}`);
      yield new ModelChoice(flavors, job, models, true, budgets);
    }
  }

  get mayMix(): boolean {
    return this.models.length > 1 && this.tasks.length !== 1;
  }

  #ranks(): Map<string, number> {
    const { session, flavors, job, charge } = this;
    const reserved = new Set(
      this.tasks.flatMap(({ nomination }) => (nomination ? flavors.modelOf(nomination.node) : [])),
    );
    const isUsed = (model: string): boolean =>
      job.active > 0 &&
      [...job.tasks].some(
        (task) =>
          isActive(task) && flavors.isAskedBy(task.shape.charge) && flavors.modelOf(task.node!) === model,
      );
    const rankOf = (model: string): number => {
      if (reserved.has(model)) return 0;
      if (isUsed(model)) return 1;
      const spare = [...flavors.partOn(model, charge)].flatMap(([name, amount]) => {
        const left = shareLeft(session, job, name);
        return left === undefined ? [] : left - amount;
      });
      return spare.length === 0 ? 3 : Math.min(...spare) >= 0 ? 2 : 4;
    };
    return new Map(this.models.map((model) => [model, rankOf(model)]));
  }
}
