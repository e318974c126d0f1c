/**
 * The scheduler's one copy of the cluster. Every change goes through it, so it keeps every total, and
 * raises every wake-up.
 */
import type { Kind, KubeObject } from '../api/core.ts';
import { HyperNodes } from '../api/topology.ts';
import { Accounts, freesQuota } from './account.ts';
import { type Amounts, NOTHING, sameAmounts, type Total } from './amounts.ts';
import { fullChargeOn } from './assignment.ts';
import { afterJobUpdate, afterTaskAdded, afterTaskChange } from './consequences.ts';
import { type DeviceKind, recallDevices } from './devices.ts';
import { type FlavorSettings, Flavors } from './flavors.ts';
import { Job, type JobFacts } from './job.ts';
import { boundsOf, KEPT_KINDS, Objects } from './kinds.ts';
import type { NodeFacts, NodeInfo, ReservedRoom } from './node.ts';
import { Nodes } from './nodes.ts';
import { PastUse } from './past-use.ts';
import type { QueueFacts, QueueInfo } from './queue.ts';
import { Queues } from './queues.ts';
import { FOR_VICTIMS, isStarving } from './reservation.ts';
import { ReservedRooms } from './reserved-rooms.ts';
import { ShapeCounts } from './shape.ts';
import { Supply, type Withheld } from './supply.ts';
import { isLive, type Task, type TaskFacts } from './task.ts';
import { isSameWait, type Wait } from './wait.ts';
import { Wakeups } from './wakeups.ts';

/** A plugin's count over the pods on nodes. The cluster keeps it current, through undo as well. */
export interface Tally {
  /** A pod that changes, or whose node does, is counted out and then in again. */
  count(task: Task, node: NodeInfo, sign: 1 | -1): void;
}

export class Cluster {
  /** By UID. */
  readonly tasks = new Map<string, Task>();
  /** By `namespace/name`. */
  readonly jobs = new Map<string, Job>();
  readonly nodes = new Nodes();
  readonly accounts = new Accounts(this.jobs);
  readonly queues = new Queues(this.accounts);
  supply = new Supply();
  /** @internal */
  readonly past = new PastUse();
  /** @internal Of Rota's pods that run or wait. */
  readonly liveShapes = new ShapeCounts();
  /** @internal The jobs that have a reservation. */
  readonly reserving = new Set<Job>();
  /** @internal */
  readonly rooms = new ReservedRooms();
  readonly reserved: Set<ReservedRoom> = this.rooms.all;
  /** @internal */
  deviceKinds: readonly DeviceKind[] = [];
  /** Jobs that are not at rest: Pending, Inqueue, broken, or with pending pods. */
  readonly waiting = new Set<Job>();
  readonly wakeups = new Wakeups(this.waiting);
  /** Jobs that changed since the last session closed. */
  changed = new Set<Job>();
  /** @internal Rises with each change of a pod or a job, other than in a trial. */
  revision = 0;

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

  /** @internal Replaces the kinds of devices, and reads anew what each pod holds. */
  setDeviceKinds(kinds: readonly DeviceKind[]): void {
    this.deviceKinds = kinds;
    for (const task of this.tasks.values())
      if (task.assignment?.devices || kinds.some((kind) => kind.isWantedBy(task))) this.recall(task);
  }

  /** @internal Reads anew which devices a pod holds, after a change of an object that says so. It wakes nobody. */
  recall(task: Task): void {
    const { node, assignment } = task;
    if (!node) return;
    const devices = recallDevices(task, node, assignment!.devices, this);
    this.tryChange(task, { assignment: { ...assignment!, devices } });
  }

