/** What is guaranteed to queues and lies idle. Sums are kept, so that a question costs the depth of the tree. */
import type { Account } from '../model/account.ts';
import type { Scope } from './scope.ts';
import { type Branch, treeOf } from './tree.ts';

/** For each branch and resource, what its children leave idle if nothing is reserved, at a version of its account. */
const sums = new WeakMap<Branch, Map<string, { version: number; idle: number }>>();

/** For one resource, while the accounts do not change. */
export class IdleGuarantees {
  /** The branches of which more may be taken than is allocated. */
  readonly #reserving = new Set<Branch>();

  /** `taken` is what an account has allocated, and reserved against whoever asks. */
  constructor(
    private readonly scope: Scope,
    private readonly resource: string,
    private readonly taken: (account: Account) => number,
  ) {
    const { branches } = treeOf(scope);
    for (const { queue } of scope.ledger.reserving())
      for (const branch of branches.get(queue!)?.path ?? []) this.#reserving.add(branch);
  }

  /** What the siblings of the branch leave idle. */
  beside(branch: Branch): number {
    return this.#below(branch.parent!) - this.#of(branch);
  }

  #of(branch: Branch): number {
    const amount = branch.guarantee.get(this.resource);
    if (!amount || !this.#reserving.has(branch)) return this.#unreserved(branch);
    return Math.max(amount - this.taken(branch.queue!.account), this.#below(branch));
  }

  #below(branch: Branch): number {
    let idle = this.#unreservedBelow(branch);
    for (const child of this.#reserving)
      if (child.parent === branch) idle += this.#of(child) - this.#unreserved(child);
    return idle;
  }

  #unreserved(branch: Branch): number {
    const amount = branch.guarantee.get(this.resource);
    if (!amount) return 0;
    return Math.max(
      amount - branch.queue!.account.allocated.of(this.resource),
      this.#unreservedBelow(branch),
    );
  }

  #unreservedBelow(branch: Branch): number {
    const { resource } = this;
    if (!branch.granted.has(resource)) return 0;
    const { version } = branch.queue?.account ?? this.scope.cluster.accounts.all;
    const known = sums.get(branch) ?? sums.set(branch, new Map()).get(branch)!;
    if (known.get(resource)?.version !== version) {
      const idle = branch.children.reduce((sum, child) => sum + this.#unreserved(child), 0);
      known.set(resource, { version, idle });
    }
    return known.get(resource)!.idle;
  }
}
