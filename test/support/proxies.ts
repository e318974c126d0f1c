/** Loopback servers of the kinds that stand between kubectl and a cluster. Each ends with the test. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { endpointOf } from '../../pkg/kube/proxy.ts';

const ignore = () => {};
export const PASSWORD = 'p@ss:word';

/** Resolves to `host:port`. */
async function listen(server, host = '127.0.0.1') {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', ignore)));
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${net.isIPv6(host) ? `[${host}]` : host}:${server.address().port}`;
}

const splice = (socket, url) => pipeline(socket, net.connect(endpointOf(new URL(url))), socket, ignore);

/** The sandbox's own certificate, which is for 127.0.0.1 and kubernetes. */
const tlsOf = ({ certFile, keyFile }) => ({ cert: readFileSync(certFile), key: readFileSync(keyFile) });

function forward(request, response, url, options) {
  const { method, headers } = request;
  const upstream = (url.startsWith('https') ? https : http).request(url, { method, headers, ...options });
  upstream.on('error', () => response.destroy());
  upstream.on('response', (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    pipeline(answer, response, ignore);
  });
  response.on('close', () => upstream.destroy());
  request.pipe(upstream);
}

/** Speaks only HTTP/1.1, and serves the cluster under a path, as Rancher does. `intercept` may take a request. */
export async function gateway(sandbox, intercept = () => false) {
  const prefix = '/k8s/clusters/c-1';
  const server = https.createServer(tlsOf(sandbox), (request, response) => {
    if (intercept(request, response)) return;
    const options = { ca: tlsOf(sandbox).cert, servername: 'kubernetes' };
    forward(request, response, sandbox.server + request.url.slice(prefix.length), options);
  });
  return { server, url: `https://${await listen(server)}${prefix}` };
}

export const overIpv6 = async (url) =>
  `https://${await listen(
    net.createServer((socket) => splice(socket, url)),
    '::1',
  )}`;

/** Wants a password, notes what it is `asked` for, and leads to `target` whatever that is. */
export async function httpProxy(target, tlsFrom) {
  const asked = [];
  const allowed = ({ url, headers }) =>
    headers['proxy-authorization'] === `Basic ${btoa(`me:${PASSWORD}`)}` && asked.push(url);
  const server = tlsFrom ? https.createServer(tlsOf(tlsFrom)) : http.createServer();
  server.on('connect', (request, socket) => {
    if (!allowed(request)) return socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, target);
  });
  server.on('request', (request, response) => {
    if (!allowed(request)) return response.writeHead(407).end();
    const { pathname, search } = new URL(request.url);
    request.headers.host = new URL(target).host;
    forward(request, response, target + pathname + search);
  });
  const url = `${tlsFrom ? 'https' : 'http'}://me:${encodeURIComponent(PASSWORD)}@${await listen(server)}`;
  return { url, asked };
}

/** The same for SOCKS5, with no password, and for host names only. */
export async function socksProxy(target) {
  const asked = [];
  const server = net.createServer((socket) => {
    socket.once('data', () => {
      socket.write(Buffer.from([5, 0]));
      socket.once('data', (request) => {
        asked.push(`${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`);
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        splice(socket, target);
      });
    });
  });
  return { url: `socks5://${await listen(server)}`, asked };
}
