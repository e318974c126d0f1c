/** Works out all that a pod takes on a node that it fits. */
import { type Assignment, fullChargeOn } from '../model/assignment.ts';
import type { Cluster } from '../model/cluster.ts';
import type { DeviceTerms } from '../model/devices.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { type Binds, chooseDevices, wantsDevices } from './devices.ts';
import { VolumeLedger } from './volume-ledger.ts';

export function assign(
  task: Task,
  node: NodeInfo,
  cluster: Cluster,
  binds: Binds,
  terms: DeviceTerms,
): Assignment {
  const wants = wantsDevices(task, cluster);
  const devices = wants ? chooseDevices(task, node, cluster, binds, terms) : undefined;
  if (wants && !devices) throw new Error(`node ${node.name} lacks the devices for pod ${task.name}`);
  return {
    node,
    devices,
    charge: fullChargeOn(node, task.shape, devices, cluster.supply),
    volumes: task.volumes && cluster.tally(VolumeLedger).planner(task)?.(node),
  };
}
