/** Whether a job could run with the cluster to itself, by exhaustive search. */
import { Nodes } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { excess, isPending, minMemberOf, podsOf, queuesOf } from './cluster.ts';
import { FEATURES } from './features/index.ts';
import { isSchedulable } from './features/nodes.ts';
import { cpuOf, overclaim } from './guarantees.ts';

export const allows = (run, pod, node, placed = []) =>
  FEATURES.every((feature) => feature.allows?.(run, pod, node, placed) ?? true);

/** The queues whose `capability` binds this pod. */
export const cappedQueuesOf = (run, pod) =>
  queuesOf(run.world, pod).filter(
    (queue) => queue.spec.capability && !FEATURES.some((feature) => feature.liftsCap?.(run, queue)),
  );

/** Tries every node for every pod. Returns the `[pod, node]` pairs of the first placement that works. */
export function findPlacement(run, pods, placed = []) {
  const pod = pods[placed.length];
  if (!pod) return placed;
  for (const node of run.world.list(Nodes)) {
    const together = [pod, ...placed.filter(([, host]) => host === node).map(([other]) => other)];
    if (!allows(run, pod, node, placed) || excess(together, node.status.allocatable, pod)) continue;
    const found = findPlacement(run, pods, [...placed, [pod, node]]);
    if (found) return found;
  }
  return undefined;
}

const fits = (run, pods) =>
  cappedQueuesOf(run, pods[0]).every(({ spec }) =>
    pods.every((pod) => !excess(pods, spec.capability, pod, Infinity)),
  ) && !!findPlacement(run, pods);

/** Whether the pods, and `minResources` too, are within the caps and leave other queues their guarantees. */
function hasQuota(run, job, pods) {
  const { world } = run;
  const cpu = Math.max(cpuOf(pods), Number(world.get(PodGroups, job.name).spec.minResources?.cpu ?? 0));
  const nodes = world.list(Nodes).filter(isSchedulable);
  return !overclaim(world, pods[0], cpu, { capped: cappedQueuesOf(run, pods[0]), nodes });
}

const subsets = (items, size) =>
  size === 0
    ? [[]]
    : items.flatMap((item, i) => subsets(items.slice(i + 1), size - 1).map((rest) => [item, ...rest]));

/**
 * Whether a whole gang waits, and would fit. To leave no doubt, the pods that make up its `minResources`
 * must fit, and so must any choice of its minimum among its elastic members.
 */
export function waitsAndFits(run, job) {
  const { world } = run;
  const waiting = job.awaitsAdmission ? job.pods : podsOf(world, job.name).filter(isPending);
  const choices = subsets(waiting, minMemberOf(world, job.name));
  if (!FEATURES.every((feature) => feature.mayStart?.(waiting) ?? true)) return false;
  return (
    choices.length > 0 &&
    [job.needed, ...choices].every((pods) => fits(run, pods) && hasQuota(run, job, pods))
  );
}
