/** What is known of a cluster's resource claims: their specs, their pods, and which devices are taken. */
import QuickLRU from 'quick-lru';
import { type Allocation, DeviceClasses, type ResourceClaim, ResourceClaims } from '../../api/resource.ts';
import type { Cluster, Tally } from '../../model/cluster.ts';
import { type DeviceTerms, type DeviceUse, usesOf } from '../../model/devices.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import { Buckets } from '../buckets.ts';
import { Inventory } from './inventory.ts';
import { Matchers } from './matcher.ts';
import { type ClaimProblem, type ClaimSpec, readSpec } from './spec.ts';

/** One claim of a placed pod, with all its devices. Of the pods that share a claim, one has the charge. */
export interface ClaimUse extends DeviceUse {
  readonly kind: 'claim';
  /** `namespace/name` */
  readonly claim: string;
  readonly allocation: Allocation;
  readonly taken: readonly string[];
}

export const claimUses = (task: Task): ClaimUse[] => usesOf<ClaimUse>('claim', task.assignment?.devices);

/** The placed pods that hold each claim and each device, whether or not the API server knows yet. */
export class Holders implements Tally {
  readonly ofClaim = new Buckets<Task>();
  readonly ofDevice = new Buckets<Task>();

  count(task: Task, _node: NodeInfo, sign: 1 | -1): void {
    if (!task.hasResourceClaims) return;
    for (const { claim, taken } of claimUses(task)) {
      this.ofClaim.file(claim, task, sign);
      for (const id of taken) this.ofDevice.file(id, task, sign);
    }
  }
}

export class ClaimStore {
  inventory = new Inventory();
  readonly matchers = new Matchers();
  /** By claim: the pods that name it and have not ended. */
  readonly users = new Buckets<Task>();
  /** By claim: the pods whose shapes carry its charge while none of them is placed. */
  readonly expectedPayers = new Map<string, ReadonlySet<Task>>();
  /** By claim: the version that the answer to a request gave, until the watch has caught up with it. */
  readonly ahead = new Map<string, number>();
  /** By device: the claims whose stored allocation takes it. */
  readonly allocated = new Buckets<string>();
  /** By device: the claims for which a write of it is on its way. */
  readonly inFlight = new Buckets<string>();
  /** Some of the specs that a job's pods have had, so that one pod can spare the devices of another. */
  readonly specsOfJob = new WeakMap<Job, Set<ClaimSpec>>();
  readonly #specs = new QuickLRU<string, ClaimSpec | ClaimProblem>({ maxSize: 2000 });
  #specOfClaim = new WeakMap<object, ClaimSpec | ClaimProblem>();

  constructor(readonly cluster: Cluster) {}

  get(key: string | undefined): ResourceClaim | undefined {
    return key === undefined ? undefined : this.cluster.objects(ResourceClaims).get(key);
  }

  specOf(claim: ResourceClaim): ClaimSpec | ClaimProblem {
    let spec = this.#specOfClaim.get(claim);
    if (spec) return spec;
    const { devices = {} } = claim.spec;
    const key = JSON.stringify(devices);
    spec = this.#specs.get(key) ?? readSpec(devices, this.cluster.objects(DeviceClasses), this.matchers);
    this.#specs.set(key, spec);
    this.#specOfClaim.set(claim, spec);
    return spec;
  }

  /** Call it when a class has changed. */
  forgetSpecs(): void {
    this.#specs.clear();
    this.#specOfClaim = new WeakMap();
  }

  /** The devices that a claim has: those that Rota has just chosen, else those that are stored. */
  allocationOf(key: string): Allocation | undefined {
    const [holder] = this.cluster.tally(Holders).ofClaim.get(key) ?? [];
    return holder
      ? claimUses(holder).find(({ claim }) => claim === key)!.allocation
      : this.get(key)?.status?.allocation;
  }

  /** A device is free only once its claim is cleared, which Kubernetes does after the claim's last pod has gone. */
  isTaken(id: string, { without, later }: DeviceTerms): boolean {
    const stays = (task: Task | undefined): boolean => !!task?.node && !without?.has(task);
    for (const holder of this.cluster.tally(Holders).ofDevice.get(id) ?? []) if (stays(holder)) return true;
    if (!later) return this.allocated.has(id) || this.inFlight.has(id);
    return [...(this.allocated.get(id) ?? [])].some((key) => {
      const { reservedFor = [] } = this.get(key)!.status!;
      return (
        reservedFor.length === 0 ||
        reservedFor.some(({ resource, uid }) => resource !== 'pods' || stays(this.cluster.tasks.get(uid)))
      );
    });
  }
}

const stores = new WeakMap<Cluster, ClaimStore>();

export function claimStore(cluster: Cluster): ClaimStore {
  if (!stores.has(cluster)) stores.set(cluster, new ClaimStore(cluster));
  return stores.get(cluster)!;
}
