/** One reconciliation of a Job, without I/O: what is observed in, the writes that are wanted out. */
import { type Command, isFinished, type JobStatus } from '../../api/batch.ts';
import type { Pod } from '../../api/core.ts';
import { hasEnded } from '../../api/pod-end.ts';
import type { PodGroup } from '../../api/scheduling.ts';
import type { Draft } from '../../kube/client.ts';
import { isDeleting, type Note, sameJson } from '../objects.ts';
import type { Task } from './blueprint.ts';
import { blocksSuccessor } from './endings.ts';
import { heldTasks } from './gang.ts';
import { desiredGroup } from './group.ts';
import { LEDGER } from './ledger.ts';
import { advance } from './lifecycle.ts';
import { abandonedPods } from './lost-nodes.ts';
import { isBound, isTracked } from './pod-state.ts';
import { type Observed, Run } from './run.ts';
import { statusOf } from './status.ts';

export interface Plan {
  status: JobStatus;
  /** Events to record once the status is stored. */
  notes: Note[];
  /** `first`: the rest of the plan rests on this status. `later`: it only informs, and can wait. */
  write?: 'first' | 'later';
  /** The Job is stopped, so its plugins' objects should go. */
  stopped: boolean;
  /** The group as it should be. Set only if things may be created for the Job now. */
  group?: Draft<PodGroup>;
  dropGroup?: PodGroup;
  /** Members that need a pod. */
  create: string[];
  remove: Pod[];
  /** Pods on lost nodes, to delete without a grace period. */
  abandon: Pod[];
  /** Pods that are accounted for, and lose the finalizer. */
  release: Pod[];
  /** Pods that lack the finalizer, as those made by Volcano do. */
  track: Pod[];
  dropCommand?: Command;
  expired: boolean;
  wakeAt: number;
}

function sortPods(run: Run, held: Task[]): Pick<Plan, 'remove' | 'release' | 'track'> {
  const { blueprint, observed } = run;
  // Two gangs that each hold a part of a namespace's quota would wait for each other for ever.
  const present = observed.pods.filter((pod) => !isDeleting(pod)).length;
  const yields =
    observed.refusal?.kind === 'quota' && run.bound === 0 && present < (run.group?.spec?.minMember ?? 0);
  // Pods carry the name of their queue, so a Job that moves to another gets new ones.
  const moves = run.group && run.group.spec?.queue !== blueprint.spec.queue && run.bound === 0;
  const lists = { remove: [] as Pod[], release: [] as Pod[], track: [] as Pod[] };
  for (const [member, pod] of run.pods) {
    const task = blueprint.taskOf.get(member);
    const surplus = !task && run.admitted && !blueprint.problem;
    const premature = !isBound(pod) && (yields || moves || (task && held.includes(task)));
    const unwanted =
      run.isStale(member, pod) ||
      surplus ||
      blocksSuccessor(run, member, pod) ||
      (!hasEnded(pod) && (!run.active || premature));
    // A spec that is spoiled may list no members, and then the ledger has not heard of this end.
    if (run.active && blueprint.problem && !task && hasEnded(pod) && !unwanted) continue;
    if (unwanted && !isDeleting(pod)) lists.remove.push(pod);
    else if (isDeleting(pod) || hasEnded(pod)) {
      if (isTracked(pod)) lists.release.push(pod);
    } else if (!isTracked(pod)) lists.track.push(pod);
  }
  return lists;
}

function urgency({ observed: { job, blueprint }, notes }: Run, status: JobStatus): Plan['write'] {
  if (sameJson(job.status, status)) return undefined;
  // A later run could no longer tell of what this one has seen.
  if (notes.length > 0) return 'first';
  const hasPolicies = [blueprint.spec, ...blueprint.tasks].some((level) => level.policies);
  // Policies ask whether the Job has run. Nothing else tells Pending from Running.
  const essence = ({ state, version, retryCount, controlledResources }: JobStatus = {}) => {
    const phase = state?.phase === 'Running' && !hasPolicies ? 'Pending' : (state?.phase ?? 'Pending');
    return { phase, version, retryCount, ledger: controlledResources?.[LEDGER] };
  };
  return sameJson(essence(job.status), essence(status)) ? 'later' : 'first';
}

/** `cleared` tells that the objects of the Job's plugins are known to be gone. */
export function decide(observed: Observed, cleared = false): Plan {
  const { blueprint, group, obstacle, refusal, commands } = observed;
  const run = new Run(observed);
  advance(run);
  const { status, notes } = statusOf(run, cleared && !run.active);
  const held = heldTasks(run);
  const dropGroup = group && !isDeleting(group) && (!run.active || !run.group) ? group : undefined;
  const blocked = !run.group && (group || (obstacle && !obstacle.passable));
  const builds =
    run.active &&
    run.phase !== 'Restarting' &&
    !blueprint.problem &&
    !blocked &&
    run.reached(refusal?.retryAt ?? 0);
  const startable = builds && run.admitted ? blueprint.tasks.filter((task) => !held.includes(task)) : [];
  const ttl = blueprint.spec.ttlSecondsAfterFinished ?? Infinity;
  return {
    status,
    notes,
    write: urgency(run, status),
    stopped: !run.active,
    group: builds ? desiredGroup(run, held) : undefined,
    dropGroup,
    create: startable.flatMap((task) =>
      task.members.filter((member) => !run.isFinished(member) && !run.pods.has(member)),
    ),
    ...sortPods(run, held),
    abandon: abandonedPods(run),
    dropCommand: commands.find(({ metadata }) => metadata.uid === run.ledger.command),
    expired: isFinished(run.phase) && run.reached(Date.parse(run.state.lastTransitionTime!) + ttl * 1000),
    wakeAt: run.wakeAt,
  };
}
