/** All queues, and the tree that they form. */
import { MAX_QUEUE_DEPTH, ROOT_QUEUE } from '../api/names.ts';
import { Account, type Accounts } from './account.ts';
import { type QueueFacts, QueueInfo } from './queue.ts';
import { compareText } from './task.ts';

/** Undefined if the queue does not exist, and empty for the root. */
const parentOf = ({ name, object }: QueueInfo): string | undefined =>
  object && (name === ROOT_QUEUE ? '' : object.spec?.parent || ROOT_QUEUE);

export class Queues {
  /** Rises with each change of a queue. */
  version = 0;
  readonly #byName = new Map<string, QueueInfo>();
  /** By the name of their parent, which need not exist. */
  readonly #children = new Map<string | undefined, Set<QueueInfo>>();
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
    const before = parentOf(queue);
    Object.assign(queue, facts);
    this.version++;
    this.#list = undefined;
    const moved = new Set<QueueInfo>();
    const parent = parentOf(queue);
    if (parent !== before) {
      const siblings = this.#children.get(before);
      if (siblings?.delete(queue) && siblings.size === 0) this.#children.delete(before);
      if (parent) this.#children.set(parent, (this.#children.get(parent) ?? new Set()).add(queue));
      for (const each of [queue, ...(this.#children.get(queue.name) ?? [])]) this.#retrace(each, moved);
    }
    this.dropIfUnused(queue);
    return moved;
  }

  #retrace(queue: QueueInfo, moved: Set<QueueInfo>): void {
    const path = this.#pathOf(queue);
    if (path.length === queue.path.length && path.every((step, i) => step === queue.path[i])) return;
    queue.path = path;
    moved.add(queue);
    for (const child of this.#children.get(queue.name) ?? []) this.#retrace(child, moved);
  }

  #pathOf(queue: QueueInfo): QueueInfo[] {
    const path = [queue];
    while (path.length <= MAX_QUEUE_DEPTH) {
      const name = parentOf(path.at(-1)!);
      const parent = name ? this.#byName.get(name) : undefined;
      if (!parent?.object || path.includes(parent)) break;
      path.push(parent);
    }
    return path;
  }
}
