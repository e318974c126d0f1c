/** The HyperNodes that node labels describe, and the status of each HyperNode, without I/O. */
import { createHash } from 'node:crypto';
import type { StringMap } from '../../api/core.ts';
import { formatTime } from '../../api/time.ts';
import { type HyperNode, type HyperNodeMember, TOPOLOGY_SOURCE } from '../../api/topology.ts';
import { compareText } from '../../model/task.ts';
import { labelOf } from '../../placement/selectors.ts';
import type { Named } from '../../topology/members.ts';
import type { Domain } from '../../topology/tree.ts';

const SOURCE = 'label';
export const VALID = 'Valid';

export interface Discovered {
  readonly metadata: { readonly name: string; readonly labels: StringMap };
  readonly spec: HyperNode['spec'];
}

/** A domain that some node's labels name. */
interface Found {
  readonly prefix: string;
  readonly tier: number;
  /** The label of its tier, then those of the tiers above. */
  readonly keys: readonly string[];
  /** Its own label and those of its ancestors, which tell it from a namesake elsewhere. */
  readonly labels: StringMap;
  readonly members: Set<Named | Found>;
  name: string;
}

export const isDiscovered = ({ metadata }: HyperNode): boolean =>
  metadata.labels?.[TOPOLOGY_SOURCE] === SOURCE;

const identity = (prefix: string, keys: readonly string[], labels: StringMap): string =>
  JSON.stringify([prefix, ...keys.map((key) => labelOf(labels, key))]);

/** A node climbs from tier 1 until it lacks a label. */
function find(types: ReadonlyMap<string, readonly string[]>, nodes: Iterable<Named>): Found[] {
  const found = new Map<string, Found>();
  for (const node of nodes) {
    for (const [type, all] of types) {
      const missing = all.findIndex((key) => !labelOf(node.labels, key));
      const present = missing < 0 ? all : all.slice(0, missing);
      let member: Named | Found = node;
      for (const level of present.keys()) {
        const prefix = `hypernode-${type}-tier${level + 1}-`;
        const keys = all.slice(level);
        const labels = Object.fromEntries(present.slice(level).map((key) => [key, node.labels[key]!]));
        const id = identity(prefix, keys, labels);
        const domain = found.get(id) ?? {
          prefix,
          tier: level + 1,
          keys,
          labels,
          members: new Set(),
          name: '',
        };
        found.set(id, domain);
        domain.members.add(member);
        member = domain;
      }
    }
  }
  return [...found].sort(([a], [b]) => compareText(a, b)).map(([, domain]) => domain);
}

/** Keeps the names of the HyperNodes that exist. One that Volcano made has only the label of its own tier. */
function name(found: readonly Found[], existing: readonly HyperNode[]): void {
  const unclaimed = new Set(
    existing.filter(isDiscovered).toSorted((a, b) => compareText(a.metadata.name, b.metadata.name)),
  );
  for (const depth of [Infinity, 1]) {
    const indexes = new Map<string, Map<string, HyperNode[]>>();
    for (const domain of found.filter((each) => !each.name)) {
      const { prefix } = domain;
      const keys = domain.keys.slice(0, depth);
      if (!indexes.has(prefix)) {
        const index = new Map<string, HyperNode[]>();
        for (const object of [...unclaimed].filter(({ metadata }) => metadata.name.startsWith(prefix))) {
          const id = identity(prefix, keys, object.metadata.labels!);
          if (!index.get(id)?.push(object)) index.set(id, [object]);
        }
        indexes.set(prefix, index);
      }
      const object = indexes
        .get(prefix)!
        .get(identity(prefix, keys, domain.labels))
        ?.shift();
      if (object && unclaimed.delete(object)) domain.name = object.metadata.name;
    }
  }
  // A name follows from the labels, so a write that is repeated makes no second HyperNode.
  const taken = new Set(existing.map(({ metadata }) => metadata.name));
  for (const domain of found) {
    for (let salt = 0; !domain.name; salt++) {
      const hash = createHash('sha256').update(identity(domain.prefix, domain.keys, domain.labels) + salt);
      const fresh = domain.prefix + hash.digest().readUInt32BE().toString(36).padStart(5, '0').slice(-5);
      if (taken.size < taken.add(fresh).size) domain.name = fresh;
    }
  }
}

/** Every HyperNode that discovery wants, with the labels that others put on it. */
export function discover(
  types: ReadonlyMap<string, readonly string[]>,
  nodes: Iterable<Named>,
  existing: readonly HyperNode[],
): Discovered[] {
  const found = find(types, nodes);
  name(found, existing);
  const labelsOf = new Map(existing.map(({ metadata }) => [metadata.name, metadata.labels]));
  return found.map(({ name, tier, keys, labels, members }) => {
    const others = Object.entries(labelsOf.get(name) ?? {}).filter(([key]) => !keys.includes(key));
    const member = (name: string): HyperNodeMember => ({
      type: tier === 1 ? 'Node' : 'HyperNode',
      selector: { exactMatch: { name } },
    });
    return {
      metadata: { name, labels: { ...Object.fromEntries(others), ...labels, [TOPOLOGY_SOURCE]: SOURCE } },
      spec: {
        tier,
        tierName: keys[0],
        members: [...members]
          .map((each) => each.name)
          .sort()
          .map(member),
      },
    };
  });
}

export function statusOf({ metadata, status }: HyperNode, { nodes, fault }: Domain<Named>, now: number) {
  const others = status?.conditions?.filter(({ type }) => type !== VALID) ?? [];
  const before = status?.conditions?.find(({ type }) => type === VALID);
  const verdict = fault ? 'False' : 'True';
  const valid = {
    type: VALID,
    status: verdict,
    observedGeneration: metadata.generation,
    lastTransitionTime: before?.status === verdict ? before.lastTransitionTime : formatTime(now),
    ...(fault ?? { reason: VALID, message: 'gangs can be placed by it' }),
  };
  return { nodeCount: nodes.length, conditions: [...others, valid] };
}
