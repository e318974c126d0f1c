/** Why a job or a pod waits, and what could end the wait. */
import type { Account } from './account.ts';
import type { Job } from './job.ts';

/**
 * Kinds of change that can help a waiting job. A change to the job itself, to a node or to a queue always can.
 * - `room`: something left a node.
 * - `quota`: a queue's use, holds or demand fell, or a ResourceQuota changed.
 * - `pods`: a pod was placed or relabelled, or a namespace changed.
 * - `storage`: a volume, claim, storage class or CSINode changed.
 * - `budgets`: a disruption budget changed.
 * - `victims`: a pod began to leave, or may have become evictable.
 */
export type Topic = 'room' | 'quota' | 'pods' | 'storage' | 'budgets' | 'victims';

/** @internal A topic for jobs that wait for victims: a pod has come or gone in a way that no plan counted on. */
export const REARRANGED = 'rearranged';
/** @internal A job has come to hold quota or reserved room. */
export const HELD = 'held';

/** One resource that an account is short of. Holds on that account are part of the cause. */
export interface Shortage {
  /** @internal What is used up is the queue's share, and no fixed limit. */
  readonly isShare?: boolean;
  readonly account: Account;
  readonly resource: string;
  /** How much is missing at the time of the call. */
  missing(): number;
  /** @internal Only the holds of these jobs are part of the cause. */
  readonly covers?: ((holder: Job) => boolean) | undefined;
}

/** A node, or one device of it, has only `free` of a resource. */
export interface NearMiss {
  node: string;
  device?: string;
  resource: string;
  free: number;
  wanted: number;
}

/** Why no node takes a pod. */
export interface Diagnosis {
  /** How many nodes each rule excluded. A node counts under the first rule that it fails. */
  readonly excluded: ReadonlyMap<string, number>;
  /** Of the nodes that only lack room, the one that lacks least. */
  readonly nearest: NearMiss | undefined;
  /** No node would take it even if nothing ran. */
  readonly never: boolean;
  readonly retryOn: readonly Topic[];
}

export interface Wait {
  /** One CamelCase word. */
  readonly reason: string;
  /**
   * `headline: details`. A stored message is rewritten only when its reason or headline changes,
   * so counts belong in the details.
   */
  readonly message: string;
  readonly retryOn?: readonly Topic[];
  readonly retryAt?: number;
  /** The cause is often over in a moment, so it is reported only if it lasts. */
  readonly transient?: boolean;
  /** Placement was tried, and failed. */
  readonly unplaceable?: boolean;
  /** The job is infeasible: waiting alone will not help, so it does not count as demand. */
  readonly hopeless?: boolean;
  /** More nodes could help, which pods tell an autoscaler with the reason `Unschedulable`. */
  readonly wantsNodes?: boolean;
  /** Set if quota is all that is missing. */
  readonly shortages?: readonly Shortage[];
  /** The limits in the way, where only pods that leave can help: handing back holds cannot. */
  readonly overdrawn?: readonly Shortage[];
  readonly misfit?: Diagnosis;
  /** Each pending pod has a reason of its own, in `Task.wait`. */
  readonly perTask?: boolean;
}

export function headline(message: string | undefined): string | undefined {
  const end = message?.indexOf(': ') ?? -1;
  return end < 0 ? message : message!.slice(0, end);
}

/** How a message on `reader` may refer to another job. Those of other namespaces stay anonymous. */
export const nameFor = (reader: Job, { namespace, name }: Job): string =>
  namespace === reader.namespace ? `${namespace}/${name}` : 'a job of another namespace';

/** `a, b, c and 2 more nodes` */
export function listNodes(nodes: readonly { name: string }[]): string {
  const names = [...new Set(nodes.map(({ name }) => name))];
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more nodes` : '');
}

/** `shown`, ended by whatever could end any of `all`. */
export const endedByAny = (shown: Wait, all: readonly Wait[]): Wait => ({
  ...shown,
  retryOn: [...new Set(all.flatMap((wait) => wait.retryOn ?? []))],
  retryAt: all.reduce((first, wait) => Math.min(first, wait.retryAt ?? Infinity), Infinity),
});

/** Users would read the same, and the job would be treated the same. */
export const isSameWait = (a: Wait | undefined, b: Wait | undefined): boolean =>
  !!a &&
  !!b &&
  a.reason === b.reason &&
  !a.wantsNodes === !b.wantsNodes &&
  !a.hopeless === !b.hopeless &&
  !a.shortages === !b.shortages &&
  headline(a.message) === headline(b.message);
