import { expect, onTestFinished, test } from 'vitest';
import { createMetrics } from '../../../pkg/telemetry/metrics.ts';
import { parseListenAddress, serveTelemetry } from '../../../pkg/telemetry/server.ts';

const { registry, client } = createMetrics(() => true);

async function serve(notReady, port = 0) {
  const server = await serveTelemetry({ host: '127.0.0.1', port }, registry, notReady);
  onTestFinished(server.close);
  return server.url;
}

test('a listen address is a port, with or without a host', () => {
  expect(parseListenAddress(':8080')).toEqual({ port: 8080 });
  expect(parseListenAddress('0')).toEqual({ port: 0 });
  expect(parseListenAddress('localhost:1')).toEqual({ host: 'localhost', port: 1 });
  expect(parseListenAddress('[::1]:80')).toEqual({ host: '::1', port: 80 });
  for (const bad of ['', ':', ':65536', 'http://a:80']) expect(parseListenAddress(bad)).toBeUndefined();
});

test('readiness follows the process, while health and metrics always answer', async () => {
  let reason = 'syncing';
  const url = await serve(() => reason);
  const status = async (path) => (await fetch(url + path)).status;
  expect([await status('/healthz'), await status('/readyz'), await status('/')]).toEqual([200, 503, 404]);
  reason = undefined;
  expect(await status('/readyz?verbose')).toBe(200);

  client.watchRestarted('pods', 'expired');
  const text = await (await fetch(`${url}/metrics`)).text();
  expect(text).toContain('rota_watch_restarts_total{resource="pods",reason="expired"} 1');
  expect(text).toContain('rota_leader 1');
});

test('a port in use is reported with the flag to change', async () => {
  const { port } = new URL(await serve(() => undefined));
  await expect(serve(() => undefined, Number(port))).rejects.toThrow(/EADDRINUSE.*--listen-address/);
});
