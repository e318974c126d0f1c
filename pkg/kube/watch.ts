/** Lists a kind, then follows its changes for ever. It keeps each object's name, UID and version, and no more. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kind, KubeObject } from '../api/core.ts';
import type { Logger } from '../telemetry/log.ts';
import { type KubeClient, keyOf, type Ref, type Selection, selectionPath } from './client.ts';
import { ApiError, backoff, ConnectionError, isApiError } from './errors.ts';

export interface WatchHandlers<T> {
  /** The object is new or changed. A relist delivers unchanged objects again. */
  upsert(object: T): void;
  /** `last` is missing if the deletion happened while the watch was down, or if etcd was restored. */
  remove(ref: Ref & { uid: string }, last?: T): void;
}

export interface WatchOptions extends Selection {
  log: Logger;
  onStale?(stale: boolean): void;
  /** The server has gone back in time. Called before any of its objects is delivered. */
  onRestored?(): void;
  /** Milliseconds of failure after which the watch counts as stale. */
  staleAfter?: number;
  /** The server is asked to end each stream after this long. One that stays silent longer is broken. */
  streamSeconds?: number;
}

type WatchEvent<T> =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T }
  | { type: 'ERROR'; object: { code: number; reason?: string; message: string } };

const STALE_AFTER = 15_000;
const STREAM_SECONDS = 30;
const REPEAT_WARNING_AFTER = 60_000;

export function watch<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  handlers: WatchHandlers<T>,
  options: WatchOptions,
): Watch<T> {
  return new Watch(client, kind, handlers, options);
}

export class Watch<T extends KubeObject = KubeObject> {
  /**
   * Resolves once a whole list has been delivered, or an optional kind has turned out to be missing or
   * forbidden. Never rejects, and stays pending if stopped before.
   */
  readonly synced: Promise<void>;
  readonly #client: KubeClient;
  readonly #kind: Kind<T>;
  readonly #handlers: WatchHandlers<KubeObject>;
  readonly #options: WatchOptions;
  readonly #stop = new AbortController();
  /** By `keyOf`. */
  readonly #known = new Map<string, { uid: string; version: number }>();
  /** Where to resume. Without it, the next step is a list. */
  #version: string | undefined;
  /** The latest version seen, which outlasts `#version`. */
  #reached = 0;
  #failures = 0;
  /** How often in a row the server has said that it lacks this optional kind. */
  #absences = 0;
  #stale = false;
  #staleTimer: NodeJS.Timeout | undefined;
  #warned: { text: string; at: number } | undefined;

  constructor(client: KubeClient, kind: Kind<T>, handlers: WatchHandlers<T>, options: WatchOptions) {
    this.#client = client;
    this.#kind = kind;
    this.#handlers = handlers;
    this.#options = options;
    client.metrics?.watchStale(kind.plural, false);
    this.synced = new Promise((resolve) => void this.#run(resolve));
  }

  /** True while the watch has been failing for a while, so that what it delivered may be out of date. */
  get stale(): boolean {
    return this.#stale;
  }

  /** True until the list that it needs has been delivered. */
  get listing(): boolean {
    return this.#version === undefined && this.served;
  }

  /** False while the server lacks this optional kind. */
  get served(): boolean {
    return this.#absences === 0;
  }

  /** No handler is called after this. */
  stop(): void {
    this.#stop.abort();
    clearTimeout(this.#staleTimer);
  }

  async #run(onSynced: () => void): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      try {
        if (this.#failures > 0 && this.#version !== undefined) await this.#checkHistory();
        if (this.#version === undefined) {
          await this.#list();
          signal.throwIfAborted();
          if (!this.served) this.#options.log.info(`the server now has ${this.#kind.plural}`);
          this.#absences = 0;
          this.#setStale(false);
          onSynced();
        }
        await this.#follow();
      } catch (error) {
        if (signal.aborted || this.#client.closed) return this.stop();
        const { optional } = this.#kind;
        if (optional && isApiError(error, 404)) this.#absent();
        else this.#failed(error as Error);
        // A role written before Rota knew the kind must not keep the process from starting.
        if (optional && isApiError(error, 403, 404)) onSynced();
        const asked = error instanceof ApiError ? (error.retryAfter ?? 0) : 0;
        const pause = Math.max(asked, backoff(this.#failures || this.#absences));
        await sleep(pause, undefined, { signal }).catch(() => {});
      }
    }
  }

  /**
   * After a restore of etcd, a watch from a version of the lost history is silent, or skips changes. So it
   * resumes only if the server is neither behind that version, nor was down and may since have passed it.
   */
  async #checkHistory(): Promise<void> {
    const { namespace, fieldSelector: given } = this.#options;
    // A role may allow only this name. Any other selector could make the server read every object.
    const fieldSelector = given?.startsWith('metadata.name=') ? given : undefined;
    const path = selectionPath(this.#kind, { namespace, fieldSelector }, { limit: 1 });
    try {
      const text = await this.#client.request({ method: 'GET', path, signal: this.#stop.signal });
      if (Number(JSON.parse(text).metadata.resourceVersion) < this.#reached) this.#version = undefined;
    } catch (error) {
      if (!isApiError(error, 429)) this.#version = undefined;
      throw error;
    }
  }

  async #list(): Promise<void> {
    const { namespace, labelSelector, fieldSelector, log } = this.#options;
    const selection = { namespace, labelSelector, fieldSelector, signal: this.#stop.signal };
    const missing = new Set(this.#known.keys());
    let version: string | undefined;
    for await (const page of this.#client.pages(this.#kind, selection)) {
      version = page.metadata.resourceVersion;
      const restored = Number(version) < this.#reached;
      if (restored) this.#options.onRestored?.();
      for (const object of page.items) missing.delete(this.#upsert(object, restored));
    }
    for (const key of missing) this.#remove(key);
    if (Number(version) < this.#reached) log.warn(`the server's ${this.#kind.plural} went back in time`);
    this.#advance(version);
  }

  #advance(version: string | undefined): void {
    this.#version = version;
    this.#reached = Number(version);
  }

  async #follow(): Promise<void> {
    // A broken stream looks like a quiet one until it fails to end, so after a failure ask for a short one.
    const seconds = this.#failures > 0 ? 1 : (this.#options.streamSeconds ?? STREAM_SECONDS);
    const from = this.#version;
    const started = performance.now();
    let partial = '';
    await this.#client.request({
      method: 'GET',
      path: selectionPath(this.#kind, this.#options, {
        watch: true,
        resourceVersion: from,
        allowWatchBookmarks: true,
        timeoutSeconds: seconds,
      }),
      timeout: seconds * 1000 + Math.min(seconds * 2000, 5000),
      signal: this.#stop.signal,
      retryThrottled: false,
      onText: (text) => {
        const lines = text.split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop()!;
        for (const line of lines) if (line) this.#receive(JSON.parse(line));
      },
    });
    if (this.#version === from && performance.now() - started < 500) {
      throw new ConnectionError('the server ended the watch at once');
    }
    this.#healthy();
  }

  #receive(event: WatchEvent<T>): void {
    if (event.type === 'ERROR') {
      throw new ApiError(event.object.code, event.object.reason ?? '', event.object.message);
    }
    const { object } = event;
    if (event.type === 'DELETED') this.#remove(keyOf(object.metadata), object);
    else if (event.type !== 'BOOKMARK') this.#upsert(object);
    this.#advance(object.metadata.resourceVersion);
    this.#healthy();
  }

  /** Returns the object's key. One from a backup comes as a new object, so that handlers forget its lost future. */
  #upsert(object: T, restored = false): string {
    const key = keyOf(object.metadata);
    const { uid } = object.metadata;
    const version = Number(object.metadata.resourceVersion);
    const known = this.#known.get(key);
    if (known && (restored || known.uid !== uid || known.version > version)) this.#remove(key);
    this.#known.set(key, { uid, version });
    this.#call(key, () => this.#handlers.upsert(object));
    return key;
  }

