/** Reads and writes Kubernetes objects as plain JSON. */
import { setImmediate } from 'node:timers/promises';
import type { Kind, KubeObject, Meta } from '../api/core.ts';
import { ApiError, ConnectionError, isApiError, WriteRefused } from './errors.ts';
import { type ConnectionOptions, findTarget, type Target } from './kubeconfig.ts';
import { type Request, type RequestOptions, Transport } from './transport.ts';

export { ApiError, ConnectionError, isApiError, isTransient, WriteRefused } from './errors.ts';

/** Names an object. Without a namespace, a namespaced kind uses the context's. */
export interface Ref {
  namespace?: string;
  name: string;
}

/** An object that the API server has yet to store. */
export type Draft<T extends KubeObject> = Partial<Omit<T, 'metadata'>> & { metadata: Partial<Meta> };

/** Without a namespace, all namespaces. */
export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface ClientMetrics {
  /** The code is 0 if no answer came. */
  request(verb: string, code: number): void;
  watchRestarted(resource: string, reason: 'expired' | 'error'): void;
  watchStale(resource: string, stale: boolean): void;
}

export interface ClientOptions extends ConnectionOptions {
  /** Refuses each write. */
  readOnly?: boolean;
  metrics?: ClientMetrics;
  /** A connection that leaves a ping unanswered for this many milliseconds is dropped. */
  pingInterval?: number;
}

interface WriteOptions extends RequestOptions {
  subresource?: string;
  dryRun?: boolean;
  /** Makes an unknown field an error, where the server would drop it. */
  strict?: boolean;
}

interface DeleteOptions extends RequestOptions {
  uid?: string;
  gracePeriodSeconds?: number;
  propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};
/** Small enough to parse without stalling the event loop. */
const PAGE_SIZE = 500;
/** Longer than the API server's own limit of a minute. */
const PAGE_TIMEOUT = 120_000;

export class KubeClient {
  /** The namespace of the kubeconfig's context, or of this pod. */
  readonly namespace: string;
  readonly server: string;
  readonly metrics: ClientMetrics | undefined;
  /** Asked right before each write is sent, retried and queued ones too. False throws `WriteRefused`. */
  fence: () => boolean = () => true;
  readonly #transport: Transport;
  #closed = false;

  /** Finds the cluster and loads the credentials. Connections open on first use. */
  static async connect(options: ClientOptions = {}): Promise<KubeClient> {
    const client = new KubeClient(findTarget(options), options);
    await client.#transport.credentials.get();
    return client;
  }

  private constructor(target: Target, { readOnly, metrics, pingInterval }: ClientOptions) {
    this.namespace = target.namespace;
    this.server = target.server.origin;
    this.metrics = metrics;
    const beforeWrite = ({ method, path }: Request) => {
      if (readOnly) throw new WriteRefused(`${method} ${path} was not sent: this is a dry run`);
      if (!this.fence()) throw new WriteRefused(`${method} ${path} was not sent: this process does not lead`);
    };
    const afterRequest = ({ method, onText }: Request, code: number) =>
      metrics?.request(onText ? 'WATCH' : method, code);
    this.#transport = new Transport(target, { beforeWrite, afterRequest }, pingInterval);
  }

