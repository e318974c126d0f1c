/** The tree with what is free in each domain, as plain data for `rota get topology` and for pages. */
import { Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import { classesOf } from '../placement/claims/census.ts';
import { topologyOf } from './of-cluster.ts';
import type { Domain, Fault } from './tree.ts';

/** Amounts are in the model's units: millicores, bytes, or whole devices. They count only Ready, uncordoned nodes. */
export interface DomainView {
  /** Of the HyperNode. Empty for the whole cluster. */
  name: string;
  /** As messages call it: "rack r7". */
  title: string;
  tier: number;
  tierName?: string;
  /** At any depth. */
  nodes: number;
  /** Of those, the ones on which none of Rota's pods runs. */
  idleNodes: number;
  allocatable: Record<string, number>;
  free: Record<string, number>;
  /** The PodGroups that have pods in it. */
  jobs: number;
  fault?: Fault;
  /** The names of its nodes that are in none of its children. */
  ownNodes: string[];
  children: DomainView[];
}

function viewOf(
  { name, title, tier, tierName, nodes, fault, children }: Domain,
  cluster: Cluster,
): DomainView {
  const usable = nodes.filter((node) => node.schedulable);
  const [allocatable, free] = [new Total(), new Total()];
  for (const node of usable) {
    allocatable.add(node.allocatable);
    free.add(new Map([...node.allocatable.keys()].map((each) => [each, Math.max(0, node.meter(each).free)])));
  }
  const { offered, taken } = classesOf(usable, cluster);
  allocatable.add(offered);
  free.add(offered).add(taken, -1);
  const jobsOn = (node: NodeInfo) => [...node.tasks].flatMap(({ job }) => job ?? []);
  const below = new Set(children.flatMap((child) => child.nodes));
  return {
    name,
    title,
    tier,
    tierName,
    nodes: nodes.length,
    idleNodes: usable.filter((node) => jobsOn(node).length === 0).length,
    allocatable: Object.fromEntries(allocatable),
    free: Object.fromEntries([...allocatable.keys()].map((resource) => [resource, free.of(resource)])),
    jobs: new Set(nodes.flatMap(jobsOn)).size,
    fault,
    ownNodes: nodes.filter((node) => !below.has(node)).map((node) => node.name),
    children: children.map((child) => viewOf(child, cluster)),
  };
}

/** The whole cluster, with its HyperNodes below it. */
export const viewTopology = (cluster: Cluster): DomainView => viewOf(topologyOf(cluster).root, cluster);
