/** Keeps the overview's ConfigMap current. One write serves every waiting job, and none is made unless it differs. */
import { ConfigMaps } from '../api/core.ts';
import { OVERVIEW } from '../api/overview.ts';
import { isApiError, type KubeClient, WriteRefused } from '../kube/client.ts';
import { overviewOf } from './overview.ts';
import type { Scheduler } from './scheduler.ts';

/** Changes within this time share a write. */
const GATHER = 1000;
/** The pause after a write is this many times its computation, and a millisecond for so many of its bytes. */
const REST_FACTOR = 50;
const BYTES_PER_MS = 10;
/** It gives way to decisions, but not for ever. */
const MAX_DEFERRALS = 30;
const RETRY_AFTER = 30_000;
const MAX_BYTES = 1_000_000;

export class Publisher {
  /** Undefined until it has been read, and null if there is no ConfigMap. */
  #stored: string | null | undefined;
  #timer: NodeJS.Timeout | undefined;
  #dirty = false;
  #stopped = false;
  #deferrals = 0;
  #problem: string | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly client: Pick<KubeClient, 'get' | 'create' | 'patch'>,
    private readonly namespace: string,
  ) {}

  /** The cluster may have changed. */
  poke(delay = GATHER): void {
    this.#dirty = true;
    if (!this.#stopped && !this.#timer) this.#timer = setTimeout(() => void this.#turn(), delay).unref();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #turn(): Promise<void> {
    const { dueAt, outbox, host } = this.scheduler;
    const busy = dueAt <= host.now() || outbox.backlog('decisions') > 0;
    const rest = busy && this.#deferrals++ < MAX_DEFERRALS ? 0 : await this.#publish();
    this.#timer = undefined;
    if (this.#dirty) this.poke(Math.max(GATHER, rest));
  }

  /** Resolves to how long to rest. */
  async #publish(): Promise<number> {
    const { engine, host } = this.scheduler;
    this.#dirty = false;
    this.#deferrals = 0;
    try {
      const started = performance.now();
      const text = JSON.stringify(overviewOf(engine, host.now()));
      const took = performance.now() - started;
      await this.#write(text.length > MAX_BYTES ? '' : text);
      if (text.length > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES} bytes`);
      this.#problem = undefined;
      return Math.max(took * REST_FACTOR, text.length / BYTES_PER_MS);
    } catch (error) {
      this.#stored = undefined;
      this.#dirty = true;
      const problem = isApiError(error, 403) ? 'its role does not allow that' : (error as Error).message;
      if (problem !== this.#problem && !(error instanceof WriteRefused))
        host.log.warn(
          `ConfigMap ${this.namespace}/${OVERVIEW.name} is not kept up, so users see no place in line: ${problem}`,
        );
      this.#problem = problem;
      return RETRY_AFTER;
    }
  }

  async #write(text: string): Promise<void> {
    const { client } = this;
    const ref = { namespace: this.namespace, name: OVERVIEW.name };
    if (this.#stored === undefined) {
      const map = await client.get(ConfigMaps, ref);
      this.#stored = map ? (map.data?.[OVERVIEW.key] ?? '') : null;
    }
    if (text === this.#stored) return;
    const data = { [OVERVIEW.key]: text };
    if (this.#stored === null) await client.create(ConfigMaps, { metadata: ref, data });
    else await client.patch(ConfigMaps, ref, { data });
    this.#stored = text;
  }
}
