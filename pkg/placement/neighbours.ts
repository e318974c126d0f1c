/** The pods that a task's required affinity and anti-affinity are about, for those who look ahead or make room. */
import { dominantShare } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { NodeInfo } from '../model/node.ts';
import { compareText, isOver, type Task } from '../model/task.ts';
import { repelling } from './affinity.ts';
import { type Kind, kindsOf } from './counting.ts';
import { termsOf } from './peer-terms.ts';
import { type Domains, PodCounts } from './pod-counts.ts';
import { spreadCounts } from './spread.ts';

export interface Neighbours {
  /** The pods, on this node or another, that must all go before the task may be here. */
  repellers(node: NodeInfo): Task[];
  /** The pod that must stay on the node, since the task needs one like it and there is none on a node nearby. */
  anchor(node: NodeInfo): Task | undefined;
  /** The nodes near the pods that it needs. Undefined if it needs none, or its own job has one. */
  followed(): ((node: NodeInfo) => boolean) | undefined;
}

/** Undefined if no such rule applies. */
export function neighboursOf(task: Task, cluster: Cluster): Neighbours | undefined {
  const { near = [], apart = [] } = termsOf(task) ?? {};
  const theirs = repelling(task, cluster).map(({ domains }) => domains);
  if (near.length + apart.length + theirs.length === 0) return undefined;
  const counts = cluster.tally(PodCounts);
  const avoided = [...theirs, ...apart.map((term) => counts.listed(term))];
  const isWanted = (pod: Task): boolean => near[0]!.selects(pod, cluster);
  const wanted = near.length > 0 && !isWanted(task) ? near.map((term) => counts.of(term)) : [];
  const mayGo = ({ job }: Task): boolean => !!job && job !== task.job;
  const size = ({ shape }: Task): number => dominantShare(shape.requests, cluster.capacity);
  return {
    repellers: (node) => avoided.flatMap((domains) => domains.membersAround(node)),
    anchor(node) {
      const here = wanted.length > 0 ? [...node.tasks].filter(isWanted) : [];
      if (!here.every(mayGo) || wanted.every((domains) => domains.around(node) > here.length))
        return undefined;
      return here.sort((a, b) => size(a) - size(b) || compareText(a.name, b.name))[0];
    },
    followed() {
      if (wanted.length === 0 || [...task.job!.tasks].some((pod) => !isOver(pod) && isWanted(pod)))
        return undefined;
      return (node) => wanted.every((domains) => domains.around(node) > 0);
    },
  };
}

/** It changes when a pod comes or goes that the required affinity or the spread of one of these counts. */
export function peerSignature(tasks: readonly Task[], cluster: Cluster): string {
  const countsOf = ([task]: Kind): Domains[] => [
    ...termsOf(task!)!.near.map((term) => cluster.tally(PodCounts).of(term)),
    ...spreadCounts(task!, cluster),
  ];
  const counts = new Set(kindsOf(tasks.filter(({ peers }) => peers)).flatMap(countsOf));
  return [...counts].map(({ signature }) => signature).join(';');
}
