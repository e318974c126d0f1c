/** Limits, guarantees and shares in the tree of queues. docs/queues.md works an example by hand. */
import { describeAmount } from '../../api/quantity.ts';
import { promised } from '../../framework/promises.ts';
import type { Session } from '../../framework/session.ts';
import { reject, type Vote } from '../../framework/votes.ts';
import type { Account } from '../../model/account.ts';
import { type Amounts, dominantShare, excess } from '../../model/amounts.ts';
import type { Job } from '../../model/job.ts';
import { type Limit, usedFor } from '../quota.ts';
import { waterFill, withinPools } from '../water-fill.ts';
import type { Branch } from './tree.ts';

/** Its capability, or less: what its parent may use, without the guarantees of its siblings. */
function limitIn(session: Session, branch: Branch, resource: string, cluster: number): number {
  const { queue, parent, guarantee } = branch;
  if (!queue || !parent) return cluster;
  const above = limitIn(session, parent, resource, cluster);
  const left =
    Math.max(0, above - parent.granted.of(resource)) + Math.min(guarantee.get(resource) ?? 0, above);
  return Math.min(session.capability(queue).get(resource) ?? Infinity, left);
}

/** The size of the cluster limits each leaf alone, so that jobs stuck in one queue do not block its siblings. */
export function limitOf(session: Session, branch: Branch): Limit {
  const pool = session.pool(branch.queue!);
  const cap = (resource: string): number => limitIn(session, branch, resource, Infinity);
  const of = (resource: string): number =>
    limitIn(session, branch, resource, session.cluster.capacity.of(resource));
  return { pool, cap, of: branch.children.length > 0 || (pool && !pool.live) ? cap : of };
}

/** What is guaranteed to the branch, or within it, and not taken. */
function unused(
  { queue, guarantee, children }: Branch,
  resource: string,
  taken: (account: Account) => number,
): number {
  const amount = guarantee.get(resource);
  if (!amount) return 0;
  const within = children.reduce((sum, child) => sum + unused(child, resource, taken), 0);
  return Math.max(amount - taken(queue!.account), within);
}

/** Borrowers must together leave every guarantee free, which their separate limits do not ensure. */
export function keepGuarantees(session: Session, leaf: Branch, job: Job, charge: Amounts): Vote | undefined {
  const { capacity, used, books } = session.cluster;
  for (const [resource, wanted] of charge) {
    const kept = (account: Account): number => promised(session, job, account, resource);
    const taken = (account: Account): number => account.allocated.of(resource) + kept(account);
    let aside = 0;
    for (const branch of leaf.path) {
      const parent = branch.parent!;
      const own = taken(branch.queue!.account) + aside + wanted;
      if (own <= (branch.guarantee.get(resource) ?? 0)) break;
      for (const sibling of parent.granted.has(resource) ? parent.children : [])
        if (sibling !== branch) aside += unused(sibling, resource, taken);
      if (aside === 0) continue;
      const account = parent.queue?.account ?? books.all;
      const inUse = (): number => (parent.queue ? taken(account) : used.of(resource) + kept(account));
      const most = limitIn(session, parent, resource, capacity.of(resource));
      const missing = (): number => inUse() + aside + wanted - most;
      if (missing() <= 0) continue;
      const text = (amount: number): string => describeAmount(resource, amount);
      const message =
        `the rest of the ${resource} of ${account.name} is guaranteed to other queues: it has ${text(most)}, ` +
        `${text(inUse())} in use, ${text(aside)} guaranteed and idle, ${text(wanted)} wanted`;
      const overdrawn = [{ account, resource, missing }];
      return reject('QueueFull', message, { overdrawn, unplaceable: true, wantsNodes: !parent.queue });
    }
  }
  return undefined;
}

/** Below 1, the part of its deserved share that it uses. From 1 on, 1 plus the part of the cluster that it borrows. */
export function load(session: Session, { queue, deserved }: Branch): number {
  const has = usedFor(session, queue!);
  const shared = deserved.size > 0 ? new Map([...has].filter(([resource]) => deserved.has(resource))) : has;
  const borrowed = dominantShare(excess(shared, deserved), session.cluster.capacity);
  return borrowed > 0 || queue!.deserved.size === 0 ? 1 + borrowed : dominantShare(shared, deserved);
}

/** What each queue gets once all that can be placed is: its deserved share, and an equal part of what is left. */
export function divide(session: Session, root: Branch): Map<Branch, Map<string, number>> {
  const { capacity, books } = session.cluster;
  const shares = new Map<Branch, Map<string, number>>();
  const among = ({ children }: Branch, resource: string, total: number): void => {
    const wants = children.map((child) => ({
      weight: 1,
      floor: 0,
      ceiling: Math.min(child.queue!.account.demand.of(resource), limitOf(session, child).of(resource)),
    }));
    const pooled = withinPools(
      wants,
      children.map(({ queue }) => session.pool(queue!)),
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
  for (const resource of books.all.demand.keys()) among(root, resource, capacity.of(resource));
  return shares;
}
