/** Guarantees, which histories give in CPU alone. */
import { Nodes } from '../../../pkg/api/core.ts';
import { Queues } from '../../../pkg/api/scheduling.ts';
import { capOf, guaranteeOf, nameOf, queuesOf } from './cluster.ts';

const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);

export const cpuOf = (pods) =>
  sum(pods, ({ spec }) => Number(spec.containers[0].resources.requests.cpu ?? 0));

/**
 * A queue claims what it uses or is guaranteed, whichever is more. Says which of the `capped` queues, or the
 * cluster of these `nodes`, is overclaimed by `cpu` more in the queue of `asker`, beside the pods `others`.
 */
export function overclaim(world, asker, cpu, { others = [], capped, nodes = world.list(Nodes) }) {
  const [own] = queuesOf(world, asker);
  function claimOf(queue, more) {
    const children = world.list(Queues).filter(({ spec }) => spec.parent === (queue && nameOf(queue)));
    const below = sum(children, (child) => claimOf(child, more));
    if (!queue) return below;
    const used = cpuOf(others.filter((pod) => queuesOf(world, pod)[0] === queue));
    return Math.max(guaranteeOf(queue), below + used + (queue === own ? more : 0));
  }
  for (const queue of [...capped, undefined]) {
    const limit = queue ? capOf(queue) : sum(nodes, ({ status }) => Number(status.allocatable.cpu));
    const claim = claimOf(queue, cpu);
    if (cpu > limit || claim > Math.max(limit, claimOf(queue, 0)))
      return `${claim} of ${limit} CPU in ${queue ? `queue ${nameOf(queue)}` : 'the cluster'}`;
  }
  return undefined;
}
