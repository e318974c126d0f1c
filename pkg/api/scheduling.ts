/** The kinds of `scheduling.volcano.sh`. Their schemas are imported as types only, so this file loads at once. */
import type { z } from 'zod';
import { defineKind, type KubeObject } from './core.ts';
import type { podGroup } from './schemas/podgroup.ts';
import type { queue } from './schemas/queue.ts';

export type PodGroup = KubeObject & z.input<typeof podGroup.schema>;
export type PodGroupSpec = NonNullable<PodGroup['spec']>;
export type PodGroupStatus = NonNullable<PodGroup['status']>;
export type PodGroupPhase = NonNullable<PodGroupStatus['phase']>;
export type PodGroupCondition = NonNullable<PodGroupStatus['conditions']>[number];
export type Queue = KubeObject & z.input<typeof queue.schema>;
export type QueueStatus = NonNullable<Queue['status']>;

const API_VERSION = 'scheduling.volcano.sh/v1beta1';

export const PodGroups = defineKind<PodGroup>(API_VERSION, 'PodGroup', 'podgroups', 'Namespaced');
export const Queues = defineKind<Queue>(API_VERSION, 'Queue', 'queues', 'Cluster');

/** What users call a group: generated groups have a UID in their name, so those go by their owner's. */
export function jobName({ metadata }: PodGroup): string {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return owner && metadata.name.includes(owner.uid) ? owner.name : metadata.name;
}
