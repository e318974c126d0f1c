/** Works out all that a pod takes on a node that it fits. */
import { type Assignment, chargeOn } from '../model/assignment.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import { VolumeLedger } from './volume-ledger.ts';

export const assign = (task: Task, node: NodeInfo, cluster: Cluster): Assignment => ({
  node,
  charge: chargeOn(node, task.shape, cluster.supply.withheld),
  volumes: task.volumes && cluster.tally(VolumeLedger).planner(task)?.(node),
});
