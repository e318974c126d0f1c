/** The metrics that the scheduler and the controller both have. Each label has a small, fixed set of values. */
import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { ClientMetrics } from '../kube/client.ts';

export function createMetrics(leads: () => boolean) {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  new Gauge({
    name: 'rota_leader',
    help: '1 while this process is the active one, 0 while it stands by.',
    registers,
    collect() {
      this.set(Number(leads()));
    },
  });
  const requests = new Counter({
    name: 'rota_api_requests_total',
    help: 'Requests to the API server, by verb and HTTP status. The code is 0 if no answer came.',
    labelNames: ['verb', 'code'],
    registers,
  });
  const restarts = new Counter({
    name: 'rota_watch_restarts_total',
    help: 'Lists and watches that had to start again, because they expired or met an error.',
    labelNames: ['resource', 'reason'],
    registers,
  });
  const staleness = new Gauge({
    name: 'rota_watch_stale',
    help: '1 while the watch of a resource has been failing for 15 seconds or more.',
    labelNames: ['resource'],
    registers,
  });
  const droppedEvents = new Counter({
    name: 'rota_events_dropped_total',
    help: 'Kubernetes events given up on, because too many were waiting or the API server refused them.',
    registers,
  });
  const client: ClientMetrics = {
    request: (verb, code) => requests.inc({ verb, code }),
    watchRestarted: (resource, reason) => restarts.inc({ resource, reason }),
    watchStale: (resource, stale) => staleness.set({ resource }, Number(stale)),
  };
  return { registry, client, droppedEvents };
}
