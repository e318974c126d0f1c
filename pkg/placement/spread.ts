/** Topology spread constraints. */
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import { hasLabel } from './affinity.ts';
import { type Constraint, termsOf } from './peer-terms.ts';
import { Domains, PodCounts, type Scope } from './pod-counts.ts';
import { byLabels } from './regions.ts';
import type { Filter, Scorer } from './rules.ts';
import { labelOf, selectsNode, toleratesNode } from './selectors.ts';

const hasAll = (keys: readonly string[], node: NodeInfo): boolean =>
  keys.every((key) => labelOf(node.labels, key) !== undefined);

function scopeOf(shape: Shape, constraint: Constraint, keys: readonly string[]): Scope {
  const byAffinity = constraint.nodeAffinityPolicy !== 'Ignore';
  const byTaints = constraint.nodeTaintsPolicy === 'Honor';
  const required = shape.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    id: JSON.stringify([keys, byAffinity && [shape.nodeSelector, required], byTaints && shape.tolerations]),
    includes: (node) =>
      hasAll(keys, node) &&
      (!byAffinity || selectsNode(shape, node)) &&
      (!byTaints || toleratesNode(shape, node)),
  };
}

/** The task's hard or soft constraints with their counts. A node counts only if it has the labels of all. */
function counted(task: Task, cluster: Cluster, hard: boolean) {
  const chosen = (termsOf(task)?.spread ?? []).filter(
    ({ constraint }) => (constraint.whenUnsatisfiable !== 'ScheduleAnyway') === hard,
  );
  const keys = chosen.map(({ term }) => term.topologyKey);
  return chosen.map(({ term, constraint, countsPods }) => {
    const counts = cluster.tally(PodCounts);
    const scope = scopeOf(task.shape, constraint, keys);
    const domains = countsPods ? counts.of(term, scope) : new Domains(term.topologyKey);
    return {
      term,
      constraint,
      countsPods,
      scope,
      domains,
      total: counts.domainTotal(term.topologyKey, scope),
    };
  });
}

export const spreadCounts = (task: Task, cluster: Cluster): Domains[] =>
  counted(task, cluster, true).map(({ domains }) => domains);

/** Equal for pods whose hard constraints are the same, and count them alike. */
export const spreadKey = (task: Task, cluster: Cluster): string =>
  JSON.stringify(
    counted(task, cluster, true).map(({ term, constraint, scope }) => [
      term.id,
      constraint,
      scope.id,
      term.selects(task, cluster),
    ]),
  );

export function spreadFilters(task: Task, cluster: Cluster): Filter[] {
  return counted(task, cluster, true).flatMap(
    ({ term, constraint, countsPods, domains, total }): Filter[] => {
      const { maxSkew, minDomains = 1, topologyKey } = constraint;
      const slack = maxSkew - (term.selects(task, cluster) ? 1 : 0);
      const compared = Math.max(total, minDomains);
      const skewed = (node: NodeInfo): number => domains.around(node) - slack - domains.least(compared);
      const ahead: Pick<Filter, 'allowsWithout' | 'mayAllow'> = {
        allowsWithout: (node, going) =>
          skewed(node) <= 0 || going((pod) => term.selects(pod, cluster)) >= skewed(node),
        mayAllow(count, others, places, awaits) {
          if (!countsPods || slack === maxSkew) return true;
          const sums = new Map<string | undefined, number>();
          for (const [{ labels }, count] of places)
            sums.set(labels[topologyKey], (sums.get(labels[topologyKey]) ?? 0) + count);
          const holdsAll = (running: Domains['counts']): boolean => {
            const keys = [...new Set([...sums.keys(), ...running.keys()])];
            const fullest = keys.map((key) => (sums.get(key) ?? 0) + (running.get(key) ?? 0));
            const most = (keys.length < compared ? 0 : Math.min(...fullest)) + others + maxSkew;
            return [...sums.values()].reduce((sum, each) => sum + Math.min(each, most), 0) >= count;
          };
          if (holdsAll(new Map())) return true;
          // The pods that run in a small domain let more go to the others.
          awaits('pods');
          return holdsAll(domains.counts);
        },
      };
      return [
        byLabels<Filter>([topologyKey], {
          reason: `beyond the maxSkew of its spread over ${topologyKey}`,
          allows: (node) => skewed(node) <= 0,
          retryOn: ['pods'],
          ...ahead,
        }),
        hasLabel(topologyKey, 'topology spread'),
      ];
    },
  );
}

/** A pod weighs more where there are more domains, and a larger maxSkew flattens the differences. */
export function spreadScorers(task: Task, cluster: Cluster, max: number): Scorer[] {
  const parts = counted(task, cluster, false).map((part) => ({ ...part, weight: Math.log(part.total + 2) }));
  if (parts.length === 0) return [];
  const keys = parts.map(({ domains }) => domains.key);
  let least = 0;
  let scale = 0;
  for (const { domains, total, weight, constraint } of parts) {
    least += weight * domains.least(total);
    scale += weight * domains.most + constraint.maxSkew - 1;
  }
  const score = (node: NodeInfo): number => {
    if (!hasAll(keys, node)) return 0;
    let crowd = 0;
    for (const { domains, weight } of parts) crowd += weight * domains.around(node);
    return crowd > least ? max * (1 - (crowd - least) / scale) : max;
  };
  return [byLabels(keys, { score, max })];
}
