/** What a pod takes from a node. One formula serves nodes, queues and a Job's `minResources`. */
import type { Container, Pod, PodSpec, ResourceList } from './core.ts';
import { VGPU_PERCENTAGE } from './names.ts';
import { parseQuantity } from './quantity.ts';

/** Resource names to integer amounts. */
export type Amounts = Map<string, number>;

export function parseAmounts(list: ResourceList | undefined): Amounts {
  const amounts: Amounts = new Map();
  for (const name in list) amounts.set(name, parseQuantity(name, list[name]!));
  return amounts;
}

export function addAmounts(total: Amounts, more: Amounts, times = 1): Amounts {
  for (const [name, amount] of more) total.set(name, (total.get(name) ?? 0) + amount * times);
  return total;
}

function raise(total: Amounts, other: Amounts): Amounts {
  for (const [name, amount] of other) total.set(name, Math.max(total.get(name) ?? 0, amount));
  return total;
}

/** App containers and sidecars run together; an init container runs beside the sidecars before it. */
function combine(spec: PodSpec, amountsOf: (container: Container) => Amounts): Amounts {
  const running: Amounts = new Map();
  const starting: Amounts = new Map();
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === 'Always') addAmounts(running, amountsOf(container));
    else raise(starting, addAmounts(amountsOf(container), running));
  }
  for (const container of spec.containers ?? []) addAmounts(running, amountsOf(container));
  return raise(running, starting);
}

/** A container that is being resized holds the larger of what it wants and what it has. */
function containerRequests({ name, resources }: Container, status: Pod['status']): Amounts {
  const desired = parseAmounts({ ...resources?.limits, ...resources?.requests });
  const named = (entry: { name: string }): boolean => entry.name === name;
  const actual = status?.containerStatuses?.find(named) ?? status?.initContainerStatuses?.find(named);
  if (!actual?.resources) return desired;
  const held = raise(parseAmounts(actual.resources.requests), parseAmounts(actual.allocatedResources));
  const refused = status?.conditions?.some((c) => c.type === 'PodResizePending' && c.reason === 'Infeasible');
  return refused ? held : raise(desired, held);
}

/**
 * The kubelet's formula. Limits stand in for missing requests, as the API server arranges on a Pod
 * but not on a template.
 */
export function podRequests(spec: PodSpec, status?: Pod['status']): Amounts {
  const total = combine(spec, (container) => containerRequests(container, status));
  for (const [name, limit] of parseAmounts(spec.resources?.limits)) {
    if (!total.has(name) || name.startsWith('hugepages-')) total.set(name, limit);
  }
  for (const [name, request] of parseAmounts(spec.resources?.requests)) total.set(name, request);
  total.delete(VGPU_PERCENTAGE);
  return addAmounts(total, parseAmounts(spec.overhead));
}

export function podLimits(spec: PodSpec): Amounts {
  const total = combine(spec, (container) => parseAmounts(container.resources?.limits));
  for (const [name, limit] of parseAmounts(spec.resources?.limits)) total.set(name, limit);
  const overhead = [...parseAmounts(spec.overhead)].filter(([name]) => total.has(name));
  return addAmounts(total, new Map(overhead));
}
