import type { KubeObject } from '../api/core.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Drops the bulk that no decision reads, in place. */
export function lean<T extends KubeObject>(object: T): T {
  const { metadata } = object;
  if (metadata.managedFields) metadata.managedFields = undefined;
  if (metadata.annotations?.[LAST_APPLIED]) delete metadata.annotations[LAST_APPLIED];
  return object;
}
