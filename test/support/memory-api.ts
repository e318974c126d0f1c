/**
 * An API server in memory, with as much of the real one as the controllers rely on: versions, preconditions,
 * finalizers, graceful deletion and garbage collection. The end-to-end tests check the same on the real one.
 */
import { formatTime } from '../../pkg/api/time.ts';
import { ApiError, ConnectionError, keyOf } from '../../pkg/kube/client.ts';

const copy = (object) => object && JSON.parse(JSON.stringify(object));
const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const conflict = (message) => new ApiError(409, 'Conflict', message);

function merge(target, patch) {
  if (!isMap(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    const list = key.match(/^\$deleteFromPrimitiveList\/(.*)/)?.[1];
    if (list) result[list] = result[list]?.filter((item) => !value.includes(item));
    else if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merge(result[key], value);
  }
  return result;
}

export class MemoryApi {
  /** Throws to refuse a creation. */
  admit = (_kind, _object) => {};
  /** Every object that was ever created, as it was then. */
  created = [];
  #tables = new Map();
  #version = 0;

  #table({ apiVersion, kind }) {
    const key = `${apiVersion} ${kind}`;
    if (!this.#tables.has(key)) this.#tables.set(key, { objects: new Map(), watchers: new Set() });
    return this.#tables.get(key);
  }

  get(kind, ref) {
    return this.#table(kind).objects.get(keyOf(ref));
  }

  list(kind) {
    return [...this.#table(kind).objects.values()];
  }

  create(kind, draft, { dryRun } = {}) {
    const { generateName, name = generateName + this.#version } = draft.metadata;
    const metadata = {
      ...draft.metadata,
      name,
      uid: `uid${this.#version}`,
      generation: 1,
      creationTimestamp: formatTime(Date.now() - (Date.now() % 1000)),
    };
    this.admit(kind, draft);
    if (this.get(kind, metadata)) throw conflict(`${name} already exists`);
    const object = { ...draft, apiVersion: kind.apiVersion, kind: kind.kind, metadata };
    if (dryRun) return object;
    this.created.push(this.#store(object));
    return this.created.at(-1);
  }

  replace(kind, { metadata, status }) {
    return this.#store({ ...this.#existing(kind, metadata, metadata), status });
  }

  patch(kind, ref, patch) {
    const old = this.#existing(kind, ref, patch.metadata);
    const object = merge(old, patch);
    if (patch.spec) object.metadata = { ...object.metadata, generation: old.metadata.generation + 1 };
    return this.#store(object);
  }

  /** As on 1.34, a second deletion without grace moves the timestamp to the present. */
  delete(kind, ref, { uid, gracePeriodSeconds = 30 } = {}) {
    const old = this.#existing(kind, ref, { uid });
    const runs = old.spec?.nodeName && !['Succeeded', 'Failed'].includes(old.status?.phase);
    const grace = runs ? gracePeriodSeconds : 0;
    if (old.metadata.deletionGracePeriodSeconds <= grace) return;
    const deletionTimestamp = formatTime(Date.now() + grace * 1000);
    const generation = old.metadata.generation + (old.metadata.deletionTimestamp ? 0 : 1);
    this.#store({
      ...old,
      metadata: { ...old.metadata, generation, deletionTimestamp, deletionGracePeriodSeconds: grace },
    });
  }

  collectGarbage() {
    const all = [...this.#tables.values()].flatMap(({ objects }) => [...objects.values()]);
    const uids = new Set(all.map(({ metadata }) => metadata.uid));
    for (const object of all) {
      const owner = object.metadata.ownerReferences?.[0];
      if (owner && !uids.has(owner.uid) && !object.metadata.deletionTimestamp)
        this.delete(object, object.metadata);
    }
  }

  #existing(kind, ref, { uid, resourceVersion } = {}) {
    const object = this.get(kind, ref);
    if (!object) throw new ApiError(404, 'NotFound', `${ref.name} not found`);
    if (uid && uid !== object.metadata.uid) throw conflict('the UID differs');
    if (resourceVersion && resourceVersion !== object.metadata.resourceVersion)
      throw conflict('it has changed');
    return object;
  }

  #store(changed) {
    const object = copy(changed);
    const { metadata } = object;
    const { objects, watchers } = this.#table(object);
    metadata.resourceVersion = `${++this.#version}`;
    const gone = metadata.deletionGracePeriodSeconds === 0 && !metadata.finalizers?.length;
    if (gone) objects.delete(keyOf(metadata));
    else objects.set(keyOf(metadata), object);
    for (const watcher of watchers) watcher(gone ? 'remove' : 'upsert', gone ? metadata : copy(object));
    return object;
  }

  /**
   * A client for one life of a process. `beforeWrite` and `afterWrite` may kill it, and `lag` gives the
   * milliseconds by which a watch event trails.
   */
  connect({ beforeWrite, afterWrite, lag }) {
    const client = { dead: false };
    const alive = () => {
      if (client.dead) throw new ConnectionError('the process is dead');
    };
    for (const verb of ['get', 'list', 'create', 'replace', 'patch', 'delete']) {
      const writes = verb !== 'get' && verb !== 'list';
      client[verb] = async (kind, subject, ...rest) => {
        alive();
        if (writes && !rest[0]?.dryRun) beforeWrite(`${verb} ${kind.kind}`);
        alive();
        const answer = copy(this[verb](kind, subject, ...rest));
        if (writes) afterWrite();
        alive();
        return answer;
      };
    }
    client.watch = (kind, handlers) => {
      const { watchers } = this.#table(kind);
      let due = 0;
      const watcher = (event, object) => {
        due = Math.max(due, Date.now() + lag());
        setTimeout(() => watchers.has(watcher) && handlers[event](object), due - Date.now());
      };
      const synced = Promise.resolve().then(() => {
        watchers.add(watcher);
        for (const object of this.list(kind)) handlers.upsert(copy(object));
      });
      return { synced, stop: () => watchers.delete(watcher) };
    };
    return client;
  }
}
