/** The kinds that are kept as they are, in `Cluster.objects`, and whom a change of each may help. */
import {
  CSIDrivers,
  CSINodes,
  CSIStorageCapacities,
  type Kind,
  type KubeObject,
  Namespaces,
  PersistentVolumeClaims,
  PersistentVolumes,
  PodDisruptionBudgets,
  PriorityClasses,
  type ResourceQuota,
  ResourceQuotas,
  StorageClasses,
  VolumeAttachments,
} from '../api/core.ts';
import { DeviceClasses, ResourceClaims, ResourceSlices } from '../api/resource.ts';
import { type HyperNode, HyperNodes } from '../api/topology.ts';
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

/** All of an object that feasibility reads, for the kinds that bear on every job's. */
export function boundsOf(kind: Kind, object: KubeObject | undefined): string {
  if (kind === HyperNodes)
    return JSON.stringify([(object as HyperNode | undefined)?.spec, object?.metadata.labels]);
  const quota = kind === ResourceQuotas ? (object as ResourceQuota | undefined) : undefined;
  return quota ? JSON.stringify([quota.spec, quota.status?.hard]) : '';
}

/** Objects of one kind that are kept as they are: by `namespace/name`, or by name without a namespace. */
export class Objects<T> extends Map<string, T> {
  /** Rises with each change. */
  version = 0;
}
