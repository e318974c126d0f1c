/** Opens a socket to the API server: through its proxy if it has one, and with TLS if it is https. */
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import { type ConnectionOptions, connect as connectTls, rootCertificates } from 'node:tls';
import type { Identity } from './credentials.ts';
import type { Target } from './kubeconfig.ts';
import { endpointOf } from './proxy.ts';

export type Route = Pick<Target, 'server' | 'proxy'>;

/** An error closes the socket, which whatever is layered on it notices. Without a listener it would throw. */
const ignore = () => {};

/** Plain HTTP is handed to an HTTP proxy request by request: most allow tunnels only to TLS ports. */
export const isRelayed = ({ server, proxy }: Route): boolean =>
  server.protocol === 'http:' && proxy?.protocol.startsWith('http') === true;

export function proxyHeaders({ username, password }: URL): Record<string, string> {
  const secret = Buffer.from(`${decode(username)}:${decode(password)}`).toString('base64');
  return username ? { 'proxy-authorization': `Basic ${secret}` } : {};
}

/** The signal ends the attempt, and also the socket if that is open by then. */
export async function dial(route: Route, tls: Identity['tls'], signal: AbortSignal): Promise<Socket> {
  const { server, proxy } = route;
  const { host, port } = endpointOf(proxy ?? server);
  let socket = connect({ host, port, signal, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 });
  await once(socket.on('error', ignore), 'connect');
  if (proxy?.protocol === 'https:') {
    const ca = tls.ca && [tls.ca, ...rootCertificates];
    socket = await secure(socket, host, { ca, rejectUnauthorized: tls.rejectUnauthorized }, signal);
  }
  if (proxy && !isRelayed(route)) {
    await (proxy.protocol.startsWith('socks') ? socksTunnel : httpTunnel)(socket, proxy, server);
  }
  if (server.protocol === 'http:') return socket;
  const name = tls.servername || endpointOf(server).host;
  return secure(socket, name, { ...tls, ALPNProtocols: ['h2', 'http/1.1'] }, signal);
}

async function secure(socket: Socket, host: string, options: ConnectionOptions, signal: AbortSignal) {
  // The certificate is checked against `host`. Only a name, not an address, may be sent as SNI.
  const secured = connectTls({ ...options, socket, host, servername: isIP(host) ? undefined : host });
  await once(secured.on('error', ignore), 'secureConnect', { signal });
  return secured;
}

async function httpTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const path = `${server.hostname}:${endpointOf(server).port}`;
  const headers = { host: path, ...proxyHeaders(proxy) };
  const asked = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  const [{ statusCode, statusMessage }] = (await once(asked, 'connect')) as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`the proxy answered ${statusCode} ${statusMessage}`);
}

async function socksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import('socks');
  await SocksClient.createConnection({
    command: 'connect',
    proxy: {
      ...endpointOf(proxy),
      type: 5,
      userId: decode(proxy.username),
      password: decode(proxy.password),
    },
    destination: endpointOf(server),
    existing_socket: socket,
  });
}
