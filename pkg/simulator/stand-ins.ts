/** Operators make pods only once a PodGroup is admitted, so the backlog in a dump has none. These stand in. */
import { Jobs } from '../api/batch.ts';
import { type Pod, Pods } from '../api/core.ts';
import { GROUP_NAME, SLOTS, TASK_SPEC } from '../api/names.ts';
import { formatQuantity } from '../api/quantity.ts';
import { parseAmounts } from '../api/requests.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import { controllerOf } from '../controllers/objects.ts';
import type { Input } from './input.ts';
import type { Manifest } from './manifest.ts';

const MAX_MEMBERS = 50_000;
/** Keys of `minResources` that no container requests. */
const NOT_REQUESTS = /^(pods$|count\/|requests\.|limits\.)/;

/** `minMember` pods that share `minResources` evenly. */
function podsOf({ metadata: { name, namespace }, spec = {} }: PodGroup, schedulerName: string): Manifest[] {
  const size = Math.min(spec.minMember || 1, MAX_MEMBERS);
  const amounts = [...parseAmounts(spec.minResources)].filter(([resource]) => !NOT_REQUESTS.test(resource));
  const roles = Object.entries(spec.minTaskMember ?? {}).flatMap(([role, count]) =>
    new Array<string>(Math.min(count, size)).fill(role),
  );
  return Array.from({ length: size }, (_, index) => {
    const shares = amounts.map(([resource, total]) => [
      resource,
      formatQuantity(resource, Math.floor(total / size) + Number(index < total % size)),
    ]);
    const { [SLOTS]: slots, ...requests } = Object.fromEntries(shares);
    const annotations = {
      [GROUP_NAME]: name,
      [TASK_SPEC]: roles[index] ?? '',
      ...(slots && { [SLOTS]: slots }),
    };
    const podSpec: Pod['spec'] = {
      schedulerName,
      priorityClassName: spec.priorityClassName,
      containers: [{ name: 'main', resources: { requests } }],
    };
    return {
      apiVersion: Pods.apiVersion,
      kind: Pods.kind,
      metadata: { name: `${name}.stand-in-${index}`, namespace, annotations },
      spec: podSpec,
    };
  });
}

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
    return podsOf(group, schedulerName).map((manifest) => ({ kind: Pods, manifest }));
  });
}
