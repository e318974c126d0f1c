/** Who uses each claim, and what the claims that wait for a pod are to be bound to. */
import {
  CSIDrivers,
  CSIStorageCapacities,
  type CSIStorageCapacity,
  type PersistentVolume,
  type PersistentVolumeClaim,
  PersistentVolumeClaims,
  PersistentVolumes,
} from '../api/core.ts';
import type { VolumeChoice } from '../model/assignment.ts';
import type { Cluster, Tally } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import { compareText, type Task } from '../model/task.ts';
import type { Wait } from '../model/wait.ts';
import { Buckets, derived } from './buckets.ts';
import { ANY, type Anchor, anchorsOf, LabelIndex } from './label-index.ts';
import { labelOf, matchesSelector } from './selectors.ts';
import {
  bytes,
  claimKey,
  claimKeys,
  claimsOf,
  className,
  classOf,
  isBound,
  isShareable,
  reaches,
  SELECTED_NODE,
} from './storage.ts';

interface Offer {
  readonly volume: PersistentVolume;
  readonly size: number;
}

const sizeOf = ({ spec }: PersistentVolumeClaim): number => bytes(spec?.resources?.requests?.storage);

const EVERYWHERE: Anchor = { key: '', values: [ANY] };

/** Free volumes by the nodes that they may reach, and the others by the claim that they are promised to. */
const offersOf = derived((volumes: Iterable<PersistentVolume>) => {
  const free = new LabelIndex<Offer>();
  const promised = new Buckets<Offer>();
  for (const volume of volumes) {
    const { metadata, spec, status } = volume;
    if (metadata.deletionTimestamp || !(spec?.claimRef || status?.phase === 'Available')) continue;
    const offer = { volume, size: bytes(spec?.capacity?.storage) };
    if (spec?.claimRef) promised.file(claimKey(spec.claimRef), offer, 1);
    else {
      for (const term of spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [{}])
        free.file(anchorsOf(term)[0] ?? EVERYWHERE, offer, 1);
    }
  }
  return { free, promised };
});

const capacitiesOf = derived((capacities: Iterable<CSIStorageCapacity>) => {
  const index = new LabelIndex<CSIStorageCapacity>();
  for (const each of capacities) index.file(anchorsOf(each.nodeTopology ?? {})[0] ?? EVERYWHERE, each, 1);
  return index;
});

