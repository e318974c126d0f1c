/** Which pods can have the same nodes now. Other pods' rules can tell apart two that differ only in their labels. */
import type { Cluster } from '../model/cluster.ts';
import type { Task } from '../model/task.ts';
import { repelling } from './affinity.ts';
import { divide } from './buckets.ts';
import { type Kind, kindsOf } from './counting.ts';
import { termsOf } from './peer-terms.ts';
import { isRepelled } from './reserved.ts';

function repellersOf(task: Task, cluster: Cluster): string {
  let key = isRepelled(task, cluster) ? 'reserved' : '';
  for (const { term } of repelling(task, cluster)) key += term.id;
  return key;
}

export const areAlike = (a: Task, b: Task, cluster: Cluster): boolean =>
  a.shape === b.shape &&
  !a.volumes &&
  !b.volumes &&
  termsOf(a) === termsOf(b) &&
  repellersOf(a, cluster) === repellersOf(b, cluster);

export const kindsNow = (tasks: readonly Task[], cluster: Cluster): Kind[] =>
  kindsOf(tasks).flatMap((kind) => divide(kind, (task) => repellersOf(task, cluster)));
