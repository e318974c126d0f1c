/** Three racks, of which two form a block. Some gangs must or would stay in one, and some consist of pairs. */
import { Nodes } from '../../../../pkg/api/core.ts';
import { BLOCK, hyperNode, RACK, SOFT } from '../../topology.ts';
import { oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { nameOf } from '../cluster.ts';

const PLUGIN = 'network-topology-aware';
const RULES = { rack: RACK, block: BLOCK, soft: SOFT };
const BLOCKS = { r0: 'b0', r1: 'b0', r2: 'b1' };

/** The pods of a mixed gang, or of one with a driver, have no pairs. */
const isPaired = ({ pairs, size = 1, members, pods }) =>
  !!pairs && size % 2 === 0 && !members && pods !== 'byDriver';

function domainOf(limit, { metadata: { labels } }) {
  return limit === 'rack' ? labels.rack : limit === 'block' ? BLOCKS[labels.rack] : 'anywhere';
}

export const pairOf = ({ metadata }) => metadata.labels?.pair;

/** Whether the pod may be on this node, beside these `[pod, node]` pairs of its gang. */
export function keepsLimits(pod, node, placed) {
  const { limit, pairLimit } = pod.metadata.labels ?? {};
  const shares = (within, host) => domainOf(within, host) === domainOf(within, node);
  return placed.every(
    ([other, host]) => shares(limit, host) && (pairOf(other) !== pairOf(pod) || shares(pairLimit, host)),
  );
}

export const topology = {
  fields: {
    settings: { network: oneIn(3) },
    node: { rack: oneOf('r0', 'r0', 'r1', 'r2') },
    job: {
      limit: oneIn(2, oneOf('rack', 'rack', 'block', 'soft')),
      pairs: oneIn(3, oneOf('rack', 'soft', 'anywhere')),
    },
  },
  configure({ tiers }, { network }) {
    if (network && !tiers.some(({ plugins }) => plugins.some(({ name }) => name === PLUGIN)))
      tiers.at(-1).plugins.push({ name: PLUGIN });
  },
  start({ world, settings }) {
    const labelled = (rack) => ({ type: 'Node', selector: { labelMatch: { matchLabels: { rack } } } });
    const racks = Object.keys(BLOCKS).map((rack) => hyperNode(rack, 1, [labelled(rack)]));
    if (settings.network) world.apply(racks, hyperNode('b0', 2, ['r0', 'r1']), hyperNode('b1', 2, ['r2']));
  },
  options: {
    node: ({ rack = 'r0' }) => ({ labels: { rack } }),
    group(fields, { network }) {
      const policy = { subGroupSize: 2, matchLabelKeys: ['pair'], networkTopology: RULES[fields.pairs] };
      return (
        network && {
          networkTopology: RULES[fields.limit],
          subGroupPolicy: isPaired(fields) ? [policy] : undefined,
        }
      );
    },
    pod: (fields, { network }) =>
      network && {
        labels: {
          limit: fields.limit,
          ...(isPaired(fields) && { pair: `${fields.index >> 1}`, pairLimit: fields.pairs }),
        },
      },
  },
  allows: (_run, pod, node, placed) => keepsLimits(pod, node, placed),
  mayStart: (pods) =>
    pods.every((pod) => !pairOf(pod) || pods.filter((other) => pairOf(other) === pairOf(pod)).length === 2),
  steps: {
    recable: {
      weight: 1,
      value: () => position,
      play({ world, settings }, index) {
        const chosen = settings.network && pick(world.list(Nodes), index);
        if (!chosen) return undefined;
        const rack = chosen.metadata.labels.rack === 'r0' ? 'r2' : 'r0';
        world.patch(Nodes, nameOf(chosen), { metadata: { labels: { rack } } });
        return `${nameOf(chosen)} moves to rack ${rack}`;
      },
    },
  },
};
