/** The devices that drivers publish in ResourceSlices, and which nodes reach them. */
import { CelDevice } from '../../api/cel/selector.ts';
import { deviceId, type ResourceSlice, type SliceDevice } from '../../api/resource.ts';
import type { NodeInfo } from '../../model/node.ts';
import { compareText } from '../../model/task.ts';
import { Buckets } from '../buckets.ts';
import { matchesTerm } from '../selectors.ts';

export interface Device {
  readonly id: string;
  readonly given: SliceDevice;
  readonly slice: Slice;
  readonly cel: CelDevice;
}

const ALPHA_FIELDS = [
  'consumesCounters',
  'taints',
  'bindingConditions',
  'bindsToNode',
  'allowMultipleAllocations',
] as const;

/** The first of these fields that is in use. */
export const fieldInUse = <T>(object: T, fields: readonly (keyof T & string)[]): string | undefined =>
  fields.find((field) => (Array.isArray(object[field]) ? object[field].length > 0 : object[field]));

export class Slice {
  readonly spec: ResourceSlice['spec'];
  readonly pool: string;
  readonly devices: Device[] = [];
  /** Why some of its devices are left out. It completes "devices that …". */
  skipped: string | undefined;

  constructor(readonly object: ResourceSlice) {
    this.spec = object.spec;
    const { driver, pool, devices, perDeviceNodeSelection } = object.spec;
    this.pool = `${driver}/${pool.name}`;
    for (const given of devices ?? []) {
      const alpha = perDeviceNodeSelection ? 'perDeviceNodeSelection' : fieldInUse(given, ALPHA_FIELDS);
      try {
        const id = deviceId(driver, pool.name, given.name);
        if (alpha) this.skipped = `use the alpha field ${alpha}`;
        else this.devices.push({ id, given, slice: this, cel: new CelDevice(driver, given) });
      } catch (error) {
        this.skipped = `cannot be read (${(error as Error).message})`;
      }
    }
  }

  /** For a slice that is not on one node. */
  reaches(node: NodeInfo): boolean {
    const { allNodes, perDeviceNodeSelection, nodeSelector } = this.spec;
    const selected = nodeSelector?.nodeSelectorTerms.some((term) => matchesTerm(term, node));
    return !!(allNodes || perDeviceNodeSelection || selected);
  }
}

const parsed = new WeakMap<ResourceSlice, Slice>();

function sliceOf(object: ResourceSlice): Slice {
  if (!parsed.has(object)) parsed.set(object, new Slice(object));
  return parsed.get(object)!;
}

/** What one node reaches. */
export interface Reach {
  /** Its own first, so that devices which other nodes could use are taken last. */
  readonly slices: Slice[];
  /** A pool is incomplete or invalid, so nobody can say what all of its devices are. */
  unsettled: boolean;
  /** Why devices are left out. It completes "devices that …". */
  skipped: string | undefined;
}

const NO_REACH: Reach = { slices: [], unsettled: false, skipped: undefined };

/** It holds for one state of the slices and one layout of nodes. */
export class Inventory {
  /** The slices that count, with the nodes that reach each. */
  readonly slices = new Map<Slice, NodeInfo[]>();
  /** Slices with devices that are left out, and why. */
  readonly skipped = new Map<Slice, string>();
  readonly #reach = new Map<NodeInfo, Reach>();

  constructor(objects: Iterable<ResourceSlice> = [], nodes: readonly NodeInfo[] = []) {
    const byName = new Map(nodes.map((node) => [node.name, node]));
    const pools = new Buckets<Slice>();
    const ordered = [...objects].sort(
      (a, b) =>
        Number(!a.spec.nodeName) - Number(!b.spec.nodeName) || compareText(a.metadata.name, b.metadata.name),
    );
    for (const slice of ordered.map(sliceOf)) pools.file(slice.pool, slice, 1);
    for (const pool of pools.values()) {
      const generation = [...pool].reduce((most, { spec }) => Math.max(most, spec.pool.generation), 0);
      const current = [...pool].filter(({ spec }) => spec.pool.generation === generation);
      const names = current.flatMap(({ spec }) => spec.devices?.map(({ name }) => name) ?? []);
      const isValid = new Set(names).size === names.length;
      const isWhole = isValid && current.length === current[0]!.spec.pool.resourceSliceCount;
      for (const slice of current) {
        const { nodeName } = slice.spec;
        const reaching = nodeName
          ? [byName.get(nodeName) ?? []].flat()
          : nodes.filter((n) => slice.reaches(n));
        const skipped = isValid ? slice.skipped : `share a name in pool ${slice.pool}`;
        if (skipped) this.skipped.set(slice, skipped);
        if (isValid) this.slices.set(slice, reaching);
        for (const node of reaching) {
          const reach = this.#reach.get(node) ?? { ...NO_REACH, slices: [] };
          this.#reach.set(node, reach);
          if (isValid) reach.slices.push(slice);
          reach.unsettled ||= !isWhole;
          reach.skipped ??= skipped;
        }
      }
    }
  }

  of(node: NodeInfo): Readonly<Reach> {
    return this.#reach.get(node) ?? NO_REACH;
  }
}