  /** Drops what was kept for the plugins of an earlier config, and gives every job another attempt. */
  reconfigure(withheld?: Withheld, flavors?: FlavorSettings): void {
    this.#tallies.clear();
    this.#recount([...this.tasks.values()], [...this.reserved], () => {
      this.supply = new Supply(withheld, flavors && new Flavors(flavors, this.nodes));
      for (const node of this.nodes.list) this.supply.countNode(node, 1);
    });
    for (const room of this.reserved) if (room.ofPlugin) this.countReserved(room, -1);
    for (const job of this.reserving) if (isStarving(job)) this.release(job);
    this.accounts.forgetGroupings();
    this.past.forgetDecayed();
    this.wakeups.wakeAll();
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
    if (isLive(task)) this.liveShapes.count(task.shape, 1);
    afterTaskAdded(this, task);
  }

  remove(task: Task): void {
    this.change(task, { state: 'gone', node: undefined, nomination: undefined });
    this.#count(task, -1);
    this.tasks.delete(task.uid);
    if (task.ofNode) this.wakeups.wakeAll();
    task.job?.tasks.delete(task);
    this.#tidy(task);
  }

  /** Returns the change that undoes this one. */
  change(task: Task, facts: Partial<TaskFacts>): TaskFacts {
    const before = this.tryChange(task, facts);
    if (before.annotations !== task.annotations && task.assignment?.devices) this.recall(task);
    this.announceChange(task, before);
    return before;
  }

  /** @internal A change that wakes nobody, since it may be undone. If it stays, call `announceChange`. */
  tryChange(task: Task, facts: Partial<TaskFacts>): TaskFacts {
    const { job, state, node, assignment, nomination, shape, role, labels, annotations } = task;
    const before = { job, state, node, assignment, nomination, shape, role, labels, annotations };
    this.#count(task, -1);
    Object.assign(task, facts);
    if (shape !== task.shape || isLive(before) !== isLive(task)) {
      if (isLive(before)) this.liveShapes.count(shape, -1);
      if (isLive(task)) this.liveShapes.count(task.shape, 1);
    }
    if (job !== task.job) {
      job?.tasks.delete(task);
      if (job) this.#touch(job);
      task.job?.tasks.add(task);
    }
    this.#count(task, 1);
    this.#tidy(before);
    return before;
  }

  /** @internal For trials between sessions: a job that only they touch must not look changed, or a session would follow. */
  unnoticed<T>(trials: () => T): T {
    const { changed } = this;
    this.changed = new Set();
    try {
      return trials();
    } finally {
      this.changed = changed;
    }
  }

  /** @internal Wakes the jobs that this change of a pod may help. */
  announceChange(task: Task, before: TaskFacts): void {
    const { job, nomination } = task;
    if (nomination && !job!.reservation) this.update(job!, { reservation: FOR_VICTIMS });
    this.revision++;
    afterTaskChange(this, task, before);
  }

  update(job: Job, facts: Partial<JobFacts>): void {
    this.announceUpdate(job, this.tryUpdate(job, facts));
  }

  /** @internal A wait that says nothing new is no change: nothing is written for it, and no cycle follows. */
  setWait(job: Job, wait: Wait | undefined): void {
    if (wait === job.wait) return;
    const isSame = isSameWait(wait, job.wait);
    if (!isSame) this.wakeups.leaveCohort(job);
    if (isSame && !wait!.perTask) Object.assign(job, { wait });
    else this.update(job, { wait });
  }

  /** @internal As `tryChange`, for a job. */
  tryUpdate(job: Job, facts: Partial<JobFacts>): Partial<JobFacts> {
    const before: Record<string, unknown> = {};
    for (const key in facts) before[key] = job[key as keyof JobFacts];
    const { queue, priority, admitted, reservation } = job;
    Object.assign(job, facts);
    if ('group' in facts) this.accounts.move(job);
    if (queue !== job.queue || priority !== job.priority || admitted !== job.admitted) {
      const old = queue?.admitted.get(priority);
      if (old?.delete(job) && old.size === 0) queue!.admitted.delete(priority);
      const levels = job.admitted ? job.queue?.admitted : undefined;
      levels?.set(job.priority, (levels.get(job.priority) ?? new Set()).add(job));
    }
    if (queue !== job.queue) {
      if (job.queue) job.queue.jobs++;
      if (queue) queue.jobs--;
      if (queue) this.queues.dropIfUnused(queue);
    }
    if (reservation !== job.reservation) {
      for (const room of reservation?.vacant ?? []) this.countReserved(room, -1);
      for (const room of job.reservation?.vacant ?? []) this.countReserved(room, 1);
      if (job.reservation) this.reserving.add(job);
      else this.reserving.delete(job);
    }
    this.#touch(job);
    this.#dropIfUnused(job);
    return before;
  }

  /** @internal */
  announceUpdate(job: Job, before: Partial<JobFacts>): void {
    this.revision++;
    afterJobUpdate(this, job, before);
  }

  /** @internal Compares each changed job's usage with the last call's, so that trials in between wake nobody. */
  announceUsage(): void {
    this.accounts.settle();
    let freed = false;
    for (const job of this.changed) {
      const { announced, usage } = job;
      freed ||= !!announced && announced !== usage && freesQuota(announced, usage!);
      job.announced = usage;
    }
    if (freed) this.wakeups.raise('quota');
  }

  /** @internal Successes count only towards the run that they were part of. */
  endRun(job: Job): void {
    for (const name of job.succeeded?.keys() ?? []) job.setSucceeded(name, undefined);
    this.update(job, { retired: NOTHING });
    this.wakeups.wake(job);
  }

  /** @internal Ends the job's reservation. */
  release(job: Job): void {
    if (!job.reservation) return;
    for (const task of job.tasks) if (task.nomination) this.change(task, { nomination: undefined });
    this.update(job, { reservation: undefined });
  }

  /** @internal */
  countReserved(room: ReservedRoom, sign: 1 | -1): void {
    if (this.rooms.count(room, sign, this.supply)) this.accounts.outdate(room.job);
  }

  setNode(node: NodeInfo, facts: NodeFacts): void {
    this.#recount([...node.tasks], [...node.reserved], () => {
      this.supply.countNode(node, -1);
      node.setFacts(facts);
      this.supply.countNode(node, 1);
    });
    this.nodes.changeLayout();
    this.nodes.dropIfUnused(node);
    this.wakeups.wakeAll();
  }

  /** @internal The devices of resource claims have changed, which counts as a change of the nodes. Returns whether any node's did. */
  setDeviceSets(setsOf: (node: NodeInfo) => readonly Amounts[]): boolean {
    let moved = false;
    for (const node of this.nodes.list) {
      const sets = setsOf(node);
      if (sets.length === node.deviceSets.length && sets.every((set, i) => set === node.deviceSets[i]))
        continue;
      this.supply.countNode(node, -1);
      node.setDeviceSets(sets);
      moved = true;
      this.supply.countNode(node, 1);
    }
    this.nodes.changeLayout();
    this.wakeups.wakeAll();
    return moved;
  }

  setQueue(queue: QueueInfo, facts: QueueFacts): void {
    const moved = this.queues.set(queue, facts);
    if ([...moved].some((each) => each.jobs > 0)) {
      for (const job of this.jobs.values()) if (job.queue && moved.has(job.queue)) this.accounts.move(job);
    }
    this.wakeups.wakeAll();
  }

  /** @internal The node watch has fallen behind, or has caught up. */
  setNodesStale(stale: boolean): void {
    this.nodes.stale = stale;
    this.wakeups.wakeAll();
  }

  /** @internal Stores an object of a kind that is kept as it is or, without one, removes it. */
  setObject(kind: Kind, key: string, object: KubeObject | undefined): void {
    const objects = this.objects(kind);
    if (boundsOf(kind, objects.get(key)) !== boundsOf(kind, object)) {
      if (kind === HyperNodes) this.nodes.changeLayout();
      this.wakeups.wakeAll();
    }
    if (object) objects.set(key, object);
    else objects.delete(key);
    objects.version++;
    this.wakeups.raise(...(KEPT_KINDS.get(kind) ?? []));
  }

  /** Makes a change on which the pods' totals on their nodes, and perhaps their charges, depend. */
  #recount(tasks: readonly Task[], rooms: readonly ReservedRoom[], change: () => void): void {
    const placed = tasks.filter((task) => task.node);
    for (const task of placed) this.#countOnNode(task, task.node!, -1);
    change();
    for (const task of placed) this.#countOnNode(task, task.node!, 1);
    for (const task of placed) {
      const { node, devices, charge } = task.assignment!;
      if (!sameAmounts(charge, fullChargeOn(node, task.shape, devices, this.supply)))
        this.tryChange(task, {});
    }
    for (const room of rooms) for (const sign of [-1, 1] as const) this.countReserved(room, sign);
  }

  /** The one place where a task enters or leaves the totals. */
  #count(task: Task, sign: 1 | -1): void {
    const { job, node, nomination } = task;
    if (sign > 0) this.#assign(task);
    if (node) this.#countOnNode(task, node, sign);
    if (nomination) this.countReserved(nomination, sign);
    if (!job) return;
    job.countTask(task, sign);
    if (sign > 0) this.#touch(job);
  }

  #assign(task: Task): void {
    const { node, shape, assignment } = task;
    const known = assignment?.node === node ? assignment : undefined;
    const devices = known ? known.devices : node && recallDevices(task, node, undefined, this);
    const charge = node && fullChargeOn(node, shape, devices, this.supply);
    if (assignment?.node === node && assignment?.charge === charge) return;
    (task as TaskFacts).assignment = charge && { node, charge, devices, volumes: known?.volumes };
  }

  #countOnNode(task: Task, node: NodeInfo, sign: 1 | -1): void {
    node.count(task, sign);
    this.nodes.touch(node);
    this.supply.countTask(task, node, sign);
    for (const tally of this.#tallies.values()) tally.count(task, node, sign);
  }

  #touch(job: Job): void {
    this.accounts.outdate(job);
    this.changed.add(job);
    job.takenInAt = -1;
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
    this.wakeups.forget(job);
  }
}
