/** Small facts about Kubernetes objects that every controller needs. */
import type { Kind, KubeObject, Meta } from '../api/core.ts';
import type { Ref } from '../kube/client.ts';

export type Owner = NonNullable<Meta['ownerReferences']>[number];

/** Why something is as it is: a word for programs and a sentence for people. */
export interface Cause {
  reason: string;
  message: string;
}

/** An event to record. */
export interface Note extends Cause {
  type: 'Normal' | 'Warning';
}

export const normal = (reason: string, message: string): Note => ({ type: 'Normal', reason, message });
export const warning = (reason: string, message: string): Note => ({ type: 'Warning', reason, message });

export const versionOf = (object: KubeObject): number => Number(object.metadata.resourceVersion);
export const createdAt = (object: KubeObject): number => Date.parse(object.metadata.creationTimestamp!);
export const isDeleting = (object: KubeObject): boolean => Boolean(object.metadata.deletionTimestamp);

export const controllerOf = (object: KubeObject): Owner | undefined =>
  object.metadata.ownerReferences?.find((owner) => owner.controller);

export const isKind = (owner: Pick<KubeObject, 'apiVersion' | 'kind'> | undefined, kind: Kind): boolean =>
  owner?.kind === kind.kind && owner.apiVersion === kind.apiVersion;

/** The inverse of `keyOf`, for a namespaced object. */
export function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function ownedBy({ apiVersion, kind }: Kind, { name, uid }: Meta): Owner[] {
  return [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
}

export function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** Equal once sent: key order and undefined fields do not count. */
export const sameJson = (a: object | undefined, b: object | undefined): boolean => isSame(a ?? {}, b ?? {});

function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => isSame(item, b[index]));
  if (!isMap(a) || !isMap(b)) return false;
  for (const key in a) if (!isSame(a[key], Object.hasOwn(b, key) ? b[key] : undefined)) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The JSON merge patch from one value to another, or undefined if they are equal. */
export function mergePatch(from: unknown, to: unknown): unknown {
  if (isSame(from, to)) return undefined;
  if (!isMap(from) || !isMap(to)) return to ?? null;
  const changes = Object.keys({ ...from, ...to })
    .map((key) => [key, mergePatch(from[key], to[key])])
    .filter(([, change]) => change !== undefined);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
