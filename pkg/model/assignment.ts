/** What a pod takes by being placed. */
import type { PersistentVolume, PersistentVolumeClaim } from '../api/core.ts';
import { type Amounts, Total } from './amounts.ts';
import type { Devices } from './devices.ts';
import type { Job } from './job.ts';
import type { NodeInfo } from './node.ts';
import type { Shape } from './shape.ts';
import type { Supply, Withheld } from './supply.ts';

/** A claim is to be bound to `volume` or, without one, to be provisioned for `node`. */
export interface VolumeChoice {
  readonly claim: PersistentVolumeClaim;
  readonly volume: PersistentVolume | undefined;
  readonly node: string;
  readonly job: Job | undefined;
}

/** Where a pod is, or is to go. */
export interface Placement {
  readonly node: NodeInfo;
  /** @internal */
  readonly devices?: Devices;
}

export interface Assignment extends Placement {
  /** What its job and queues are charged. */
  readonly charge: Amounts;
  /** For its claims that were not bound when it was placed. */
  readonly volumes: readonly VolumeChoice[] | undefined;
}

/** A slot pod is spared its CPU and memory only on a node where they are not capacity. */
function chargeOn(node: NodeInfo, shape: Shape, withheld: Withheld | undefined): Amounts {
  // Claims are charged for the devices that they got, which `withDevices` adds.
  const { slots, charge, fullCharge } = shape.plain ?? shape;
  return slots > 0 && !withheld?.(node) ? fullCharge : charge;
}

export function withDevices(charge: Amounts, devices: Devices): Amounts {
  if (!devices?.some((use) => use.charge)) return charge;
  const total = new Total().add(charge);
  for (const use of devices) if (use.charge) total.add(use.charge);
  return total;
}

/** What a pod is charged on a node: its requests, its devices, and both under the node's GPU model. */
export const fullChargeOn = (node: NodeInfo, shape: Shape, devices: Devices, supply: Supply): Amounts =>
  supply.onModel(node, withDevices(chargeOn(node, shape, supply.withheld), devices));
