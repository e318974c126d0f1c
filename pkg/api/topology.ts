/** HyperNodes, and the labels and annotations that place a gang on the network's topology. */
import type { z } from 'zod';
import { defineKind, type KubeObject, optionalKind } from './core.ts';
import type { PodGroupSpec } from './scheduling.ts';
import type { hyperNode } from './schemas/hypernode.ts';

export type HyperNode = KubeObject & z.input<typeof hyperNode.schema>;
export type HyperNodeMember = HyperNode['spec']['members'][number];
export type NetworkTopology = NonNullable<PodGroupSpec['networkTopology']>;
export type SubGroupPolicy = NonNullable<PodGroupSpec['subGroupPolicy']>[number];

export const HyperNodes = optionalKind(
  defineKind<HyperNode>('topology.volcano.sh/v1alpha1', 'HyperNode', 'hypernodes', 'Cluster'),
);

export const TOPOLOGY_PLUGIN = 'network-topology-aware';
/** Pod annotations that give an automatic PodGroup a topology. */
export const TOPOLOGY_MODE = 'volcano.sh/network-topology-mode';
export const TOPOLOGY_TIER = 'volcano.sh/network-topology-highest-tier';
/** HyperNode label: the source of discovery that made it. */
export const TOPOLOGY_SOURCE = 'volcano.sh/network-topology-source';

/** Without a limit, even the mode `hard` only states a preference. */
export const isHard = (rule: NetworkTopology | undefined): boolean =>
  !!rule && rule.mode !== 'soft' && (rule.highestTierAllowed !== undefined || !!rule.highestTierName);
