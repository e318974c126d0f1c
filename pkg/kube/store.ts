/** A cache of one kind, kept current by a watch. */
import type { Kind, KubeObject } from '../api/core.ts';
import { type KubeClient, keyOf, type Ref } from './client.ts';
import { type Watch, type WatchOptions, watch } from './watch.ts';

/** `old` is missing for a new object, `current` for a deleted one. Both always have the same UID. */
export type Listener<T> = (old: T | undefined, current: T | undefined) => void;

/** Its objects are shared with every reader: copy one before changing it. */
export class Store<T extends KubeObject> {
  readonly synced: Promise<void>;
  readonly #objects = new Map<string, T>();
  readonly #indexes: Listener<T>[] = [];
  readonly #listeners: Listener<T>[] = [];
  readonly #options: WatchOptions;
  readonly #watch: Watch<T>;

  /** Starts to watch at once. */
  constructor(client: KubeClient, kind: Kind<T>, options: WatchOptions) {
    const upsert = (object: T) => this.#set(keyOf(object.metadata), object);
    const remove = (ref: Ref) => this.#set(keyOf(ref), undefined);
    this.#options = options;
    this.#watch = watch(client, kind, { upsert, remove }, options);
    this.synced = this.#watch.synced;
  }

  get stale(): boolean {
    return this.#watch.stale;
  }

  get listing(): boolean {
    return this.#watch.listing;
  }

  get(ref: Ref): T | undefined {
    return this.#objects.get(keyOf(ref));
  }

  values(): IterableIterator<T> {
    return this.#objects.values();
  }

  /** Adds an index, and returns the function that looks up in it. An object may have any number of keys. */
  index(keysOf: (object: T) => string | string[] | undefined): (key: string) => T[] {
    const buckets = new Map<string, Set<T>>();
    const keys = (object: T | undefined): string[] => {
      const found = (object && keysOf(object)) ?? [];
      return typeof found === 'string' ? [found] : found;
    };
    const update: Listener<T> = (old, current) => {
      for (const key of keys(old)) {
        const bucket = buckets.get(key);
        if (bucket?.delete(old!) && bucket.size === 0) buckets.delete(key);
      }
      for (const key of keys(current)) buckets.set(key, (buckets.get(key) ?? new Set<T>()).add(current!));
    };
    for (const object of this.values()) update(undefined, object);
    this.#indexes.push(update);
    return (key) => [...(buckets.get(key) ?? [])];
  }

  /** Hears each later change, once the cache and its indexes show it. */
  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  stop(): void {
    this.#watch.stop();
  }

  #set(key: string, current: T | undefined): void {
    const old = this.#objects.get(key);
    if (old?.metadata.resourceVersion === current?.metadata.resourceVersion) return;
    if (current) {
      // Often half of an object. An update that leaves it out keeps the server's copy.
      current.metadata.managedFields = undefined;
      this.#objects.set(key, current);
    } else this.#objects.delete(key);
    for (const listener of [...this.#indexes, ...this.#listeners]) {
      try {
        listener(old, current);
      } catch (err) {
        this.#options.log.error({ err, object: key }, 'cannot handle a change');
      }
    }
  }
}
