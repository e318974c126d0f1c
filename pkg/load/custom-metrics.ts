/** Reads the load of all nodes from the custom-metrics API, as prometheus-adapter serves it. */
import { z } from 'zod';
import { joinLoads, LOAD_LIFETIME, type Loads } from '../api/load.ts';
import { parseQuantity } from '../api/quantity.ts';
import { parseTime } from '../api/time.ts';
import type { KubeClient } from '../kube/client.ts';

const GROUP = '/apis/custom.metrics.k8s.io';

const group = z.object({ preferredVersion: z.object({ version: z.string() }) });
const values = z.object({
  items: z.array(
    z.object({
      describedObject: z.object({ name: z.string() }),
      timestamp: z.string(),
      value: z.coerce.string(),
    }),
  ),
});

/** A value is a quantity such as `250m`. One that is not leaves its node without a measurement. */
function partOf(value: string): number {
  try {
    return parseQuantity('cpu', value) / 1000;
  } catch {
    return Number.NaN;
  }
}

export async function readCustomMetrics(
  client: Pick<KubeClient, 'request'>,
  signal: AbortSignal,
): Promise<Loads> {
  async function get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const text = await client.request({ method: 'GET', path, signal }).catch((error: Error) => {
      throw new Error(`${path}: ${error.message}`);
    });
    const { data } = schema.safeParse(JSON.parse(text));
    if (!data) throw new Error(`${path}: the answer is not that of a custom-metrics API`);
    return data;
  }
  // An adapter is registered as v1beta1 or as v1beta2, and the two agree on what is read here.
  const { version } = (await get(GROUP, group)).preferredVersion;
  const read = async (metric: string) => {
    const { items } = await get(`${GROUP}/${encodeURIComponent(version)}/nodes/*/${metric}`, values);
    const fresh = items.filter(({ timestamp }) => (parseTime(timestamp) ?? 0) > Date.now() - LOAD_LIFETIME);
    return new Map(fresh.map(({ describedObject, value }) => [describedObject.name, partOf(value)]));
  };
  return joinLoads(...(await Promise.all([read('node_cpu_usage_avg'), read('node_memory_usage_avg')])));
}
