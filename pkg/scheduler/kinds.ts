/** The kinds that are kept as they are, in `Cluster.objects`, and whom a change of each may help. */
import {
  CSINodes,
  type Kind,
  Namespaces,
  PersistentVolumeClaims,
  PersistentVolumes,
  PodDisruptionBudgets,
  PriorityClasses,
  ResourceQuotas,
  StorageClasses,
} from '../api/core.ts';
import type { Topic } from '../model/wait.ts';

export const KEPT_KINDS: ReadonlyMap<Kind, readonly Topic[]> = new Map<Kind, Topic[]>([
  [PriorityClasses, []],
  [Namespaces, ['pods']],
  [ResourceQuotas, ['quota']],
  [PersistentVolumes, ['storage']],
  [PersistentVolumeClaims, ['storage']],
  [StorageClasses, ['storage']],
  [CSINodes, ['storage']],
  [PodDisruptionBudgets, ['budgets']],
]);
