/** All queues, and the tree that they form. */
import { ROOT_QUEUE } from '../api/names.ts';
import { Account, type Accounts } from './account.ts';
import { type QueueFacts, QueueInfo } from './queue.ts';
import { compareText } from './task.ts';

export class Queues {
  /** Rises with each change of a queue. */
  version = 0;
  readonly #byName = new Map<string, QueueInfo>();
  readonly #accounts: Accounts;
  #list: QueueInfo[] | undefined;

  constructor(accounts: Accounts) {
    this.#accounts = accounts;
  }

  get(name: string): QueueInfo | undefined {
    return this.#byName.get(name);
  }

  /** Jobs can name a queue that does not exist, so this makes an entry if there is none. */
  named(name: string): QueueInfo {
    let queue = this.#byName.get(name);
    if (!queue) {
      queue = new QueueInfo(
        name,
        name === ROOT_QUEUE ? this.#accounts.all : new Account(`queue "${name}"`, this.#accounts),
      );
      this.#byName.set(name, queue);
    }
    return queue;
  }

  /** The queues that exist, by name. */
  get list(): readonly QueueInfo[] {
    this.#list ??= [...this.#byName.values()]
      .filter((q) => q.object)
      .sort((a, b) => compareText(a.name, b.name));
    return this.#list;
  }

  dropIfUnused(queue: QueueInfo): void {
    if (!queue.object && queue.jobs === 0) this.#byName.delete(queue.name);
  }

  /** For `Cluster` alone. Returns the queues whose ancestors changed. */
  set(queue: QueueInfo, facts: QueueFacts): Set<QueueInfo> {
    Object.assign(queue, facts);
    this.version++;
    this.#list = undefined;
    const moved = new Set<QueueInfo>();
    for (const each of this.#byName.values()) {
      const path = this.#pathOf(each);
      if (path.length === each.path.length && path.every((step, i) => step === each.path[i])) continue;
      each.path = path;
      moved.add(each);
    }
    this.dropIfUnused(queue);
    return moved;
  }

  #pathOf(queue: QueueInfo): QueueInfo[] {
    const path = new Set([queue]);
    for (let step = queue; step.name !== ROOT_QUEUE; ) {
      const parent = this.#byName.get(step.object?.spec?.parent || ROOT_QUEUE);
      if (!parent?.object || path.has(parent)) break;
      path.add(parent);
      step = parent;
    }
    return [...path];
  }
}
