/**
 * A ranking without the nodes that a task's own rules have turned down. In a gang whose pods shun each other,
 * each pod would otherwise ask again about the node of every pod before it.
 */
import type { Ranking, RankingCache } from './ranking.ts';
import { allowedBy, EXCLUDED, type Filter } from './rules.ts';
import { ScoreTree } from './score-tree.ts';

/** Units of work for striking out one node, and how many nodes are copied for one unit. */
const STRIKE_COST = 10;
const COPY_GAIN = 128;

const sieves = new WeakMap<RankingCache, Sieve>();

class Sieve {
  readonly tree: ScoreTree;
  /** All that the struck nodes, and the scores of the others, were taken from. */
  basis: readonly unknown[] = [];
  seen = 0;

  constructor(size: number) {
    this.tree = new ScoreTree(size);
  }
}

/** The ranking's tree, with a best node that these filters allow. Each of them has a `tightening`. */
export function sift(cache: RankingCache, ranking: Ranking, filters: readonly Filter[]): ScoreTree {
  const { nodes, stats } = cache;
  const { list } = nodes;
  const sieve = sieves.get(cache) ?? sieves.set(cache, new Sieve(list.length)).get(cache)!;
  const { tree } = sieve;
  const source = ranking.tree();
  const basis = [source, source.replays, ...filters.map(({ tightening }) => tightening)];
  if (basis.length === sieve.basis.length && basis.every((each, at) => each === sieve.basis[at])) {
    for (const { index } of nodes.changedSince(sieve.seen)) tree.set(index, source.scores[index]!);
  } else {
    tree.copy(source);
    stats.work += Math.ceil(list.length / COPY_GAIN);
  }
  sieve.basis = basis;
  sieve.seen = nodes.position;
  for (; tree.best >= 0 && !allowedBy(filters, list[tree.best]!); stats.work += STRIKE_COST)
    tree.set(tree.best, EXCLUDED);
  return tree;
}
