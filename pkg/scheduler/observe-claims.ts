/** Resource claims, slices and classes → the shapes of pods, the devices that they hold, and what nodes offer. */
import type { Pod } from '../api/core.ts';
import {
  classResource,
  DeviceClasses,
  type ResourceClaim,
  ResourceClaims,
  ResourceSlices,
  takenBy,
} from '../api/resource.ts';
import { type Amounts, NOTHING, sameAmounts } from '../model/amounts.ts';
import { sameDevices } from '../model/devices.ts';
import { type ClaimRef, isOver, type Task } from '../model/task.ts';
import { demandOf, shapeWithClaims } from '../placement/claims/demand.ts';
import { Inventory, type Slice } from '../placement/claims/inventory.ts';
import { CLAIMS } from '../placement/claims/kind.ts';
import { updatePayers } from '../placement/claims/payers.ts';
import { type ClaimStore, type ClaimUse, claimStore, claimUses } from '../placement/claims/store.ts';
import type { Context } from './context.ts';

const MAX_SPECS_OF_JOB = 16;

function refsOf({ metadata, spec, status }: Pod): ClaimRef[] {
  const refs = spec.resourceClaims!.flatMap((entry): ClaimRef[] => {
    const template = entry.resourceClaimTemplateName;
    const made = template
      ? status?.resourceClaimStatuses?.find(({ name }) => name === entry.name)
      : undefined;
    const name = template ? made?.resourceClaimName : entry.resourceClaimName;
    // A status without a name says that the pod needs no claim for this entry.
    if (made && !name) return [];
    return [{ name: name ?? entry.name, key: name && `${metadata.namespace}/${name}`, template }];
  });
  return refs.filter(({ key }, index) => !key || refs.findIndex((other) => other.key === key) === index);
}

/** Kubernetes makes a pod's claims from their templates just after the pod. Until then it is not all there. */
export const awaitsClaims = (pod: Pod): boolean =>
  !!pod.spec.resourceClaims && refsOf(pod).some(({ key }) => !key);

export class ClaimObserver {
  /** Allocated claims that a pending pod names. They may have to be given back. */
  readonly idle = new Set<string>();
  readonly #context: Context;
  readonly #store: ClaimStore;
  /** What the inventory was built from. */
  #seen = { slices: 0, classes: 0, layout: -1 };
  /** How many devices of each class a slice has. */
  #counts = new WeakMap<Slice, Amounts>();
  readonly #logged = new WeakSet<object>();

  constructor(context: Context) {
    this.#context = context;
    this.#store = claimStore(context.cluster);
  }

  /** Call it once the task shows the pod's state. Without a pod, the task has been removed. */
  setPod(task: Task, pod: Pod | undefined): void {
    const { users } = this.#store;
    const before = task.claims ?? [];
    task.claims = pod && !isOver(task) ? refsOf(pod) : [];
    for (const { key } of before) if (key) users.file(key, task, -1);
    for (const { key } of task.claims) if (key) users.file(key, task, 1);
    this.review(task, before);
  }

  /** An older copy is ignored only while the watch is behind. Otherwise it comes from a restored etcd. */
  setClaim(key: string, claim: ResourceClaim | undefined): void {
    const { cluster, allocated, ahead, users } = this.#store;
    const before = this.#store.get(key);
    const isSame = claim && claim.metadata.uid === before?.metadata.uid;
    if (isSame && Number(claim.metadata.resourceVersion) < (ahead.get(key) ?? 0)) return;
    ahead.delete(key);
    if (isSame && claim.metadata.resourceVersion === before.metadata.resourceVersion) return;
    const [old, taken] = [takenBy(before?.status?.allocation), takenBy(claim?.status?.allocation)];
    for (const id of old) allocated.file(id, key, -1);
    for (const id of taken) allocated.file(id, key, 1);
    cluster.setObject(ResourceClaims, key, claim);
    const consumers = (each: ResourceClaim | undefined): number => each?.status?.reservedFor?.length ?? 0;
    if (old.some((id) => !taken.includes(id)) || consumers(claim) < consumers(before))
      cluster.wakeups.raise('room');
    this.#reviewAll([...(users.get(key) ?? [])], [key]);
  }

