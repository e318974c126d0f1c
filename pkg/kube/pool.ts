/** The connections to one server. */
import Queue from 'tinyqueue';
import { type Connection, STREAMS, speak } from './connection.ts';
import type { Identity } from './credentials.ts';
import { dial, type Route } from './dial.ts';
import { ConnectionError } from './errors.ts';

interface Member {
  readonly tls: Identity['tls'];
  readonly opening: Promise<Connection>;
  readonly abandon: AbortController;
  connection?: Connection;
  /** Calls that use the connection, or wait for it to open. */
  calls: number;
}

/** Room for one call. It must be released. */
export interface Slot {
  connection: Connection;
  release(): void;
}

const CALLS = 4 * STREAMS;

/**
 * Hands out room for one call at a time. Requests wait here and not inside a connection, where they
 * could no longer be held back.
 */
export class Pool {
  readonly #route: Route;
  readonly #pingInterval: number;
  readonly #serialCalls: number;
  readonly #members = new Set<Member>();
  readonly #waiting = new Queue<{ turn: number; admit(): void }>([], (a, b) => a.turn - b.turn);
  #turns = 0;
  #calls = 0;
  /** The limit of the last connection that opened, which the next is expected to have too. */
  #limit = STREAMS;
  #closed = false;

  /** `serialCalls` limits the calls over HTTP/1.1, where each takes a connection. */
  constructor(route: Route, pingInterval: number, serialCalls = CALLS) {
    this.#serialCalls = serialCalls;
    this.#route = route;
    this.#pingInterval = pingInterval;
  }

  /** A connection on which a call goes out at once. */
  async acquire(tls: Identity['tls']): Promise<Slot> {
    for (;;) {
      if (this.#calls < this.#capacity) this.#calls++;
      else await new Promise<void>((admit) => this.#waiting.push({ turn: this.#turns++, admit }));
      let member: Member | undefined;
      try {
        if (this.#closed) throw new Error('the client is closed');
        member = this.#find(tls) ?? this.#connect(tls);
        const place = member.calls++;
        if (place === 0) member.connection?.setIdle(false);
        const connection = await member.opening;
        if (place < connection.limit) return { connection, release: () => this.#release(member) };
        // It has opened with less room than expected.
        this.#release(member);
      } catch (error) {
        this.#release(member);
        const { message, code } = error as NodeJS.ErrnoException;
        const { server, proxy } = this.#route;
        const through = proxy ? ` through the proxy ${proxy.host}` : '';
        throw new ConnectionError(`cannot connect to ${server.origin}${through}: ${message || code}`);
      }
    }
  }

  close(): void {
    this.#closed = true;
    for (const { connection, abandon } of this.#members) {
      if (connection) connection.destroy();
      else abandon.abort(new Error('the client is closed'));
    }
  }

  get #capacity(): number {
    return this.#limit === 1 ? this.#serialCalls : CALLS;
  }

  #release(member: Member | undefined): void {
    if (member && --member.calls === 0) member.connection?.setIdle(true);
    this.#calls--;
    while (this.#calls < this.#capacity && this.#waiting.length > 0) {
      this.#calls++;
      this.#waiting.pop()!.admit();
    }
  }

  #find(tls: Identity['tls']): Member | undefined {
    for (const member of this.#members) {
      const { connection, calls } = member;
      if (member.tls === tls && connection?.open !== false) {
        if (calls < (connection?.limit ?? this.#limit)) return member;
      } else if (connection && calls === 0) {
        connection.destroy();
        this.#members.delete(member);
      }
    }
    return undefined;
  }

  #connect(tls: Identity['tls']): Member {
    const abandon = new AbortController();
    const { signal } = abandon;
    const timer = setTimeout(
      () => abandon.abort(new Error('the server does not answer')),
      this.#pingInterval,
    );
    const opening = dial(this.#route, tls, signal)
      .then((socket) => speak(socket, this.#route, this.#pingInterval))
      .then(
        (connection) => {
          member.connection = connection;
          this.#limit = connection.limit;
          return connection;
        },
        (error) => {
          this.#members.delete(member);
          abandon.abort(error);
          throw signal.reason;
        },
      )
      .finally(() => clearTimeout(timer));
    const member: Member = { tls, opening, abandon, calls: 0 };
    this.#members.add(member);
    return member;
  }
}
