/** The search for one task's node: the shape's ranking, narrowed by the rules that look beyond one node. */
import type { NodeInfo } from '../model/node.ts';
import type { Diagnosis } from '../model/wait.ts';
import { diagnose } from './diagnosis.ts';
import type { Ranking, RankingCache } from './ranking.ts';
import { labelsOf, regionsOf } from './regions.ts';
import { type Awaits, allowedBy, EXCLUDED, type Filter, type Rules, type Scorer, scoreBy } from './rules.ts';
import { HEAT } from './score-tree.ts';
import { sift } from './sieve.ts';

/** Asking one of a task's own rules about a node, in units of work. */
const RULE_COST = 2;

/** So many nodes are quicker scored one by one than found in the ranking of all. */
const FEW_NODES = 64;

const isRegional = (rule: Filter | Scorer): boolean => labelsOf(rule).length > 0;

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

  /** @internal What all pods of this shape and queue share. */
  get ranking(): Ranking {
    return this.#ranking;
  }

  get #scope(): readonly NodeInfo[] | undefined {
    return this.#own.filters[0]?.nodes;
  }

  #bestOf(nodes: readonly NodeInfo[]): NodeInfo | undefined {
    const { mask } = this.#ranking;
    const { filters, scorers } = this.#own;
    let best: NodeInfo | undefined;
    let top = EXCLUDED;
    for (const node of nodes) {
      const base = this.#ranking.score(node, mask);
      if (base === EXCLUDED || !allowedBy(filters, node)) continue;
      const score = base + scoreBy(scorers, node);
      if (score > top || (score === top && node.index < best!.index)) [best, top] = [node, score];
    }
    this.#cache.stats.work += nodes.length * RULE_COST * (2 + filters.length + scorers.length);
    return best;
  }

  /** The fitting node with the highest score, and of those the first by name. */
  best(among?: (node: NodeInfo) => boolean): NodeInfo | undefined {
    const { filters, scorers } = this.#own;
    const few = this.#scope;
    if (few && few.length <= FEW_NODES) return this.#bestOf(among ? few.filter(among) : few);
    const { list } = this.#cache.nodes;
    const ranked = this.#ranking.best();
    if (!ranked || (!among && filters.length + scorers.length === 0)) return ranked;
    const tightening = filters.filter((filter) => filter.tightening && !isRegional(filter));
    const sifted = allowedBy(tightening, ranked) ? undefined : sift(this.#cache, this.#ranking, tightening);
    const first = sifted ? list[sifted.best] : ranked;
    if (!first) return undefined;
    const isUnbeatable = scorers.every((scorer) => scorer.score(first) === scorer.max);
    if (isUnbeatable && (!among || among(first)) && allowedBy(filters, first)) return first;

    const wide = { filters: filters.filter(isRegional), scorers: scorers.filter(isRegional) };
    const narrowFilters = filters.filter((filter) => !isRegional(filter));
    const narrowBonus = scorers.reduce(
      (sum, each) => sum + (isRegional(each) ? 0 : (each.max ?? Infinity)),
      0,
    );
    const regions = regionsOf(this.#cache, [...filters, ...scorers].flatMap(labelsOf));
    /** For each region that has been asked about, the most that the task's rules can add to a node's score. */
    const bonuses = new Float64Array(regions.count).fill(Number.NaN);
    const tree = sifted ?? this.#ranking.tree();
    const { scores } = tree;
    const mostBonus = scorers.reduce((sum, each) => sum + (each.max ?? Infinity), 0);
    let best: NodeInfo | undefined;
    let top = EXCLUDED;
    let [seen, tried] = [0, 0];
    for (let index = 0; index < list.length; index++, seen++) {
      if (index % HEAT === 0 && tree.topFrom(index) + mostBonus <= top) {
        index += HEAT - 1;
        continue;
      }
      const base = scores[index]!;
      const region = regions.of[index]!;
      if (base === EXCLUDED || base + bonuses[region]! <= top) continue;
      const node = list[index]!;
      tried++;
      if (Number.isNaN(bonuses[region]))
        bonuses[region] = allowedBy(wide.filters, node)
          ? scoreBy(wide.scorers, node) + narrowBonus
          : EXCLUDED;
      if (bonuses[region] === EXCLUDED || (among && !among(node)) || !allowedBy(narrowFilters, node))
        continue;
      const score = base + scoreBy(scorers, node);
      if (score <= top) continue;
      best = node;
      top = score;
    }
    this.#cache.stats.work += (seen >> 2) + tried * RULE_COST * (1 + narrowFilters.length + scorers.length);
    return best;
  }

  fits(node: NodeInfo): boolean {
    return this.#ranking.score(node, this.#ranking.mask) !== EXCLUDED && allowedBy(this.#own.filters, node);
  }

  /** The task's score on a node, or EXCLUDED. */
  score(node: NodeInfo): number {
    const base = this.#ranking.score(node, this.#ranking.mask);
    const { filters, scorers } = this.#own;
    return base !== EXCLUDED && allowedBy(filters, node) ? base + scoreBy(scorers, node) : EXCLUDED;
  }

  /** Every node that fits, by name. */
  fitting(): NodeInfo[] {
    const { scores } = this.#ranking.tree();
    const { list } = this.#cache.nodes;
    this.#cache.stats.work += list.length;
    return list.filter((node, index) => scores[index] !== EXCLUDED && allowedBy(this.#own.filters, node));
  }

  /** @internal Whether the node would take the task if nothing ran. */
  isEligible(node: NodeInfo): boolean {
    const { mask, shape } = this.#ranking;
    return (
      mask[node.index] !== EXCLUDED &&
      node.isLargeEnoughFor(shape) &&
      this.#own.filters.every((filter) => filter.mask === undefined || filter.allows(node))
    );
  }

  /** @internal As `eligible`, less the nodes that a rule excludes for a cause that no ending pod removes. */
  feasible(most: number, awaits: Awaits): NodeInfo[] {
    const rules = [...this.#ranking.rules.filters, ...this.#own.filters].filter((each) => each.allowsIfEmpty);
    if (rules.length === 0) return this.eligible(most);
    return this.eligible(most, (node) => rules.every((rule) => rule.allowsIfEmpty!(node, awaits)));
  }

  /** @internal The rules that placing further members can loosen: spread and affinity. */
  get loosening(): Filter[] {
    return this.#own.filters.filter((filter) => filter.allowsWithout);
  }

  /** @internal Members of a job that agree in this have the same eligible nodes. */
  get reach(): string {
    return JSON.stringify([
      this.#ranking.shape.key,
      ...this.#own.filters.flatMap((filter) => filter.mask ?? []),
    ]);
  }

  /** The nodes that would take the task if nothing ran, by name: all, or the first so many. */
  eligible(most = Infinity, /** @internal */ among?: (node: NodeInfo) => boolean): NodeInfo[] {
    const lasting = this.#own.filters.filter((filter) => filter.mask !== undefined);
    const scope = this.#scope;
    if (scope) {
      this.#cache.stats.work += scope.length;
      return scope
        .filter((node) => this.isEligible(node) && (among?.(node) ?? true))
        .sort((a, b) => a.index - b.index)
        .slice(0, most);
    }
    const nodes: NodeInfo[] = [];
    for (let nth = 0; nodes.length < most; nth++) {
      const node = this.#ranking.eligible(nth);
      if (!node) break;
      if (allowedBy(lasting, node) && (among?.(node) ?? true)) nodes.push(node);
    }
    this.#cache.stats.work += nodes.length;
    return nodes;
  }

  /**
   * Why no node fits. A diagnosis looks at every node, so `earlier`, the last one for the same job,
   * is reused while it still names the same kind of cause: only its counts may be out of date.
   */
  misfit(earlier?: Diagnosis): Diagnosis {
    const ranking = this.#ranking;
    const { nodes, stats, columns } = this.#cache;
    const { filters } = this.#own;
    const scope = this.#scope;
    if (scope) {
      const { excluded, retryOn, ...rest } = diagnose(scope, ranking, filters, columns);
      const outside = nodes.list.length - scope.length;
      stats.work += 3 * scope.length;
      return {
        ...rest,
        excluded: outside > 0 ? new Map(excluded).set(filters[0]!.reason, outside) : excluded,
        // It says nothing of the nodes outside.
        never: false,
        retryOn: [...new Set([...retryOn, 'room' as const])],
      };
    }
    // While no node has room for the shape, the task's own rules matter only if they exclude a node for good.
    const full = !ranking.best();
    const shared = filters.length === 0 || (full && filters.every(({ mask }) => mask === undefined));
    const isAlike = earlier && origins.get(earlier) === ranking;
    const namesAll = isAlike && filters.every(({ reason }) => earlier.excluded.has(reason));
    if (isAlike && (shared || ((full || namesAll) && !earlier.never))) return earlier;
    if (shared && ranking.misfit?.at === nodes.position) return ranking.misfit.misfit;
    const misfit = diagnose(nodes.list, ranking, filters, columns);
    stats.work += 3 * nodes.list.length;
    if (shared) ranking.misfit = { at: nodes.position, misfit };
    if (shared || (full && !misfit.never)) origins.set(misfit, ranking);
    return misfit;
  }
}

const origins = new WeakMap<Diagnosis, Ranking>();
