/** The scheduler's one copy of the cluster. Watches and transactions change it through the same methods. */
import type { Kind, KubeObject } from '../api/core.ts';
import { Books } from './account.ts';
import { Total } from './amounts.ts';
import { Job, type JobFacts } from './job.ts';
import type { Claim, NodeFacts, NodeInfo } from './node.ts';
import { Nodes } from './nodes.ts';
import { Parking } from './parking.ts';
import type { QueueFacts, QueueInfo } from './queue.ts';
import { Queues } from './queues.ts';
import { Supply, type Withheld } from './supply.ts';
import type { Task, TaskFacts } from './task.ts';

/** A plugin's count over the pods on nodes. The cluster keeps it current, through undo as well. */
export interface Tally {
  /** A pod that changes, or whose node does, is counted out and then in again. */
  count(task: Task, node: NodeInfo, sign: 1 | -1): void;
}

/** Objects of one kind that are kept as they are: by `namespace/name`, or by name without a namespace. */
export class Objects<T> extends Map<string, T> {
  /** Rises with each change. */
  version = 0;
}

export class Cluster {
  /** By UID. */
  readonly tasks = new Map<string, Task>();
  /** By `namespace/name`. */
  readonly jobs = new Map<string, Job>();
  readonly nodes = new Nodes();
  readonly books = new Books(this.jobs);
  readonly queues = new Queues(this.books);
  readonly parking = new Parking();
  supply = new Supply();
  /** Jobs with nominated pods, and the charge of those pods. */
  readonly nominees = new Map<Job, Total>();
  readonly claims = new Set<Claim>();
  /** Jobs that are not at rest: Pending, Inqueue, broken, or with pending pods. */
  readonly waiting = new Set<Job>();
  /** Jobs that changed since the last session closed. */
  changed = new Set<Job>();

  readonly #tallies = new Map<unknown, Tally>();
  readonly #objects = new Map<Kind, Objects<KubeObject>>();

  /** What Ready, schedulable nodes offer, and what Rota's pods still use on the others. */
  get capacity(): Total {
    return this.supply.capacity;
  }

  /** The part of `capacity` that pods take, those of other schedulers too. */
  get used(): Total {
    return this.supply.used;
  }

