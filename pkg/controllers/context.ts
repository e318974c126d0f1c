/** What the controllers share: a client, caches, events, and work queues that report alike. */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { Commands, Jobs } from '../api/batch.ts';
import { type Kind, type KubeObject, Namespaces, Pods } from '../api/core.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import { isApiError, type KubeClient, type Selection } from '../kube/client.ts';
import { tolerate } from '../kube/errors.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Logger } from '../telemetry/log.ts';
import { Cache } from './cache.ts';
import type { Note } from './objects.ts';
import { type Outcome, WorkQueue } from './work-queue.ts';

export interface Connection {
  client: KubeClient;
  log: Logger;
  registry: Registry;
  events: EventRecorder;
}

export { tolerate };

/** After a restore of etcd, how long the controllers wait for a kind that cannot be listed. */
const RELIST_TIMEOUT = 60_000;
const RELIST_POLL = 500;

export class Context {
  readonly client;
  readonly registry;
  readonly jobs;
  readonly pods;
  readonly groups;
  readonly queues;
  readonly commands;
  readonly namespaces;
  readonly #log;
  readonly #events;
  readonly #caches: Pick<Cache<KubeObject>, 'synced' | 'listing' | 'stop'>[] = [];
  readonly #whole = new Map<Kind, unknown>();
  readonly #workQueues = new Map<string, WorkQueue>();
  readonly #reported = new WeakMap<KubeObject, string>();
  readonly #durations;
  readonly #errors;
  #relistBy = 0;

  constructor({ client, log, registry, events }: Connection) {
    this.client = client;
    this.registry = registry;
    this.#log = log;
    this.#events = events;
    this.jobs = this.watch(Jobs);
    this.pods = this.watch(Pods);
    this.groups = this.watch(PodGroups);
    this.queues = this.watch(Queues);
    this.commands = this.watch(Commands);
    this.namespaces = this.watch(Namespaces);
    const shared = { labelNames: ['controller'], registers: [registry] };
    const workQueues = this.#workQueues;
    new Gauge({
      ...shared,
      name: 'rota_controller_queue_depth',
      help: 'Objects that are being reconciled or wait their turn.',
      collect() {
        for (const [controller, queue] of workQueues) this.set({ controller }, queue.size);
      },
    });
    this.#durations = new Histogram({
      ...shared,
      name: 'rota_controller_sync_duration_seconds',
      help: 'Time taken to reconcile one object, its writes included.',
    });
    this.#errors = new Counter({
      ...shared,
      name: 'rota_controller_sync_errors_total',
      help: 'Reconciliations that failed and will be tried again. Conflicts with other writers do not count.',
    });
  }

  /** Controllers that watch the whole of one kind share its cache. */
  watch<T extends KubeObject>(kind: Kind<T>, selection?: Selection): Cache<T> {
    if (!selection && this.#whole.has(kind)) return this.#whole.get(kind) as Cache<T>;
    const onRestored = () => {
      this.#relistBy = Date.now() + RELIST_TIMEOUT;
    };
    const cache = new Cache(this.client, kind, { log: this.#log, onRestored, ...selection });
    if (!selection) this.#whole.set(kind, cache);
    this.#caches.push(cache);
    return cache;
  }

  /** Resolves once every cache so far holds a whole list. */
  async synced(): Promise<void> {
    await Promise.all(this.#caches.map((cache) => cache.synced));
  }

  /** No key is reconciled before all caches have synced, nor while some show a history that a restore undid. */
  workQueue(controller: string, concurrency: number, sync: (key: string) => Promise<Outcome>): WorkQueue {
    let synced: Promise<void> | undefined;
    this.#errors.inc({ controller }, 0);
    const queue = new WorkQueue({
      concurrency,
      sync: async (key) => {
        synced ??= this.synced();
        await synced;
        if (Date.now() < this.#relistBy && this.#caches.some((cache) => cache.listing))
          return { wakeAt: Date.now() + RELIST_POLL };
        return sync(key).finally(this.#durations.startTimer({ controller }));
      },
      onError: (object, error) => {
        const overtaken = isApiError(error, 404, 409);
        if (!overtaken) this.#errors.inc({ controller });
        this.#log[overtaken ? 'debug' : 'warn']({ controller, object }, `will try again: ${error.message}`);
      },
    });
    this.#workQueues.set(controller, queue);
    return queue;
  }

  record(
    { apiVersion, kind }: Pick<Kind, 'apiVersion' | 'kind'>,
    { metadata }: KubeObject,
    { type, reason, message }: Note,
  ): void {
    const { namespace, name, uid } = metadata;
    this.#events.record({ apiVersion, kind, namespace, name, uid }, type, reason, message);
    this.#log.debug({ kind, namespace, name, reason }, message);
  }

  /** Records a state of affairs that each run finds anew, once for as long as the object stays the same. */
  report(kind: Pick<Kind, 'apiVersion' | 'kind'>, object: KubeObject, note: Note): void {
    if (this.#reported.get(object) !== note.message) this.record(kind, object, note);
    this.#reported.set(object, note.message);
  }

  /** Deletes this very object, never a successor of the same name. */
  async remove(kind: Kind, { metadata }: KubeObject): Promise<void> {
    const options = { uid: metadata.uid, propagationPolicy: 'Background' } as const;
    await this.client.delete(kind, metadata, options).catch(tolerate(404, 409));
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#workQueues.values()].map((queue) => queue.stop()));
    for (const cache of this.#caches) cache.stop();
  }
}
