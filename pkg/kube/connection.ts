/** One open connection, which speaks HTTP/2 if the server offers it and HTTP/1.1 if not. */
import { once } from 'node:events';
import { Agent, type OutgoingHttpHeaders, request } from 'node:http';
import http2 from 'node:http2';
import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { isRelayed, proxyHeaders, type Route } from './dial.ts';

export interface Call {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  signal?: AbortSignal;
  onAnswer(code: number, retryAfter: string | undefined, body: Readable): void;
  /** Called once. With `repeatable`, the request is known to have had no effect. */
  onEnd(failure?: Error, repeatable?: boolean): void;
}

export interface Connection {
  /** How many calls it carries at once. */
  readonly limit: number;
  /** Whether it takes new calls. */
  readonly open: boolean;
  /** Sends at once, and returns the function that gives the call up. */
  send(call: Call): () => void;
  /** An idle connection does not keep the process alive. */
  setIdle(idle: boolean): void;
  destroy(): void;
}

/** What kube-apiserver allows on one connection. */
export const STREAMS = 100;
/** With the default of 64 KiB, lists crawl and a busy watch falls behind. */
const WINDOW = 16 << 20;
const LOST = 'the connection was lost';

export async function speak(socket: Socket, route: Route, pingInterval: number): Promise<Connection> {
  const multiplexed = socket instanceof TLSSocket && socket.alpnProtocol === 'h2';
  return multiplexed ? speakHttp2(socket, route, pingInterval) : speakHttp1(socket, route);
}

async function speakHttp2(socket: Socket, { server }: Route, pingInterval: number): Promise<Connection> {
  const session = http2.connect(server.origin, {
    createConnection: () => socket,
    settings: { initialWindowSize: WINDOW, enablePush: false },
    maxSessionMemory: 256,
  });
  const isOpen = () => !session.closed && !session.destroyed;
  await new Promise((resolve, reject) => {
    session.once('connect', () => isOpen() && session.setLocalWindowSize(WINDOW));
    session.once('remoteSettings', resolve);
    session.on('error', reject);
    session.once('close', () => reject(new Error('the connection was closed')));
  });
  let answered = true;
  const pinger = setInterval(() => {
    if (!answered) return session.destroy(new Error('the server does not answer'));
    if (!isOpen()) return;
    answered = false;
    session.ping((error) => {
      answered = !error;
    });
  }, pingInterval).unref();
  session.once('close', () => clearInterval(pinger));

  return {
    limit: Math.min(STREAMS, session.remoteSettings.maxConcurrentStreams || STREAMS),
    get open() {
      return isOpen();
    },
    setIdle: (idle) => (idle ? session.unref() : session.ref()),
    destroy: () => session.destroy(),
    send({ method, path, headers, body, signal, onAnswer, onEnd }) {
      const pseudo = { ':method': method, ':path': path, ':authority': server.host };
      const stream = session.request({ ...pseudo, ...headers }, { endStream: body === undefined, signal });
      if (body !== undefined) stream.end(body);
      let answered = false;
      let failure: Error | undefined;
      stream.on('response', (answer) => {
        answered = true;
        onAnswer(answer[':status'] ?? 0, answer['retry-after'], stream);
      });
      stream.on('error', (error) => {
        failure ??= error;
      });
      stream.on('close', () => {
        if (!answered || stream.rstCode) failure ??= new Error(LOST);
        onEnd(failure, stream.rstCode === http2.constants.NGHTTP2_REFUSED_STREAM);
      });
      return () => {
        stream.close(http2.constants.NGHTTP2_CANCEL);
        stream.destroy();
      };
    },
  };
}

function speakHttp1(socket: Socket, route: Route): Connection {
  // An agent of its own lets the socket outlive a request.
  const agent = Object.assign(new Agent({ keepAlive: true }), { createConnection: () => socket });
  const relay = isRelayed(route) ? route.proxy : undefined;
  const { origin, host } = route.server;
  let calls = 0;
  return {
    limit: 1,
    get open() {
      return socket.writable && socket.readable;
    },
    setIdle: (idle) => (idle ? socket.unref() : socket.ref()),
    destroy: () => socket.destroy(),
    send({ method, path, headers, body, signal, onAnswer, onEnd }) {
      // A server may close an idle connection just as a request sets out. Only a read can safely go again.
      const repeatable = calls++ > 0 && method === 'GET';
      const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
      const sent = request({
        agent,
        method,
        path: relay ? origin + path : path,
        headers: { ...headers, ...length, host, ...(relay && proxyHeaders(relay)) },
        signal,
      }).end(body);
      let answered = false;
      const closed = new Promise((resolve) => sent.once('close', resolve));
      const received = new Promise((resolve, reject) => {
        sent.on('error', reject).on('response', (answer) => {
          answered = true;
          once(answer, 'end').then(resolve, () => reject(new Error(LOST)));
          onAnswer(answer.statusCode ?? 0, answer.headers['retry-after'], answer);
        });
      });
      Promise.all([received, closed]).then(
        () => onEnd(),
        (error: Error) => onEnd(error, repeatable && !answered),
      );
      return () => socket.destroy();
    },
  };
}
