/** Finds nodes for tasks, from rankings that are kept between sessions. */
import type { Cluster } from '../model/cluster.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Shape } from '../model/shape.ts';
import { type PlacementStats, Ranking, RankingCache } from './ranking.ts';
import type { Filter, Rules } from './rules.ts';
import { Search } from './search.ts';

export interface RuleSource {
  forShape(shape: Shape): Rules;
  /** Every one of these rules has a mask. */
  forQueue(queue: QueueInfo): Rules;
}

const READY: Filter = { reason: 'not Ready', allows: (node) => node.ready, mask: 'ready' };

export class Placer {
  readonly stats: PlacementStats = { work: 0, cached: 0, scanned: 0 };
  readonly #cluster: Cluster;
  readonly #source: RuleSource;
  #layout = -1;
  #queueVersion = -1;
  #cache!: RankingCache;
  /** Queues with the same rules, as nearly all have, share their rankings. */
  #rankings = new WeakMap<Shape, Map<string, Ranking>>();
  #queueRules = new WeakMap<QueueInfo, Rules & { key: string }>();

  constructor(cluster: Cluster, source: RuleSource) {
    this.#cluster = cluster;
    this.#source = source;
  }

  /** `own` are the rules of one task, which may depend on anything. `within` must have a mask. */
  search(shape: Shape, queue: QueueInfo, own: Rules, within?: Filter): Search {
    const { nodes, queues } = this.#cluster;
    if (this.#layout !== nodes.layout) {
      this.#layout = nodes.layout;
      this.#cache = new RankingCache(nodes, this.stats);
      this.#rankings = new WeakMap();
    }
    if (this.#queueVersion !== queues.version) {
      this.#queueVersion = queues.version;
      this.#queueRules = new WeakMap();
    }
    return new Search(this.#ranking(shape, queue, within), own, this.#cache);
  }

  #ranking(shape: Shape, queue: QueueInfo, within: Filter | undefined): Ranking {
    let ofQueue = this.#queueRules.get(queue);
    if (!ofQueue) {
      const rules = this.#source.forQueue(queue);
      ofQueue = {
        ...rules,
        key: JSON.stringify([...rules.filters, ...rules.scorers].map((rule) => rule.mask)),
      };
      this.#queueRules.set(queue, ofQueue);
    }
    const byQueue = this.#rankings.get(shape) ?? this.#rankings.set(shape, new Map()).get(shape)!;
    const key = within ? `${ofQueue.key} ${within.mask}` : ofQueue.key;
    let ranking = byQueue.get(key);
    if (!ranking) {
      const ofShape = this.#source.forShape(shape);
      const filters = [READY, ...ofQueue.filters, ...ofShape.filters];
      if (within) filters.splice(1, 0, within);
      ranking = new Ranking(
        shape,
        { filters, scorers: [...ofQueue.scorers, ...ofShape.scorers] },
        this.#cache,
      );
      byQueue.set(key, ranking);
    }
    return ranking;
  }
}
