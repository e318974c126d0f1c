/** What plugins give the placer: filters that exclude nodes, and scorers that rank the rest. */
import type { NodeInfo } from '../model/node.ts';
import type { Task } from '../model/task.ts';
import type { NearMiss, Topic } from '../model/wait.ts';
import type { Columns } from './columns.ts';

/** @internal A rule calls this if its answer about an empty cluster rests on something that can change. */
export type Awaits = (topic: Topic) => void;

export interface Filter {
  /** Completes "3 nodes …" and "1 node …" alike in a message, as in "with an untolerated taint". */
  readonly reason: string;
  allows(node: NodeInfo): boolean;
  /**
   * Set this if the answer depends on the Node object alone, and not on its pods. Rules with equal
   * masks must give equal answers, since the answers are computed once and shared.
   */
  readonly mask?: string;
  /** What could change the answer, besides a change of a node. By default, a pod leaving. */
  readonly retryOn?: readonly Topic[];
  /** @internal For speed: makes the score of each node that it does not allow EXCLUDED. */
  exclude?(columns: Columns, scores: Float64Array): void;
  /** @internal For speed: while this is the same object, a node that it has excluded stays excluded. */
  readonly tightening?: object;
  /** @internal All that it can allow. If it is a search's first filter, no other node is looked at. */
  readonly nodes?: readonly NodeInfo[];
  /** @internal For a rule without a mask: false if it would exclude the node even with only the node's own pods left on it. */
  allowsIfEmpty?(node: NodeInfo, awaits: Awaits): boolean;
  /** @internal For a rule that further members can loosen: false only if it would exclude the node even once cleared. `going` counts the pods that could go. */
  allowsWithout?(node: NodeInfo, going: (selects: (pod: Task) => boolean) => number): boolean;
  /** @internal The same: false only if it could not allow so many like the task, given each node's places when empty. `others` are pending members. */
  mayAllow?(count: number, others: number, places: ReadonlyMap<NodeInfo, number>, awaits: Awaits): boolean;
  /** @internal For a node that it excludes: a more exact reason, and by how much the node misses. */
  explain?(node: NodeInfo): { reason: string; miss?: NearMiss };
}

/** Scores are summed. Their scale is fixed: a node's score must not depend on those of other nodes. */
export interface Scorer {
  score(node: NodeInfo): number;
  /** As for a filter. */
  readonly mask?: string;
  /** The highest score that it can give. For a task's scorers, this lets the search skip most nodes. */
  readonly max?: number;
  /** @internal For a shape's scorer that reads more than one node: rises whenever all its scores may change. */
  version?(): number;
  /** For speed: adds to each of `scores` exactly what `score` gives the node of that index. */
  addScores?(columns: Columns, scores: Float64Array): void;
  /** @internal For speed: `addScores` leaves out excluded nodes, so the full ones are excluded first. */
  readonly skipsExcluded?: boolean;
}

export interface Rules {
  readonly filters: readonly Filter[];
  readonly scorers: readonly Scorer[];
}

export const NO_RULES: Rules = { filters: [], scorers: [] };

/** The score of a node that cannot take the pod. */
export const EXCLUDED = -Infinity;

export function allowedBy(filters: readonly Filter[], node: NodeInfo): boolean {
  for (const filter of filters) if (!filter.allows(node)) return false;
  return true;
}

export function scoreBy(scorers: readonly Scorer[], node: NodeInfo, base = 0): number {
  let sum = base;
  for (const scorer of scorers) sum += scorer.score(node);
  if (Number.isFinite(sum)) return sum;
  throw new RangeError(`a scorer gave node ${node.name} the score ${sum}`);
}
