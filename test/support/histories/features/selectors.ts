/** Zones and taints. No node is in the zone `nowhere`. */
import { oneIn, oneOf } from '../arbitraries.ts';

export const selectors = {
  fields: {
    node: { zone: oneOf('a', 'b'), tainted: oneIn(10) },
    member: { zone: oneIn(4, oneOf('a', 'b', 'a', 'b', 'a', 'b', 'nowhere')), tolerant: oneIn(5) },
  },
  options: {
    node: ({ zone = 'a', tainted }) => ({
      labels: { zone },
      taints: tainted && [{ key: 'special', effect: 'NoSchedule' }],
    }),
    pod: ({ zone, tolerant }) => ({
      nodeSelector: zone && { zone },
      tolerations: tolerant && [{ key: 'special', operator: 'Exists' }],
    }),
  },
  allows: (_run, { spec }, node) =>
    Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => node.metadata.labels[key] === value) &&
    (node.spec.taints ?? []).every(({ key }) => spec.tolerations?.some((each) => each.key === key)),
};
