/** Lets a search ask a rule about zones once for each zone, and not once for each node. */
import type { RankingCache } from './ranking.ts';
import type { Filter, Scorer } from './rules.ts';

export const HOSTNAME = 'kubernetes.io/hostname';
const MAX_DIVISIONS = 64;

type Regional<Rule> = Rule & { readonly labels?: readonly string[] };

/** Marks a rule whose answer is the same for all nodes that agree on these labels. */
export const byLabels = <Rule extends Filter | Scorer>(
  labels: readonly string[],
  rule: Rule,
): Regional<Rule> => (labels.includes(HOSTNAME) ? rule : { ...rule, labels });

export const labelsOf = (rule: Regional<Filter | Scorer>): readonly string[] => rule.labels ?? [];

/** Nodes that agree on some labels form a region. */
interface Regions {
  /** By the index of a node. */
  readonly of: Int32Array;
  readonly count: number;
}

const divisions = new WeakMap<RankingCache, Map<string, Regions>>();

export function regionsOf(cache: RankingCache, labels: readonly string[]): Regions {
  const keys = [...new Set(labels)];
  const known = divisions.get(cache) ?? new Map<string, Regions>();
  let regions = known.get(keys.join());
  if (regions) return regions;
  const numbers = new Map<string, number>();
  const of = Int32Array.from(cache.nodes.list, (node) => {
    const values = JSON.stringify(keys.map((key) => node.labels[key]));
    return numbers.get(values) ?? numbers.set(values, numbers.size).size - 1;
  });
  regions = { of, count: numbers.size };
  if (known.size >= MAX_DIVISIONS) known.clear();
  divisions.set(cache, known.set(keys.join(), regions));
  return regions;
}
