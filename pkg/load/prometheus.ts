/** Reads the load of all nodes from node_exporter's series, in one query. */
import http from 'node:http';
import https from 'node:https';
import { z } from 'zod';
import { joinLoads, type Loads } from '../api/load.ts';

/** Room for some 50,000 nodes. */
const MAX_ANSWER = 16 * 2 ** 20;

const meanOf = (resource: string, part: string): string =>
  `label_replace(avg_over_time((${part})[10m:30s]), "resource", "${resource}", "", "")`;
const CPU = 'clamp_min(1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m])), 0)';
const MEMORY = 'max by (instance) (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)';
/** The last term drops a node whose exporter has stopped, which would otherwise keep its mean for 10 minutes. */
const QUERY = `(${meanOf('cpu', CPU)} or ${meanOf('memory', MEMORY)}) and on (instance) node_memory_MemTotal_bytes`;

const answer = z.object({
  data: z.object({
    result: z.array(
      z.object({
        metric: z.object({ instance: z.string().default(''), resource: z.enum(['cpu', 'memory']) }),
        value: z.tuple([z.number(), z.string()]),
      }),
    ),
  }),
});

async function get(url: URL, options: https.RequestOptions): Promise<string> {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).get(url, options, resolve).on('error', reject);
  });
  let text = '';
  for await (const chunk of response.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MAX_ANSWER) throw new Error('the answer is larger than the limit of 16 MiB');
  }
  if (response.statusCode === 200) return text;
  throw new Error(`status ${response.statusCode}: ${text.trim().slice(0, 200)}`);
}

/** The label `instance` is the node's name, with or without a port. */
export async function readPrometheus(
  { address, insecureSkipVerify }: { address: string; insecureSkipVerify: boolean },
  signal: AbortSignal,
): Promise<Loads> {
  const url = new URL(address);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/api/v1/query`;
  url.searchParams.set('query', QUERY);
  const text = await get(url, { signal, agent: false, rejectUnauthorized: !insecureSkipVerify });
  let series: z.output<typeof answer>['data']['result'];
  try {
    series = answer.parse(JSON.parse(text)).data.result;
  } catch {
    throw new Error(`the answer is not the result of a Prometheus query: ${text.trim().slice(0, 200)}`);
  }
  const parts = { cpu: new Map<string, number>(), memory: new Map<string, number>() };
  for (const { metric, value } of series) {
    const [part, node] = [parts[metric.resource], metric.instance.replace(/:\d+$/, '')];
    part.set(node, Math.max(part.get(node) ?? -Infinity, Number.parseFloat(value[1])));
  }
  return joinLoads(parts.cpu, parts.memory);
}
