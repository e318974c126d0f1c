/** The pods that a task's required affinity, anti-affinity and exclusive claims are about, for those who look ahead or make room. */
import { dominantShare } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import { KEPT_KINDS } from '../model/kinds.ts';
import type { NodeInfo } from '../model/node.ts';
import { compareText, type Task } from '../model/task.ts';
import { repelling } from './affinity.ts';
import { type Kind, kindsOf } from './counting.ts';
import { termsOf } from './peer-terms.ts';
import { type Domains, PodCounts } from './pod-counts.ts';
import { HOSTNAME } from './regions.ts';
import { spreadCounts } from './spread.ts';
import { claimKey, exclusiveClaimsOf } from './storage.ts';
import { VolumeLedger } from './volume-ledger.ts';

export interface Neighbours {
  /** The pods, on this node or another, that must all go before the task may be here. Nodes of one domain give the same sets. */
  repellers(node: NodeInfo): ReadonlySet<Task>[];
  /** Whether, without these pods, its affinity would no longer be met on the node. */
  needs(node: NodeInfo, pods: readonly Task[]): boolean;
  /** If it needs one of these pods, the smallest that would do. */
  anchorAmong(node: NodeInfo, pods: readonly Task[]): Task | undefined;
  /** Only a node's own pods can repel it there. */
  readonly areLocal: boolean;
}

/** Undefined if no such rule applies. */
export function neighboursOf(task: Task, cluster: Cluster, byAffinity: boolean): Neighbours | undefined {
  const { near = [], apart = [] } = (byAffinity && termsOf(task)) || {};
  const theirs = byAffinity ? repelling(task, cluster).map(({ domains }) => domains) : [];
  const claims = task.volumes ? exclusiveClaimsOf(task, cluster) : [];
  if (near.length + apart.length + theirs.length + claims.length === 0) return undefined;
  const counts = cluster.tally(PodCounts);
  const avoided = [...theirs, ...apart.map((term) => counts.listed(term))];
  const users = claims.flatMap(
    ({ metadata }) => cluster.tally(VolumeLedger).users.get(claimKey(metadata)) ?? [],
  );
  const isWanted = (pod: Task): boolean => near[0]!.selects(pod, cluster);
  const wanted = near.length > 0 && !isWanted(task) ? near.map((term) => counts.of(term)) : [];
  const needs = (node: NodeInfo, pods: readonly Task[]): boolean =>
    wanted.some((domains) => {
      const around = domains.around(node);
      const isCounted = (pod: Task): boolean =>
        pod.node?.labels[domains.key] === node.labels[domains.key] && isWanted(pod);
      return around > 0 && pods.filter(isCounted).length >= around;
    });
  const size = ({ shape }: Task): number => dominantShare(shape.requests, cluster.capacity);
  return {
    repellers: (node) => [...users, ...avoided.flatMap((domains) => domains.membersAround(node) ?? [])],
    needs,
    anchorAmong: (node, pods) =>
      needs(node, pods)
        ? pods.filter(isWanted).sort((a, b) => size(a) - size(b) || compareText(a.name, b.name))[0]
        : undefined,
    areLocal: users.length === 0 && avoided.every(({ key }) => key === HOSTNAME),
  };
}

const STORAGE = [...KEPT_KINDS].flatMap(([kind, topics]) => (topics.includes('storage') ? kind : []));

/** It changes with what these pods' rules read beyond their nodes: the pods that an affinity or a spread counts, and storage. */
export function surroundingsOf(tasks: readonly Task[], cluster: Cluster): string {
  const countsOf = ([task]: Kind): Domains[] => [
    ...termsOf(task!)!.near.map((term) => cluster.tally(PodCounts).of(term)),
    ...spreadCounts(task!, cluster),
  ];
  const counts = new Set(kindsOf(tasks.filter(({ peers }) => peers)).flatMap(countsOf));
  const storage = tasks.some(({ volumes }) => volumes)
    ? STORAGE.map((kind) => cluster.objects(kind).version)
    : [];
  return [...storage, ...[...counts].map((each) => [...each.counts])].join(';');
}
