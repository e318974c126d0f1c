/** The order of a gang's pods in its collective: neighbours exchange the most, so they should share a domain. */
import type { StringMap } from '../api/core.ts';
import { compareText, type Task } from '../model/task.ts';

/** Ranks count within a role, */
const ROLE = [
  'training.kubeflow.org/replica-type',
  'training.kubeflow.org/job-role',
  'jobset.sigs.k8s.io/replicatedjob-name',
];
/** then within one of its Jobs or groups, */
const SET = ['jobset.sigs.k8s.io/job-index', 'leaderworkerset.sigs.k8s.io/group-index'];
/** by the pod's own index. */
const INDEX = [
  'volcano.sh/task-index',
  'leaderworkerset.sigs.k8s.io/worker-index',
  'training.kubeflow.org/replica-index',
  'batch.kubernetes.io/job-completion-index',
];
/** Further apart than any two indexes. */
const FAR = 2 ** 24;

const ranks = new WeakMap<Task, { labels: StringMap; role: string; number: number }>();

function rankOf(task: Task) {
  const { labels, annotations } = task;
  const known = ranks.get(task);
  if (known?.labels === labels) return known;
  const values = (keys: string[]): string[] => keys.flatMap((key) => labels[key] ?? annotations[key] ?? []);
  const number = (keys: string[]): number | undefined => values(keys).map(Number).find(Number.isSafeInteger);
  const rank = {
    labels,
    role: values(ROLE)[0] ?? task.role,
    number: (number(SET) ?? 0) * FAR + (number(INDEX) ?? task.ordinal),
  };
  ranks.set(task, rank);
  return rank;
}

export function byRank(a: Task, b: Task): number {
  const [first, second] = [rankOf(a), rankOf(b)];
  return compareText(first.role, second.role) || first.number - second.number || compareText(a.name, b.name);
}

/** The lower neighbour counts as the nearer of two. */
export function rankDistance(task: Task, other: Task): number {
  const [own, theirs] = [rankOf(task), rankOf(other)];
  return Math.abs(own.number - 0.25 - theirs.number) + (own.role === theirs.role ? 0 : FAR * FAR);
}
