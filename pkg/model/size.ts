/** How large a gang is, in steps so coarse that jobs of about the same size count as equal. */
import { type Amounts, dominantShare, Total } from './amounts.ts';
import type { Job } from './job.ts';
import type { NodeInfo } from './node.ts';
import type { Nodes } from './nodes.ts';

const typical = new WeakMap<readonly NodeInfo[], Amounts>();

/** For each resource, what the node offers that has the middle unit of it. A few odd nodes change nothing. */
export function typicalNode({ list }: Nodes): Amounts {
  const known = typical.get(list);
  if (known) return known;
  const offers = new Map<string, number[]>();
  for (const { allocatable, deviceSets } of list.filter((node) => node.schedulable))
    for (const [resource, amount] of deviceSets.reduce(
      (sum: Total, set) => sum.add(set),
      new Total().add(allocatable),
    ))
      if (!offers.get(resource)?.push(amount)) offers.set(resource, [amount]);
  const node = new Map<string, number>();
  for (const [resource, amounts] of offers) {
    let rest = amounts.reduce((sum, amount) => sum + amount) / 2;
    for (const amount of amounts.sort((a, b) => b - a)) {
      if (rest > 0) node.set(resource, amount);
      rest -= amount;
    }
  }
  typical.set(list, node);
  return node;
}

/** 0 if the job's minimum is half a typical node or less, 1 up to one node, 2 up to two, 3 up to four, and so on. */
export function sizeClass(job: Job, nodes: Nodes): number {
  const { group, sized } = job;
  if (!sized || sized.group !== group || sized.layout !== nodes.layout)
    job.sized = { group, class: measure(job, typicalNode(nodes)), layout: nodes.layout };
  return job.sized!.class;
}

function measure(job: Job, node: Amounts): number {
  // A trial moves pods from `requested` to `allocated`.
  const all = dominantShare(new Total().add(job.requested).add(job.allocated), node);
  const part = Math.min(1, job.minMember / (job.count.pending + job.active + job.count.leaving || 1));
  const size = Math.max(dominantShare(job.minResources, node), part * all);
  // No pod needs more than one node, though it may need one that is larger than most.
  return Math.max(0, 1 + Math.ceil(Math.log2(Math.min(size, job.minMember))));
}
