/** How full the cluster is over a run: in all, for each queue, and for each GPU model. Times count in steps. */
import { GPU_MODEL_LABEL } from '../api/names.ts';
import { type Amounts, Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import { freeGpusOn, gpusOn, strandedGpus } from '../model/gpus.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import { byName, type Run, type Summary } from './results.ts';
import { Series, STEPS } from './series.ts';

const ALL = '';
const KINDS = ['offered', 'used', 'stranded'] as const;
type Gpus = Record<(typeof KINDS)[number], number>;

export const modelOf = (node: NodeInfo): string | undefined =>
  gpusOn(node) > 0 ? node.labels[GPU_MODEL_LABEL] || undefined : undefined;

export class Occupancy {
  readonly #amounts = { offered: new Series(), used: new Series(), held: new Series() };
  readonly #gpus = { offered: new Series(), used: new Series(), stranded: new Series() };
  readonly #byQueue = new Map<string, Series>();
  /** What each job has used since it last changed. */
  readonly #using = new Map<Job, { queue: string; amounts: Amounts; since: number }>();
  readonly #onNode = new Map<NodeInfo, Gpus>();
  readonly #ofModel = new Map<string, Gpus>();
  readonly #seen = { layout: -1, position: 0, step: -1 };
  #now = 0;

  constructor(readonly cluster: Cluster) {}

  /** Counts the present state as lasting until that time. */
  holdUntil(to: number): void {
    const from = this.#now;
    if (to <= from) return;
    this.#now = to;
    const { capacity, used, books } = this.cluster;
    for (const [resource, amount] of capacity) {
      this.#amounts.offered.add(resource, amount, from, to);
      this.#amounts.used.add(resource, used.of(resource), from, to);
      this.#amounts.held.add(resource, books.all.held.of(resource), from, to);
    }
    this.#countGpus(Math.floor(from));
    for (const [model, gpus] of this.#ofModel)
      for (const kind of KINDS) this.#gpus[kind].add(model, gpus[kind], from, to);
  }

  follow(job: Job): void {
    const { queue, amounts = [], since = 0 } = this.#using.get(job) ?? {};
    for (const [resource, amount] of amounts) {
      const series = this.#byQueue.get(queue!) ?? this.#byQueue.set(queue!, new Series()).get(queue!)!;
      series.add(resource, amount, since, this.#now);
    }
    if (job.allocated.size === 0 || !job.queue) this.#using.delete(job);
    else
      this.#using.set(job, {
        queue: job.queue.name,
        amounts: new Total().add(job.allocated),
        since: this.#now,
      });
  }

  /** What is stranded depends on all pods, so once in each step every node is looked at again. */
  #countGpus(step: number): void {
    const { nodes, liveShapes } = this.cluster;
    const isStale = this.#seen.layout !== nodes.layout || this.#seen.step !== step;
    if (isStale) for (const map of [this.#onNode, this.#ofModel]) map.clear();
    for (const node of isStale ? nodes.list : nodes.changedSince(this.#seen.position)) {
      const offered = node.schedulable ? gpusOn(node) : 0;
      if (offered === 0) continue;
      const gpus = {
        offered,
        used: offered - freeGpusOn(node),
        stranded: strandedGpus(node, liveShapes.keys()),
      };
      for (const model of new Set([ALL, modelOf(node) ?? ALL])) {
        const sum = this.#ofModel.get(model) ?? { offered: 0, used: 0, stranded: 0 };
        for (const kind of KINDS) sum[kind] += gpus[kind] - (this.#onNode.get(node)?.[kind] ?? 0);
        this.#ofModel.set(model, sum);
      }
      this.#onNode.set(node, gpus);
    }
    Object.assign(this.#seen, { layout: nodes.layout, position: nodes.position, step });
  }

  finish(): {
    summary: Pick<Summary, 'utilisation' | 'heldIdle' | 'stranded' | 'use'>;
    series: Omit<Run['series'], 'phases'>;
  } {
    this.holdUntil(STEPS);
    for (const job of [...this.#using.keys()]) this.follow(job);
    const { offered, used, held } = this.#amounts;
    const gpus = this.#gpus;
    const taken = [...offered.keys()].filter(
      (name) => name !== 'pods' && used.total(name) + held.total(name) > 0,
    );
    const resources = taken.length === 0 && offered.has('cpu') ? ['cpu'] : taken;
    const each = <T>(names: Iterable<string>, of: (name: string) => T) =>
      Object.fromEntries([...names].sort(byName).map((name) => [name, of(name)]));
    const overall = (series: Series) => each(resources, (name) => series.partOf(offered, name));
    const models = [...gpus.offered.keys()].filter((model) => model !== ALL);
    const hasGpus = gpus.offered.has(ALL);
    return {
      summary: {
        utilisation: overall(used),
        heldIdle: overall(held),
        stranded: hasGpus ? gpus.stranded.partOf(gpus.offered, ALL) : undefined,
        use: {
          byQueue: each(this.#byQueue.keys(), (queue) => overall(this.#byQueue.get(queue)!)),
          byModel: each(models, (model) => ({
            utilisation: gpus.used.partOf(gpus.offered, model),
            stranded: gpus.stranded.partOf(gpus.offered, model),
          })),
        },
      },
      series: {
        utilisation: each(resources, (name) => used.partsOf(offered, name)),
        heldIdle: each(resources, (name) => held.partsOf(offered, name)),
        byModel: each(models, (model) => gpus.used.partsOf(gpus.offered, model)),
        stranded: hasGpus ? { 'all GPUs': gpus.stranded.partsOf(gpus.offered, ALL) } : {},
        byQueue: each(this.#byQueue.keys(), (queue) =>
          each(resources, (name) => this.#byQueue.get(queue)!.partsOf(offered, name)),
        ),
      },
    };
  }
}
