/** Operators make pods only once a PodGroup is admitted, so the backlog in a dump has none. These stand in. */
import { Jobs } from '../api/batch.ts';
import { Pods } from '../api/core.ts';
import { GROUP_NAME } from '../api/names.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { controllerOf } from '../controllers/objects.ts';
import { standInsFor } from '../scheduler/stand-ins.ts';
import type { Input } from './input.ts';
import type { Manifest } from './manifest.ts';

/** For each waiting PodGroup that has no pod, and an owner that is not in the input. */
export function standIns({ objects }: Input, schedulerName: string): Input['objects'] {
  const all = (wanted: unknown) => objects.flatMap(({ kind, manifest }) => (kind === wanted ? manifest : []));
  const jobs = new Set(all(Jobs).map(({ metadata }) => metadata.uid));
  const peopled = new Set(
    all(Pods).map(({ metadata }) => `${metadata.namespace}/${metadata.annotations?.[GROUP_NAME]}`),
  );
  return (all(PodGroups) as (PodGroup & Manifest)[]).flatMap((group) => {
    const { namespace, name } = group.metadata;
    const owner = controllerOf(group);
    const waits = ['Pending', 'Inqueue'].includes(group.status?.phase || 'Pending');
    if (!waits || !owner || jobs.has(owner.uid) || peopled.has(`${namespace}/${name}`)) return [];
    return standInsFor(group, schedulerName).map((manifest) => ({ kind: Pods, manifest }));
  });
}
