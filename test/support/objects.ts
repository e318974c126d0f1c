/** Terse builders of plain manifests. They need no cluster, and set no UID or namespace unless told. */
import { GROUP_NAME, TASK_SPEC } from '../../pkg/api/names.ts';
import { simulatedNode } from '../../pkg/sandbox/node.ts';

const SCHEDULING = 'scheduling.volcano.sh/v1beta1';

/** `{ cpu: 2, gpu: 1 }` as Kubernetes writes it: strings, and `gpu` is `nvidia.com/gpu`. */
export function resources({ gpu, ...rest }) {
  const amounts = Object.entries({ 'nvidia.com/gpu': gpu, ...rest }).filter(([, n]) => n !== undefined);
  return Object.fromEntries(amounts.map(([name, amount]) => [name, String(amount)]));
}

/** Drops undefined fields, as the wire does. */
const plain = (object) => JSON.parse(JSON.stringify(object));

/** `node('a', { cpu: 8, gpu: 2, labels, annotations, taints, unschedulable })`. Other keys are resources. */
export function node(name, { labels, annotations, taints, unschedulable, ...size } = {}) {
  const base = simulatedNode(name, resources({ cpu: 8, memory: '32Gi', ...size }), labels);
  return plain({ ...base, metadata: { ...base.metadata, annotations }, spec: { taints, unschedulable } });
}

/** `nodes(3, { cpu: 8 })` is node-0, node-1 and node-2. */
export function nodes(count, { prefix = 'node', ...options } = {}) {
  return Array.from({ length: count }, (_, index) => node(`${prefix}-${index}`, options));
}

/**
 * A pod template: `{ cpu, memory, gpu, requests, runTime, exitCode, stopTime, labels, annotations }`.
 * `container` is merged into the one container. Any other key goes into the spec: `nodeName`, `affinity`, …
 */
export function podTemplate(options = {}) {
  const { cpu, memory, gpu, requests, runTime, exitCode, stopTime, labels, annotations, container, ...spec } =
    options;
  const asked = resources({ cpu, memory, gpu, ...requests });
  // The API server wants the limit of an extended resource to equal its request.
  const limits = Object.fromEntries(Object.entries(asked).filter(([name]) => name.includes('/')));
  return plain({
    metadata: {
      labels,
      annotations: {
        'rota.sh/run-time': runTime,
        'rota.sh/exit-code': exitCode?.toString(),
        'rota.sh/stop-time': stopTime,
        ...annotations,
      },
    },
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: 'main', image: 'busybox', resources: { requests: asked, limits }, ...container }],
      ...spec,
    },
  });
}

/** `pod('p', { cpu: 2, group: 'g', role: 'worker', namespace })`, and whatever `podTemplate` takes. */
export function pod(name, { namespace, group, role, annotations, ...options } = {}) {
  const { metadata, spec } = podTemplate({
    schedulerName: 'volcano',
    annotations: { [GROUP_NAME]: group, [TASK_SPEC]: role, ...annotations },
    ...options,
  });
  return plain({ apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, ...metadata }, spec });
}

/** `podGroup('g', { minMember: 2, queue, minResources: { cpu: 4 } })`. Other keys go into the spec. */
export function podGroup(name, { namespace, labels, annotations, minResources, status, ...spec } = {}) {
  return plain({
    apiVersion: SCHEDULING,
    kind: 'PodGroup',
    metadata: { name, namespace, labels, annotations },
    spec: { minMember: 1, minResources: minResources && resources(minResources), ...spec },
    status,
  });
}

/** `queue('q', { weight: 2, capability: { cpu: 8 }, guarantee: { gpu: 1 } })`. Other keys go into the spec. */
export function queue(name, { labels, annotations, capability, deserved, guarantee, ...spec } = {}) {
  return plain({
    apiVersion: SCHEDULING,
    kind: 'Queue',
    metadata: { name, labels, annotations },
    spec: {
      capability: capability && resources(capability),
      deserved: deserved && resources(deserved),
      guarantee: guarantee && { resource: resources(guarantee) },
      ...spec,
    },
  });
}

/**
 * `gang('g', 2, { cpu: 2, queue: 'q' })` is the PodGroup `g`, then the pods g-0 and g-1. minMember is the
 * size unless given, and minResources is what that many pods ask. `group` holds more options for the PodGroup.
 */
export function gang(name, size, { queue, minMember = size, group, ...options } = {}) {
  const { namespace, priorityClassName } = options;
  const pods = Array.from({ length: size }, (_, index) =>
    pod(`${name}-${index}`, { ...options, group: name }),
  );
  const { requests } = podTemplate(options).spec.containers[0].resources;
  const times = (amount) => amount.replace(/^[\d.]+/, (count) => Number((count * minMember).toFixed(6)));
  const minResources = Object.fromEntries(
    Object.entries(requests).map(([key, amount]) => [key, times(amount)]),
  );
  return [
    podGroup(name, { namespace, queue, minMember, minResources, priorityClassName, ...group }),
    ...pods,
  ];
}

export function priorityClass(name, value, fields = {}) {
  return { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name }, value, ...fields };
}
