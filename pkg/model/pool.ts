/** A part of the cluster to which queues are confined. */
import type { Account } from './account.ts';
import type { Total } from './amounts.ts';

/** Queues with the same selector have the same Pool object. */
export interface Pool {
  /** For messages, as in `pool "gpu=a100"`. */
  readonly name: string;
  /** As for the cluster, over the nodes of the pool. */
  readonly capacity: Total;
  readonly used: Total;
  /** @internal */
  readonly foreign?: Total;
  /** The accounts of its queues. None includes another. */
  readonly accounts: readonly Account[];
  /** `capacity` can be relied on. Otherwise `spec.capability` alone limits its queues. */
  readonly live: boolean;
  /** Which figure is in force, and why. It completes "cap 8 (…)". */
  readonly figure: string;
}
