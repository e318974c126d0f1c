/** The use that this process has counted, for Prometheus. */
import { Counter, type Registry } from 'prom-client';
import { consumerKey, type Span } from '../model/past-use.ts';
import { OTHERS } from './record.ts';
import { inUnits } from './report.ts';

/** Users can choose their labels, so there can be any number of them. */
const MAX_CONSUMERS = 2000;

/** `collect` runs before each scrape. Returns the function that counts a span. */
export function usageCounter(registry: Registry, collect: () => void): (span: Span) => void {
  const counter = new Counter({
    name: 'rota_usage_seconds_total',
    help: 'What pods on nodes have been charged, in seconds of a core, a byte or a unit.',
    labelNames: ['queue', 'namespace_name', 'user', 'model', 'resource'],
    registers: [registry],
    collect,
  });
  const named = new Set<string>();
  return ({ consumer, seconds }) => {
    if (consumer.borrowed) return;
    const key = consumerKey(consumer);
    if (named.size < MAX_CONSUMERS) named.add(key);
    const { queue, model } = consumer;
    const [namespace_name, user] = named.has(key) ? [consumer.namespace, consumer.user] : [OTHERS, OTHERS];
    for (const [resource, amount] of seconds)
      counter.inc({ queue, namespace_name, user, model, resource }, inUnits(resource, amount));
  };
}
