/** A node and what occupies it. */
import type { Node, StringMap } from '../api/core.ts';
import type { Load } from '../api/load.ts';
import type { CardSpec } from '../api/vgpu.ts';
import { type Amounts, NOTHING } from './amounts.ts';
import { CARDS, Card, type CardUse } from './cards.ts';
import { type Devices, usesOf } from './devices.ts';
import type { Job } from './job.ts';
import type { Shape } from './shape.ts';
import type { Task } from './task.ts';

export type Taint = NonNullable<NonNullable<Node['spec']>['taints']>[number];

/** Room on a node that is kept for one pod of a job. Other jobs cannot use it, unless it yields to them. */
export interface ReservedRoom {
  readonly job: Job;
  readonly node: NodeInfo;
  readonly shape: Shape;
  /** @internal */
  readonly task?: Task;
  /** @internal For a lost member: a pod of no job that other pods' rules see in its place. */
  readonly standIn?: Task;
  /** @internal */
  readonly devices?: Devices;
  /** A plugin made it, so it ends with the config. */
  readonly ofPlugin?: boolean;
  yieldsTo(task: Task, now: number): boolean;
}

/** What a Node object says. A change of any of it outdates every cached placement. */
export interface NodeFacts {
  /** Undefined while only its pods are known. */
  uid: string | undefined;
  labels: StringMap;
  annotations: StringMap;
  taints: readonly Taint[];
  ready: boolean;
  cordoned: boolean;
  allocatable: Amounts;
  /** @internal The GPUs that pods can share. */
  cardSpecs?: readonly CardSpec[];
}

export const UNREGISTERED: NodeFacts = {
  uid: undefined,
  labels: {},
  annotations: {},
  taints: [],
  ready: false,
  cordoned: false,
  allocatable: NOTHING,
  cardSpecs: [],
};

/** What scores assume of a pod that requests no CPU or no memory, so that such pods spread too. */
export const NOMINAL_CPU = 100;
export const NOMINAL_MEMORY = 200 * 2 ** 20;

export interface MeasuredLoad extends Load {
  /** Pods that started after this time are too new to show in it. */
  readonly coversUntil: number;
}

export class Meter {
  offered = NaN;
  used = NaN;
  /** The number of pods that request none of it. Kept for CPU and memory. */
  unsized = 0;
  /** @internal The part of `used` that stays as long as the node does. */
  fixed = 0;

  /** Had these begun as small integers, V8 would convert every meter once one counts gigabytes. */
  constructor() {
    this.offered = this.used = 0;
  }

  get free(): number {
    return this.offered - this.used;
  }
}

const NO_METER = Object.freeze(new Meter());

export class NodeInfo implements Readonly<NodeFacts> {
  readonly uid: string | undefined;
  readonly labels = UNREGISTERED.labels;
  readonly annotations = UNREGISTERED.annotations;
  readonly taints = UNREGISTERED.taints;
  readonly ready: boolean = false;
  readonly cordoned: boolean = false;
  readonly allocatable = NOTHING;
  /** @internal */
  readonly cardSpecs = UNREGISTERED.cardSpecs;
  /** @internal One for each of `cardSpecs`. */
  cards: readonly Card[] = [];
  /** @internal For each ResourceSlice that it reaches, how many devices of each class. Other nodes may reach one too. */
  deviceSets: readonly Amounts[] = [];
  /** Names of the images that it has pulled, to their size in bytes. */
  images: ReadonlyMap<string, number> = NOTHING;
  /** @internal Undefined without a recent measurement. */
  load: MeasuredLoad | undefined;

  /** Its place in `Cluster.nodes.list`. */
  index = -1;
  /** The position of its last entry in the journal of changed nodes. */
  changedAt = -1;
  /** @internal Its neighbours in that journal. */
  earlier: NodeInfo | undefined;
  /** @internal */
  later: NodeInfo | undefined;

  readonly tasks = new Set<Task>();
  readonly reserved = new Set<ReservedRoom>();
  readonly cpu = new Meter();
  readonly memory = new Meter();
  readonly pods = new Meter();
  #others: Map<string, Meter> | undefined;

  constructor(readonly name: string) {}

  /** Its resources count as capacity. */
  get schedulable(): boolean {
    return this.ready && !this.cordoned;
  }

  meter(resource: string): Readonly<Meter> {
    if (resource === 'cpu') return this.cpu;
    if (resource === 'memory') return this.memory;
    return resource === 'pods' ? this.pods : (this.#others?.get(resource) ?? NO_METER);
  }

  /** Only the resources that a pod asks for can block it. */
  hasRoomFor(shape: Shape): boolean {
    const { cpu, memory, pods } = this;
    if (shape.cpu > 0 && cpu.used + shape.cpu > cpu.offered) return false;
    if (shape.memory > 0 && memory.used + shape.memory > memory.offered) return false;
    for (const { resource, amount } of shape.others) if (amount > this.meter(resource).free) return false;
    return pods.used < pods.offered;
  }

  /** It would have room if nothing ran on it. */
  isLargeEnoughFor(shape: Shape): boolean {
    for (const [resource, amount] of shape.requests) if (amount > this.meter(resource).offered) return false;
    return true;
  }

  /** For `Cluster` alone. */
  setFacts(facts: NodeFacts): void {
    Object.assign(this, facts);
    this.cards = (facts.cardSpecs ?? []).map((spec) => new Card(spec));
    this.setDeviceSets(this.deviceSets);
  }

  /** @internal For `Cluster` alone. */
  setDeviceSets(sets: readonly Amounts[]): void {
    this.deviceSets = sets;
    for (const meter of [this.cpu, this.memory, this.pods, ...(this.#others?.values() ?? [])])
      meter.offered = 0;
    for (const [resource, amount] of this.allocatable) this.#ownMeter(resource).offered = amount;
    for (const set of this.deviceSets)
      for (const [resource, count] of set) this.#ownMeter(resource).offered += count;
  }

  /** For `Cluster` alone. */
  count(task: Task, sign: 1 | -1): void {
    if (sign > 0) this.tasks.add(task);
    else this.tasks.delete(task);
    if (this.cards.length > 0)
      for (const use of usesOf<CardUse>(CARDS, task.assignment?.devices))
        this.cards.find(({ spec }) => spec.uuid === use.id)?.count(use, sign);
    if (task.shape.cpu === 0) this.cpu.unsized += sign;
    if (task.shape.memory === 0) this.memory.unsized += sign;
    for (const [resource, amount] of task.shape.requests) {
      const meter = this.#ownMeter(resource);
      if (task.ofNode) meter.fixed += sign * amount;
      if (meter.used <= Number.MAX_SAFE_INTEGER) meter.used += sign * amount;
      // A sum that has left the range of exact doubles cannot be subtracted from.
      else meter.used = [...this.tasks].reduce((sum, t) => sum + (t.shape.requests.get(resource) ?? 0), 0);
    }
  }

  #ownMeter(resource: string): Meter {
    const meter = this.meter(resource);
    if (meter !== NO_METER) return meter;
    this.#others ??= new Map();
    return this.#others.set(resource, new Meter()).get(resource)!;
  }
}

/** @internal Its static pods and those of DaemonSets, which never make room. */
export const ownPodsOf = (node: NodeInfo): Task[] => [...node.tasks].filter(({ ofNode }) => ofNode);
