/** Runs Jobs in a world, by the decisions of the real Job controller. */
import { type Job, Jobs } from '../api/batch.ts';
import { type Pod, Pods, PriorityClasses } from '../api/core.ts';
import { PodGroups } from '../api/scheduling.ts';
import { formatTime } from '../api/time.ts';
import { groupPatch } from '../controllers/groups.ts';
import { type Blueprint, compile } from '../controllers/job/blueprint.ts';
import { decide } from '../controllers/job/decide.ts';
import { groupName } from '../controllers/job/names.ts';
import { buildPod } from '../controllers/job/pod.ts';
import { isTracked } from '../controllers/job/pod-state.ts';
import { controllerOf } from '../controllers/objects.ts';
import type { World } from './world.ts';

interface Managed {
  job: Job;
  blueprint: Blueprint;
  /** By name. The API in memory has no finalizers, so a deleted pod is kept here until it is released. */
  pods: Map<string, Pod>;
  due: Set<number>;
}

/** Returns whether a UID is that of a Job which runs here. */
export function runJobs(
  world: World,
  schedulerName: string,
  createPod: (pod: Pod) => void,
  phaseChanged: (job: Job) => void,
): (uid: string | undefined) => boolean {
  const { api } = world;
  const jobs = new Map<string | undefined, Managed>();

  function wake(managed: Managed, time: number): void {
    if (time === Infinity || managed.due.has(time)) return;
    managed.due.add(time);
    world.at(time, () => {
      managed.due.delete(time);
      sync(managed);
    });
  }

  function sync(managed: Managed): void {
    const { blueprint, pods } = managed;
    const ref = { namespace: blueprint.metadata.namespace, name: groupName(blueprint.metadata) };
    const group = api.get(PodGroups, ref);
    const priorityOf = (name = '') => api.get(PriorityClasses, { name })?.value ?? 0;
    const plan = decide({
      ...managed,
      pods: [...pods.values()],
      group,
      commands: [],
      priorityOf,
      now: world.now,
    });
    const before = managed.job.status?.state?.phase;
    managed.job = { ...managed.job, status: plan.status };
    if (plan.status.state?.phase !== before) phaseChanged(managed.job);
    for (const { metadata } of plan.release) {
      if (api.get(Pods, metadata)) api.patch(Pods, metadata, { metadata: { finalizers: null } });
      else pods.delete(metadata.name);
    }
    for (const { metadata } of plan.remove) api.delete(Pods, metadata);
    if (plan.dropGroup) api.delete(PodGroups, ref);
    else if (plan.group) {
      const patch = group && groupPatch(group, plan.group);
      if (!group) api.create(PodGroups, { ...plan.group, metadata: { ...plan.group.metadata, ...ref } });
      else if (patch) api.patch(PodGroups, ref, patch);
    }
    for (const member of plan.create) {
      const pod = buildPod(managed.job, blueprint, member, schedulerName) as Pod;
      if (api.get(Pods, pod.metadata))
        throw new Error(
          `Job ${blueprint.metadata.name} needs the pod name ${pod.metadata.name}, which is taken`,
        );
      createPod(pod);
    }
    wake(managed, plan.write === 'first' || plan.release.length > 0 ? world.now : plan.wakeAt);
  }

  api.listeners.push((kind, before, after) => {
    const object = (after ?? before)!;
    if (kind === Jobs) {
      const job = object as Job;
      jobs.set(job.metadata.uid, { job, blueprint: compile(job), pods: new Map(), due: new Set() });
    }
    const managed = jobs.get((kind === Jobs ? object.metadata : controllerOf(object))?.uid);
    if (!managed) return;
    if (kind === Pods) {
      const pod = object as Pod;
      const metadata = { deletionTimestamp: formatTime(world.now), ...pod.metadata };
      if (after || isTracked(pod)) managed.pods.set(metadata.name, after ? pod : { ...pod, metadata });
      else managed.pods.delete(metadata.name);
    }
    wake(managed, world.now);
  });
  return (uid) => jobs.has(uid);
}
