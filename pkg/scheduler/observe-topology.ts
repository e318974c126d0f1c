/** A PodGroup's `networkTopology` and `subGroupPolicy` → the model. */
import type { PodGroupSpec } from '../api/scheduling.ts';
import { isHard, type SubGroupPolicy } from '../api/topology.ts';
import type { Job } from '../model/job.ts';
import { type SubgroupPolicy, Subgroups } from '../model/subgroups.ts';
import { labelOf, matchesSelector, selectorProblem } from '../placement/selectors.ts';

const MAX_POLICIES = 256;

const fieldOf = (index: number): string => `spec.subGroupPolicy[${index}]`;

/** Why the policies cannot be followed as they are written. */
export function policiesProblem({ subGroupPolicy = [] }: PodGroupSpec): string | undefined {
  if (subGroupPolicy.length > MAX_POLICIES)
    return `spec.subGroupPolicy has more than the limit of ${MAX_POLICIES} entries`;
  for (const [index, { labelSelector, matchLabelKeys, minSubGroups }] of subGroupPolicy.entries()) {
    const problem = labelSelector && selectorProblem(labelSelector);
    if (problem) return `${fieldOf(index)}.labelSelector cannot be read: ${problem}`;
    if (minSubGroups && !matchLabelKeys?.length)
      return `${fieldOf(index)} can never have its minSubGroups: without matchLabelKeys it matches no pod`;
  }
  return undefined;
}

/** What the spec says to no effect. */
export function topologyNotices({ networkTopology, subGroupPolicy = [] }: PodGroupSpec): string[] {
  const rules = [networkTopology, ...subGroupPolicy.map((policy) => policy.networkTopology)];
  const notices = subGroupPolicy.flatMap(({ matchLabelKeys }, index) =>
    matchLabelKeys?.length
      ? []
      : [`${fieldOf(index)} has no effect: without matchLabelKeys it matches no pod`],
  );
  if (rules.some((rule) => rule && rule.mode !== 'soft' && !isHard(rule)))
    notices.push('a hard networkTopology without highestTierAllowed or highestTierName is only a preference');
  return notices;
}

function readPolicy(given: SubGroupPolicy, index: number): SubgroupPolicy {
  const { name, labelSelector = {}, matchLabelKeys = [], subGroupSize = 1, minSubGroups = 0 } = given;
  return {
    name: name || `${index}`,
    size: Math.max(1, subGroupSize),
    minimum: minSubGroups,
    topology: given.networkTopology,
    keyOf(labels) {
      const values = matchLabelKeys.map((key) => labelOf(labels, key));
      const matches = values.length > 0 && values.every(Boolean) && matchesSelector(labelSelector, labels);
      return matches ? values.join() : undefined;
    },
  };
}

export function readSubgroups(job: Job, spec: PodGroupSpec): Subgroups | undefined {
  if (!spec.subGroupPolicy?.length || policiesProblem(spec)) return undefined;
  const forgotten = (): number => Math.max(0, (job.succeeded?.size ?? 0) - job.count.succeeded);
  const subgroups = new Subgroups(spec.subGroupPolicy.map(readPolicy), forgotten);
  for (const task of job.tasks) subgroups.countTask(task, 1);
  return subgroups;
}