  objects<T extends KubeObject>(kind: Kind<T>): Objects<T> {
    if (!this.#objects.has(kind)) this.#objects.set(kind, new Objects());
    return this.#objects.get(kind) as Objects<T>;
  }

  /** The one tally of this class. The first call counts the pods that are on nodes already. */
  tally<T extends Tally>(type: new (cluster: Cluster) => T): T {
    let tally = this.#tallies.get(type);
    if (!tally) {
      tally = new type(this);
      for (const task of this.tasks.values()) if (task.node) tally.count(task, task.node, 1);
      this.#tallies.set(type, tally);
    }
    return tally as T;
  }

  /** Drops what was kept for the plugins of an earlier config, and gives every job another attempt. */
  reconfigure(withheld?: Withheld): void {
    this.supply = new Supply(withheld);
    for (const node of this.nodes.list) this.supply.countNode(node, 1);
    for (const task of this.tasks.values()) if (task.node) this.supply.countTask(task, task.node, 1);
    for (const claim of this.claims) if (claim.ofPlugin) this.removeClaim(claim);
    this.#tallies.clear();
    this.books.forgetGroupings();
    this.parking.wakeAll();
  }

  /** Pods can arrive before their group, so this makes an entry if there is none. */
  job(namespace: string, name: string): Job {
    const key = `${namespace}/${name}`;
    return this.jobs.get(key) ?? this.jobs.set(key, new Job(namespace, name)).get(key)!;
  }

  add(task: Task): void {
    this.tasks.set(task.uid, task);
    task.job?.tasks.add(task);
    this.#count(task, 1);
  }

  remove(task: Task): void {
    this.#count(task, -1);
    this.tasks.delete(task.uid);
    task.job?.tasks.delete(task);
    this.#tidy(task);
  }

  /** Returns the change that undoes this one. */
  change(task: Task, facts: Partial<TaskFacts>): TaskFacts {
    const { job, state, node, nomination, shape, role, labels, annotations } = task;
    const before = { job, state, node, nomination, shape, role, labels, annotations };
    this.#count(task, -1);
    Object.assign(task, facts);
    if (job !== task.job) {
      job?.tasks.delete(task);
      task.job?.tasks.add(task);
    }
    this.#count(task, 1);
    this.#tidy(before);
    return before;
  }

  update(job: Job, facts: Partial<JobFacts>): void {
    const { queue } = job;
    Object.assign(job, facts);
    if ('group' in facts) this.books.move(job);
    if (queue !== job.queue) {
      if (job.queue) job.queue.jobs++;
      if (queue) queue.jobs--;
      if (queue) this.queues.dropIfUnused(queue);
    }
    this.#touch(job);
    this.#dropIfUnused(job);
  }

  addClaim(claim: Claim): void {
    this.claims.add(claim);
    claim.node.claims.add(claim);
  }

  removeClaim(claim: Claim): void {
    this.claims.delete(claim);
    claim.node.claims.delete(claim);
  }

  /** Gives up the room that was kept for the members that a job lost. */
  dropVacancies(job: Job): void {
    if (!job.vacancies) return;
    for (const claim of job.vacancies.claims) this.removeClaim(claim);
    job.vacancies = undefined;
    this.parking.raise('room');
  }

  setNode(node: NodeInfo, facts: NodeFacts): void {
    const tasks = [...node.tasks];
    for (const task of tasks) this.#countOnNode(task, node, -1);
    this.supply.countNode(node, -1);
    node.setFacts(facts);
    this.supply.countNode(node, 1);
    for (const task of tasks) this.#countOnNode(task, node, 1);
    this.nodes.changeLayout();
    this.nodes.dropIfUnused(node);
    this.parking.wakeAll();
  }

  setQueue(queue: QueueInfo, facts: QueueFacts): void {
    const moved = this.queues.set(queue, facts);
    if ([...moved].some((each) => each.jobs > 0)) {
      for (const job of this.jobs.values()) if (job.queue && moved.has(job.queue)) this.books.move(job);
    }
    this.parking.wakeAll();
  }

  /** The one place where a task enters or leaves the totals. */
  #count(task: Task, sign: 1 | -1): void {
    const { job, node, nomination } = task;
    if (node) this.#countOnNode(task, node, sign);
    if (nomination && sign > 0) this.addClaim(nomination);
    else if (nomination) this.removeClaim(nomination);
    if (!job) return;
    if (nomination) {
      const charge = (this.nominees.get(job) ?? new Total()).add(task.shape.charge, sign);
      if (charge.size > 0) this.nominees.set(job, charge);
      else this.nominees.delete(job);
    }
    job.countTask(task, sign);
    this.#touch(job);
  }

  #countOnNode(task: Task, node: NodeInfo, sign: 1 | -1): void {
    node.count(task, sign);
    this.nodes.touch(node);
    this.supply.countTask(task, node, sign);
    for (const tally of this.#tallies.values()) tally.count(task, node, sign);
  }

  #touch(job: Job): void {
    this.books.outdate(job);
    this.changed.add(job);
    const atRest = !job.group || job.phase === 'Running' || job.phase === 'Completed';
    if (atRest && job.count.pending === 0) this.waiting.delete(job);
    else this.waiting.add(job);
  }

  #tidy({ job, node }: Pick<Task, 'job' | 'node'>): void {
    if (node) this.nodes.dropIfUnused(node);
    if (job) this.#dropIfUnused(job);
  }

  #dropIfUnused(job: Job): void {
    if (job.group || job.tasks.size > 0) return;
    this.jobs.delete(`${job.namespace}/${job.name}`);
    this.parking.forget(job);
    this.dropVacancies(job);
  }
}
