/** Lets `placeGroup` place gangs by HyperNodes, and packs the other pods so that domains stay whole. */
import { HyperNodes, TOPOLOGY_PLUGIN } from '../api/topology.ts';
import { describeShortfall } from '../framework/domain-waits.ts';
import { hasTopology, levelsOf } from '../framework/levels.ts';
import { neededTasks } from '../framework/place-group.ts';
import { boolean, definePlugin, names, number } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import { byLabels, type Trait } from '../placement/regions.ts';
import type { Scorer } from '../placement/rules.ts';
import { topologyOf } from '../topology/of-cluster.ts';
import { describeSpan } from '../topology/span.ts';
import { Sums } from '../topology/sums.ts';
import type { Domain, Topology } from '../topology/tree.ts';
import { withResourceWeights } from './resource-weights.ts';

const PREFIX = 'hypernode.binpack';
const LIST = `${PREFIX}.resources`;

/** As in Volcano, a negative number stands for the default. */
const amount = (initial: number, description: string) =>
  number()
    .transform((value) => (value < 0 ? initial : value))
    .prefault(initial)
    .describe(description);

const known = {
  weight: amount(1, 'The weight of its score for pods without a topology.'),
  'hypernode.binpack.cpu': amount(1, "The weight of CPU in a domain's fullness."),
  'hypernode.binpack.memory': amount(1, 'The weight of memory.'),
  'hypernode.binpack.resources': names
    .prefault('')
    .describe(
      `Resources with the weight ${LIST}.<name>. Any other that a pod asks for, such as GPUs, has the weight 1.`,
    ),
  'hypernode.binpack.normal-pod.enable': boolean
    .prefault(true)
    .describe('Pods without a topology prefer full domains, and nodes that are in none.'),
  'hypernode.binpack.normal-pod.fading': amount(
    0.8,
    'For those, each tier counts this much of the one below.',
  ),
  'hypernode.gradient.evict.max-hypernodes': amount(
    8,
    'No effect: every domain is priced before one is cleared.',
  ),
};

/** What is kept for one tree. */
class Loads {
  readonly #sums = new Map<string, { used: Sums; offered: Float64Array }>();
  /** The tiers that have HyperNodes, lowest first. */
  readonly tiers: number[];
  /** Nodes in the same domains get the same score. */
  readonly trait: Trait;
  #byTier: (Domain | undefined)[][] | undefined;

  constructor(
    readonly topology: Topology,
    readonly nodes: Session['cluster']['nodes'],
  ) {
    this.tiers = [...new Set(topology.domains.slice(0, -1).map(({ tier }) => tier))].sort((a, b) => a - b);
    this.trait = { name: 'domains', of: (node) => topology.around(node).map(({ index }) => index) };
  }

  /** By the index of a node, its domain in each of the tiers. */
  get byTier(): (Domain | undefined)[][] {
    this.#byTier ??= this.nodes.list.map((node) =>
      this.tiers.map((tier) => this.topology.around(node).find((each) => each.tier === tier)),
    );
    return this.#byTier;
  }

  of(resource: string): { used: Float64Array; offered: Float64Array } {
    const sums = (column: 'used' | 'offered'): Sums =>
      new Sums(this.topology, this.nodes, (node) => (node.schedulable ? node.meter(resource)[column] : 0));
    if (!this.#sums.has(resource))
      this.#sums.set(resource, { used: sums('used'), offered: sums('offered').current() });
    const { used, offered } = this.#sums.get(resource)!;
    return { used: used.current(), offered };
  }
}

export const networkTopology = definePlugin({
  name: TOPOLOGY_PLUGIN,
  description: "Places gangs on the network's topology, and packs other pods so that its domains stay whole.",
  args: withResourceWeights(TOPOLOGY_PLUGIN, known, LIST, amount(1, '')),
  create(given) {
    const weights = new Map([
      ['pods', 0],
      ['cpu', given['hypernode.binpack.cpu']],
      ['memory', given['hypernode.binpack.memory']],
      ...given[LIST].map(
        (resource) => [resource, amount(1, '').parse(given[`${LIST}.${resource}`])] as const,
      ),
    ]);
    let kept: Loads | undefined;
    const loadsOf = ({ cluster }: Session): Loads => {
      const topology = topologyOf(cluster);
      if (kept?.topology !== topology) kept = new Loads(topology, cluster.nodes);
      return kept;
    };

    /** How full a domain would be with the pod, from 0 to 1. */
    function fullness({ requests }: Shape, session: Session): (domain: Domain) => number {
      const loads = loadsOf(session);
      const parts = [...requests]
        .map(([resource, asked]) => ({ resource, asked, weight: weights.get(resource) ?? 1 }))
        .filter(({ weight }) => weight > 0)
        .map((part) => ({ ...part, ...loads.of(part.resource) }));
      const total = parts.reduce((sum, { weight }) => sum + weight, 0);
      const known = new Array<number | undefined>(loads.topology.domains.length);
      return ({ index }) => {
        let sum = known[index];
        if (sum !== undefined) return sum;
        sum = 0;
        for (const { used, offered, asked, weight } of parts)
          sum += (weight / total) * Math.min(1, (used[index]! + asked) / offered[index]!);
        known[index] = sum;
        return sum;
      };
    }

    function packing(shape: Shape, session: Session): Scorer {
      const { byTier, tiers, trait } = loadsOf(session);
      const of = fullness(shape, session);
      const fading = tiers.map((_, level) => given['hypernode.binpack.normal-pod.fading'] ** level);
      const max = 100 * given.weight;
      const scale = max / fading.reduce((sum, each) => sum + each, 0);
      // A tier at which the node is in no domain counts as full.
      const score = (node: NodeInfo): number => {
        const domains = byTier[node.index]!;
        let lost = 0;
        for (let level = 0; level < domains.length; level++) {
          const domain = domains[level];
          if (domain) lost += fading[level]! * (1 - of(domain));
        }
        return max - scale * lost;
      };
      return byLabels([trait], { score, max });
    }

    const packs = given['hypernode.binpack.normal-pod.enable'] && given.weight > 0;
    return {
      // The tree is built ahead of the gang that needs it, since a large gang makes a long session by itself.
      sessionOpen(session) {
        if (session.cluster.objects(HyperNodes).size > 0) loadsOf(session);
      },
      domainScorer: fullness,
      taskScorers: ({ job, shape }, session) =>
        packs && session.cluster.objects(HyperNodes).size > 0 && !shape.bestEffort && !hasTopology(job!)
          ? [packing(shape, session)]
          : undefined,
      explain(job, session) {
        if (!(job instanceof Job) || !hasTopology(job)) return [];
        const topology = topologyOf(session.cluster);
        if (job.active > 0) return topology.flat ? [] : [describeSpan(topology, job)];
        // The wait of an unplaceable gang says this already.
        const gang = job.wait?.unplaceable ? undefined : levelsOf(session, job, neededTasks(session, job));
        const shortfall = gang && describeShortfall(gang);
        return shortfall ? [shortfall] : [];
      },
    };
  },
});
