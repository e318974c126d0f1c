/** The rules that a pod's volumes put on its node. */
import {
  CSINodes,
  type PersistentVolume,
  PersistentVolumes,
  type VolumeAttachment,
  VolumeAttachments,
} from '../api/core.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import { isActive, type Task, type Volume } from '../model/task.ts';
import { Buckets, derived } from './buckets.ts';
import type { Filter } from './rules.ts';
import { claimKey, claimsOf, classOf, exclusiveClaimsOf, reaches, volumeOf } from './storage.ts';
import { VolumeLedger } from './volume-ledger.ts';

const retryOn = ['storage', 'room'] as const;

const volumesOf = (task: Task, cluster: Cluster): PersistentVolume[] =>
  claimsOf(task, cluster).flatMap((claim) => volumeOf(claim, cluster) ?? []);

export function bindingFilters(task: Task, cluster: Cluster): Filter[] {
  const filters = volumesOf(task, cluster)
    .filter((volume) => volume.spec?.nodeAffinity)
    .map(
      (volume): Filter => ({
        reason: `out of reach of volume ${volume.metadata.name}`,
        allows: (node) => reaches(volume, node),
        mask: `volume ${JSON.stringify(volume.spec!.nodeAffinity)}`,
        retryOn: ['storage'],
      }),
    );
  const plan = cluster.tally(VolumeLedger).planner(task);
  if (plan)
    filters.push({
      reason: 'with no volume to bind or provision',
      allows: (node) => !!plan(node),
      allowsIfEmpty: (node) => !!plan(node, true),
      retryOn,
    });
  return filters;
}

/** Each label, with the one that a node may have in its place. */
const ZONE_LABELS = ['zone', 'region'].flatMap((name) => {
  const current = `topology.kubernetes.io/${name}`;
  return [current, `failure-domain.beta.kubernetes.io/${name}`].map((key) => ({ key, current }));
});

/** A node with none of these labels is taken to be in a cluster without zones. */
export function zoneFilters(task: Task, cluster: Cluster): Filter[] {
  return volumesOf(task, cluster).flatMap(({ metadata: { name, labels = {} } }) =>
    ZONE_LABELS.filter(({ key }) => labels[key]).map(({ key, current }): Filter => {
      const zones = labels[key]!.split('__');
      return {
        reason: `outside the zone of volume ${name}`,
        allows: (node) =>
          zones.includes(node.labels[key] ?? node.labels[current]!) ||
          ZONE_LABELS.every((each) => node.labels[each.key] === undefined),
        mask: `zone ${key} ${zones}`,
        retryOn: ['storage'],
      };
    }),
  );
}

/** Two pods on one node cannot both mount this disk. */
function clash(a: Volume, b: Volume): boolean {
  const written = (...disks: { readOnly?: boolean }[]): boolean => disks.some((disk) => !disk.readOnly);
  if (a.awsElasticBlockStore) return a.awsElasticBlockStore.volumeID === b.awsElasticBlockStore?.volumeID;
  if (a.gcePersistentDisk && a.gcePersistentDisk.pdName === b.gcePersistentDisk?.pdName)
    return written(a.gcePersistentDisk, b.gcePersistentDisk);
  if (a.iscsi && a.iscsi.iqn === b.iscsi?.iqn) return written(a.iscsi, b.iscsi);
  if (!a.rbd || a.rbd.image !== b.rbd?.image || a.rbd.pool !== b.rbd.pool) return false;
  return written(a.rbd, b.rbd) && a.rbd.monitors.some((monitor) => b.rbd!.monitors.includes(monitor));
}

export function exclusionFilters(task: Task, cluster: Cluster): Filter[] {
  const { users } = cluster.tally(VolumeLedger);
  const filters = exclusiveClaimsOf(task, cluster).map(({ metadata }): Filter => {
    const key = claimKey(metadata);
    return {
      reason: `barred while another pod uses the ReadWriteOncePod claim ${metadata.name}`,
      allows: () => !users.has(key),
      retryOn,
    };
  });
  const disks = task.volumes!.filter((volume) => !volume.persistentVolumeClaim && !volume.ephemeral);
  const clashes = ({ volumes }: Task) => volumes?.some((used) => disks.some((disk) => clash(disk, used)));
  if (disks.length > 0)
    filters.push({ reason: 'with its disk in use', allows: (node) => ![...node.tasks].some(clashes) });
  return filters;
}

