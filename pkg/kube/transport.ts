/** Sends one request: credentials, the write guard, time-outs, and the retries that are always safe. */
import type { OutgoingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from './connection.ts';
import { Credentials, type Identity } from './credentials.ts';
import { ApiError, backoff, ConnectionError, isApiError } from './errors.ts';
import type { Target } from './kubeconfig.ts';
import { Pool } from './pool.ts';

export interface RequestOptions {
  /** Milliseconds to wait for the answer once sent; for a streamed answer, for each part of it. */
  timeout?: number;
  /** False returns a 429 at once: for an eviction it is the answer. */
  retryThrottled?: boolean;
  signal?: AbortSignal;
}

export interface Request extends RequestOptions {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  body?: unknown;
  contentType?: string;
  /** Streams a successful answer, on a connection that other requests cannot crowd. */
  onText?(text: string): void;
}

export interface TransportHooks {
  /** Throws to hold a write back. Nothing asynchronous lies between this call and sending. */
  beforeWrite(request: Request): void;
  /** The code is 0 if no answer came. */
  afterRequest(request: Request, code: number): void;
}

const TIMEOUT = 30_000;
/** Over HTTP/1.1 each of these costs a TLS handshake. Watches come on top. */
const SERIAL_CALLS = 32;
const RETRIES = 5;
const MAX_RETRY_AFTER = 10_000;

/** The request is known to have had no effect. The server hangs up so to shed load, and after a 401. */
class NotProcessed extends ConnectionError {}

export class Transport {
  readonly credentials: Credentials;
  readonly #server: URL;
  readonly #prefix: string;
  readonly #hooks: TransportHooks;
  readonly #calls: Pool;
  readonly #streams: Pool;

  constructor(target: Target, hooks: TransportHooks, pingInterval = 10_000) {
    this.credentials = new Credentials(target);
    this.#server = target.server;
    this.#prefix = target.server.pathname.replace(/\/$/, '');
    this.#hooks = hooks;
    this.#calls = new Pool(target, pingInterval, SERIAL_CALLS);
    this.#streams = new Pool(target, pingInterval);
  }

  /** Resolves to the text of a successful answer. */
  async send(request: Request): Promise<string> {
    const pool = request.onText ? this.#streams : this.#calls;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    let renewed = false;
    for (let attempt = 1; ; attempt++) {
      const identity = await this.credentials.get();
      const slot = await pool.acquire(identity.tls).catch((error) => {
        this.#hooks.afterRequest(request, 0);
        throw error;
      });
      let wait = 0;
      try {
        request.signal?.throwIfAborted();
        if (request.method !== 'GET') this.#hooks.beforeWrite(request);
        return await this.#exchange(slot.connection, identity, request, body);
      } catch (error) {
        if (attempt > RETRIES) throw error;
        if (isApiError(error, 401) && !renewed) {
          renewed = true;
          this.credentials.refused(identity);
        } else if (isApiError(error, 429) && request.retryThrottled !== false) {
          wait = Math.min(error.retryAfter ?? backoff(attempt), MAX_RETRY_AFTER);
        } else if (!(error instanceof NotProcessed)) throw error;
      } finally {
        slot.release();
      }
      await sleep(wait, undefined, { signal: request.signal });
    }
  }

  close(): void {
    this.#calls.close();
    this.#streams.close();
  }

  #exchange(connection: Connection, identity: Identity, request: Request, body?: string) {
    const { method, path, signal, onText, timeout = TIMEOUT } = request;
    if (!connection.open) throw new NotProcessed(`${this.#server.origin} hung up`);
    const headers: OutgoingHttpHeaders = {
      accept: 'application/json, */*',
      'user-agent': 'rota',
      ...identity.headers,
    };
    if (body !== undefined) headers['content-type'] = request.contentType ?? 'application/json';

    return new Promise<string>((resolve, reject) => {
      const chunks: Buffer[] = [];
      let code = 0;
      let retryAfter: string | undefined;
      let givenUp: Error | undefined;
      const cancel = connection.send({
        method,
        path: this.#prefix + path,
        headers,
        body,
        signal,
        onAnswer(status, after, answer) {
          code = status;
          retryAfter = after;
          if (!onText || code >= 300) return void answer.on('data', (chunk: Buffer) => chunks.push(chunk));
          answer.setEncoding('utf8').on('data', (text: string) => {
            if (givenUp || answer.destroyed) return;
            timer.refresh();
            try {
              onText(text);
            } catch (error) {
              givenUp = error as Error;
              reject(error);
              cancel();
            }
          });
        },
        onEnd: (failure, repeatable) => {
          clearTimeout(timer);
          this.#hooks.afterRequest(request, code);
          const why = givenUp ?? failure;
          if (why) {
            const Failure = repeatable && !givenUp ? NotProcessed : ConnectionError;
            return reject(
              new Failure(`${method} ${this.#server.origin}${path.split('?')[0]}: ${why.message}`),
            );
          }
          const text = Buffer.concat(chunks).toString();
          if (code < 300) resolve(text);
          else reject(apiError(code, text, retryAfter));
        },
      });
      const timer = setTimeout(() => {
        givenUp = new Error(`silent for ${timeout / 1000}s`);
        cancel();
      }, timeout);
    });
  }
}

function apiError(code: number, text: string, retryAfter: string | undefined): ApiError {
  let status: { reason?: string; message?: string } | undefined;
  try {
    status = JSON.parse(text);
  } catch {
    // Throttling and load balancers answer in plain text.
  }
  const message = status?.message ?? `HTTP ${code} ${text.trim().slice(0, 200)}`.trim();
  const seconds = Number(retryAfter);
  return new ApiError(code, status?.reason ?? '', message, seconds >= 0 ? seconds * 1000 : undefined);
}
