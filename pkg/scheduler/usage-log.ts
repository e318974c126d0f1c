/** Keeps past use in the record: within a minute of a change, and each hour while pods run. */
import { type ConfigMap, ConfigMaps } from '../api/core.ts';
import { DAY, HOUR } from '../api/time.ts';
import { isApiError } from '../kube/errors.ts';
import { clip, type Span, type SpanStore } from '../model/past-use.ts';
import {
  compact,
  isOfLaterVersion,
  isSameDay,
  pack,
  RETENTION_DAYS,
  toConfigMap,
  USAGE_LABEL,
  UsageRecord,
} from '../usage/record.ts';
import type { Context } from './context.ts';
import { type Flow, type Request, retryPause } from './outbox.ts';

const MINUTE = 60_000;
const MAX_RETRY_PAUSE = 15 * MINUTE;
/** Beyond this many, the spans that wait to be written are compacted. */
const MAX_UNSAVED = 50_000;

export class UsageLog implements SpanStore {
  readonly #context: Context;
  readonly #namespace: string;
  #record = new UsageRecord([], () => {});
  /** The stored objects by name. Undefined until they are read, and again after a write that failed. */
  #stored: Map<string, ConfigMap> | undefined;
  /**
   * Use that the record may hold already: that of pods from before this process, and that of a write whose
   * answer was lost. It is kept apart until the record has been read.
   */
  #doubtful: Span[] = [];
  #unsaved: Span[] = [];
  #notBefore: number;
  #writtenAt = -Infinity;
  #dueAt = Infinity;
  #writing = false;
  #failures = 0;
  readonly #told = new Set<string>();

  constructor(context: Context, namespace: string) {
    this.#context = context;
    this.#namespace = namespace;
    this.#notBefore = context.host.now() + MINUTE;
  }

  /** The request whose answer `load` takes. */
  get listing() {
    const ref = { namespace: this.#namespace, name: '' };
    return { verb: 'list', kind: ConfigMaps, ref, labelSelector: USAGE_LABEL } as const satisfies Request;
  }

  load(maps: readonly ConfigMap[]): void {
    const before = this.#record.through;
    this.#record = new UsageRecord(maps, (problem) => this.#tell(problem));
    this.#stored = new Map(maps.map((map) => [map.metadata.name, map]));
    if (this.#record.through !== before) this.#context.cluster.past.forgetDecayed();
    this.#writtenAt = Math.min(this.#record.through, this.#context.host.now());
  }

  add(span: Span): void {
    this.#context.host.used?.(span);
    if (this.#unsaved.push(span) > MAX_UNSAVED) this.#unsaved = compact(this.#unsaved);
  }

  /** `earlier` is the use up to `now` that pods tell of. */
  begin(earlier: Span[], now: number, writes: boolean): void {
    this.#doubtful = earlier;
    if (writes) this.plan(earlier.some(({ to }) => to > this.#record.through && to < now));
  }

  *since(time: number): Generator<Span> {
    const start = Math.max(time, this.#context.host.now() - RETENTION_DAYS * DAY);
    yield* this.#record.since(start);
    yield* clip([...this.#doubtful, ...this.#unsaved], Math.max(start, this.#record.through));
  }

  /** Plans the next write. `changed` says that some pod has begun or ended. */
  plan(changed: boolean): void {
    const { cluster, host, outbox } = this.#context;
    const now = host.now();
    if (!changed && cluster.past.isIdle) return;
    const at = Math.max(this.#notBefore, changed ? now : this.#writtenAt + HOUR);
    if (at >= this.#dueAt) return;
    this.#dueAt = at;
    outbox.start('groups', this.#saveIfDue(at), at - now);
  }

  /** The last write of the process. It waits for one that is in flight. */
  *finish(): Flow {
    while (this.#writing) yield 20;
    yield* this.#save();
  }

  *#saveIfDue(at: number): Flow {
    while (this.#writing) yield 1000;
    if (at !== this.#dueAt) return;
    this.#dueAt = Infinity;
    this.#notBefore = this.#context.host.now() + MINUTE;
    yield* this.#save();
    this.plan(this.#failures > 0);
  }

  *#save(): Flow {
    this.#writing = true;
    try {
      if (!this.#stored) this.load((yield this.listing) as ConfigMap[]);
      yield* this.#write(this.#stored!);
      if (this.#failures > 0) this.#context.host.log.info('usage is recorded again');
      this.#failures = 0;
    } catch (error) {
      this.#stored = undefined;
      this.#notBefore = this.#context.host.now() + retryPause(++this.#failures, MINUTE, MAX_RETRY_PAUSE);
      const hint = isApiError(error, 403) ? ". Apply the roles of this version's chart" : '';
      const place = `cannot record usage in the namespace ${this.#namespace}`;
      if (this.#failures === 1)
        this.#context.host.log.warn(`${place}; scheduling goes on: ${(error as Error).message}${hint}`);
    } finally {
      this.#writing = false;
    }
  }

  *#write(stored: Map<string, ConfigMap>): Flow {
    const { cluster, host } = this.#context;
    const record = this.#record;
    const now = host.now();
    this.#writtenAt = now;
    if (now <= record.through) return;
    cluster.past.close(now);
    const fresh = compact(this.since(record.through));
    this.#doubtful = fresh;
    this.#unsaved = [];
    if (fresh.length === 0) return;
    const today = record.latest && isSameDay(record.through, now) ? record.latest : undefined;
    const segment = today
      ? pack([...record.spansOf(today), ...fresh], today.from, now)
      : pack(fresh, Math.max(record.through, now - RETENTION_DAYS * DAY), now);
    const ref = { namespace: this.#namespace, name: segment.name };
    const old = stored.get(segment.name);
    if ([...stored.values()].some(isOfLaterVersion))
      throw new Error('a later version of Rota has written the record');
    const content = toConfigMap(segment);
    // With the version, this cannot replace a write that this process has not read.
    const metadata = { ...content.metadata, ...ref, resourceVersion: old?.metadata.resourceVersion };
    const body = { ...content, metadata };
    const answer = yield { verb: old ? 'patch' : 'create', kind: ConfigMaps, ref, body };
    stored.set(segment.name, answer as ConfigMap);
    record.put(segment);
    this.#doubtful = [];
  }

  #tell(problem: string): void {
    if (!this.#told.has(problem)) this.#context.host.log.warn(problem);
    this.#told.add(problem);
  }
}
