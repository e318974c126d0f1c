/** Limits on tenants, and past use in the order of users and queues. */
import { between, oneIn, oneOf } from '../arbitraries.ts';
import { queuesOf } from '../cluster.ts';

const annotationOf = (world, pod, key) => queuesOf(world, pod)[0]?.metadata.annotations?.[`rota.sh/${key}`];

/** Whether the pod's own mark must keep it from eviction, whatever its queue uses. */
export const markAlwaysHolds = (world, pod) => annotationOf(world, pod, 'protection') === undefined;

export const tenants = {
  fields: {
    settings: { halfLife: oneIn(4, between(1, 60)) },
    queue: {
      shut: oneIn(20),
      protection: oneIn(4, oneOf('share', 'none')),
      maxRunTime: oneIn(8, between(2, 30)),
    },
  },
  configure({ tiers }, { halfLife }) {
    for (const plugin of halfLife ? tiers.flatMap(({ plugins }) => plugins) : []) {
      if (['fairshare', 'capacity', 'proportion'].includes(plugin.name))
        plugin.arguments = { ...plugin.arguments, 'half-life': `${halfLife}m` };
    }
  },
  options: {
    queue: ({ shut, protection, maxRunTime }) => ({
      annotations: {
        'rota.sh/namespaces': shut && 'team=another',
        'rota.sh/protection': protection,
        'rota.sh/max-run-time': maxRunTime && `${maxRunTime}m`,
      },
    }),
  },
  allows: ({ world }, pod) => annotationOf(world, pod, 'namespaces') === undefined,
};
