/** A claim that pods share is charged once. These say to which of them. */
import type { Job } from '../../model/job.ts';
import { compareText, type Task } from '../../model/task.ts';
import { type ClaimStore, claimUses } from './store.ts';

const isCharged = (task: Task, key: string): boolean =>
  !!task.node && claimUses(task).some(({ claim, charge }) => claim === key && charge);

/** The first pod that the claim was reserved for, so that a restart charges the same queue. */
export function payerOf(key: string, store: ClaimStore): Task | undefined {
  for (const { uid } of store.get(key)?.status?.reservedFor ?? []) {
    const task = store.cluster.tasks.get(uid);
    if (task?.node) return task;
  }
  const placed = [...(store.users.get(key) ?? [])].filter((task) => task.node);
  return placed.find((task) => isCharged(task, key)) ?? placed[0];
}

/** Until one of the pods is placed, any of their jobs could be first, so one pod of each expects to pay. */
function expectedPayers(users: readonly Task[]): Task[] {
  if (users.some((task) => task.node)) return [];
  const firsts = new Map<Job | undefined, Task>();
  for (const task of users) {
    const first = firsts.get(task.job);
    if (!first || (task.ordinal - first.ordinal || compareText(task.name, first.name)) < 0)
      firsts.set(task.job, task);
  }
  return [...firsts.values()];
}

/** Call it when a claim or one of its pods has changed. Returns the pods whose charge for it may now differ. */
export function updatePayers(key: string, store: ClaimStore): Task[] {
  const users = [...(store.users.get(key) ?? [])];
  const [before, after] = [store.expectedPayers.get(key), new Set(expectedPayers(users))];
  if (after.size > 0) store.expectedPayers.set(key, after);
  else store.expectedPayers.delete(key);
  // The claim may have just begun or ceased to be shared.
  if (users.length <= 2) return users;
  const payer = payerOf(key, store);
  return users.filter(
    (task) => after.has(task) !== !!before?.has(task) || isCharged(task, key) !== (task === payer),
  );
}
