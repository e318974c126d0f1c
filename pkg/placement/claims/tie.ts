/** Members of a gang that share a claim must all reach the devices that the first of them gets. */
import type { Cluster } from '../../model/cluster.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Task } from '../../model/task.ts';
import { Buckets } from '../buckets.ts';
import type { Inventory } from './inventory.ts';
import { ClaimProblem, type Option } from './spec.ts';
import { claimStore } from './store.ts';

/** Nodes are in one island if a chain of devices for the request joins them. Most are islands of their own. */
function islandsOf(options: readonly Option[], inventory: Inventory): Map<NodeInfo, Set<NodeInfo>> {
  const islands = new Map<NodeInfo, Set<NodeInfo>>();
  for (const [slice, nodes] of inventory.slices) {
    if (nodes.length < 2 || options.every(({ matcher }) => matcher.on(slice).devices.length === 0)) continue;
    const parts = new Set(nodes.map((node) => islands.get(node) ?? [node]));
    const island = new Set([...parts].flatMap((part) => [...part]));
    for (const node of island) islands.set(node, island);
  }
  return islands;
}

/** For the first claim without devices that several of these pods name. */
export function claimTie(tasks: readonly Task[], cluster: Cluster) {
  const store = claimStore(cluster);
  const sharers = new Buckets<Task>();
  for (const task of tasks) for (const { key } of task.claims ?? []) if (key) sharers.file(key, task, 1);
  for (const [key, members] of sharers) {
    const claim = members.size > 1 && !store.allocationOf(key) ? store.get(key) : undefined;
    const spec = claim && store.specOf(claim);
    if (!spec || spec instanceof ClaimProblem || spec.requests.length === 0) continue;
    const all = spec.requests.map((options) => islandsOf(options, store.inventory));
    const nameIn = (islands: Map<NodeInfo, Set<NodeInfo>>, node: NodeInfo): string =>
      (islands.get(node)?.values().next().value ?? node).name;
    return { members, domainOf: (node: NodeInfo) => all.map((islands) => nameIn(islands, node)).join() };
  }
  return undefined;
}
