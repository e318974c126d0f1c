/** The PodGroup that a Job wants. */
import { Jobs } from '../../api/batch.ts';
import { RUNNING_ESTIMATE, TASK_SPEC } from '../../api/names.ts';
import { type Amounts, addAmounts } from '../../api/requests.ts';
import type { PodGroup, PodGroupSpec } from '../../api/scheduling.ts';
import type { Draft } from '../../kube/client.ts';
import { inherit } from '../groups.ts';
import { toResourceList } from '../min-resources.ts';
import { ownedBy, sum } from '../objects.ts';
import type { Task } from './blueprint.ts';
import { FINGERPRINT, firstFingerprint } from './edits.ts';
import { doom } from './gang.ts';
import { groupName, JOB_VERSION, PARTITION_ID } from './names.ts';
import { isBound } from './pod-state.ts';
import type { Run } from './run.ts';

/** Prefix of annotations: a task's members that had succeeded and lost their pods before the group was made. */
const DONE_BEFORE = 'done-before.rota.sh/';

/** What is left of a task for this group to run. */
interface Part {
  task: Task;
  replicas: number;
  minimum: number;
  /** Successes that the scheduler cannot know of, and so are taken off the minimum. */
  unseen: number;
  /** Replicas that scaling has added and that have no node yet. They too are taken off the minimum. */
  joining: number;
}

/**
 * A minimum that was left to its default follows the replicas. Were it to rise at once under a gang that runs,
 * the scheduler would see a broken gang, and evict it if the new pods found no room.
 */
function establishedMinimum(run: Run, position: number): number {
  const { spec, tasks } = run.blueprint;
  const task = tasks[position]!;
  const before = run.group?.spec?.minTaskMember?.[task.name];
  if (before === undefined || spec.minAvailable || spec.tasks[position]!.minAvailable !== undefined)
    return Infinity;
  const placed = task.members.filter((member) => {
    const pod = run.pods.get(member);
    return pod && isBound(pod);
  });
  return Math.max(before, placed.length);
}

function partsOf(run: Run): Part[] {
  // A doomed gang keeps its minimum, so that the scheduler sees it as broken and frees its nodes.
  const spareFailed = !doom(run);
  const started = run.bound > 0;
  return run.blueprint.tasks.map((task, position) => {
    const gone = task.members.filter(
      (member) => run.ledger.succeeded.has(member) && !run.pods.has(member),
    ).length;
    const before = run.group ? Number(run.group.metadata.annotations?.[DONE_BEFORE + task.name]) || 0 : gone;
    const unseen = Math.min(gone, before);
    const replicas = task.replicas - unseen - (spareFailed ? run.count(task, 'failed') : 0);
    const wanted = Math.max(0, Math.min(task.minAvailable - unseen, replicas));
    const minimum = started ? Math.min(wanted, establishedMinimum(run, position)) : wanted;
    return { task, replicas, unseen, minimum, joining: wanted - minimum };
  });
}

/** Never zero while there is work, since the scheduler takes an empty group without a minimum as Completed. */
function reachable({ blueprint }: Run, parts: Part[], excused = 0): number {
  const wanted = blueprint.minAvailable;
  const left = Math.max(
    Math.min(wanted, 1),
    wanted - excused - sum(parts, (part) => part.unseen + part.joining),
  );
  return Math.min(
    left,
    sum(parts, (part) => part.replicas),
  );
}

/** Sums the pods of the gang, taking tasks by priority and then by name, so that their order does not matter. */
function minResources(run: Run, parts: Part[]): Amounts {
  const { blueprint, observed } = run;
  const priorityOf = ({ task }: Part) => observed.priorityOf(task.template.spec.priorityClassName);
  const ranked = parts.toSorted(
    (a, b) => priorityOf(b) - priorityOf(a) || (a.task.name < b.task.name ? -1 : 1),
  );
  const firstOf = (part: Part) => (blueprint.perTask ? part.minimum : 0);
  const total: Amounts = new Map();
  let left = reachable(run, parts);
  for (const shareOf of [firstOf, (part: Part) => part.replicas - firstOf(part)]) {
    for (const part of ranked) {
      const pods = Math.min(left, shareOf(part));
      addAmounts(total, part.task.charge, pods);
      left -= pods;
    }
  }
  return total;
}

/** Partitions add nothing to a gang that needs all its pods anyway, unless they are placed by topology. */
function subGroupsOf(run: Run, parts: Part[]): PodGroupSpec['subGroupPolicy'] {
  const policies = parts.flatMap(({ task, replicas, unseen }) => {
    const { name, partitionPolicy, members } = task;
    if (!partitionPolicy) return [];
    const { totalPartitions, partitionSize, minPartitions = 0, networkTopology } = partitionPolicy;
    if (run.blueprint.perTask && task.minAvailable === task.replicas && !networkTopology) return [];
    // Members that will never have a pod again must not keep the rest of their partition waiting.
    const isLeft = (member: string): boolean =>
      replicas === task.replicas ||
      !(
        run.ledger.failed.has(member) ||
        (unseen > 0 && run.ledger.succeeded.has(member) && !run.pods.has(member))
      );
    const sizes = Array.from(
      { length: totalPartitions },
      (_, index) => members.slice(index * partitionSize, (index + 1) * partitionSize).filter(isLeft).length,
    ).filter((size) => size > 0);
    return {
      name,
      subGroupSize: sizes.reduce((least, size) => Math.min(least, size), partitionSize),
      minSubGroups: Math.max(0, minPartitions - (totalPartitions - sizes.length)),
      labelSelector: { matchLabels: { [TASK_SPEC]: name } },
      matchLabelKeys: [PARTITION_ID],
      ...(networkTopology && { networkTopology }),
    };
  });
  return policies.length > 0 ? policies : undefined;
}

/**
 * Tasks that `dependsOn` holds back are left out of the minimum, which would otherwise never be met.
 * They stay in `minResources`, so that their quota is there when their turn comes.
 */
export function desiredGroup(run: Run, held: Task[]): Draft<PodGroup> {
  const { spec, perTask } = run.blueprint;
  const { metadata } = run.observed.job;
  const parts = partsOf(run);
  const released = parts.filter((part) => !held.includes(part.task));
  const own: Record<string, string> = { [JOB_VERSION]: `${run.version}` };
  own[FINGERPRINT] = firstFingerprint(run);
  if (spec.runningEstimate) own[RUNNING_ESTIMATE] = spec.runningEstimate;
  for (const { task, unseen } of parts) {
    const key = DONE_BEFORE + task.name;
    if (unseen > 0 || run.group?.metadata.annotations?.[key]) own[key] = `${unseen}`;
  }
  const { labels, annotations } = inherit(metadata, run.group?.metadata);
  return {
    metadata: {
      name: groupName(metadata),
      namespace: metadata.namespace,
      ownerReferences: ownedBy(Jobs, metadata),
      labels,
      annotations: { ...annotations, ...own },
    },
    spec: {
      // Pods on nodes stay charged to the queue that admitted them.
      queue: (run.bound > 0 && run.group?.spec?.queue) || spec.queue,
      priorityClassName: spec.priorityClassName,
      minMember: reachable(run, released, perTask ? sum(held, (task) => task.minAvailable) : 0),
      minTaskMember: Object.fromEntries(released.map((part) => [part.task.name, part.minimum])),
      minResources: toResourceList(minResources(run, parts)),
      networkTopology: spec.networkTopology,
      subGroupPolicy: subGroupsOf(run, released),
    },
  };
}
