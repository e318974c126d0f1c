import { createHash } from 'node:crypto';
import type { PersistentVolumeClaim } from '../../api/core.ts';
import type { Blueprint } from './blueprint.ts';

export interface Claim {
  name: string;
  mountPath: string;
  /** Set if the Job creates the claim. */
  spec?: PersistentVolumeClaim['spec'];
}

/** A new claim's name follows from the Job's UID, so it need not be stored, and a crash cannot make two. */
export function claimsOf({ metadata, spec }: Blueprint): Claim[] {
  return (spec.volumes ?? []).map(({ mountPath, volumeClaimName, volumeClaim }) => {
    const suffix = createHash('sha256').update(`${metadata.uid}${mountPath}`).digest('hex').slice(0, 12);
    return { name: volumeClaimName || `${metadata.name}-pvc-${suffix}`, mountPath, spec: volumeClaim };
  });
}
