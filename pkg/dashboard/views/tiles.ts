/** What is drawn of one node. */
import { GPU_MODEL_LABEL, SLOTS } from '../../api/names.ts';
import { classResource } from '../../api/resource.ts';
import { jobName } from '../../api/scheduling.ts';
import { sum } from '../../controllers/objects.ts';
import type { Cluster } from '../../model/cluster.ts';
import { gpuAskOf, strandedGpus } from '../../model/gpus.ts';
import type { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import { compareText, type Task } from '../../model/task.ts';
import { claimStore, Holders } from '../../placement/claims/store.ts';
import { labelOf } from '../../placement/selectors.ts';
import { recallCards } from '../../plugins/deviceshare/kind.ts';
import { readNotes } from '../../plugins/reservation/notes.ts';
import type { Gauge, Holding, JobRef, NodeTile } from '../protocol.ts';
import { isGpu } from './common.ts';

export const refOf = ({ namespace, name, group }: Job): JobRef => ({
  namespace,
  name: group ? jobName(group) : name,
  group: name,
});

export const freeOf = ({ total, holdings }: Gauge): number =>
  Math.max(0, total - sum(holdings, ({ amount }) => amount));

export const modelLabelOf = ({ supply }: Cluster): string => supply.flavors?.label ?? GPU_MODEL_LABEL;

/** The nodes on which room is kept for a job that starves, or for which pods were evicted. */
export function reservedNodes(job: Job): Set<string> {
  const nominated = job.pendingTasks().flatMap(({ stored }) => stored?.nominatedNode ?? []);
  return new Set([...(readNotes(job).nodes ?? []), ...nominated]);
}

function gauge(total: number, tasks: readonly Task[], amountOf: (task: Task) => number): Gauge {
  const holdings = new Map<Job | undefined, Holding>();
  for (const task of tasks) {
    const [{ job }, amount] = [task, amountOf(task)];
    if (amount === 0) continue;
    if (!holdings.has(job))
      holdings.set(job, { queue: job?.queue?.name, job: job?.name ? refOf(job) : undefined, amount: 0 });
    holdings.get(job)!.amount += amount;
  }
  const key = ({ queue, job }: Holding): string => `${queue} ${job?.group}`;
  return { total, holdings: [...holdings.values()].sort((a, b) => compareText(key(a), key(b))) };
}

/** For each shared card that is in use, the pod that has the most of it. */
function largestTenants(node: NodeInfo, tasks: readonly Task[]): Task[] {
  const uses = node.cards.length > 0 ? tasks.flatMap((task) => recallCards(task) ?? []) : [];
  return [...new Map(uses.sort((a, b) => a.memory - b.memory).map(({ id, pod }) => [id, pod!])).values()];
}

/** For each of the node's own GPUs that claims can take: the pod that has it, if any. */
function claimable(node: NodeInfo, cluster: Cluster): (Task | undefined)[] {
  if (node.deviceSets.length === 0) return [];
  const { ofDevice } = cluster.tally(Holders);
  return claimStore(cluster)
    .inventory.of(node)
    .slices.filter(({ spec }) => spec.nodeName && isGpu(classResource(spec.driver)))
    .flatMap(({ devices }) => devices.map(({ id }) => [...(ofDevice.get(id) ?? [])][0]));
}

/** Returns a function that draws a node of this cluster, as it is now. */
export function tiler(cluster: Cluster): (node: NodeInfo) => NodeTile {
  const reserved = new Map<string, JobRef[]>();
  for (const job of cluster.waiting)
    for (const node of reservedNodes(job)) reserved.set(node, [...(reserved.get(node) ?? []), refOf(job)]);
  const shapes = [...cluster.liveShapes.keys()].filter(gpuAskOf);
  const modelLabel = modelLabelOf(cluster);
  return (node) => {
    const tasks = [...node.tasks];
    const resources = [...node.allocatable.keys()].filter(isGpu);
    const whole = sum(resources, (resource) => node.meter(resource).offered);
    const claimed = claimable(node, cluster);
    const tenants = [...largestTenants(node, tasks), ...claimed];
    const gpusOf = (task: Task): number =>
      sum(resources, (resource) => task.shape.requests.get(resource) ?? 0) +
      tenants.filter((each) => each === task).length;
    const gpus = gauge(whole + node.cards.length + claimed.length, tasks, gpusOf);
    const stranded =
      node.schedulable && !reserved.has(node.name) ? Math.floor(strandedGpus(node, shapes)) : 0;
    const slots = node.meter(SLOTS).offered;
    return {
      name: node.name,
      model: labelOf(node.labels, modelLabel),
      offline: node.ready ? (node.cordoned ? 'cordoned' : undefined) : 'not ready',
      reservedFor: reserved.get(node.name) ?? [],
      stranded: Math.min(stranded, freeOf(gpus)),
      gpus,
      cpu: gauge(node.cpu.offered / 1000, tasks, ({ shape }) => shape.cpu / 1000),
      slots: slots > 0 ? gauge(slots, tasks, ({ shape }) => shape.slots) : undefined,
    };
  };
}
