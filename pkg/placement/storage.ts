/** What claims, volumes and storage classes say, as far as placement needs it. */
import {
  type PersistentVolume,
  type PersistentVolumeClaim,
  PersistentVolumeClaims,
  PersistentVolumes,
  type StorageClass,
  StorageClasses,
} from '../api/core.ts';
import { parseQuantity } from '../api/quantity.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task, Volume } from '../model/task.ts';
import { matchesTerm } from './selectors.ts';

/** On a claim: the node for which the provisioner is to make its volume. */
export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';
const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';

export const claimKey = ({ namespace, name }: { namespace?: string; name?: string }): string =>
  `${namespace}/${name}`;

export const claimName = (task: Task, volume: Volume): string | undefined =>
  volume.ephemeral ? `${task.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;

export function claimKeys(task: Task): string[] {
  const names = new Set(task.volumes?.flatMap((volume) => claimName(task, volume) ?? []));
  return [...names].map((name) => claimKey({ namespace: task.namespace, name }));
}

/** Those of the task's claims that exist. */
export const claimsOf = (task: Task, cluster: Cluster): PersistentVolumeClaim[] =>
  claimKeys(task).flatMap((key) => cluster.objects(PersistentVolumeClaims).get(key) ?? []);

export const isBound = ({ metadata, spec }: PersistentVolumeClaim): boolean =>
  Boolean(spec?.volumeName) && metadata.annotations?.[BIND_COMPLETED] !== undefined;

/** Its volume can be mounted on several nodes at once. */
export const isShareable = ({ spec }: PersistentVolumeClaim): boolean =>
  spec?.accessModes?.some((mode) => mode.endsWith('Many')) ?? false;

/** Those of the task's claims that only one pod may use at a time. */
export const exclusiveClaimsOf = (task: Task, cluster: Cluster): PersistentVolumeClaim[] =>
  claimsOf(task, cluster).filter(({ spec }) => spec?.accessModes?.includes('ReadWriteOncePod'));

export function shareExclusiveClaim(tasks: readonly Task[], cluster: Cluster): boolean {
  const claims = tasks.flatMap((task) => exclusiveClaimsOf(task, cluster));
  return new Set(claims).size < claims.length;
}

export const volumeOf = (claim: PersistentVolumeClaim, cluster: Cluster): PersistentVolume | undefined =>
  cluster.objects(PersistentVolumes).get(claim.spec?.volumeName ?? '');

export const className = ({ metadata, spec }: PersistentVolume | PersistentVolumeClaim): string =>
  metadata.annotations?.[BETA_CLASS] ?? spec?.storageClassName ?? '';

export const classOf = (claim: PersistentVolumeClaim, cluster: Cluster): StorageClass | undefined =>
  cluster.objects(StorageClasses).get(className(claim));

export const reaches = ({ spec }: PersistentVolume, node: NodeInfo): boolean =>
  spec?.nodeAffinity?.required?.nodeSelectorTerms.some((term) => matchesTerm(term, node)) ?? true;

/** NaN for what is not a quantity, so that it fits nothing and stops nothing else. */
export function bytes(quantity: string | undefined): number {
  try {
    return parseQuantity('storage', quantity ?? 0);
  } catch {
    return Number.NaN;
  }
}

/** Why no node at all can give the task one of its claims. */
export function claimProblem(task: Task, cluster: Cluster): string | undefined {
  for (const volume of task.volumes ?? []) {
    const name = claimName(task, volume);
    if (name === undefined) continue;
    const claim = cluster.objects(PersistentVolumeClaims).get(claimKey({ namespace: task.namespace, name }));
    const problem = claim ? unusable(claim, volume.ephemeral && task, cluster) : 'does not exist';
    if (problem) return `claim "${name}" of pod ${task.name} ${problem}`;
  }
  return undefined;
}

function unusable(
  claim: PersistentVolumeClaim,
  owner: Task | undefined,
  cluster: Cluster,
): string | undefined {
  const { metadata, spec, status } = claim;
  if (metadata.deletionTimestamp) return 'is being deleted';
  if (owner && !metadata.ownerReferences?.some(({ uid, controller }) => controller && uid === owner.uid))
    return 'was not made for that pod';
  if (status?.phase === 'Lost' || (isBound(claim) && !volumeOf(claim, cluster)))
    return `has lost its volume "${spec?.volumeName}"`;
  if (isBound(claim)) return undefined;
  const storageClass = classOf(claim, cluster);
  if (!storageClass && className(claim))
    return `is not bound, and its class "${className(claim)}" does not exist`;
  const waitsForPod = storageClass?.volumeBindingMode === 'WaitForFirstConsumer' && !spec?.volumeName;
  return waitsForPod ? undefined : 'is not bound yet';
}
