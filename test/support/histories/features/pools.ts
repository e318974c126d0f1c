/** With the plugin `pools`, a leaf queue may be confined to a zone. */
import { oneIn, oneOf } from '../arbitraries.ts';
import { queuesOf } from '../cluster.ts';

const POOL = 'rota.sh/pool';
const zoneOf = (queue) => queue?.metadata.annotations?.[POOL]?.replace('zone=', '');

export const pools = {
  fields: { queue: { pool: oneIn(2, oneOf('a', 'b')) } },
  configure(config, { custom }) {
    if (custom?.pools) config.tiers[1].plugins.push({ name: 'pools' });
  },
  options: {
    queue: ({ pool }, { custom }) => ({ annotations: { [POOL]: custom?.pools && pool && `zone=${pool}` } }),
  },
  allows: ({ world }, pod, node) =>
    [undefined, node.metadata.labels.zone].includes(zoneOf(queuesOf(world, pod)[0])),
  // A pool that has a node is capped at what its nodes offer. One that has none can bind nothing.
  liftsCap: (_run, queue) => zoneOf(queue) !== undefined,
};