/** The CSI drivers that serve Kubernetes' former built-in disks. */
const MIGRATED = [
  ['awsElasticBlockStore', 'volumeID', 'kubernetes.io/aws-ebs', 'ebs.csi.aws.com'],
  ['azureDisk', 'diskURI', 'kubernetes.io/azure-disk', 'disk.csi.azure.com'],
  ['cinder', 'volumeID', 'kubernetes.io/cinder', 'cinder.csi.openstack.org'],
  ['gcePersistentDisk', 'pdName', 'kubernetes.io/gce-pd', 'pd.csi.storage.gke.io'],
] as const;

/** The handles of disks, by driver. */
class Disks extends Buckets<string> {
  addSource(source: Volume | PersistentVolume['spec']): void {
    const { csi } = source ?? {};
    if (csi && 'volumeHandle' in csi) this.file(csi.driver, csi.volumeHandle, 1);
    for (const [field, handle, , driver] of MIGRATED) {
      const disk: Partial<Record<typeof handle, string>> | undefined = source?.[field];
      if (disk) this.file(driver, disk[handle]!, 1);
    }
  }

  /** A claim without a volume counts as one disk of its provisioner. */
  addTask(task: Task, cluster: Cluster): this {
    for (const volume of task.volumes ?? []) this.addSource(volume);
    for (const claim of claimsOf(task, cluster)) {
      const volume = volumeOf(claim, cluster);
      const provisioner = classOf(claim, cluster)?.provisioner;
      const driver = MIGRATED.find((row) => row[2] === provisioner)?.[3] ?? provisioner;
      if (volume) this.addSource(volume.spec);
      else if (driver) this.file(driver, claimKey(claim.metadata), 1);
    }
    return this;
  }
}

const attachedByNode = derived((attachments: Iterable<VolumeAttachment>) => {
  const byNode = new Buckets<string>();
  for (const { spec } of attachments) byNode.file(spec.nodeName, spec.source.persistentVolumeName ?? '', 1);
  return byNode;
});

export function attachFilters(task: Task, cluster: Cluster): Filter[] {
  const wanted = new Disks().addTask(task, cluster);
  const limitsOn = (node: NodeInfo) =>
    (cluster.objects(CSINodes).get(node.name)?.spec.drivers ?? []).flatMap(({ name, allocatable }) =>
      wanted.has(name) && allocatable?.count !== undefined ? { name, count: allocatable.count } : [],
    );
  const allows = (node: NodeInfo): boolean => {
    const limits = limitsOn(node);
    if (limits.length === 0) return true;
    const held = new Disks();
    const lacking = (name: string): number =>
      [...wanted.get(name)!].filter((disk) => !held.get(name)?.has(disk)).length;
    for (const other of node.tasks) if (other.volumes && isActive(other)) held.addTask(other, cluster);
    // A disk that only terminating pods use would be detached, so to keep it there takes a place.
    const binding = limits.filter(({ name }) => lacking(name) > 0);
    for (const other of node.tasks) if (other.volumes && !isActive(other)) held.addTask(other, cluster);
    const added = binding.map(({ name }) => lacking(name));
    for (const name of attachedByNode(cluster.objects(VolumeAttachments)).get(node.name) ?? [])
      held.addSource(cluster.objects(PersistentVolumes).get(name)?.spec);
    return binding.every(({ name, count }, i) => held.sizeOf([name]) + added[i]! <= count);
  };
  const allowsIfEmpty = (node: NodeInfo): boolean =>
    limitsOn(node).every(({ name, count }) => wanted.sizeOf([name]) <= count);
  return wanted.size > 0
    ? [{ reason: 'at its limit of attached volumes', allows, allowsIfEmpty, retryOn }]
    : [];
}
