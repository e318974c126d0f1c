/** Sends one request: credentials, the write guard, time-outs, and the retries that are always safe. */
import { type ClientHttp2Session, constants, type OutgoingHttpHeaders } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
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
const RETRIES = 5;
const MAX_RETRY_AFTER = 10_000;

/** The server is known not to have started on the request. It hangs up so to shed load, and after a 401. */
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
    this.#calls = new Pool(target.server.origin, pingInterval);
    this.#streams = new Pool(target.server.origin, pingInterval);
  }

  /** Resolves to the text of a successful answer. */
  async send(request: Request): Promise<string> {
    const pool = request.onText ? this.#streams : this.#calls;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    let renewed = false;
    for (let attempt = 1; ; attempt++) {
      const identity = await this.credentials.get();
      const connection = await pool.acquire(identity.tls).catch((error) => {
        this.#hooks.afterRequest(request, 0);
        throw error;
      });
      let wait = 0;
      try {
        request.signal?.throwIfAborted();
        if (request.method !== 'GET') this.#hooks.beforeWrite(request);
        return await this.#exchange(connection.session, identity, request, body);
      } catch (error) {
        if (attempt > RETRIES) throw error;
        if (isApiError(error, 401) && !renewed) {
          renewed = true;
          this.credentials.refused(identity);
        } else if (isApiError(error, 429) && request.retryThrottled !== false) {
          wait = Math.min(error.retryAfter ?? backoff(attempt), MAX_RETRY_AFTER);
        } else if (!(error instanceof NotProcessed)) throw error;
      } finally {
        pool.release(connection);
      }
      await sleep(wait, undefined, { signal: request.signal });
    }
  }

  close(): void {
    this.#calls.close();
    this.#streams.close();
  }

  #exchange(session: ClientHttp2Session, identity: Identity, request: Request, body?: string) {
    const { method, path, signal, onText, timeout = TIMEOUT } = request;
    if (session.closed || session.destroyed) throw new NotProcessed(`${this.#server.origin} hung up`);
    const headers: OutgoingHttpHeaders = {
      ':method': method,
      ':path': this.#prefix + path,
      accept: 'application/json, */*',
      'user-agent': 'rota',
      ...identity.headers,
    };
    if (body !== undefined) headers['content-type'] = request.contentType ?? 'application/json';
    const stream = session.request(headers, { endStream: body === undefined, signal });
    if (body !== undefined) stream.end(body);

    return new Promise<string>((resolve, reject) => {
      const chunks: Buffer[] = [];
      let code = 0;
      let retryAfter: string | undefined;
      let failure: Error | undefined;
      const timer = setTimeout(() => {
        failure = new Error(`silent for ${timeout / 1000}s`);
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy();
      }, timeout);
      stream.on('response', (answer) => {
        code = answer[':status'] ?? 0;
        retryAfter = answer['retry-after'];
        if (!onText || code >= 300) return void stream.on('data', (chunk: Buffer) => chunks.push(chunk));
        stream.setEncoding('utf8').on('data', (text: string) => {
          timer.refresh();
          try {
            if (!stream.destroyed) onText(text);
          } catch (error) {
            reject(error);
            stream.destroy();
          }
        });
      });
      stream.on('error', (error) => {
        failure ??= error;
      });
      stream.on('close', () => {
        clearTimeout(timer);
        this.#hooks.afterRequest(request, code);
        if (failure || code === 0 || stream.rstCode) {
          const Failure =
            stream.rstCode === constants.NGHTTP2_REFUSED_STREAM ? NotProcessed : ConnectionError;
          const why = failure?.message ?? 'the connection was lost';
          return reject(new Failure(`${method} ${this.#server.origin}${path.split('?')[0]}: ${why}`));
        }
        const text = Buffer.concat(chunks).toString();
        if (code < 300) resolve(text);
        else reject(apiError(code, text, retryAfter));
      });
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
