/**
 * A loopback HTTP/2 proxy in front of an API server, which records requests and injects faults.
 *
 *   const proxy = await startFaultProxy(cluster.kubeconfig);
 *   const rule = proxy.inject({ verb: 'create', resource: 'pods/binding', times: 2 }, 'lose-reply');
 *   await cluster.startScheduler({ kubeconfig: proxy.kubeconfig });
 *
 * A matcher has any of `verb` (get, list, watch, create, update, patch, delete), `resource` (`pods`,
 * `pods/binding`), `namespace`, `name` and `token`, each a value or a list, and `when(request)`.
 *
 * | Fault | Effect |
 * |---|---|
 * | `{ status, retryAfter?, message? }` | Answers so, and forwards nothing. `retryAfter` is in seconds. |
 * | `{ delay }` | Forwards after so many milliseconds, or once that promise resolves. |
 * | `'lose-reply'` | Forwards, then resets the stream in place of the answer. |
 * | `'cut'` | Resets the stream, and forwards nothing. |
 * | `'refuse-stream'` | The same, but tells the client that nothing was processed. |
 * | `'silence'` | Never answers. A watch gets 200 first. |
 * | `'expire'` | 410 Gone, as an ERROR event for a watch. |
 */
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { connect, constants, createSecureServer } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import sshpk from 'sshpk';
import { Credentials } from '../../pkg/kube/credentials.ts';
import { findTarget } from '../../pkg/kube/kubeconfig.ts';

const WRITES = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };
const PATH = /\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(\/[^/]+)?$/;
const REASONS = {
  403: 'Forbidden',
  404: 'NotFound',
  409: 'Conflict',
  410: 'Expired',
  429: 'TooManyRequests',
};
const ignore = () => {};

function describe(headers, text) {
  const { pathname, searchParams } = new URL(headers[':path'], 'https://localhost');
  const [, namespace, plural = '', name, subresource = ''] = PATH.exec(pathname) ?? [];
  const query = Object.fromEntries(searchParams);
  const verb = WRITES[headers[':method']] ?? (query.watch ? 'watch' : name || !plural ? 'get' : 'list');
  const body = text && headers['content-type']?.includes('json') ? JSON.parse(text) : undefined;
  const token = headers.authorization?.replace('Bearer ', '');
  const resource = plural + subresource;
  return { verb, resource, namespace, name: name ?? body?.metadata?.name, token, query, body };
}

function matches({ when, ...fields }, request) {
  const equal = Object.entries(fields).every(([key, wanted]) => [wanted].flat().includes(request[key]));
  return equal && (when?.(request) ?? true);
}

/** Unlike `close`, this does not end the answer in good order first. */
const reset = (stream) => stream.destroy(new Error('injected'));

function failure(code, message = `injected ${code}`) {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason: REASONS[code], message };
}

class FaultProxy {
  /** The path of a kubeconfig with the same user and namespace, which leads through the proxy. */
  kubeconfig;
  /** That kubeconfig's `cluster` entry, for other users. */
  cluster;
  /** Each request so far: `{ verb, resource, namespace, name, token, query, body, status, fault }`. */
  requests = [];
  /** How many connections clients have opened. */
  connections = 0;
  #rules = [];
  #watches = new Set();
  #sessions = new Set();
  #upstreams = new Map();
  #server;
  #connect;

