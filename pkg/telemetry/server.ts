/** Serves /metrics, /healthz and /readyz. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Registry } from 'prom-client';

export interface ListenAddress {
  /** Without one, every interface. */
  host?: string;
  port: number;
}

/** Reads `:8080`, `8080`, `host:8080` or `[::1]:8080`. Undefined if it is none of these. */
export function parseListenAddress(text: string): ListenAddress | undefined {
  const [, ipv6, host, port] = /^(?:(?:\[(.+)\]|([^:/]*)):)?(\d+)$/.exec(text.trim()) ?? [];
  return port && Number(port) < 65536 ? { host: ipv6 ?? (host || undefined), port: Number(port) } : undefined;
}

/** `notReady` gives the reason why the process is not ready, if there is one. */
export async function serveTelemetry(
  listen: ListenAddress,
  registry: Registry,
  notReady: () => string | undefined,
) {
  const server = createServer((request, response) => {
    const reply = (code: number, body: string, type = 'text/plain; charset=utf-8') =>
      response.writeHead(code, { 'content-type': type }).end(body);
    switch (request.url?.split('?')[0]) {
      case '/healthz':
        return reply(200, 'ok\n');
      case '/readyz': {
        const reason = notReady();
        return reply(reason ? 503 : 200, `${reason ?? 'ok'}\n`);
      }
      case '/metrics':
        return registry.metrics().then(
          (text) => reply(200, text, registry.contentType),
          (error) => reply(500, `${error}\n`),
        );
      default:
        return reply(404, 'not found; try /metrics, /healthz or /readyz\n');
    }
  });
  await once(server.listen(listen), 'listening').catch((error) => {
    throw new Error(`cannot serve metrics and health (${error.message}). Choose another --listen-address`);
  });
  const { address, family, port } = server.address() as AddressInfo;
  return {
    url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    close: () => server.close().closeAllConnections(),
  };
}
