/** Plays the users and the controllers: submits the input on time, and replaces evicted pods. */
import { Jobs } from '../api/batch.ts';
import {
  type Kind,
  type KubeObject,
  PersistentVolumeClaims,
  type Pod,
  Pods,
  PriorityClasses,
} from '../api/core.ts';
import { EVICTION_REASON, GROUP_NAME } from '../api/names.ts';
import { hasEnded } from '../api/pod-end.ts';
import { ResourceSlices } from '../api/resource.ts';
import { PodGroups } from '../api/scheduling.ts';
import { parseDuration } from '../api/time.ts';
import { controllerOf } from '../controllers/objects.ts';
import { decide } from '../controllers/podgroup/decide.ts';
import { keyOf } from '../kube/client.ts';
import { FAULT } from '../sandbox/pod-script.ts';
import { runFlows } from './flows.ts';
import type { Input } from './input.ts';
import { runJobs } from './jobs.ts';
import { type Manifest, RUN_TIME, SUBMIT_AT } from './manifest.ts';
import { standIns } from './stand-ins.ts';
import type { World } from './world.ts';

export interface WorkloadOptions {
  schedulerNames: readonly string[];
  /** Arrival times are divided by this. */
  compress: number;
  /** For Rota's pods that state none. Without it, they never end. */
  runTime?: number;
  warn(message: string): void;
}

const groupOf = ({ metadata }: Pick<Manifest, 'metadata'>) => {
  const name = metadata.annotations?.[GROUP_NAME];
  return name ? { namespace: metadata.namespace, name } : undefined;
};

const annotated = (pod: Pod, more: Record<string, string>): Pod => ({
  ...pod,
  metadata: { ...pod.metadata, annotations: { ...pod.metadata.annotations, ...more } },
});

/** A pod comes with its PodGroup, and a PodGroup with its first pod, unless it has a time of its own. */
function arrivals({ objects }: Input): (number | undefined)[] {
  const own = objects.map(({ manifest }) => parseDuration(manifest.metadata.annotations?.[SUBMIT_AT] ?? ''));
  const ofGroups = new Map<string, number>();
  const keys = objects.map(({ kind, manifest }) => {
    const group = kind === PodGroups ? manifest.metadata : kind === Pods && groupOf(manifest);
    return group ? keyOf(group) : '';
  });
  for (const [index, key] of keys.entries())
    if (key && objects[index]!.kind === Pods)
      ofGroups.set(key, Math.min(ofGroups.get(key) ?? Infinity, own[index] ?? 0));
  for (const [index, key] of keys.entries())
    if (objects[index]!.kind === PodGroups && own[index] !== undefined) ofGroups.set(key, own[index]);
  return own.map((time, index) => time ?? (ofGroups.get(keys[index]!) || undefined));
}

