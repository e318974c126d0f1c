/** Limits, guarantees and shares in the tree of queues. */
import type { Account } from '../model/account.ts';
import type { Job } from '../model/job.ts';
import { IdleGuarantees } from './guarantees.ts';
import type { Limit } from './ledger.ts';
import { capLimit, capOf, divisible, isModel, type Scope } from './scope.ts';
import type { Branch } from './tree.ts';
import { waterFill, withinPools } from './water-fill.ts';

/** Its capability, or less: what its parent may use, without the guarantees of its siblings. */
function limitIn(
  scope: Scope,
  { queue, parent, guarantee }: Branch,
  resource: string,
  cluster: number,
): number {
  if (!queue || !parent) return cluster;
  const above = limitIn(scope, parent, resource, cluster);
  const left =
    Math.max(0, above - parent.granted.of(resource)) + Math.min(guarantee.get(resource) ?? 0, above);
  return Math.min(capOf(scope, queue, resource), left);
}

/** The size of the cluster limits each leaf alone, so that jobs stuck in one queue do not block its siblings. */
export function limitOf(scope: Scope, branch: Branch, takesJobs = branch.children.length === 0): Limit {
  const left = (resource: string): number =>
    limitIn(scope, branch, resource, scope.cluster.capacity.of(resource));
  const cap = (resource: string): number => limitIn(scope, branch, resource, Infinity);
  return capLimit(scope, branch.queue!, takesJobs ? left : undefined, cap);
}

/** Borrowers must together leave every guarantee free, which their separate caps do not ensure. */
function guaranteeLimits(scope: Scope, { path }: Branch, job: Job): Limit[] {
  const { cluster, ledger } = scope;
  /** What is guaranteed to the siblings of these branches and lies idle, unless the job is within a guarantee. */
  const idle = (branches: readonly Branch[], resource: string, wanted: number): number => {
    const charge = new Map([[resource, wanted]]);
    const taken = (account: Account): number =>
      account.allocated.of(resource) + ledger.reserved(job, charge, account, resource);
    const guarantees = new IdleGuarantees(scope, resource, taken);
    let sum = 0;
    for (const branch of branches) {
      if (taken(branch.queue!.account) + sum + wanted <= (branch.guarantee.get(resource) ?? 0)) return 0;
      sum += guarantees.beside(branch);
    }
    return sum;
  };
  return (path.at(-1)!.parent!.granted.size > 0 ? path : []).map(({ parent }, level): Limit => {
    const account = parent!.queue?.account ?? cluster.accounts.all;
    return {
      kind: 'guarantee',
      account,
      name: account.name,
      of: (resource) => limitIn(scope, parent!, resource, cluster.capacity.of(resource)),
      used: parent!.queue ? undefined : (resource) => cluster.used.of(resource),
      held: (resource, wanted) => idle(path.slice(0, level + 1), resource, wanted),
    };
  });
}

/** All that binds a job in this branch, its own queue's limit first. */
export const treeLimits = (scope: Scope, branch: Branch, job: Job): Limit[] => [
  ...branch.path.map((each) => limitOf(scope, each, each === branch)),
  ...guaranteeLimits(scope, branch, job),
];

/** What each queue gets once all that can be placed is: its deserved share, and an equal part of what is left. */
export function divide(scope: Scope, root: Branch): Map<Branch, Map<string, number>> {
  const { accounts } = scope.cluster;
  const shares = new Map<Branch, Map<string, number>>();
  const among = ({ children }: Branch, resource: string, total: number): void => {
    const wants = children.map((child) => ({
      weight: 1,
      floor: 0,
      ceiling: Math.min(child.queue!.account.demand.of(resource), limitOf(scope, child).of(resource)),
    }));
    const pooled = withinPools(
      wants,
      children.map(({ queue }) => scope.pool(queue!)),
      resource,
    );
    const owed = children.map((child, i) => Math.min(pooled[i]!.ceiling, child.deserved.get(resource) ?? 0));
    const taken = children.reduce(
      (sum, child, i) => sum + Math.max(owed[i]!, child.guarantee.get(resource) ?? 0),
      0,
    );
    const rest = waterFill(
      Math.max(0, total - taken),
      pooled.map((each, i) => ({ ...each, ceiling: each.ceiling - owed[i]! })),
    );
    for (const [i, child] of children.entries()) {
      const share = Math.round(owed[i]! + rest[i]!);
      shares.set(child, (shares.get(child) ?? new Map()).set(resource, share));
      if (child.children.length > 0) among(child, resource, share);
    }
  };
  for (const resource of accounts.all.demand.keys())
    if (!isModel(scope, resource)) among(root, resource, divisible(scope, resource));
  return shares;
}
