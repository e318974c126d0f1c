/** Operators make pods only once a PodGroup is admitted. Until then, these stand in for them. */
import { type Pod, Pods } from '../api/core.ts';
import { GROUP_NAME, SLOTS, TASK_SPEC } from '../api/names.ts';
import { formatQuantity } from '../api/quantity.ts';
import { parseAmounts } from '../api/requests.ts';
import type { PodGroup } from '../api/scheduling.ts';

const MAX_MEMBERS = 50_000;
/** Keys of `minResources` that no container requests. */
const NOT_REQUESTS = /^(pods$|count\/|requests\.|limits\.)/;

/** `minMember` pods that share `minResources` evenly. */
export function standInsFor({ metadata: { name, namespace }, spec = {} }: PodGroup, schedulerName?: string) {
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
