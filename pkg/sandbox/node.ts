import type { ResourceList, StringMap } from '../api/core.ts';

/** The manifest of a Ready node that no machine stands behind. */
export function simulatedNode(name: string, resources: ResourceList, labels: StringMap = {}) {
  const amounts = Object.entries({ pods: 110, ...resources });
  const capacity = Object.fromEntries(amounts.map(([resource, amount]) => [resource, String(amount)]));
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
    status: {
      capacity,
      allocatable: { ...capacity },
      conditions: [{ type: 'Ready', status: 'True', reason: 'Simulated' }],
    },
  };
}
