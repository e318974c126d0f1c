/** Lets a search ask a rule about zones once for each zone, and not once for each node. */
import type { NodeInfo } from '../model/node.ts';
import type { RankingCache } from './ranking.ts';
import type { Filter, Scorer } from './rules.ts';

export const HOSTNAME = 'kubernetes.io/hostname';
const MAX_DIVISIONS = 64;

/** The key of a node label, or something else that nodes have in common for as long as the layout lasts. */
export type Trait = string | { readonly name: string; of(node: NodeInfo): unknown };

type Regional<Rule> = Rule & { readonly labels?: readonly Trait[] };

/** Marks a rule whose answer is the same for all nodes that agree on these labels. */
export const byLabels = <Rule extends Filter | Scorer>(
  labels: readonly Trait[],
  rule: Rule,
): Regional<Rule> => (labels.includes(HOSTNAME) ? rule : { ...rule, labels });

export const labelsOf = (rule: Regional<Filter | Scorer>): readonly Trait[] => rule.labels ?? [];

/** Nodes that agree on some labels form a region. */
interface Regions {
  /** By the index of a node. */
  readonly of: Int32Array;
  readonly count: number;
}

const divisions = new WeakMap<RankingCache, Map<string, Regions>>();

export function regionsOf(cache: RankingCache, labels: readonly Trait[]): Regions {
  const keys = [...new Set(labels)];
  const known = divisions.get(cache) ?? new Map<string, Regions>();
  const id = keys.map((key) => (typeof key === 'string' ? key : `(${key.name})`)).join();
  let regions = known.get(id);
  if (regions) return regions;
  const numbers = new Map<string, number>();
  const of = Int32Array.from(cache.nodes.list, (node) => {
    const values = JSON.stringify(
      keys.map((key) => (typeof key === 'string' ? node.labels[key] : key.of(node))),
    );
    return numbers.get(values) ?? numbers.set(values, numbers.size).size - 1;
  });
  regions = { of, count: numbers.size };
  if (known.size >= MAX_DIVISIONS) known.clear();
  divisions.set(cache, known.set(id, regions));
  return regions;
}
