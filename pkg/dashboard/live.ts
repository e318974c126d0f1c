/** A copy of all that the user may read, kept current by watches, with the scheduler's model of it. It writes nothing. */
import { pino } from 'pino';
import { type Job, Jobs } from '../api/batch.ts';
import {
  type ConfigMap,
  ConfigMaps,
  type Kind,
  type KubeObject,
  type Node,
  Nodes,
  type Pod,
  Pods,
} from '../api/core.ts';
import { GROUP_NAME } from '../api/names.ts';
import { OVERVIEW, type Overview } from '../api/overview.ts';
import { type PodGroup, PodGroups, Queues } from '../api/scheduling.ts';
import { INSTALLED } from '../cli/installed.ts';
import { findConfig, type Setup, type Snapshot, type SnapshotOptions } from '../cli/snapshot.ts';
import { parseOverview } from '../cli/standing.ts';
import { isApiError, type KubeClient, type Ref, type Selection, selectionPath } from '../kube/client.ts';
import { type Listener, Store } from '../kube/store.ts';
import type { Cluster } from '../model/cluster.ts';
import { readRecord } from '../model/record.ts';
import { Scheduler, WATCHED_KINDS } from '../scheduler/scheduler.ts';
import { USAGE_LABEL } from '../usage/record.ts';
import type { Status } from './protocol.ts';

/** A watch that has failed for this long counts as a lost connection. */
const STALE_AFTER = 1000;
/** A connection that has gone silent shows only when a stream fails to end, so one watch has short streams. */
const HEARTBEAT_SECONDS = 4;
/** While no page is open, the changes that the model has yet to take in pile up for no longer than this. */
const CATCH_UP_EVERY = 30_000;
const ESSENTIAL: readonly Kind[] = [Nodes, Queues, PodGroups, Pods];

/** What the views read. */
export interface Source {
  /** Set if the user's rights end at this namespace. */
  readonly namespace: string | undefined;
  /** Rises with each change. */
  readonly version: number;
  readonly jobs: Objects<Job>;
  readonly groups: Objects<PodGroup>;
  readonly pods: Objects<Pod>;
  readonly nodes: Objects<Node>;
  /** Undefined if the user may not list them. */
  readonly usage: Objects<ConfigMap> | undefined;
  readonly overview: Overview | undefined;
  podsOf(namespace: string, group: string): Pod[];
  /** Undefined without the rights to the whole cluster, as is the snapshot. Only that has its totals up to date. */
  readonly cluster: Cluster | undefined;
  snapshot(): Snapshot | undefined;
}

export interface Objects<T> {
  get(ref: Ref): T | undefined;
  values(): Iterable<T>;
}

type Watched<T extends KubeObject = KubeObject> = Pick<
  Store<T>,
  'synced' | 'stale' | 'stop' | 'values' | 'onChange'
>;

const NOTHING: Objects<never> = { get: () => undefined, values: () => [] };

export class Live implements Source {
  namespace: string | undefined;
  version = 0;
  jobs: Objects<Job> = NOTHING;
  groups: Objects<PodGroup> = NOTHING;
  pods: Objects<Pod> = NOTHING;
  nodes: Objects<Node> = NOTHING;
  usage: Objects<ConfigMap> | undefined;
  overview: Overview | undefined;
  podsOf = (_namespace: string, _group: string): Pod[] => [];
  synced = false;
  readonly listeners = new Set<() => void>();
  readonly #stores: Watched[] = [];
  readonly #notes: string[] = [];
  #configNotes: string[] = [];
  #model: (Setup & { scheduler: Scheduler }) | undefined;
  #followed = -1;
  readonly #timer = setInterval(() => this.synced && this.snapshot(), CATCH_UP_EVERY);
  #warning = '';
  readonly #log = pino({ level: 'warn' }, { write: (line) => (this.#warning = JSON.parse(line).msg) });

  constructor(
    private readonly client: KubeClient,
    private readonly options: SnapshotOptions,
  ) {}

  /** Finds out what the user may read, and starts to watch it. Throws if that is nothing. */
  async start(ownNamespace: string): Promise<void> {
    const { rotaNamespace, schedulerConf } = this.options;
    const readable = await Promise.all(WATCHED_KINDS.map((kind) => this.#mayList(kind)));
    const hidden = WATCHED_KINDS.filter((_, index) => !readable[index]);
    const namespace = hidden.some((kind) => ESSENTIAL.includes(kind)) ? ownNamespace : undefined;
    const named = (name: string) => ({ namespace: rotaNamespace, fieldSelector: `metadata.name=${name}` });
    const [groups, pods, jobs, overview, usage, config] = await Promise.all([
      this.#watch(PodGroups, { namespace }, HEARTBEAT_SECONDS),
      this.#watch(Pods, { namespace }),
      this.#watch(Jobs, { namespace }),
      this.#watch(ConfigMaps, named(OVERVIEW.name)),
      this.#watch(ConfigMaps, { namespace: rotaNamespace, labelSelector: USAGE_LABEL }),
      namespace || schedulerConf ? undefined : this.#watch(ConfigMaps, named(INSTALLED.name)),
    ]);
    if (!groups)
      throw new Error(`you may not list PodGroups in the namespace ${namespace}; -n names another`);
    Object.assign(this, { namespace, groups, usage, pods: pods ?? NOTHING, jobs: jobs ?? NOTHING });
    const byGroup = pods?.index(
      ({ metadata }) => `${metadata.namespace}/${metadata.annotations?.[GROUP_NAME]}`,
    );
    this.podsOf = (namespace, group) => byGroup?.(`${namespace}/${group}`) ?? [];
    if (overview)
      this.#each(overview, (_, map) => (this.overview = parseOverview(map?.data?.[OVERVIEW.key])));

    const unread = [...(namespace ? [] : hidden), ...(pods ? [] : [Pods]), ...(jobs ? [] : [Jobs])];
    if (unread.length > 0)
      this.#notes.push(
        `You may not list ${unread.map(({ plural }) => plural).join(', ')}, so they are left out.`,
      );
    if (!overview)
      this.#notes.push(`You may not read the ConfigMap ${OVERVIEW.name}, so jobs have no place in line.`);
    if (!namespace) {
      const nodes = this.#open(Nodes, {});
      this.nodes = nodes;
      const own = new Map<Kind, Watched | undefined>([
        [PodGroups, groups],
        [Pods, pods],
        [Nodes, nodes],
      ]);
      await this.#buildModel(
        WATCHED_KINDS.filter((kind) => !hidden.includes(kind)),
        own,
      );
      config?.onChange(() => void this.#reconfigure());
    }
    void Promise.all(this.#stores.map(({ synced }) => synced)).then(() => {
      this.synced = true;
      this.#changed();
    });
  }

