/** The kubelet's endpoint for logs. No container runs, so a log says only when its container started and ended. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Pod, Pods } from '../api/core.ts';
import type { KubeClient } from '../kube/client.ts';

const HOST = '127.0.0.1';
const POLL_INTERVAL = 200;

function logOf({ spec, status }: Pod, name: string) {
  const named = (each: { name: string }) => each.name === name;
  const container = [...(spec.initContainers ?? []), ...spec.containers].find(named);
  const { running, terminated } =
    [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].find(named)?.state ?? {};
  const startedAt = (running ?? terminated)?.startedAt;
  const command = [...(container?.command ?? []), ...(container?.args ?? [])].join(' ') || container?.image;
  const lines = [
    { time: startedAt, text: `simulated on ${spec.nodeName}: ${command?.replaceAll('\n', ' ')}` },
    { time: terminated?.finishedAt, text: `simulated exit with code ${terminated?.exitCode}` },
  ];
  return { lines: lines.flatMap(({ time, text }) => (time ? { time, text } : [])), runs: Boolean(running) };
}

async function answer(client: KubeClient, url: URL, response: ServerResponse): Promise<void> {
  const [, route, namespace, name = '', container = ''] = url.pathname.split('/');
  const query = url.searchParams;
  const first = route === 'containerLogs' ? await client.get(Pods, { namespace, name }) : undefined;
  if (!first) return void response.writeHead(404).end('a simulated node serves only the logs of its pods');
  const since = Date.parse(query.get('sinceTime') ?? '');
  let sent = Math.max(0, logOf(first, container).lines.length - Number(query.get('tailLines') ?? Infinity));
  response.flushHeaders();
  for (let pod: Pod | undefined = first; pod?.metadata.uid === first.metadata.uid && !response.destroyed; ) {
    const { lines, runs } = logOf(pod, container);
    for (const { time, text } of lines.slice(sent).filter(({ time }) => !(Date.parse(time) < since))) {
      const stamp = query.get('timestamps') === 'true' ? `${time.slice(0, 19)}.000000000Z ` : '';
      response.write(`${stamp}${text}\n`);
    }
    sent = lines.length;
    if (!runs || query.get('follow') !== 'true') break;
    await sleep(POLL_INTERVAL);
    pod = await client.get(Pods, pod.metadata);
  }
  response.end();
}

/** `status` is what a Node needs for the API server to fetch its pods' logs from here. */
export async function serveLogs(client: KubeClient, files: { certFile: string; keyFile: string }) {
  const tls = { cert: readFileSync(files.certFile), key: readFileSync(files.keyFile) };
  const server = createServer(tls, (request, response) => {
    const url = new URL(`https://${HOST}/${request.url?.slice(1)}`);
    answer(client, url, response).catch(() => response.destroy());
  });
  await once(server.listen(0, HOST), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    status: {
      addresses: [{ type: 'InternalIP', address: HOST }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
    },
    stop: () => server.close().closeAllConnections(),
  };
}
