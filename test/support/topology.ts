/** Builders of networks, and of gangs that care about them. */
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { ALL_ACTIONS, evictingWorld } from './eviction.ts';
import { gang, node } from './objects.ts';
import { recommended } from './workloads.ts';

/** A member is the name of a HyperNode above tier 1, and of a node otherwise, or else a whole entry. */
export const hyperNode = (
  name,
  tier,
  members,
  { tierName = ['', 'rack', 'block', 'hall'][tier], labels } = {},
) => ({
  apiVersion: 'topology.volcano.sh/v1alpha1',
  kind: 'HyperNode',
  metadata: { name, labels },
  spec: {
    tier,
    tierName,
    members: members.map((each) =>
      each.type ? each : { type: tier > 1 ? 'HyperNode' : 'Node', selector: { exactMatch: { name: each } } },
    ),
  },
});

/** `network([2, 3], [4])` is block b0 with the racks r0 and r1 of 2 and 3 nodes, and b1 with r2. Node r1-0 has 8 GPUs. */
export function network(...blocks) {
  let racks = 0;
  return blocks.flatMap((sizes, number) => {
    const block = `b${number}`;
    const names = sizes.map(() => `r${racks++}`);
    const inRack = (rack, index) => {
      const hosts = Array.from({ length: sizes[index] }, (_, each) => `${rack}-${each}`);
      return [
        ...hosts.map((name) => node(name, { gpu: 8, labels: { rack, block } })),
        hyperNode(rack, 1, hosts),
      ];
    };
    return [...names.flatMap(inRack), hyperNode(block, 2, names)];
  });
}

export const RACK = { mode: 'hard', highestTierAllowed: 1 };
export const BLOCK = { mode: 'hard', highestTierAllowed: 2 };
export const SOFT = { mode: 'soft' };

/** A gang whose pods each fill a node, unless `gpu` says otherwise. */
export const training = (name, size, networkTopology, { group, ...options } = {}) =>
  gang(name, size, { gpu: 8, stopTime: '10s', ...options, group: { networkTopology, ...group } });

/** A gang of `count` subgroups, each of `size` consecutive pods. `within` is their topology. */
export function partitioned(name, count, size, { minSubGroups = count, within, topology, ...options } = {}) {
  const policy = {
    name: 'part',
    subGroupSize: size,
    minSubGroups,
    matchLabelKeys: ['part'],
    networkTopology: within,
  };
  const [group, ...pods] = training(name, count * size, topology, {
    minMember: minSubGroups * size,
    ...options,
    group: { subGroupPolicy: [policy], ...options.group },
  });
  for (const [index, { metadata }] of pods.entries())
    metadata.labels = { ...metadata.labels, part: `${Math.floor(index / size)}` };
  return [group, ...pods];
}

/** Running single pods that fill these nodes. */
export const occupy = (names, options) =>
  names.map((nodeName) => training(`on-${nodeName}`, 1, undefined, { nodeName, ...options }));

/** Under the recommended config with eviction, unless another is given. */
export function networkWorld(blocks, config = recommended('preempt', 'reclaim')) {
  const w = evictingWorld({}, ALL_ACTIONS, { config });
  /** The label of each bound pod's node, in the order of the pods' numbers. */
  w.where = (job, label = 'rack') =>
    w
      .bound(`${job}-`)
      .filter((name) => !w.get(Pods, name).metadata.deletionTimestamp)
      .sort(new Intl.Collator('en', { numeric: true }).compare)
      .map((name) => w.get(Nodes, w.nodeOf(name)).metadata.labels[label])
      .join(' ');
  return w.apply(network(...blocks));
}