  #remove(key: string, last?: T): void {
    const uid = this.#known.get(key)?.uid;
    if (!uid) return;
    this.#known.delete(key);
    const [first, second] = key.split('/') as [string, string?];
    const ref = second ? { namespace: first, name: second, uid } : { name: first, uid };
    this.#call(key, () => this.#handlers.remove(ref, last));
  }

  #call(key: string | undefined, handler: () => void): void {
    if (this.#stop.signal.aborted) return;
    try {
      handler();
    } catch (err) {
      this.#options.log.error({ err, object: key }, `cannot handle a change to ${this.#kind.plural}`);
    }
  }

  #absent(): void {
    const { plural, apiVersion } = this.#kind;
    if (this.served) this.#options.log.info(`the server has no ${plural} in ${apiVersion}; doing without`);
    this.#absences++;
    this.#version = undefined;
    this.#warned = undefined;
    this.#healthy();
    for (const key of [...this.#known.keys()]) this.#remove(key);
  }

  #failed(error: Error): void {
    const { log, staleAfter = STALE_AFTER } = this.#options;
    const { plural, apiVersion } = this.#kind;
    const expired = isApiError(error, 410);
    // The server can also be behind this version, as after a restore from backup.
    if (expired || error.message.includes('Too large resource version')) this.#version = undefined;
    this.#failures++;
    this.#staleTimer ??= setTimeout(() => this.#setStale(true), staleAfter).unref();
    this.#client.metrics?.watchRestarted(plural, expired ? 'expired' : 'error');
    if (expired) {
      log.info(`the watch of ${plural} expired; listing again`);
      return;
    }

    let text = error.message;
    if (isApiError(error, 404)) text = `the server has no ${plural} in ${apiVersion}. Install Rota's CRDs`;
    if (isApiError(error, 403)) text += '. Grant this user list and watch on them';
    const at = performance.now();
    if (this.#warned?.text === text && at - this.#warned.at < REPEAT_WARNING_AFTER) return;
    this.#warned = { text, at };
    log.warn(`cannot watch ${plural}, and will keep trying: ${text}`);
  }

  #healthy(): void {
    if (this.#failures === 0) return;
    if (this.#warned) this.#options.log.info(`the watch of ${this.#kind.plural} works again`);
    this.#failures = 0;
    this.#warned = undefined;
    this.#setStale(false);
  }

  #setStale(stale: boolean): void {
    clearTimeout(this.#staleTimer);
    this.#staleTimer = undefined;
    if (stale === this.#stale) return;
    this.#stale = stale;
    this.#client.metrics?.watchStale(this.#kind.plural, stale);
    this.#call(undefined, () => this.#options.onStale?.(stale));
  }
}
