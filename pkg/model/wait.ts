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
 */
export type Topic = 'room' | 'quota' | 'pods' | 'storage' | 'budgets';

/** One resource that an account is short of. Holds on that account are part of the cause. */
export interface Shortage {
  readonly account: Account;
  readonly resource: string;
  /** How much is missing at the time of the call. */
  missing(): number;
}

/** Why no node takes a pod. */
export interface Misfit {
  /** How many nodes each rule excluded. A node counts under the first rule that it fails. */
  readonly excluded: ReadonlyMap<string, number>;
  /** Of the nodes that only lack room, the one that lacks least. */
  readonly nearest: { node: string; resource: string; free: number; wanted: number } | undefined;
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
  /** Waiting alone will not help, so the job does not count as demand. */
  readonly hopeless?: boolean;
  /** More nodes could help, which pods tell an autoscaler with the reason `Unschedulable`. */
  readonly wantsNodes?: boolean;
  /** Set if quota is all that is missing. */
  readonly shortages?: readonly Shortage[];
  /** The limits in the way, where only pods that leave can help: handing back holds cannot. */
  readonly overdrawn?: readonly Shortage[];
  readonly misfit?: Misfit;
  /** Each pending pod has a reason of its own, in `Task.wait`. */
  readonly perTask?: boolean;
}

export const headline = (message: string | undefined): string | undefined => message?.split(': ', 1)[0];

/** How a message on `reader` may refer to another job. Those of other namespaces stay anonymous. */
export const nameFor = (reader: Job, { namespace, name }: Job): string =>
  namespace === reader.namespace ? `${namespace}/${name}` : 'a job of another namespace';
