/** HTTP/2 connections to one server. */
import http2, { type ClientHttp2Session } from 'node:http2';
import Queue from 'tinyqueue';
import type { Identity } from './credentials.ts';
import { ConnectionError } from './errors.ts';

export interface Connection {
  readonly session: ClientHttp2Session;
  readonly tls: Identity['tls'];
  /** Settles once the server has sent its settings. */
  readonly ready: Promise<void>;
  streams: number;
  limit: number;
}

/** What kube-apiserver allows on one connection. */
const STREAMS = 100;
const CONNECTIONS = 4;
/** With the default of 64 KiB, lists crawl and a busy watch falls behind. */
const WINDOW = 16 << 20;

/**
 * Hands out room for one stream at a time. Requests wait here and not inside a connection, where they
 * could no longer be held back.
 */
export class Pool {
  readonly #origin: string;
  readonly #pingInterval: number;
  readonly #connections = new Set<Connection>();
  readonly #waiting = new Queue<{ turn: number; admit(): void }>([], (a, b) => a.turn - b.turn);
  #turns = 0;
  #streams = 0;
  #closed = false;

  constructor(origin: string, pingInterval: number) {
    this.#origin = origin;
    this.#pingInterval = pingInterval;
  }

  /** A connection on which a stream goes out at once. The caller must `release` it. */
  async acquire(tls: Identity['tls']): Promise<Connection> {
    if (this.#streams < STREAMS * CONNECTIONS) this.#streams++;
    else await new Promise<void>((admit) => this.#waiting.push({ turn: this.#turns++, admit }));
    let connection: Connection | undefined;
    try {
      if (this.#closed) throw new Error('the client is closed');
      connection = this.#find(tls) ?? this.#connect(tls);
      if (connection.streams++ === 0) connection.session.ref();
      await connection.ready;
      return connection;
    } catch (error) {
      this.release(connection);
      const { message, code } = error as NodeJS.ErrnoException;
      throw new ConnectionError(`cannot connect to ${this.#origin}: ${message || code}`);
    }
  }

  release(connection: Connection | undefined): void {
    // An idle connection does not keep the process alive.
    if (connection && --connection.streams === 0) connection.session.unref();
    const next = this.#waiting.pop();
    if (next) next.admit();
    else this.#streams--;
  }

  close(): void {
    this.#closed = true;
    for (const { session } of this.#connections) session.destroy();
  }

  #find(tls: Identity['tls']): Connection | undefined {
    for (const connection of this.#connections) {
      const { session, streams } = connection;
      if (session.closed || session.destroyed) continue;
      if (connection.tls !== tls) {
        if (streams === 0) session.destroy();
      } else if (streams < connection.limit) return connection;
    }
    return undefined;
  }

  #connect(tls: Identity['tls']): Connection {
    const session = http2.connect(this.#origin, {
      ...tls,
      settings: { initialWindowSize: WINDOW, enablePush: false },
      maxSessionMemory: 256,
    });
    // One timer bounds both the handshake and each ping.
    let answered = false;
    const pinger = setInterval(() => {
      if (!answered) return session.destroy(new Error('the server does not answer'));
      if (session.closed || session.destroyed) return;
      answered = false;
      session.ping((error) => {
        answered = !error;
      });
    }, this.#pingInterval).unref();
    const ready = new Promise<void>((resolve, reject) => {
      session.once('connect', () => {
        if (session.alpnProtocol === 'h2') session.setLocalWindowSize(WINDOW);
        else session.destroy(new Error('the server does not speak HTTP/2'));
      });
      session.on('remoteSettings', ({ maxConcurrentStreams }) => {
        connection.limit = Math.min(STREAMS, maxConcurrentStreams || STREAMS);
        answered = true;
        resolve();
      });
      session.on('error', reject);
      session.once('close', () => {
        clearInterval(pinger);
        this.#connections.delete(connection);
        reject(new Error('the connection was closed'));
      });
    });
    const connection = { session, tls, ready, streams: 0, limit: STREAMS };
    this.#connections.add(connection);
    return connection;
  }
}
