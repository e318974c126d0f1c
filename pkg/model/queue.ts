/** A Queue and its place in the tree of queues. */
import type { StringMap } from '../api/core.ts';
import { MAX_QUEUE_DEPTH, ROOT_QUEUE } from '../api/names.ts';
import type { Queue } from '../api/scheduling.ts';
import type { Tenancy } from '../api/tenancy.ts';
import type { Account } from './account.ts';
import { type Amounts, NOTHING } from './amounts.ts';
import type { Job } from './job.ts';

export interface QueueFacts {
  /** Undefined while only jobs name it. */
  object: Queue | undefined;
  createdAt: number;
  weight: number;
  priority: number;
  /** A resource that is missing here is not capped. */
  capability: Amounts;
  deserved: Amounts;
  guarantee: Amounts;
  /** Why its spec cannot be read. Its jobs wait until that is mended. */
  problem: string | undefined;
  /** @internal */
  tenancy: Tenancy;
}

export const MISSING_QUEUE: QueueFacts = {
  object: undefined,
  createdAt: 0,
  weight: 1,
  priority: 0,
  capability: NOTHING,
  deserved: NOTHING,
  guarantee: NOTHING,
  problem: undefined,
  tenancy: {},
};

export class QueueInfo implements Readonly<QueueFacts> {
  readonly object: Queue | undefined;
  readonly createdAt: number = 0;
  readonly weight: number = 1;
  readonly priority: number = 0;
  readonly capability = NOTHING;
  readonly deserved = NOTHING;
  readonly guarantee = NOTHING;
  readonly problem: string | undefined;
  /** @internal */
  readonly tenancy: Tenancy = {};

  /** Itself, then its ancestors up to `root`. A missing parent, a cycle or too great a depth cuts the path short. */
  path: readonly QueueInfo[] = [this];
  /** The number of jobs that name it. */
  jobs = 0;
  /** @internal Those that are admitted, by priority: the possible victims. */
  readonly admitted = new Map<number, Set<Job>>();

  /** The account includes the queue's descendants. */
  constructor(
    readonly name: string,
    readonly account: Account,
  ) {}

  get annotations(): StringMap {
    return this.object?.metadata.annotations ?? {};
  }

  /** @internal First in, first out. */
  get isFifo(): boolean {
    return this.object?.spec?.dequeueStrategy === 'fifo';
  }

  /** @internal Set if its path is cut short for its depth, so that the limits above it are not known. */
  get tooDeep(): string | undefined {
    const isCut = (this.path[MAX_QUEUE_DEPTH]?.name ?? ROOT_QUEUE) !== ROOT_QUEUE;
    return isCut ? `it lies deeper than the limit of ${MAX_QUEUE_DEPTH} levels below root` : undefined;
  }

  /** @internal Its own setting, else that of the nearest ancestor that has one. */
  inherited<Key extends 'protection' | 'poolCap'>(key: Key): Tenancy[Key] {
    return this.path.find(({ tenancy }) => tenancy[key])?.tenancy[key];
  }

  /** @internal The shortest on its path. */
  get maxRunTime(): number {
    let shortest = Infinity;
    for (const { tenancy } of this.path) shortest = Math.min(shortest, tenancy.maxRunTime ?? Infinity);
    return shortest;
  }

  /** A queue has no state until the controller has seen it, and counts as open. */
  get state(): string {
    return this.object?.status?.state || 'Open';
  }
}
