/** Serves the page, and each view as a stream of events. It answers nothing but GET with the token. */
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { ROOT } from '../sandbox/paths.ts';
import type { ListenAddress } from '../telemetry/server.ts';
import type { Live } from './live.ts';
import type { Query, Update } from './protocol.ts';
import { queueNames, Unavailable, VIEWS, type View } from './views/index.ts';

const LOOPBACK = ['127.0.0.1', 'localhost', '[::1]'];
/** Changes within this time share an update. */
const GATHER = 250;
/** After an update it rests for so many times as long as that took, so that other requests get their turn. */
const REST_FACTOR = 2;
/** Ages and forecasts move with the clock alone. */
const TICK = 1000;
const MAX_STREAMS = 32;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

const page = (token: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Rota</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="style.css?token=${token}">
<script defer src="main.js?token=${token}"></script>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
`;

const inUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host);

function updateOf(live: Live, view: View, query: Query): Update<unknown> {
  if (!live.synced) return { status: { ...live.status, queues: [] } };
  const status = { ...live.status, queues: queueNames(live) };
  try {
    return { status, data: view(live, query, Date.now()) };
  } catch (error) {
    const { message } = error as Error;
    return { status, problem: error instanceof Unavailable ? message : `This view failed: ${message}` };
  }
}

/** Sends the view at once, and again whenever it differs. */
function stream(live: Live, view: View, query: Query, response: ServerResponse): void {
  let [sent, readyAt, dueAt] = ['', 0, Infinity];
  let timer: NodeJS.Timeout | undefined;
  const plan = (delay: number): void => {
    const at = Math.max(readyAt, performance.now() + delay);
    if (at >= dueAt) return;
    clearTimeout(timer);
    dueAt = at;
    timer = setTimeout(send, at - performance.now());
  };
  const send = (): void => {
    const started = performance.now();
    const text = response.writableNeedDrain ? sent : JSON.stringify(updateOf(live, view, query));
    if (text !== sent) response.write(`data: ${text}\n\n`);
    const took = performance.now() - started;
    [sent, dueAt, readyAt] = [text, Infinity, performance.now() + REST_FACTOR * took];
    plan(Math.max(TICK, 20 * took));
  };
  const changed = (): void => plan(GATHER);
  live.listeners.add(changed);
  response.on('close', () => {
    live.listeners.delete(changed);
    clearTimeout(timer);
  });
  response.writeHead(200, { ...HEADERS, 'content-type': 'text/event-stream' }).write('retry: 1000\n\n');
  send();
}

export async function serveDashboard(live: Live, { host = '127.0.0.1', port }: ListenAddress) {
  const token = randomBytes(24).toString('base64url');
  const built = (name: string) => readFileSync(join(ROOT, 'dist/page', name));
  const files = new Map<string, [type: string, body: string | Buffer]>([
    ['/', ['text/html', page(token)]],
    ['/main.js', ['text/javascript', built('main.js')]],
    ['/style.css', ['text/css', built('style.css')]],
  ]);

  function handle({ method, headers, socket, url: target = '' }: IncomingMessage, response: ServerResponse) {
    const reply = (code: number, body: string | Buffer, type = 'text/plain') =>
      void response.writeHead(code, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
    // Another site's name that resolves to this machine must not reach the cluster. A tunnel may change the port.
    const own = [...LOOPBACK, inUrl(host), inUrl(socket.localAddress!.replace(/^::ffff:/, ''))];
    const asked = headers.host?.toLowerCase().replace(/:\d+$/, '');
    if (!own.some((each) => each.toLowerCase() === asked))
      return reply(403, 'This is not the host that you asked for.\n');
    const [path = '', search] = target.split(/\?(.*)/s);
    const { token: given = '', ...query } = Object.fromEntries(new URLSearchParams(search));
    const [theirs, ours] = [Buffer.from(given), Buffer.from(token)];
    if (theirs.length !== ours.length || !timingSafeEqual(theirs, ours))
      return reply(403, 'Open the URL that "rota dashboard" printed: it has a new token at each start.\n');
    if (method !== 'GET') return reply(405, 'The dashboard only reads.\n');
    const [file, view] = [files.get(path), VIEWS.get(path)];
    if (file) return reply(200, file[1], file[0]);
    if (!view) return reply(404, 'There is no such page.\n');
    if (live.listeners.size >= MAX_STREAMS) return reply(429, `At most ${MAX_STREAMS} pages can be open.\n`);
    return stream(live, view, query, response);
  }

  const server = createServer(handle);
  await once(server.listen({ host, port }), 'listening').catch((error) => {
    throw new Error(`cannot serve the dashboard (${error.message}). Choose another --listen-address`);
  });
  const { address, port: chosen } = server.address() as AddressInfo;
  const reachable = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : inUrl(address);
  return {
    url: `http://${reachable}:${chosen}/?token=${token}`,
    isLoopback: /^(127\.|::1$)/.test(address),
    close: () => server.close().closeAllConnections(),
  };
}
