/** The kinds that are kept as they are, in `Cluster.objects`, and whom a change of each may help. */
import {
  CSIDrivers,
  CSINodes,
  CSIStorageCapacities,
  type Kind,
  Namespaces,
  PersistentVolumeClaims,
  PersistentVolumes,
  PodDisruptionBudgets,
  PriorityClasses,
  ResourceQuotas,
  StorageClasses,
  VolumeAttachments,
} from '../api/core.ts';
import { DeviceClasses, ResourceClaims, ResourceSlices } from '../api/resource.ts';
import { HyperNodes } from '../api/topology.ts';
import type { Topic } from './wait.ts';

export const KEPT_KINDS: ReadonlyMap<Kind, readonly Topic[]> = new Map<Kind, Topic[]>([
  [PriorityClasses, ['victims']],
  [Namespaces, ['pods']],
  [ResourceQuotas, ['quota']],
  [PersistentVolumes, ['storage']],
  [PersistentVolumeClaims, ['storage']],
  [StorageClasses, ['storage']],
  [CSINodes, ['storage']],
  [CSIDrivers, ['storage']],
  [CSIStorageCapacities, ['storage']],
  [VolumeAttachments, ['storage']],
  [PodDisruptionBudgets, ['budgets']],
  [HyperNodes, []],
  // These change the shapes of pods and what nodes offer, and those changes wake jobs.
  [DeviceClasses, []],
  [ResourceSlices, []],
  [ResourceClaims, []],
]);

/** Objects of one kind that are kept as they are: by `namespace/name`, or by name without a namespace. */
export class Objects<T> extends Map<string, T> {
  /** Rises with each change. */
  version = 0;
}
