/** How far apart a gang's members are. */
import type { Job } from '../model/job.ts';
import { isActive } from '../model/task.ts';
import { type Domain, type Topology, tierWord } from './tree.ts';

/** For each tier that has any of the job's members, lowest first, the domains that they are in. */
export function spanOf(topology: Topology, job: Job): Map<number, Domain[]> {
  const all = new Set([...job.tasks].filter(isActive).flatMap((task) => topology.around(task.node!)));
  const span = new Map<number, Domain[]>();
  for (const domain of [...all].sort((a, b) => a.tier - b.tier || a.index - b.index))
    if (domain.parent && !span.get(domain.tier)?.push(domain)) span.set(domain.tier, [domain]);
  return span;
}

/** `its pods are in 2 domains of tier 1 (rack), block b0` */
export function describeSpan(topology: Topology, job: Job): string {
  const tiers = [...spanOf(topology, job)].map(([tier, [first, ...others]]) =>
    others.length === 0 ? first!.title : `${others.length + 1} domains of tier ${tier} (${tierWord(first!)})`,
  );
  return `its pods are in ${tiers.join(', ') || 'no HyperNode'}`;
}
