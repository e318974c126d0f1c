/** What a pod takes by being placed. */
import type { PersistentVolume, PersistentVolumeClaim } from '../api/core.ts';
import type { Amounts } from './amounts.ts';
import type { Job } from './job.ts';
import type { NodeInfo } from './node.ts';
import type { Shape } from './shape.ts';
import type { Withheld } from './supply.ts';

/** A claim is to be bound to `volume` or, without one, to be provisioned for `node`. */
export interface VolumeChoice {
  readonly claim: PersistentVolumeClaim;
  readonly volume: PersistentVolume | undefined;
  readonly node: string;
  readonly job: Job | undefined;
}

export interface Assignment {
  readonly node: NodeInfo;
  /** What its job and queues are charged. */
  readonly charge: Amounts;
  /** For its claims that were not bound when it was placed. */
  readonly volumes: readonly VolumeChoice[] | undefined;
}

/** A slot pod is spared its CPU and memory only on a node where they are not capacity. */
export const chargeOn = (node: NodeInfo, shape: Shape, withheld: Withheld | undefined): Amounts =>
  shape.slots > 0 && !withheld?.(node) ? shape.requests : shape.charge;
