/** The nodes ranked for one shape, by the rules that look at one node at a time. */
import QuickLRU from 'quick-lru';
import type { NodeInfo } from '../model/node.ts';
import type { Nodes } from '../model/nodes.ts';
import type { Shape } from '../model/shape.ts';
import type { Diagnosis } from '../model/wait.ts';
import { Columns, KEPT_ARRAYS, type Meters } from './columns.ts';
import { allowedBy, EXCLUDED, type Filter, type Rules, type Scorer, scoreBy } from './rules.ts';
import { highest, ScoreTree } from './score-tree.ts';

/** A shape gets a tree once it has been scanned for this often. */
const SCANS_BEFORE_TREE = 1;
/** Units of work for scoring one node by itself, and how many nodes a pass over columns scores for that. */
const NODE_COST = 6;
const BULK_GAIN = 40;

const isMasked = ({ mask }: Filter | Scorer): boolean => mask !== undefined;

/** A mask can be any text, so each is given with its length. */
function maskKeyOf(rules: readonly (Filter | Scorer)[]): string {
  let key = '';
  for (const { mask } of rules) if (mask !== undefined) key += `${mask.length} ${mask}`;
  return key;
}

/** What the rankings of one layout of nodes share. Both tables drop what was used longest ago. */
export class RankingCache {
  readonly masks = new QuickLRU<string, Float64Array>({ maxSize: KEPT_ARRAYS });
  readonly withTree = new QuickLRU<Ranking, true>({
    maxSize: KEPT_ARRAYS,
    onEviction: (ranking) => ranking.dropTree(),
  });
  readonly columns: Columns;
  /** Scratch space, with a place for each node. */
  readonly scores: Float64Array;

  constructor(
    readonly nodes: Nodes,
    readonly stats: PlacementStats,
  ) {
    this.columns = new Columns(nodes);
    this.scores = new Float64Array(nodes.list.length);
  }
}

export interface PlacementStats {
  /** Nodes looked at. */
  work: number;
  /** Searches that a score tree answered, and searches that looked at every node. */
  cached: number;
  scanned: number;
}

export class Ranking {
  /** The last diagnosis, and the position in the journal at which it was made. */
  misfit: { at: number; misfit: Diagnosis } | undefined;

  readonly #cache: RankingCache;
  readonly #maskKey: string;
  readonly #filters: readonly Filter[];
  readonly #scorers: readonly Scorer[];
  #tree: ScoreTree | undefined;
  #scans = 0;
  /** The eligible nodes among the first `#searched` of the list. */
  readonly #eligible: NodeInfo[] = [];
  #searched = 0;
  /** The position in the journal up to which the tree, or `#full`, is right. */
  #seen = 0;
  /** The sum of the scorers' versions, for which the tree is right. */
  #version = 0;
  /** No node could take the shape. Only a node that changed since can do so now. */
  #full = false;

  constructor(
    readonly shape: Shape,
    readonly rules: Rules,
    cache: RankingCache,
  ) {
    this.#cache = cache;
    this.#maskKey = `${maskKeyOf(rules.filters)}|${maskKeyOf(rules.scorers)}`;
    this.#filters = rules.filters.filter((filter) => !isMasked(filter));
    this.#scorers = rules.scorers.filter((scorer) => !isMasked(scorer));
  }

