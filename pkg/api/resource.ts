/** The objects of dynamic resource allocation, `resource.k8s.io/v1`. Servers before 1.34 lack them. */
import type * as k8s from '@kubernetes/client-node';
import { defineKind, type KubeObject, optionalKind, type Stored, type Wire } from './core.ts';

/** The client library renames `int`. */
export type DeviceAttribute = Omit<k8s.V1DeviceAttribute, '_int'> & { int?: number };
export type SliceDevice = Omit<Wire<k8s.V1Device>, 'attributes'> & {
  attributes?: Record<string, DeviceAttribute>;
};
export type ResourceSlice = KubeObject & {
  /** The API server writes null for a slice without devices, as for a claim without requests. */
  spec: Omit<Wire<k8s.V1ResourceSliceSpec>, 'devices'> & { devices?: SliceDevice[] | null };
};
export type DeviceClass = Stored<k8s.V1DeviceClass>;
export type ResourceClaim = Stored<k8s.ResourceV1ResourceClaim>;
export type ResourceClaimTemplate = Stored<k8s.V1ResourceClaimTemplate>;
export type Allocation = Wire<k8s.V1AllocationResult>;

const resourceKind = <T extends KubeObject>(kind: string, plural: string, scope: 'Namespaced' | 'Cluster') =>
  optionalKind(defineKind<T>('resource.k8s.io/v1', kind, plural, scope));

export const DeviceClasses = resourceKind<DeviceClass>('DeviceClass', 'deviceclasses', 'Cluster');
export const ResourceSlices = resourceKind<ResourceSlice>('ResourceSlice', 'resourceslices', 'Cluster');
export const ResourceClaims = resourceKind<ResourceClaim>('ResourceClaim', 'resourceclaims', 'Namespaced');
export const ResourceClaimTemplates = resourceKind<ResourceClaimTemplate>(
  'ResourceClaimTemplate',
  'resourceclaimtemplates',
  'Namespaced',
);

/** Keeps an allocated claim from being deleted. */
export const CLAIM_FINALIZER = 'resource.kubernetes.io/delete-protection';
/** The API server's limits for one claim. */
export const MAX_CLAIM_DEVICES = 32;
export const MAX_CLAIM_PODS = 256;
/** And for one slice. */
export const MAX_SLICE_DEVICES = 128;

const CLASS_PREFIX = 'deviceclass/';

/** The resource under which queues and nodes count the devices of a class. */
export const classResource = (name: string): string => CLASS_PREFIX + name;
export const isClassResource = (resource: string): boolean => resource.startsWith(CLASS_PREFIX);
/** Drivers name their class of whole GPUs so, as in `gpu.nvidia.com`. */
export const isGpuClass = (resource: string): boolean => resource.startsWith(`${CLASS_PREFIX}gpu.`);

export const deviceId = (driver: string, pool: string, name: string): string => `${driver}/${pool}/${name}`;

/** The devices that no other claim may have. Admin access takes none. */
export const takenBy = (allocation: Allocation | undefined): string[] =>
  (allocation?.devices?.results ?? [])
    .filter(({ adminAccess }) => !adminAccess)
    .map(({ driver, pool, device }) => deviceId(driver, pool, device));

type Request = NonNullable<NonNullable<ResourceClaim['spec']['devices']>['requests']>[number];
type Result = NonNullable<NonNullable<Allocation['devices']>['results']>[number];

/** A request, or its alternatives, under the names that results and constraints use. */
export function optionsOf({ name, exactly, firstAvailable = [] }: Request) {
  if (exactly) return [{ ...exactly, name }];
  return firstAvailable.map((each) => ({ ...each, name: `${name}/${each.name}`, adminAccess: false }));
}

/** The devices that an allocation takes, by the class under which the claim asked for them. */
export function countByClass(
  claim: ResourceClaim,
  allocation: Allocation | undefined,
  counts: (result: Result, className: string) => boolean = () => true,
): Map<string, number> {
  const options = claim.spec.devices?.requests?.flatMap(optionsOf) ?? [];
  const total = new Map<string, number>();
  for (const result of allocation?.devices?.results ?? []) {
    const className = options.find(({ name }) => name === result.request)?.deviceClassName;
    if (className && !result.adminAccess && counts(result, className))
      total.set(classResource(className), (total.get(classResource(className)) ?? 0) + 1);
  }
  return total;
}