export class VolumeLedger implements Tally {
  /** How long a gang waits for its volumes, in milliseconds. Unset while Rota is not to bind volumes. */
  timeout: number | undefined;
  /** The pods on nodes that use each claim. */
  readonly users = new Buckets<Task>();
  /** What each job that waits for its volumes says of that. */
  readonly waits = new Map<Job, Wait>();
  /** Pods whose volumes failed to be bound, and until when they back off. */
  readonly setbacks = new WeakMap<Task, { count: number; until: number; message: string }>();
  readonly #cluster: Cluster;
  /** By claim. A choice is made as the claim's first user is placed, and goes with the last. */
  readonly #choices = new Map<string, VolumeChoice>();
  /** The names of the chosen volumes, to their claims. */
  readonly #chosen = new Map<string, string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  count(task: Task, _node: NodeInfo, sign: 1 | -1): void {
    if (!task.volumes) return;
    for (const key of claimKeys(task)) {
      this.users.file(key, task, sign);
      if (!this.users.has(key)) this.#choose(key, undefined);
    }
    if (sign < 0 || task.state !== 'binding') return;
    for (const choice of task.assignment!.volumes ?? [])
      this.#choose(claimKey(choice.claim.metadata), choice);
  }

  choiceFor({ metadata }: PersistentVolumeClaim): VolumeChoice | undefined {
    const choice = this.#choices.get(claimKey(metadata));
    return choice?.claim.metadata.uid === metadata.uid ? choice : undefined;
  }

  /**
   * If the task has unbound claims: a function that finds a choice for each on a node, or fails. With `ifEmpty`, the
   * storage of the ephemeral volumes on that node counts as free.
   */
  planner(task: Task): ((node: NodeInfo, ifEmpty?: boolean) => VolumeChoice[] | undefined) | undefined {
    const wanted = claimsOf(task, this.#cluster)
      .filter((claim) => !isBound(claim))
      .map((claim) => ({ claim, size: sizeOf(claim) }))
      .sort((a, b) => a.size - b.size);
    if (wanted.length === 0) return undefined;
    return (node, ifEmpty) => {
      const choices: VolumeChoice[] = [];
      for (const { claim, size } of wanted) {
        const earlier = this.choiceFor(claim);
        const selected = earlier?.node ?? claim.metadata.annotations?.[SELECTED_NODE];
        const volume = selected ? earlier?.volume : this.#match(claim, size, node, choices);
        // A gang cannot wait for its first member to run, so its members may share a volume that is yet to be made.
        const joins = earlier?.job === task.job && isShareable(claim);
        const mayProvision = !selected || selected === node.name || (earlier && joins);
        const freed = ifEmpty && !volume ? this.#ephemeralOn(node, className(claim)) : 0;
        const isServed = (): boolean =>
          (freed > 0 && freed >= size) || this.#provisions(claim, size - freed, node);
        if (volume ? !reaches(volume, node) : !(mayProvision && isServed())) return undefined;
        choices.push(earlier ?? { claim, volume, node: node.name, job: task.job });
      }
      return choices;
    };
  }

  #ephemeralOn({ tasks }: NodeInfo, storageClass: string): number {
    let sum = 0;
    for (const task of tasks) {
      const volumes = task.ofNode ? [] : task.volumes?.filter(({ ephemeral }) => ephemeral);
      for (const claim of volumes?.length ? claimsOf({ ...task, volumes }, this.#cluster) : [])
        if (className(claim) === storageClass) sum += sizeOf(claim);
    }
    return sum;
  }

  #choose(key: string, choice: VolumeChoice | undefined): void {
    const before = this.#choices.get(key)?.volume?.metadata.name;
    if (before && this.#chosen.get(before) === key) this.#chosen.delete(before);
    if (choice?.volume) this.#chosen.set(choice.volume.metadata.name, key);
    if (choice) this.#choices.set(key, choice);
    else this.#choices.delete(key);
  }

  #isChosen({ metadata }: PersistentVolume): boolean {
    const claim = this.#cluster.objects(PersistentVolumeClaims).get(this.#chosen.get(metadata.name) ?? '');
    return claim !== undefined && !isBound(claim);
  }

  /** The volume that is promised to the claim, else the smallest free one that serves it on this node. */
  #match(claim: PersistentVolumeClaim, size: number, node: NodeInfo, taken: readonly VolumeChoice[]) {
    const { free, promised } = offersOf(this.#cluster.objects(PersistentVolumes));
    const { metadata, spec: wants = {} } = claim;
    const suits = (offer: Offer): boolean =>
      offer.size >= size &&
      className(offer.volume) === className(claim) &&
      (offer.volume.spec?.volumeMode ?? 'Filesystem') === (wants.volumeMode ?? 'Filesystem') &&
      (offer.volume.spec?.volumeAttributesClassName ?? '') === (wants.volumeAttributesClassName ?? '');
    for (const offer of promised.get(claimKey(metadata)) ?? []) {
      const isOurs = (offer.volume.spec!.claimRef!.uid || metadata.uid) === metadata.uid;
      if (isOurs && suits(offer)) return reaches(offer.volume, node) ? offer.volume : undefined;
    }
    const serves = ({ volume }: Offer): boolean =>
      (wants.accessModes ?? []).every((mode) => volume.spec?.accessModes?.includes(mode)) &&
      matchesSelector(wants.selector ?? {}, volume.metadata.labels ?? {}) &&
      !this.#isChosen(volume) &&
      !taken.some((choice) => choice.volume === volume) &&
      reaches(volume, node);
    let best: Offer | undefined;
    for (const offer of free.candidates(node.labels)) {
      const order =
        best &&
        (offer.size - best.size || compareText(offer.volume.metadata.name, best.volume.metadata.name));
      if ((order ?? -1) < 0 && suits(offer) && serves(offer)) best = offer;
    }
    return best?.volume;
  }

  #provisions(claim: PersistentVolumeClaim, size: number, node: NodeInfo): boolean {
    const { provisioner, allowedTopologies = [] } = classOf(claim, this.#cluster) ?? {};
    if (!provisioner || provisioner === 'kubernetes.io/no-provisioner') return false;
    const allowed = allowedTopologies.some(
      ({ matchLabelExpressions: rules = [] }) =>
        rules.length > 0 && rules.every(({ key, values }) => values.includes(labelOf(node.labels, key)!)),
    );
    if (allowedTopologies.length > 0 && !allowed) return false;
    if (!this.#cluster.objects(CSIDrivers).get(provisioner)?.spec.storageCapacity) return true;
    return capacitiesOf(this.#cluster.objects(CSIStorageCapacities))
      .candidates(node.labels)
      .some(
        (each) =>
          each.storageClassName === className(claim) &&
          matchesSelector(each.nodeTopology, node.labels) &&
          bytes(each.maximumVolumeSize ?? each.capacity) >= size,
      );
  }
}