  async start(kubeconfig) {
    const target = findTarget({ kubeconfig });
    const { tls } = await new Credentials(target).get();
    const settings = { initialWindowSize: 16 << 20 };
    this.#connect = () => connect(target.server.origin, { ...tls, settings, maxSessionMemory: 256 });

    const key = sshpk.generatePrivateKey('ecdsa');
    const validFrom = new Date(Date.now() - 60_000);
    const validity = { validFrom, validUntil: new Date(Date.now() + 86_400_000) };
    const cert = sshpk.createSelfSignedCertificate(sshpk.identityForHost('localhost'), key, validity);
    this.#server = createSecureServer({
      key: key.toString('pkcs8'),
      cert: cert.toString('pem'),
      settings: { maxConcurrentStreams: 100 },
      maxSessionMemory: 256,
    });
    this.#server.on('session', (session) => {
      this.connections++;
      this.#sessions.add(session);
      session.on('error', ignore).on('close', () => {
        this.#sessions.delete(session);
        this.#upstreams.get(session)?.destroy();
        this.#upstreams.delete(session);
      });
    });
    this.#server.on('stream', (stream, headers) => {
      const chunks = [];
      stream.on('error', ignore).on('data', (chunk) => chunks.push(chunk));
      stream.on('end', () => this.#handle(stream, headers, Buffer.concat(chunks)));
    });
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');

    const { port } = this.#server.address();
    this.cluster = {
      server: `https://127.0.0.1:${port}${target.server.pathname}`,
      'tls-server-name': 'localhost',
      'certificate-authority-data': cert.toBuffer('pem').toString('base64'),
    };
    const config = {
      'current-context': 'proxy',
      contexts: [
        { name: 'proxy', context: { cluster: 'proxy', user: 'proxy', namespace: target.namespace } },
      ],
      clusters: [{ name: 'proxy', cluster: this.cluster }],
      users: [{ name: 'proxy', user: target.user }],
    };
    this.kubeconfig = `${kubeconfig}-proxy-${port}`;
    writeFileSync(this.kubeconfig, JSON.stringify(config), { mode: 0o600 });
    return this;
  }

  /** Applies to later requests, `times` times or until removed. The newest rule that matches wins. */
  inject({ times = Number.POSITIVE_INFINITY, ...matcher }, fault) {
    const rule = { matcher, fault, times, hits: 0, remove: () => Object.assign(rule, { times: 0 }) };
    this.#rules.unshift(rule);
    return rule;
  }

  /** Removes every rule. */
  heal() {
    this.#rules = [];
  }

  seen(matcher = {}) {
    return this.requests.filter((request) => matches(matcher, request));
  }

  /** The writes so far, but for those of leader election. */
  writes(matcher = {}) {
    const verb = Object.values(WRITES);
    return this.seen({ ...matcher, verb }).filter(({ resource }) => resource !== 'leases');
  }

  /** Resets the open watches that match. */
  cutWatches(matcher = {}) {
    for (const { request, stream } of this.#watches) if (matches(matcher, request)) reset(stream);
  }

  /** The open watches that match deliver nothing more and never end. Their connections stay healthy. */
  silenceWatches(matcher = {}) {
    for (const { request, mute } of this.#watches) if (matches(matcher, request)) mute();
  }

  /** Sends GOAWAY on every connection, as a server does when it sheds load. Open requests carry on. */
  goAway() {
    for (const session of this.#sessions) session.close();
  }

  /** Drops every connection. */
  disconnect() {
    for (const session of this.#sessions) session.destroy();
  }

  close() {
    this.#server.close();
    this.disconnect();
    rmSync(this.kubeconfig, { force: true });
  }

  async #handle(stream, headers, body) {
    if (stream.closed || stream.destroyed) return;
    const request = describe(headers, body.toString());
    const rule = this.#rules.find(({ hits, times, matcher }) => hits < times && matches(matcher, request));
    const fault = rule?.fault;
    if (rule) rule.hits++;
    this.requests.push(Object.assign(request, { fault }));
    const watching = request.verb === 'watch';
    const open = { request, stream, mute: ignore };
    if (watching) {
      this.#watches.add(open);
      stream.on('close', () => this.#watches.delete(open));
    }
    const respond = (status, more) => {
      request.status = status;
      stream.respond({ ':status': status, 'content-type': 'application/json', ...more });
      return stream;
    };

    if (fault === 'cut') reset(stream);
    else if (fault === 'refuse-stream') stream.close(constants.NGHTTP2_REFUSED_STREAM);
    else if (fault === 'silence') watching && respond(200);
    else if (fault === 'expire') {
      const object = failure(410, 'too old resource version');
      respond(watching ? 200 : 410).end(`${JSON.stringify(watching ? { type: 'ERROR', object } : object)}\n`);
    } else if (fault?.status) {
      const more = fault.retryAfter === undefined ? {} : { 'retry-after': fault.retryAfter };
      respond(fault.status, more).end(JSON.stringify(failure(fault.status, fault.message)));
    } else {
      if (fault?.delay) await (typeof fault.delay === 'number' ? sleep(fault.delay) : fault.delay);
      if (!stream.closed && !stream.destroyed) this.#forward(open, headers, body);
    }
  }

  /** Each client connection has its own to the server, so that they share no limits. */
  #forward(open, { ':authority': _, ...headers }, body) {
    const { request, stream } = open;
    let upstream = this.#upstreams.get(stream.session);
    if (!upstream || upstream.closed || upstream.destroyed) {
      upstream = this.#connect().on('error', ignore);
      this.#upstreams.set(stream.session, upstream);
    }
    const call = upstream.request(headers, { endStream: false }).end(body);
    let muted = false;
    open.mute = () => {
      muted = true;
    };
    const wanted = () => !muted && !stream.closed && !stream.destroyed;
    stream.on('close', () => call.close(constants.NGHTTP2_CANCEL));
    call.on('response', (answer) => {
      request.status = answer[':status'];
      if (request.fault === 'lose-reply') reset(stream);
      else if (wanted()) stream.respond(answer);
      call.on('data', (chunk) => wanted() && stream.write(chunk));
    });
    call.on('error', ignore).on('close', () => {
      if (!wanted()) return;
      if (request.status && !call.rstCode) stream.end();
      else reset(stream);
    });
  }
}

/** Proxies to the cluster of this kubeconfig, as its user. The caller must `close()` it. */
export function startFaultProxy(kubeconfig) {
  return new FaultProxy().start(kubeconfig);
}

/** A promise to hold requests on, and the function that lets them go. */
export function gate() {
  let open;
  const delay = new Promise((resolve) => {
    open = resolve;
  });
  return { delay, open };
}
