import { HyperNodes } from '../api/topology.ts';
import type { Cluster } from '../model/cluster.ts';
import { Patterns } from './members.ts';
import { Topology } from './tree.ts';

const built = new WeakMap<Cluster, { layout: number; topology: Topology; patterns: Patterns }>();

/** The tree of the cluster as it is now. It is built when first asked for after a change of nodes or HyperNodes. */
export function topologyOf(cluster: Cluster): Topology {
  const { layout, list } = cluster.nodes;
  const last = built.get(cluster);
  if (last?.layout === layout) return last.topology;
  const patterns = last?.patterns ?? new Patterns();
  const topology = new Topology(cluster.objects(HyperNodes).values(), list, patterns);
  built.set(cluster, { layout, topology, patterns });
  return topology;
}
