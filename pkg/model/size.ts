/** How large a gang is, in steps so coarse that jobs of about the same size count as equal. */
import { type Amounts, atLeast, dominantShare, NOTHING, Total } from './amounts.ts';
import type { Job } from './job.ts';
import type { NodeInfo } from './node.ts';
import type { Nodes } from './nodes.ts';

/** For each list of nodes, the most of each resource that one of them offers. */
const largest = new WeakMap<readonly NodeInfo[], Amounts>();

function largestOf({ list }: Nodes): Amounts {
  const offerOf = ({ allocatable, deviceSets }: NodeInfo): Amounts =>
    deviceSets.reduce((sum: Total, set) => sum.add(set), new Total().add(allocatable));
  if (!largest.has(list)) largest.set(list, list.map(offerOf).reduce(atLeast, NOTHING));
  return largest.get(list)!;
}

/** 0 if the job's minimum is half a node or less, 1 up to one node, 2 up to two, 3 up to four, and so on. */
export function sizeClass(job: Job, nodes: Nodes): number {
  const { group, sized } = job;
  if (!sized || sized.group !== group || sized.layout !== nodes.layout)
    job.sized = { group, class: measure(job, nodes), layout: nodes.layout };
  return job.sized!.class;
}

function measure(job: Job, nodes: Nodes): number {
  const node = largestOf(nodes);
  // A trial moves pods from `requested` to `allocated`.
  const all = dominantShare(new Total().add(job.requested).add(job.allocated), node);
  const part = Math.min(1, job.minMember / (job.count.pending + job.active + job.count.leaving || 1));
  const size = Math.max(dominantShare(job.minResources, node), part * all);
  return Math.max(0, 1 + Math.ceil(Math.log2(size)));
}
