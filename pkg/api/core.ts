/** Kubernetes' built-in objects as they travel in JSON. */
import type * as k8s from '@kubernetes/client-node';

/** The client library's types have `Date` where the wire has a string. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T]: Wire<T[Key]> }
      : T;

/** Metadata of an object that the API server has stored. */
export type Meta = Wire<k8s.V1ObjectMeta> & { name: string; uid: string };

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Meta;
}

/** A built-in object that the API server has stored. */
export type Stored<T> = Omit<Wire<T>, 'metadata'> & KubeObject;

export type PodSpec = Wire<k8s.V1PodSpec>;
export type Container = Wire<k8s.V1Container>;
export type LabelSelector = Wire<k8s.V1LabelSelector>;
export type Pod = Stored<k8s.V1Pod> & { spec: PodSpec };
export type Node = Stored<k8s.V1Node>;
export type Namespace = Stored<k8s.V1Namespace>;
export type ConfigMap = Stored<k8s.V1ConfigMap>;
export type PriorityClass = Stored<k8s.V1PriorityClass>;
export type ResourceQuota = Stored<k8s.V1ResourceQuota>;
export type PodDisruptionBudget = Stored<k8s.V1PodDisruptionBudget>;
export type PersistentVolume = Stored<k8s.V1PersistentVolume>;
export type PersistentVolumeClaim = Stored<k8s.V1PersistentVolumeClaim>;
export type StorageClass = Stored<k8s.V1StorageClass>;
export type CSINode = Stored<k8s.V1CSINode>;
export type CSIDriver = Stored<k8s.V1CSIDriver>;
export type CSIStorageCapacity = Stored<k8s.V1CSIStorageCapacity>;
export type VolumeAttachment = Stored<k8s.V1VolumeAttachment>;

/** Resource names to quantities. Custom resources keep a bare number as a number. */
export type ResourceList = Record<string, string | number>;
export type StringMap = Readonly<Record<string, string>>;

/** Where the API server keeps objects of type `T`. */
export interface Kind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** The server may lack it. A watch then takes it for empty, and picks it up when it appears. */
  readonly optional?: boolean;
  /** Carries the type only; never set. */
  readonly object?: T;
}

export function defineKind<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: 'Namespaced' | 'Cluster',
): Kind<T> {
  return { apiVersion, kind, plural, namespaced: scope === 'Namespaced' };
}

export const optionalKind = <T extends KubeObject>(kind: Kind<T>): Kind<T> => ({ ...kind, optional: true });

export const Pods = defineKind<Pod>('v1', 'Pod', 'pods', 'Namespaced');
export const Nodes = defineKind<Node>('v1', 'Node', 'nodes', 'Cluster');
export const Namespaces = defineKind<Namespace>('v1', 'Namespace', 'namespaces', 'Cluster');
export const ConfigMaps = defineKind<ConfigMap>('v1', 'ConfigMap', 'configmaps', 'Namespaced');
export const ResourceQuotas = defineKind<ResourceQuota>(
  'v1',
  'ResourceQuota',
  'resourcequotas',
  'Namespaced',
);
export const PersistentVolumes = defineKind<PersistentVolume>(
  'v1',
  'PersistentVolume',
  'persistentvolumes',
  'Cluster',
);
export const PersistentVolumeClaims = defineKind<PersistentVolumeClaim>(
  'v1',
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
  'Namespaced',
);
export const PriorityClasses = defineKind<PriorityClass>(
  'scheduling.k8s.io/v1',
  'PriorityClass',
  'priorityclasses',
  'Cluster',
);
export const PodDisruptionBudgets = defineKind<PodDisruptionBudget>(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
  'Namespaced',
);
export const StorageClasses = defineKind<StorageClass>(
  'storage.k8s.io/v1',
  'StorageClass',
  'storageclasses',
  'Cluster',
);
export const CSINodes = defineKind<CSINode>('storage.k8s.io/v1', 'CSINode', 'csinodes', 'Cluster');
export const CSIDrivers = defineKind<CSIDriver>('storage.k8s.io/v1', 'CSIDriver', 'csidrivers', 'Cluster');
export const CSIStorageCapacities = defineKind<CSIStorageCapacity>(
  'storage.k8s.io/v1',
  'CSIStorageCapacity',
  'csistoragecapacities',
  'Namespaced',
);
export const VolumeAttachments = defineKind<VolumeAttachment>(
  'storage.k8s.io/v1',
  'VolumeAttachment',
  'volumeattachments',
  'Cluster',
);