export function submitWorkload(world: World, given: Input, end: number, options: WorkloadOptions): void {
  const { api, now: start } = world;
  const { schedulerNames, warn } = options;
  const added = standIns(given, schedulerNames[0]!);
  if (added.length > 0)
    warn(
      'PodGroups whose owners have made no pods yet get equal pods that fit any node; for Jobs, add vcjob to the dump',
    );
  const input = { ...given, objects: [...given.objects, ...added] };
  const isOurs = ({ spec }: Pod) => schedulerNames.includes(spec.schedulerName ?? '');

  const groups = new Set(
    input.objects.flatMap(({ kind, manifest }) => (kind === PodGroups ? keyOf(manifest.metadata) : [])),
  );

  const hasSlices = input.objects.some(({ kind }) => kind === ResourceSlices);

  function createPod(given: Pod): Pod {
    const { metadata, spec } = given;
    const { priorityClassName: name, priority: value } = spec;
    // A dump may lack PriorityClasses, but its pods show their values.
    if (name && value !== undefined && !api.get(PriorityClasses, { name }))
      api.create(PriorityClasses, { metadata: { name }, ...{ value } });
    const volumes = spec.volumes?.filter(({ ephemeral, persistentVolumeClaim: claim }) =>
      claim
        ? api.get(PersistentVolumeClaims, { namespace: metadata.namespace, name: claim.claimName })
        : !ephemeral,
    );
    let pod = { ...given, spec: { ...spec, volumes } };
    if (metadata.annotations?.[FAULT] !== undefined) {
      warn(`${FAULT} works only in the sandbox, and is left out`);
      const { [FAULT]: _, ...annotations } = metadata.annotations;
      pod = { ...pod, metadata: { ...metadata, annotations } };
    }
    if (!spec.nodeName && !hasEnded(pod)) {
      if (!isOurs(pod))
        warn(
          `pods whose schedulerName is not ${schedulerNames.join(' or ')} stay where they are, or unplaced`,
        );
      else if (volumes?.length !== spec.volumes?.length)
        warn('volume claims that the input lacks are taken to fit any node');
      if (spec.resourceClaims?.length && !hasSlices)
        warn(
          'pods have resource claims, and the input has no ResourceSlice; add resourceslices, deviceclasses, resourceclaims and resourceclaimtemplates',
        );
    }
    if (!isOurs(pod) || hasEnded(pod) || metadata.annotations?.[RUN_TIME]) return api.create(Pods, pod);
    const group = groupOf(pod);
    const runTime =
      (group && api.get(PodGroups, group)?.metadata.annotations?.[RUN_TIME]) ??
      (options.runTime !== undefined && `${options.runTime}ms`);
    if (runTime) pod = annotated(pod, { [RUN_TIME]: runTime }) as typeof pod;
    else warn(`pods without the annotation ${RUN_TIME} never end; --run-time sets a default`);
    return api.create(Pods, pod);
  }

  function submitPod(given: Pod): void {
    const pod = createPod(given);
    if (!isOurs(pod) || hasEnded(pod)) return;
    const named = groupOf(pod);
    if (named && !groups.has(keyOf(named)) && !ownsPod(controllerOf(pod)?.uid))
      warn(`pods wait for the PodGroup "${named.name}", which the input lacks`);
    if (named) return;
    const { group, note } = decide([pod], undefined, undefined);
    if (note) warn(note.message);
    if (!group) return;
    const metadata = { ...group.metadata, name: group.metadata.name! };
    if (!api.get(PodGroups, metadata)) api.create(PodGroups, { ...group, metadata });
    api.patch(Pods, pod.metadata, { metadata: { annotations: { [GROUP_NAME]: metadata.name } } });
  }

  const ownsPod = runJobs(world, schedulerNames[0]!, createPod, runFlows(world, warn));
  api.listeners.push((kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined) => {
    if (kind !== Pods || after) return;
    const { metadata, spec } = before as Pod;
    const { [EVICTION_REASON]: evicted, ...annotations } = metadata.annotations ?? {};
    if (!evicted || ownsPod(controllerOf(before!)?.uid)) return;
    const { name, namespace, labels, ownerReferences } = metadata;
    const replacement = {
      metadata: { name, namespace, labels, annotations, ownerReferences },
      spec: { ...spec, nodeName: undefined },
    };
    world.at(world.now, () => api.create(Pods, replacement));
  });

  let late = 0;
  for (const [index, arrival] of arrivals(input).entries()) {
    const { kind, manifest } = input.objects[index]!;
    const time = start + Math.round((arrival ?? 0) / options.compress);
    const { creationTimestamp: _, ...fresh } = manifest.metadata;
    const object = arrival === undefined ? manifest : { ...manifest, metadata: fresh };
    if (time > end)
      late += Number(kind === PodGroups || kind === Jobs || (kind === Pods && !groupOf(manifest)));
    else
      world.at(time, () => (kind === Pods ? submitPod(object as Pod & Manifest) : api.create(kind, object)));
  }
  if (late > 0) warn(`${late} of the jobs arrive after the end; raise --duration or --compress`);
}