  /** Brings the task up to date, and the charges of the pods that share these claims with it. */
  review(task: Task, more: readonly ClaimRef[] = []): void {
    const keys = [...task.claims!, ...more].flatMap(({ key }) => key ?? []);
    this.#reviewAll(isOver(task) ? [] : [task], keys);
  }

  /** Works out what nodes offer, if slices, classes or nodes have changed. Once for a burst of changes is enough. */
  catchUp(): void {
    const store = this.#store;
    const { cluster } = store;
    const [slices, classes] = [cluster.objects(ResourceSlices), cluster.objects(DeviceClasses)];
    const seen = this.#seen;
    const isSame = seen.slices === slices.version && seen.classes === classes.version;
    if (isSame && (slices.size === 0 || seen.layout === cluster.nodes.layout)) return;
    if (seen.classes !== classes.version) {
      store.forgetSpecs();
      this.#counts = new WeakMap();
    }
    store.inventory = new Inventory(slices.values(), cluster.nodes.list);
    const moved = cluster.setDeviceSets((node) =>
      store.inventory.of(node).slices.map((slice) => this.#countsOf(slice)),
    );
    this.#seen = { slices: slices.version, classes: classes.version, layout: cluster.nodes.layout };
    // A claim's spec depends on the classes. What its devices count for depends on the slices too.
    if (moved || !isSame)
      for (const task of cluster.tasks.values()) if (task.claims && !isOver(task)) this.#review(task);
    this.#reportSkipped();
  }

  #countsOf(slice: Slice): Amounts {
    if (!this.#counts.has(slice)) {
      const counts = [...this.#store.cluster.objects(DeviceClasses)].map(
        ([name, { spec }]) =>
          [classResource(name), this.#store.matchers.of(spec?.selectors).on(slice).devices.length] as const,
      );
      this.#counts.set(slice, new Map(counts.filter(([, count]) => count > 0)));
    }
    return this.#counts.get(slice)!;
  }

  #reportSkipped(): void {
    const { cluster, host } = this.#context;
    const warn = (object: object, message: string): void => {
      if (!this.#logged.has(object)) host.log.warn(message);
      this.#logged.add(object);
    };
    for (const [slice, why] of this.#store.inventory.skipped) {
      const message = `ResourceSlice ${slice.object.metadata.name}: Rota skips devices that ${why}`;
      const node = cluster.nodes.get(slice.spec.nodeName ?? '');
      if (node?.uid) this.#context.report(node, 'UnsupportedDevices', message);
      warn(slice, message);
    }
    for (const [name, each] of cluster.objects(DeviceClasses))
      if (each.spec?.extendedResourceName)
        warn(each, `DeviceClass ${name}: the alpha field extendedResourceName has no effect in Rota`);
  }

  #reviewAll(tasks: readonly Task[], keys: readonly string[]): void {
    const payers = [...new Set(keys)].flatMap((key) => updatePayers(key, this.#store));
    for (const task of new Set([...tasks, ...payers])) this.#review(task);
  }

  #review(task: Task): void {
    const store = this.#store;
    const { cluster, specsOfJob } = store;
    const shape = shapeWithClaims(task, store);
    // A nomination that was read from the pod is older than what is known of its claims.
    const { nomination: room } = task;
    const nomination = room && !room.devices ? { ...room, shape } : room;
    if (shape !== task.shape) cluster.change(task, { shape, nomination });
    if (task.node) {
      const [held, next] = [claimUses(task), CLAIMS.recall(task, task.node, cluster)!];
      const paysTheSame = (use: ClaimUse, index: number): boolean =>
        (['charge', 'lost'] as const).every((part) =>
          sameAmounts(use[part] ?? NOTHING, next[index]![part] ?? NOTHING),
        );
      if (!sameDevices(held, next) || !held.every(paysTheSame)) cluster.recall(task);
    } else if (task.job) {
      for (const { key } of task.claims!) if (store.get(key)?.status?.allocation) this.idle.add(key!);
      const specs = specsOfJob.get(task.job) ?? specsOfJob.set(task.job, new Set()).get(task.job)!;
      for (const spec of demandOf(shape)!.specs) if (specs.size < MAX_SPECS_OF_JOB) specs.add(spec);
    }
  }
}
