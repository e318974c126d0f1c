/** Writes Kubernetes events in the background. */
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CoreV1Event } from '@kubernetes/client-node';
import { defineKind, type Stored } from '../api/core.ts';
import { formatTime } from '../api/time.ts';
import type { Logger } from '../telemetry/log.ts';
import type { KubeClient } from './client.ts';
import { backoff, isApiError, isTransient, WriteRefused } from './errors.ts';

export const Events = defineKind<Stored<CoreV1Event>>('v1', 'Event', 'events', 'Namespaced');

export interface Involved {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export interface RecorderOptions {
  /** Shown as the source of each event. */
  component: string;
  log: Logger;
  onDrop?(): void;
  /** Events beyond this many waiting are dropped. */
  maxQueued?: number;
  /** After so many milliseconds, a pause lets events trickle out. */
  maxPause?: number;
}

/** One event object, and all the repeats that are folded into it. */
interface Series {
  readonly key: string;
  readonly involved: Involved;
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
  readonly id: number;
  readonly first: number;
  last: number;
  count: number;
  /** Whether the server is thought to have the object. */
  stored: boolean;
  failures: number;
}

const MAX_MESSAGE = 1024;
const MAX_QUEUED = 250_000;
const MAX_PAUSE = 10_000;
const IN_FLIGHT = 32;
const TRICKLE = 2;
/** How many written events are remembered, at least, so that a repeat raises their count. */
const REMEMBERED = 4096;
const REPEAT_WARNING_AFTER = 60_000;

export class EventRecorder {
  readonly #client: KubeClient;
  readonly #options: RecorderOptions;
  readonly #host = hostname();
  /** Keeps event names apart from those of other processes. */
  readonly #salt = randomBytes(5).toString('hex');
  /** Queued or in flight. */
  readonly #unwritten = new Map<string, Series>();
  readonly #queue = new Set<Series>();
  /** A set's iterator also yields what is added later, provided that it never runs to the end. */
  readonly #cursor = this.#queue.values();
  #written = new Map<string, Series>();
  #writtenEarlier = new Map<string, Series>();
  #flushes: (() => void)[] = [];
  #ids = 0;
  #inFlight = 0;
  #limit = IN_FLIGHT;
  #pauseTimer: NodeJS.Timeout | undefined;
  #dropped = 0;
  #warnedAt = Number.NEGATIVE_INFINITY;

  constructor(client: KubeClient, options: RecorderOptions) {
    this.#client = client;
    this.#options = options;
  }

  /** Returns at once and never throws. */
  record(involved: Involved, type: 'Normal' | 'Warning', reason: string, text: string): void {
    const message = text.length > MAX_MESSAGE ? `${text.slice(0, MAX_MESSAGE - 1)}…` : text;
    const key = `${involved.uid} ${type} ${reason} ${message}`;
    const now = Date.now();
    let series = this.#unwritten.get(key);
    if (!series) {
      if (this.#unwritten.size >= (this.#options.maxQueued ?? MAX_QUEUED)) {
        this.#drop('too many are waiting to be written');
        return;
      }
      series = this.#written.get(key) ?? this.#writtenEarlier.get(key);
      series ??= {
        key,
        involved,
        type,
        reason,
        message,
        id: this.#ids++,
        first: now,
        last: now,
        count: 0,
        stored: false,
        failures: 0,
      };
      this.#unwritten.set(key, series);
      this.#queue.add(series);
    }
    series.count++;
    series.last = now;
    this.#pump();
  }

  /** Holds events back so that more urgent writes get the API server. Calls do not nest. */
  pause(): void {
    if (this.#pauseTimer) return;
    this.#limit = 0;
    this.#pauseTimer = setTimeout(() => {
      this.#limit = TRICKLE;
      this.#pump();
    }, this.#options.maxPause ?? MAX_PAUSE).unref();
  }

  resume(): void {
    clearTimeout(this.#pauseTimer);
    this.#pauseTimer = undefined;
    this.#limit = IN_FLIGHT;
    this.#pump();
  }

  /** Resolves once nothing is left to write. It overrides a pause. */
  flush(): Promise<void> {
    return new Promise((resolve) => {
      this.#flushes.push(resolve);
      this.#pump();
    });
  }

  #pump(): void {
    const limit = this.#flushes.length > 0 ? IN_FLIGHT : this.#limit;
    while (this.#inFlight < limit && this.#queue.size > 0) {
      const series = this.#cursor.next().value!;
      this.#queue.delete(series);
      void this.#deliver(series);
    }
    if (this.#unwritten.size === 0) for (const resolve of this.#flushes.splice(0)) resolve();
  }

  async #deliver(series: Series): Promise<void> {
    this.#inFlight++;
    // Lets the caller finish its turn, so that repeats within it make one write.
    await undefined;
    const { count } = series;
    let again: boolean;
    try {
      await this.#write(series);
      series.stored = true;
      series.failures = 0;
      again = series.count > count;
    } catch (error) {
      again = await this.#recover(series, error as Error);
    }
    if (again) this.#queue.add(series);
    else this.#retire(series);
    this.#inFlight--;
    this.#pump();
  }

  #write({ involved, id, type, reason, message, count, first, last, stored }: Series): Promise<unknown> {
    const { component } = this.#options;
    const { apiVersion, kind, namespace, name, uid } = involved;
    const metadata = {
      namespace: namespace || 'default',
      name: `${name.slice(0, 220)}.${this.#salt}${id.toString(16)}`,
    };
    const lastTimestamp = formatTime(last);
    if (stored) return this.#client.patch(Events, metadata, { count, lastTimestamp });
    return this.#client.create(Events, {
      metadata,
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason,
      message,
      count,
      firstTimestamp: formatTime(first),
      lastTimestamp,
      source: { component },
      reportingComponent: component,
      reportingInstance: this.#host,
    });
  }

  /** Resolves to whether the write is worth another try. */
  async #recover(series: Series, error: Error): Promise<boolean> {
    if (error instanceof WriteRefused || this.#client.closed) return false;
    // The event has expired, or an earlier create took effect and only its answer was lost.
    if (isApiError(error, series.stored ? 404 : 409)) {
      series.stored = !series.stored;
      return true;
    }
    if (isTransient(error)) {
      await sleep(backoff(++series.failures));
      return true;
    }
    const namespaceIsGone = isApiError(error, 404) || error.message.includes('is being terminated');
    if (!namespaceIsGone) this.#drop(error.message);
    return false;
  }

  #retire(series: Series): void {
    this.#unwritten.delete(series.key);
    if (this.#written.set(series.key, series).size < REMEMBERED) return;
    this.#writtenEarlier = this.#written;
    this.#written = new Map();
  }

  #drop(why: string): void {
    this.#dropped++;
    this.#options.onDrop?.();
    if (performance.now() - this.#warnedAt < REPEAT_WARNING_AFTER) return;
    this.#warnedAt = performance.now();
    this.#options.log.warn({ dropped: this.#dropped }, `dropping events: ${why}`);
  }
}