  /** For each node, the sum of the masked scores, or EXCLUDED. */
  get mask(): Float64Array {
    const { masks, nodes, stats } = this.#cache;
    let mask = masks.get(this.#maskKey);
    if (!mask) {
      const [filters, scorers] = [this.rules.filters.filter(isMasked), this.rules.scorers.filter(isMasked)];
      mask = new Float64Array(nodes.list.length);
      for (const node of nodes.list)
        mask[node.index] = allowedBy(filters, node) ? scoreBy(scorers, node) : EXCLUDED;
      stats.work += mask.length * (1 + filters.length + scorers.length);
      masks.set(this.#maskKey, mask);
    }
    return mask;
  }

  /** @internal The nth node that would take the shape if nothing ran. Most callers need only the first few. */
  eligible(nth: number): NodeInfo | undefined {
    const { nodes, stats } = this.#cache;
    const { list } = nodes;
    if (nth < this.#eligible.length || this.#searched === list.length) return this.#eligible[nth];
    const { mask } = this;
    for (; nth >= this.#eligible.length && this.#searched < list.length; stats.work++) {
      const node = list[this.#searched++]!;
      if (mask[node.index] !== EXCLUDED && node.isLargeEnoughFor(this.shape)) this.#eligible.push(node);
    }
    return this.#eligible[nth];
  }

  score(node: NodeInfo, mask: Float64Array): number {
    const base = mask[node.index] ?? EXCLUDED;
    if (base === EXCLUDED || !node.hasRoomFor(this.shape) || !allowedBy(this.#filters, node)) return EXCLUDED;
    return scoreBy(this.#scorers, node, base);
  }

  /** The node with the highest score, and of those the first by name. */
  best(): NodeInfo | undefined {
    const { nodes, stats } = this.#cache;
    if (this.#full && this.#stillFull()) {
      stats.cached++;
      return undefined;
    }
    if (this.#tree || this.#scans++ >= SCANS_BEFORE_TREE) {
      stats.cached++;
      return nodes.list[this.tree().best];
    }
    const { scores } = this.#cache;
    this.#scoreAll(scores);
    const best = highest(scores, 0, scores.length);
    stats.scanned++;
    this.#full = (scores[best] ?? EXCLUDED) === EXCLUDED;
    this.#seen = nodes.position;
    return this.#full ? undefined : nodes.list[best];
  }

  /** The current score of every node. */
  tree(): ScoreTree {
    const { nodes, stats, withTree } = this.#cache;
    let version = 0;
    for (const scorer of this.#scorers) version += scorer.version?.() ?? 0;
    const behind = version === this.#version ? nodes.position - this.#seen : Infinity;
    this.#version = version;
    if (this.#tree && behind === 0) return this.#tree;
    const { list } = nodes;
    // After so many changes, it is not worth finding out whether they were of few nodes.
    const changed = behind < list.length ? nodes.changedSince(this.#seen, list.length / BULK_GAIN) : list;
    if (this.#tree && changed !== list) {
      const { mask } = this;
      for (const node of changed) this.#tree.set(node.index, this.score(node, mask));
      stats.work += changed.length * NODE_COST;
    } else {
      this.#tree ??= new ScoreTree(list.length);
      this.#scoreAll(this.#tree.scores);
      this.#tree.replay();
    }
    this.#seen = nodes.position;
    this.#full = false;
    if (!withTree.get(this)) withTree.set(this, true);
    return this.#tree;
  }

  /** What `score` gives each node. */
  #scoreAll(scores: Float64Array): void {
    const { nodes, stats, columns } = this.#cache;
    const { list } = nodes;
    const { mask } = this;
    if (
      this.#filters.some((filter) => !filter.exclude) ||
      this.#scorers.some((scorer) => !scorer.addScores)
    ) {
      for (const node of list) scores[node.index] = this.score(node, mask);
      stats.work += list.length * NODE_COST;
      return;
    }
    scores.set(mask);
    for (const filter of this.#filters) filter.exclude!(columns, scores);
    if (this.#scorers.some((scorer) => scorer.skipsExcluded)) this.#excludeFull(scores);
    for (const scorer of this.#scorers) scorer.addScores!(columns, scores);
    // This must come last: a scorer may give a node that lacks a resource any number, even Infinity.
    this.#excludeFull(scores);
    stats.work += Math.ceil((list.length * NODE_COST) / BULK_GAIN);
  }

  #excludeFull(scores: Float64Array): void {
    for (const [resource, amount] of this.shape.requests)
      excludeFull(this.#cache.columns.meters(resource), amount, scores);
  }

  /** For `RankingCache` alone. */
  dropTree(): void {
    this.#full = this.#tree!.best < 0;
    this.#tree = undefined;
    this.#scans = 0;
  }

  #stillFull(): boolean {
    const { nodes, stats } = this.#cache;
    const changed = nodes.changedSince(this.#seen);
    const withRoom = changed.filter((node) => node.hasRoomFor(this.shape));
    stats.work += changed.length;
    if (withRoom.length > 0) {
      const { mask } = this;
      this.#full = withRoom.every((node) => this.score(node, mask) === EXCLUDED);
    }
    this.#seen = nodes.position;
    return this.#full;
  }
}

function excludeFull({ used, offered, headroom }: Meters, amount: number, scores: Float64Array): void {
  if (amount <= headroom) return;
  for (let index = 0; index < scores.length; index++)
    if (used[index]! + amount > offered[index]!) scores[index] = EXCLUDED;
}