  /** Undefined if there is no such object. */
  async get<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: RequestOptions): Promise<T | undefined> {
    try {
      return await this.#json({ ...options, method: 'GET', path: this.#path(kind, ref) });
    } catch (error) {
      if (isApiError(error, 404)) return undefined;
      throw error;
    }
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: Selection & RequestOptions = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(kind, options)) items.push(...page.items);
    return items;
  }

  /** One consistent list, a page at a time. */
  async *pages<T extends KubeObject>(kind: Kind<T>, options: Selection & RequestOptions = {}) {
    const { signal, retryThrottled, timeout = PAGE_TIMEOUT } = options;
    const read = (after?: string): Promise<Page<T>> => {
      const path = selectionPath(kind, options, { limit: PAGE_SIZE, continue: after });
      return this.#json({ method: 'GET', path, signal, retryThrottled, timeout });
    };
    for (let coming: Promise<Page<T>> | undefined = read(); coming; ) {
      const page: Page<T> = await coming;
      // The server works on the next page while the caller takes this one in. The caller may never ask for it.
      coming = page.metadata.continue ? read(page.metadata.continue) : undefined;
      coming?.catch(() => {});
      // Lets that request leave.
      if (coming) await setImmediate();
      // Items of built-in lists come without these, unlike the same objects from a watch.
      for (const item of page.items) {
        item.apiVersion = kind.apiVersion;
        item.kind = kind.kind;
      }
      yield page;
    }
  }

  async create<T extends KubeObject>(
    kind: Kind<T>,
    object: Draft<T>,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = collectionPath(kind, object.metadata.namespace || this.namespace) + writeSuffix(options);
    return this.#json({ ...options, method: 'POST', path, body: typed(kind, object) });
  }

  async replace<T extends KubeObject>(kind: Kind<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const path = this.#path(kind, object.metadata) + writeSuffix(options);
    return this.#json({ ...options, method: 'PUT', path, body: typed(kind, object) });
  }

  /** A merge patch unless `type` says otherwise. */
  async patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: Ref,
    body: object,
    options: WriteOptions & { type?: keyof typeof PATCH_TYPES } = {},
  ): Promise<T> {
    const path = this.#path(kind, ref) + writeSuffix(options);
    const contentType = PATCH_TYPES[options.type ?? 'merge'];
    return this.#json({ ...options, method: 'PATCH', path, body, contentType });
  }

  /** Fails with 404 if the object is gone, and with 409 if `uid` is not its UID. */
  async delete(kind: Kind, ref: Ref, options: DeleteOptions = {}): Promise<void> {
    const { uid, gracePeriodSeconds, propagationPolicy, ...rest } = options;
    const body = { preconditions: uid ? { uid } : undefined, gracePeriodSeconds, propagationPolicy };
    await this.request({ ...rest, method: 'DELETE', path: this.#path(kind, ref), body });
  }

  /** Posts to a subresource, such as a pod's `binding` or `eviction`. */
  async post<Answer = unknown>(
    kind: Kind,
    ref: Ref,
    subresource: string,
    body: object,
    options: Omit<WriteOptions, 'subresource'> = {},
  ): Promise<Answer> {
    const path = `${this.#path(kind, ref)}/${subresource}${writeSuffix(options)}`;
    return this.#json({ ...options, method: 'POST', path, body });
  }

  /** Any other request. Resolves to the text of the answer. */
  request(request: Request): Promise<string> {
    return this.#transport.send(request);
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Fails the requests in flight and all later ones, and ends its watches. */
  close(): void {
    this.#closed = true;
    this.#transport.close();
  }

  async #json<T>(request: Request): Promise<T> {
    const text = await this.request(request);
    try {
      return JSON.parse(text);
    } catch {
      throw new ConnectionError(`${request.method} ${request.path}: the answer is cut short or not JSON`);
    }
  }

  #path(kind: Kind, ref: Ref): string {
    return `${collectionPath(kind, ref.namespace || this.namespace)}/${segment(ref.name)}`;
  }
}

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function keyOf({ namespace, name }: Ref): string {
  return namespace ? `${namespace}/${name}` : name;
}

type Query = Record<string, string | number | boolean | undefined>;

export function selectionPath(kind: Kind, selection: Selection, more: Query): string {
  const { namespace, labelSelector, fieldSelector } = selection;
  return collectionPath(kind, namespace) + query({ labelSelector, fieldSelector, ...more });
}

function collectionPath({ apiVersion, namespaced, plural }: Kind, namespace: string | undefined): string {
  const scope = namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}`;
}

/** Even when encoded, such names would address another object, or the whole collection. */
function segment(name: string): string {
  if (!name || name === '.' || name === '..' || name.includes('/')) {
    throw new ApiError(400, 'BadRequest', `"${name}" is not a valid name`);
  }
  return encodeURIComponent(name);
}

function writeSuffix({ subresource, dryRun, strict }: WriteOptions): string {
  const suffix = subresource ? `/${subresource}` : '';
  if (!dryRun && !strict) return suffix;
  return suffix + query({ dryRun: dryRun && 'All', fieldValidation: strict && 'Strict' });
}

function query(parameters: Query): string {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `?${given.map(([key, value]) => `${key}=${encodeURIComponent(value!)}`).join('&')}`;
}

function typed({ apiVersion, kind }: Kind, object: object): object {
  return { apiVersion, kind, ...object };
}
