/** A pod's affinity terms and spread constraints, in the form in which they are matched and counted. */
import { type LabelSelector, Namespaces, type StringMap } from '../api/core.ts';
import type { Cluster } from '../model/cluster.ts';
import type { PeerRules, Task } from '../model/task.ts';
import { ANY, type Anchor, anchorsOf } from './label-index.ts';
import { labelOf, matchesSelector } from './selectors.ts';

type Affinity = PeerRules['affinity'];
type AffinityTerm = NonNullable<
  NonNullable<Affinity>['requiredDuringSchedulingIgnoredDuringExecution']
>[number];
export type Constraint = NonNullable<PeerRules['spread']>[number];

/** A set of pods, and the node label by which they are counted. */
export interface Term {
  /** Equal for terms that count the same. */
  readonly id: string;
  readonly topologyKey: string;
  /** Never empty. The empty key stands for the namespace. */
  readonly anchors: readonly Anchor[];
  readonly readsNamespaces: boolean;
  selects(task: Task, cluster: Cluster): boolean;
}

export interface PeerTerms {
  /** Required affinity. Only a pod that meets all its terms counts, so these all select the same pods. */
  readonly near: readonly Term[];
  /** Required anti-affinity. */
  readonly apart: readonly Term[];
  /** Preferred affinity, and with a negative weight preferred anti-affinity. */
  readonly liked: readonly { term: Term; weight: number }[];
  /** What it lends to newcomers once it runs: `liked`, and each required affinity term at weight 1. */
  readonly lent: readonly { term: Term; weight: number }[];
  readonly spread: readonly { term: Term; constraint: Constraint; countsPods: boolean }[];
}

/** Beyond this many, the table starts again. */
const MAX_SHARED = 2000;
const shared = new Map<string, PeerTerms>();
const byTask = new WeakMap<Task, PeerTerms>();

/** Fixed at the first call, as the API server fixes label keys at creation. Pods that are alike share one. */
export function termsOf(task: Task): PeerTerms | undefined {
  const { peers, namespace, labels } = task;
  if (!peers) return undefined;
  let terms = byTask.get(task);
  if (terms) return terms;
  let key = namespace + JSON.stringify(peers);
  if (key.includes('atchLabelKeys"'))
    key += JSON.stringify(Object.entries(labels).filter(([label]) => key.includes(`"${label}"`)));
  if (shared.size >= MAX_SHARED) shared.clear();
  terms = shared.get(key) ?? readTerms(peers, namespace, labels);
  shared.set(key, terms);
  byTask.set(task, terms);
  return terms;
}

function readTerms({ affinity, antiAffinity, spread = [] }: PeerRules, namespace: string, labels: StringMap) {
  const read = (given: AffinityTerm): Term => readTerm(given, namespace, labels);
  const required = (rules: Affinity): Term[] =>
    rules?.requiredDuringSchedulingIgnoredDuringExecution?.map(read) ?? [];
  const preferred = (rules: Affinity, sign: number) =>
    (rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((each) => ({
      term: read(each.podAffinityTerm),
      weight: sign * each.weight,
    }));
  const near = required(affinity);
  const liked = [...preferred(affinity, 1), ...preferred(antiAffinity, -1)];
  return {
    near: near.map(({ topologyKey }) => ({
      id: `${topologyKey} of all ${near.map(({ id }) => id)}`,
      topologyKey,
      anchors: near.flatMap(({ anchors }) => anchors),
      readsNamespaces: near.some((term) => term.readsNamespaces),
      selects: (task, cluster) => near.every((term) => term.selects(task, cluster)),
    })),
    apart: required(antiAffinity),
    liked,
    lent: [...liked, ...near.map((term) => ({ term, weight: 1 }))],
    spread: spread.map((constraint) => ({
      term: read(constraint),
      constraint,
      // For spread alone, kube-scheduler counts no pod under an empty selector.
      countsPods: !isEmpty(withLabelKeys(constraint, labels) ?? {}),
    })),
  } satisfies PeerTerms;
}

const isEmpty = ({ matchLabels = {}, matchExpressions = [] }: LabelSelector): boolean =>
  Object.keys(matchLabels).length + matchExpressions.length === 0;

function readTerm(given: AffinityTerm, namespace: string, labels: StringMap): Term {
  const { topologyKey, namespaceSelector } = given;
  const selector = withLabelKeys(given, labels);
  const named = given.namespaces?.length || namespaceSelector ? (given.namespaces ?? []) : [namespace];
  const inNamespace = (name: string, cluster: Cluster): boolean =>
    named.includes(name) ||
    (namespaceSelector !== undefined &&
      matchesSelector(namespaceSelector, cluster.objects(Namespaces).get(name)?.metadata.labels ?? {}));
  return {
    id: JSON.stringify([topologyKey, selector, named, namespaceSelector]),
    topologyKey,
    anchors: selector
      ? [...anchorsOf(selector), { key: '', values: namespaceSelector ? [ANY] : [...new Set(named)] }]
      : [{ key: '', values: [] }],
    readsNamespaces: !isEmpty(namespaceSelector ?? {}),
    selects: (task, cluster) =>
      matchesSelector(selector, task.labels) && inNamespace(task.namespace, cluster),
  };
}

/** The API server has usually added these requirements already, from the labels that the pod began with. */
function withLabelKeys(given: AffinityTerm, labels: StringMap): LabelSelector | undefined {
  const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] } = given;
  const present = labelSelector?.matchExpressions ?? [];
  const missing = (keys: string[], operator: string) =>
    keys
      .filter((key) => labelOf(labels, key) !== undefined)
      .filter(
        (key) => !present.some((e) => e.key === key && e.operator === operator && e.values?.length === 1),
      )
      .map((key) => ({ key, operator, values: [labels[key]!] }));
  const added = [...missing(matchLabelKeys, 'In'), ...missing(mismatchLabelKeys, 'NotIn')];
  return labelSelector && { ...labelSelector, matchExpressions: [...present, ...added] };
}
