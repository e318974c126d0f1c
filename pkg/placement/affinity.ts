/** Pod affinity and anti-affinity: a pod's own terms, and those of running pods that select it. */
import type { Cluster, Tally } from '../model/cluster.ts';
import { type NodeInfo, ownPodsOf } from '../model/node.ts';
import { isOver, type Task } from '../model/task.ts';
import { Buckets } from './buckets.ts';
import { type Anchor, cheapest, LabelIndex } from './label-index.ts';
import { type Term, termsOf } from './peer-terms.ts';
import { Domains, PodCounts } from './pod-counts.ts';
import { byLabels } from './regions.ts';
import type { Filter, Scorer } from './rules.ts';
import { labelOf } from './selectors.ts';

/** One term, and where the pods that have it run. */
interface Holders {
  readonly term: Term;
  readonly weight: number;
  readonly anchor: Anchor;
  readonly domains: Domains;
  pods: number;
}

class HeldTerms {
  readonly #byId = new Map<string, Holders>();
  readonly #index = new LabelIndex<Holders>();

  count(term: Term, weight: number, task: Task, node: NodeInfo, sign: 1 | -1): void {
    const id = weight === 0 ? term.id : weight + term.id;
    let holders = this.#byId.get(id);
    if (!holders) {
      const anchor = cheapest(term.anchors, (each) => this.#index.load(each));
      const domains = new Domains(term.topologyKey, weight === 0 ? new Buckets() : undefined);
      holders = { term, weight, anchor, domains, pods: 0 };
      this.#byId.set(id, holders);
      this.#index.file(anchor, holders, 1);
    }
    holders.domains.add(task, node, sign);
    holders.pods += sign;
    if (holders.pods > 0) return;
    this.#byId.delete(id);
    this.#index.file(holders.anchor, holders, -1);
  }

  selecting(task: Task, cluster: Cluster): Holders[] {
    if (this.#index.empty) return [];
    return this.#index
      .candidates(task.labels, task.namespace)
      .filter(({ term }) => term.selects(task, cluster));
  }
}

class RunningTerms implements Tally {
  readonly apart = new HeldTerms();
  readonly lent = new HeldTerms();

  count(task: Task, node: NodeInfo, sign: 1 | -1): void {
    if (!task.peers?.affinity && !task.peers?.antiAffinity) return;
    const { apart, lent } = termsOf(task)!;
    for (const term of apart) this.apart.count(term, 0, task, node, sign);
    for (const { term, weight } of lent) this.lent.count(term, weight, task, node, sign);
  }
}

export const hasLabel = (key: string, rule: string): Filter =>
  byLabels([key], {
    reason: `without the label ${key} of its ${rule}`,
    allows: (node) => labelOf(node.labels, key) !== undefined,
    mask: `label ${key}`,
  });

const avoiding = (term: Term, domains: Domains, reason: string, repels: (pod: Task) => boolean): Filter =>
  byLabels([domains.key], {
    reason,
    allows: (node) => domains.around(node) === 0,
    allowsIfEmpty: (node) => domains.around(node) === 0 || !ownPodsOf(node).some(repels),
    tightening: domains.filling,
    retryOn: term.readsNamespaces ? ['pods'] : [],
  });

/** Where the pods run whose anti-affinity selects the task, term by term. */
export const repelling = (task: Task, cluster: Cluster): Holders[] =>
  cluster.tally(RunningTerms).apart.selecting(task, cluster);

export function affinityFilters(task: Task, cluster: Cluster): Filter[] {
  const others = repelling(task, cluster).map(({ term, domains }) =>
    avoiding(
      term,
      domains,
      "barred by another pod's anti-affinity",
      (pod) => !!termsOf(pod)?.apart.some(({ id }) => id === term.id),
    ),
  );
  const terms = termsOf(task);
  if (!terms) return others;
  const counted = (term: Term): Domains => cluster.tally(PodCounts).of(term);
  const filters = terms.apart.map((term) =>
    avoiding(term, counted(term), 'barred by its pod anti-affinity', (pod) => term.selects(pod, cluster)),
  );
  if (terms.near[0]) {
    const wanted = terms.near.map(counted);
    // Pods that want each other could never start if the first could not go anywhere.
    const mayLead = terms.near[0].selects(task, cluster);
    const isNear = (node: NodeInfo): boolean => wanted.every((domains) => domains.around(node) > 0);
    const allows = (node: NodeInfo): boolean =>
      isNear(node) || (mayLead && wanted.every((domains) => domains.empty));
    let hasLeader: boolean | undefined;
    const leads = (pod: Task): boolean => !isOver(pod) && terms.near[0]!.selects(pod, cluster);
    filters.push(
      ...terms.near.map(({ topologyKey }) => hasLabel(topologyKey, 'pod affinity')),
      byLabels<Filter>(
        wanted.map(({ key }) => key),
        {
          reason: 'away from the pods of its affinity',
          allows,
          allowsWithout: allows,
          // Unless its own job has a pod to follow, it depends on those that run now.
          allowsIfEmpty(node, awaits) {
            hasLeader ??= mayLead || [...task.job!.tasks].some(leads);
            if (!hasLeader) awaits('pods');
            return hasLeader || isNear(node);
          },
          retryOn: ['pods'],
        },
      ),
    );
  }
  return [...filters, ...others];
}

/** Scaled so that a node in the worst domain of every term gets 0, and one in the best of every term `max`. */
export function affinityScorers(task: Task, cluster: Cluster, max: number): Scorer[] {
  const own = (termsOf(task)?.liked ?? []).map(({ term, weight }) => ({
    domains: cluster.tally(PodCounts).of(term),
    weight,
  }));
  const parts = [...own, ...cluster.tally(RunningTerms).lent.selecting(task, cluster)];
  let worst = 0;
  let span = 0;
  for (const { domains, weight } of parts) {
    const least = domains.least(cluster.tally(PodCounts).domainTotal(domains.key));
    worst += weight * (weight > 0 ? least : domains.most);
    span += Math.abs(weight) * (domains.most - least);
  }
  const score = (node: NodeInfo): number => {
    let sum = -worst;
    for (const { domains, weight } of parts) sum += weight * domains.around(node);
    return max * Math.max(0, Math.min(1, sum / span));
  };
  return span > 0
    ? [
        byLabels(
          parts.map(({ domains }) => domains.key),
          { score, max },
        ),
      ]
    : [];
}
