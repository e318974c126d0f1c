/** The search for one task's node: the shape's ranking, narrowed by the rules that look beyond one node. */
import type { NodeInfo } from '../model/node.ts';
import type { Misfit } from '../model/wait.ts';
import { diagnose } from './diagnosis.ts';
import type { Ranking, RankingCache } from './ranking.ts';
import { allowedBy, EXCLUDED, type Rules, scoreBy } from './rules.ts';

/** Valid until the cluster next changes. */
export class Search {
  readonly #ranking: Ranking;
  readonly #own: Rules;
  readonly #cache: RankingCache;

  constructor(ranking: Ranking, own: Rules, cache: RankingCache) {
    this.#ranking = ranking;
    this.#own = own;
    this.#cache = cache;
  }

  /** The fitting node with the highest score, and of those the first by name. */
  best(among?: (node: NodeInfo) => boolean): NodeInfo | undefined {
    const { filters, scorers } = this.#own;
    const first = this.#ranking.best();
    if (!first) return undefined;
    const accepts = (node: NodeInfo): boolean => (!among || among(node)) && allowedBy(filters, node);
    const bonus = scorers.reduce((sum, scorer) => sum + (scorer.max ?? Infinity), 0);
    if (scorers.length === 0 && accepts(first)) return first;

    const { scores } = this.#ranking.tree();
    const { list } = this.#cache.nodes;
    let best: NodeInfo | undefined;
    let top = EXCLUDED;
    let tried = 0;
    for (let index = 0; index < list.length; index++) {
      const base = scores[index]!;
      if (base === EXCLUDED || base + bonus <= top) continue;
      const node = list[index]!;
      tried++;
      if (!accepts(node)) continue;
      const score = base + scoreBy(scorers, node);
      if (score <= top) continue;
      best = node;
      top = score;
    }
    this.#cache.stats.work += tried + (list.length >> 4);
    return best;
  }

  fits(node: NodeInfo): boolean {
    return this.#ranking.score(node, this.#ranking.mask) !== EXCLUDED && allowedBy(this.#own.filters, node);
  }

  /** Every node that fits, by name. */
  fitting(): NodeInfo[] {
    const { scores } = this.#ranking.tree();
    const { list } = this.#cache.nodes;
    this.#cache.stats.work += list.length;
    return list.filter((node, index) => scores[index] !== EXCLUDED && allowedBy(this.#own.filters, node));
  }

  /** Every node that would take the task if nothing ran, by name. */
  eligible(): NodeInfo[] {
    const { mask, shape } = this.#ranking;
    const lasting = this.#own.filters.filter((filter) => filter.mask !== undefined);
    const { list } = this.#cache.nodes;
    this.#cache.stats.work += list.length;
    return list.filter(
      (node, i) => mask[i] !== EXCLUDED && node.isLargeEnoughFor(shape) && allowedBy(lasting, node),
    );
  }

  /**
   * Why no node fits. A diagnosis looks at every node, so `earlier`, the last one for the same job,
   * is reused while it still names the same kind of cause: only its counts may be out of date.
   */
  misfit(earlier?: Misfit): Misfit {
    const ranking = this.#ranking;
    const { nodes, stats } = this.#cache;
    const shared = this.#own.filters.length === 0;
    if (shared && earlier && origins.get(earlier) === ranking) return earlier;
    if (shared && ranking.misfit?.at === nodes.position) return ranking.misfit.misfit;
    const misfit = diagnose(nodes.list, ranking, this.#own.filters);
    stats.work += 3 * nodes.list.length;
    if (shared) {
      ranking.misfit = { at: nodes.position, misfit };
      origins.set(misfit, ranking);
    }
    return misfit;
  }
}

const origins = new WeakMap<Misfit, Ranking>();
