/** Resource claims as a kind of device: what a pod gets on a node, and what it holds once it is there. */
import {
  type Allocation,
  classResource,
  countByClass,
  isClassResource,
  MAX_CLAIM_PODS,
  takenBy,
} from '../../api/resource.ts';
import { type Amounts, excess } from '../../model/amounts.ts';
import type { DeviceKind, DeviceTerms, DeviceView } from '../../model/devices.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import { allocationOf, devicesIn, isRemote, reaches } from './allocation.ts';
import { listed } from './demand.ts';
import type { Device } from './inventory.ts';
import { payerOf } from './payers.ts';
import { type Choice, type Miss, solve, type Terms } from './solve.ts';
import { ClaimProblem, type ClaimSpec, type Option } from './spec.ts';
import { type ClaimStore, type ClaimUse, claimStore, claimUses, Holders } from './store.ts';
import { devicePlaces, mayShareNode } from './together.ts';

/** Leaves out the alternatives that the queue cannot afford. If it can afford none, the lack of quota is said later. */
function affordable(spec: ClaimSpec, affords: (charge: Amounts) => boolean): ClaimSpec {
  const isAfforded = ({ deviceClass, count = 1 }: Option): boolean =>
    affords(new Map([[classResource(deviceClass.metadata.name), count]]));
  const requests = spec.requests.map((options) => {
    const some = options.length > 1 ? options.filter(isAfforded) : options;
    return some.length > 0 && some.length < options.length ? some : options;
  });
  return requests.every((options, index) => options === spec.requests[index]) ? spec : { ...spec, requests };
}

/** A pod's claims as things stand, whatever the node. */
export class Wants {
  readonly allocated: { key: string; name: string; allocation: Allocation }[] = [];
  readonly open: { key: string; spec: ClaimSpec }[] = [];
  readonly specs: readonly ClaimSpec[];
  /** Alternatives were left out for lack of quota. */
  readonly isNarrowed: boolean;
  /** Why no node will do. It completes "3 nodes …". */
  readonly barred: string | undefined;

  constructor(
    task: Task,
    readonly store: ClaimStore,
    { affords }: DeviceTerms = {},
  ) {
    for (const { key = '', name } of task.claims!) {
      const claim = store.get(key);
      const allocation = claim && store.allocationOf(key);
      const spec = claim && !allocation ? store.specOf(claim) : undefined;
      if (allocation) this.allocated.push({ key, name, allocation });
      else if (spec && !(spec instanceof ClaimProblem)) this.open.push({ key, spec });
      else this.barred = `barred until claim ${name} is ready`;
      if (allocation && this.#isFull(key, task))
        this.barred = `barred while ${MAX_CLAIM_PODS} pods use claim ${name}`;
    }
    this.specs = this.open.map(({ spec }) => (affords ? affordable(spec, affords) : spec));
    this.isNarrowed = this.open.some(({ spec }, index) => spec !== this.specs[index]);
  }

  /** Devices for the open claims, or the rule that fails. Text completes "3 nodes …". */
  on(node: NodeInfo, terms: Terms): Choice[] | Miss | string {
    if (this.barred) return this.barred;
    const far = this.allocated.find(({ allocation }) => !reaches(allocation, node));
    return far
      ? `out of reach of the devices of claim ${far.name}`
      : solve(this.specs, this.store.inventory.of(node), terms);
  }

  #isFull(key: string, task: Task): boolean {
    const { reservedFor = [] } = this.store.get(key)!.status ?? {};
    const holders = this.store.cluster.tally(Holders).ofClaim.get(key) ?? new Set();
    if (reservedFor.length + holders.size < MAX_CLAIM_PODS) return false;
    const others = new Set([...reservedFor, ...holders].map(({ uid }) => uid));
    others.delete(task.uid);
    return others.size >= MAX_CLAIM_PODS;
  }
}

function useOf(
  key: string,
  allocation: Allocation,
  pays: boolean,
  node: NodeInfo,
  store: ClaimStore,
): ClaimUse {
  const claim = pays ? store.get(key) : undefined;
  const charge = claim && countByClass(claim, allocation);
  return {
    kind: 'claim',
    id: `${key} ${devicesIn(allocation)}`,
    claim: key,
    allocation,
    taken: takenBy(allocation),
    charge,
    lost: claim && excess(charge!, listed(claim, allocation, node, store)),
    remote: isRemote(allocation),
  };
}

/** What was kept for the pod goes first, and what other members of its gang could use goes last. */
function costOf(task: Task, wants: Wants, { preferred = [] }: DeviceView<ClaimUse>): Terms['cost'] {
  const kept = new Set(preferred.flatMap(({ taken }) => taken));
  const rivals = [...(wants.store.specsOfJob.get(task.job!) ?? [])]
    .filter((spec) => !wants.specs.some(({ id }) => id === spec.id))
    .flatMap(({ requests }) => requests.map(([first]) => first!.matcher));
  if (kept.size + rivals.length === 0) return undefined;
  return (device: Device) =>
    kept.has(device.id) ? -1 : rivals.filter((each) => each.on(device.slice).devices.includes(device)).length;
}

export const CLAIMS: DeviceKind<ClaimUse> = {
  name: 'claim',
  isWantedBy: (task) => task.hasResourceClaims,
  counts: isClassResource,
  places: devicePlaces,
  mayShare: mayShareNode,

  choose(task, node, view, cluster) {
    const store = claimStore(cluster);
    const wants = new Wants(task, store, view);
    const isOwn = ({ claim }: ClaimUse): boolean => task.claims!.some(({ key }) => key === claim);
    const reserved = new Set(view.reserved.flatMap((use) => (isOwn(use) ? [] : use.taken)));
    // A victim's replacement must not keep its claim, and so the devices, from being given back.
    if (wants.allocated.some(({ allocation }) => takenBy(allocation).some((id) => reserved.has(id))))
      return undefined;
    const isTaken = ({ id }: Device): boolean => reserved.has(id) || store.isTaken(id, view);
    const choices = wants.on(node, { isTaken, cost: costOf(task, wants, view) });
    if (!Array.isArray(choices)) return undefined;
    const { ofClaim } = cluster.tally(Holders);
    return [
      ...wants.allocated.map(({ key, allocation }) => useOf(key, allocation, !ofClaim.has(key), node, store)),
      ...wants.open.map(({ key, spec }, index) => {
        const own = choices.filter(({ slot }) => slot.claim === index);
        return useOf(key, allocationOf(spec, own, node), true, node, store);
      }),
    ];
  },

  recall(task, node, cluster) {
    const store = claimStore(cluster);
    const known = task.assignment?.node === node ? claimUses(task) : [];
    return (task.claims ?? []).flatMap(({ key = '' }) => {
      const chosen = known.find(({ claim }) => claim === key)?.allocation;
      const stored = store.get(key)?.status?.allocation;
      const allocation = task.state === 'binding' ? (chosen ?? stored) : (stored ?? chosen);
      return allocation ? useOf(key, allocation, payerOf(key, store) === task, node, store) : [];
    });
  },

  remoteHolders(task, node, cluster) {
    const store = claimStore(cluster);
    const remote = store.inventory.of(node).slices.filter(({ spec }) => !spec.nodeName);
    const options =
      remote.length > 0 ? new Wants(task, store).specs.flatMap(({ requests }) => requests.flat()) : [];
    const { ofDevice } = cluster.tally(Holders);
    return options
      .flatMap(({ matcher }) => remote.flatMap((slice) => matcher.on(slice).devices))
      .flatMap(({ id }) => [...(ofDevice.get(id) ?? [])]);
  },
};
