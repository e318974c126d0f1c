import type { Kind, KubeObject } from '../api/core.ts';
import type { KubeClient } from '../kube/client.ts';
import { Store } from '../kube/store.ts';
import type { WatchOptions } from '../kube/watch.ts';
import { versionOf } from './objects.ts';

const LONGEST_WAIT = 5000;
/** Writes of one `writeEach` that are in flight at once. */
const PARALLEL = 32;

/** A store that a reconciler can wait for, so that its next run sees what this one wrote. */
export class Cache<T extends KubeObject> extends Store<T> {
  #version = 0;
  readonly #waiting = new Map<() => void, number>();

  constructor(client: KubeClient, kind: Kind<T>, options: WatchOptions) {
    const onRestored = () => {
      this.#version = 0;
      options.onRestored?.();
    };
    super(client, kind, { ...options, onRestored });
    this.onChange((_, current) => {
      if (current) this.#version = Math.max(this.#version, versionOf(current));
      for (const [wake, version] of this.#waiting) if (version <= this.#version) wake();
    });
  }

  /** Gives up after a while: the wait only saves writes that the API server would refuse as repeats. */
  async shows(written: T | undefined): Promise<void> {
    if (!written || versionOf(written) <= this.#version) return;
    await new Promise<void>((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, LONGEST_WAIT).unref();
      this.#waiting.set(wake, versionOf(written));
    });
  }

  /** Starts no more writes after one has failed. Returns once the cache shows those that were made. */
  async writeEach<Item>(items: Item[], write: (item: Item) => Promise<T | undefined>): Promise<void> {
    if (items.length === 0) return;
    const errors: unknown[] = [];
    let newest: T | undefined;
    let next = 0;
    const work = async () => {
      while (next < items.length && errors.length === 0) {
        const written = await write(items[next++]!).catch((error) => void errors.push(error));
        if (written && (!newest || versionOf(written) > versionOf(newest))) newest = written;
      }
    };
    await Promise.all(Array.from({ length: Math.min(PARALLEL, items.length) }, work));
    await this.shows(newest);
    if (errors.length > 0) throw errors[0];
  }
}
