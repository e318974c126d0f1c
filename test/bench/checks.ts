/** Judges placements from the API server's objects, with none of the scheduler's rules. */

import { GPU } from '../../pkg/api/names.ts';
import { parseAmounts } from '../../pkg/api/requests.ts';

const requestsOf = ({ spec }) => [...parseAmounts(spec.containers[0].resources.requests), ['pods', 1]];

/** The benchmarks' pods use one term of one `In` expression, at most. */
function isWanted({ spec }, { metadata }) {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const expression = required?.nodeSelectorTerms[0].matchExpressions[0];
  return !expression || expression.values.includes(metadata.labels[expression.key]);
}

/** Counts of what must not happen, and of what was placed. */
export function judge(nodes, pods) {
  const rooms = new Map(
    nodes.map((node) => [node.metadata.name, { node, free: parseAmounts(node.status.allocatable) }]),
  );
  const gpus = () => [...rooms.values()].reduce((sum, { free }) => sum + (free.get(GPU) ?? 0), 0);
  const offered = gpus();
  const bound = pods.filter(({ spec }) => spec.nodeName);
  for (const pod of bound) {
    const { free } = rooms.get(pod.spec.nodeName);
    for (const [resource, amount] of requestsOf(pod)) free.set(resource, (free.get(resource) ?? 0) - amount);
  }
  const wouldFit = (pod) => {
    const requests = requestsOf(pod);
    const hasRoom = (free) => requests.every(([resource, amount]) => amount <= (free.get(resource) ?? 0));
    return [...rooms.values()].some(({ node, free }) => hasRoom(free) && isWanted(pod, node));
  };
  const apart = bound
    .filter(({ spec }) => spec.affinity?.podAntiAffinity)
    .map(({ metadata, spec }) => `${metadata.labels.gang} ${spec.nodeName}`);
  return {
    bound: bound.length,
    gpus: { used: offered - gpus(), offered },
    faults: {
      'overbooked nodes': [...rooms.values()].filter(({ free }) => Math.min(...free.values()) < 0).length,
      'pods on a wrong GPU model': bound.filter((pod) => !isWanted(pod, rooms.get(pod.spec.nodeName).node))
        .length,
      'pods beside one that they shun': apart.length - new Set(apart).size,
      'pending pods that would fit': pods.filter((pod) => !pod.spec.nodeName && wouldFit(pod)).length,
    },
  };
}

export function expectRight(nodes, pods) {
  const verdict = judge(nodes, pods);
  for (const [fault, count] of Object.entries(verdict.faults))
    if (count > 0) throw new Error(`${count} ${fault}`);
  return verdict;
}
