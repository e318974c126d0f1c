/** The devices that some nodes reach, by class, for listings. */
import { classResource, DeviceClasses } from '../../api/resource.ts';
import type { Amounts } from '../../model/amounts.ts';
import type { Cluster } from '../../model/cluster.ts';
import type { NodeInfo } from '../../model/node.ts';
import { claimStore } from './store.ts';

/** A device counts under each class that selects it, and as taken whichever claim has it. */
export function classesOf(
  nodes: readonly NodeInfo[],
  cluster: Cluster,
): { offered: Amounts; taken: Amounts } {
  const store = claimStore(cluster);
  const slices = [...new Set(nodes.flatMap((node) => store.inventory.of(node).slices))];
  const [offered, taken] = [new Map<string, number>(), new Map<string, number>()];
  for (const [name, { spec }] of cluster.objects(DeviceClasses)) {
    const matcher = store.matchers.of(spec?.selectors);
    const devices = slices.flatMap((slice) => matcher.on(slice).devices);
    if (devices.length === 0) continue;
    offered.set(classResource(name), devices.length);
    taken.set(classResource(name), devices.filter(({ id }) => store.isTaken(id, {})).length);
  }
  return { offered, taken };
}