  get status(): Omit<Status, 'queues'> {
    const lost = this.#stores.some(({ stale }) => stale) ? this.#warning || 'it does not answer' : undefined;
    const notes = [...this.#notes, ...this.#configNotes];
    return { server: this.client.server, namespace: this.namespace, lost, notes };
  }

  get cluster(): Cluster | undefined {
    return this.#model?.scheduler.cluster;
  }

  snapshot(): Snapshot | undefined {
    if (this.#followed !== this.version) this.#model?.scheduler.follow();
    this.#followed = this.version;
    return this.#model && { ...this.#model, live: true };
  }

  stop(): void {
    clearInterval(this.#timer);
    for (const store of this.#stores) store.stop();
  }

  async #mayList(kind: Kind, selection: Selection = {}): Promise<boolean> {
    try {
      await this.client.request({ method: 'GET', path: selectionPath(kind, selection, { limit: 1 }) });
    } catch (error) {
      if (isApiError(error, 403)) return false;
      if (!isApiError(error, 404)) throw error;
      if (!kind.optional)
        throw new Error(`the server has no ${kind.plural} in ${kind.apiVersion}. Install Rota's CRDs`);
    }
    return true;
  }

  async #watch<T extends KubeObject>(kind: Kind<T>, selection: Selection, streamSeconds?: number) {
    return (await this.#mayList(kind, selection)) ? this.#open(kind, selection, streamSeconds) : undefined;
  }

  #open<T extends KubeObject>(kind: Kind<T>, selection: Selection, streamSeconds?: number): Store<T> {
    const onStale = this.#changed;
    const options = { ...selection, log: this.#log, staleAfter: STALE_AFTER, streamSeconds, onStale };
    const store = new Store(this.client, kind, options);
    store.onChange(this.#changed);
    this.#stores.push(store);
    return store;
  }

  /** Tells of the objects that are there, and then of each change. */
  #each<T extends KubeObject>(store: Watched<T>, listener: Listener<T>): void {
    for (const object of store.values()) listener(undefined, object);
    store.onChange(listener);
  }

  readonly #changed = (): void => {
    this.version++;
    for (const listener of this.listeners) listener();
  };

  async #readConfig(): Promise<Setup> {
    const notes: string[] = [];
    const setup = await findConfig(this.client, this.options, (cause) =>
      notes.push(`Shares may be off: ${cause}.`),
    );
    if (setup.unevaluated) notes.push(`Only the scheduler has the plugins ${setup.unevaluated.join(', ')}.`);
    this.#configNotes = notes;
    return setup;
  }

  async #reconfigure(): Promise<void> {
    const { scheduler } = this.#model!;
    this.#model = { ...(await this.#readConfig()), scheduler };
    scheduler.configure(this.#model.config);
    this.#changed();
  }

  async #buildModel(kinds: readonly Kind[], own: ReadonlyMap<Kind, Watched | undefined>): Promise<void> {
    const setup = await this.#readConfig();
    const host = { now: Date.now, log: pino({ level: 'silent' }), event() {} };
    const scheduler = new Scheduler(setup.config, host, {
      schedulerNames: this.options.schedulerName,
      dryRun: true,
    });
    this.#model = { ...setup, scheduler };
    for (const kind of kinds)
      this.#each(own.get(kind) ?? this.#open(kind, {}), (old, current) =>
        mirror(scheduler, kind, old, current),
      );
  }
}

/** The scheduler reads a job's record once, since it then writes it. Here the PodGroup stays the truth. */
export function mirror(
  scheduler: Scheduler,
  kind: Kind,
  old: KubeObject | undefined,
  current?: KubeObject,
): void {
  if (current) scheduler.upsert(kind, current);
  else scheduler.remove(kind, old!.metadata);
  if (kind !== PodGroups || !current || !old) return;
  const { cluster } = scheduler;
  const record = readRecord(current as PodGroup, () => {});
  cluster.update(cluster.job(current.metadata.namespace!, current.metadata.name), { record });
}
