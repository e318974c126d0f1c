/** The scheduler's metrics. Those that mean the same as Volcano's keep its names. No label names a job or a pod. */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Sample } from '../framework/hooks.ts';
import type { Amounts } from '../model/amounts.ts';
import type { Scheduler } from './scheduler.ts';

const MILLISECONDS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 5000];
const WAITS = [10, 100, 1000, 10_000, 60_000, 300_000, 1_800_000, 3_600_000, 21_600_000, 86_400_000];
const PHASES = ['Pending', 'Inqueue', 'Running', 'Unknown', 'Completed'];

export function createCounters(registry: Registry) {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string, buckets: number[], ...labelNames: string[]) =>
    new Histogram({ name, help, buckets, labelNames, registers });
  return {
    cycle: histogram(
      'volcano_e2e_scheduling_latency_milliseconds',
      'The time that a cycle takes.',
      MILLISECONDS,
    ),
    action: histogram(
      'volcano_action_scheduling_latency_milliseconds',
      'The time that an action takes.',
      MILLISECONDS,
      'action',
    ),
    podWait: histogram(
      'volcano_task_scheduling_latency_milliseconds',
      "From a pod's creation to its bind.",
      WAITS,
    ),
    binds: counter('rota_binds_total', 'Binds, by result: bound or refused.', 'result'),
    requeues: counter('rota_requeues_total', 'Jobs returned to Pending.', 'queue', 'reason'),
    evictions: counter('rota_evictions_total', 'Pods evicted.', 'reason'),
    faults: counter('rota_plugin_errors_total', 'Exceptions from plugins.', 'plugin'),
    reloads: counter(
      'rota_config_reloads_total',
      'Changes of the config file, by result: ok or failed.',
      'result',
    ),
    configValid: new Gauge({
      name: 'rota_config_valid',
      help: '0 while the config file has an error, and the last good one applies.',
      registers,
    }),
  };
}

/** The state of the cluster, as of now. */
export function sampleCluster({ cluster, engine, host, outbox }: Scheduler): Sample[] {
  const samples: Sample[] = [];
  const add = (name: string, help: string, value: number, labels?: Record<string, string>): void =>
    void samples.push({ name, help, value, labels });
  const addAmounts = (
    what: string,
    help: string,
    queue_name: string,
    amounts: Amounts,
    always = true,
  ): void => {
    const name = `volcano_queue_${what}`;
    if (always || amounts.has('cpu')) add(`${name}_milli_cpu`, help, amounts.get('cpu') ?? 0, { queue_name });
    if (always || amounts.has('memory'))
      add(`${name}_memory_bytes`, help, amounts.get('memory') ?? 0, { queue_name });
    for (const [resource, amount] of amounts) {
      // A pod can ask for any name, so only those that nodes offer become labels.
      if (resource !== 'cpu' && resource !== 'memory' && cluster.capacity.has(resource))
        add(`${name}_scalar_resources`, help, amount, { queue_name, resource });
    }
  };

  const session = engine.view(host.now());
  const counts = new Map(cluster.queues.list.map((queue) => [queue, new Map<string, number>()]));
  const tally = <Key>(map: Map<Key, number> | undefined, key: Key) => map?.set(key, (map.get(key) ?? 0) + 1);
  for (const { queue, phase } of cluster.jobs.values()) if (queue) tally(counts.get(queue), phase);
  for (const [queue, phases] of counts) {
    const { name, account } = queue;
    addAmounts('allocated', "What the queue's pods on nodes are charged.", name, account.allocated);
    addAmounts('inqueue', "What the queue's admitted jobs hold and do not use.", name, account.held);
    addAmounts('request', "What the queue's jobs would use if all could start.", name, account.demand);
    addAmounts(
      'capacity',
      "The queue's cap.",
      name,
      session.guard(() => session.capability(queue)) ?? queue.capability,
      false,
    );
    add('volcano_queue_weight', "The queue's weight.", queue.weight, { queue_name: name });
    for (const phase of PHASES)
      add(
        `volcano_queue_pod_group_${phase.toLowerCase()}_count`,
        `PodGroups that are ${phase}.`,
        phases.get(phase) ?? 0,
        { queue_name: name },
      );
  }

  const reasons = new Map<string, number>();
  let pods = 0;
  let oldest = session.now;
  for (const job of cluster.waiting) {
    pods += job.count.pending;
    if (job.wait) tally(reasons, job.wait.reason);
    if (job.phase === 'Pending' || job.idle) oldest = Math.min(oldest, job.group ? job.createdAt : oldest);
  }
  for (const [reason, count] of reasons)
    add('rota_waiting_jobs', 'Jobs that wait, by reason.', count, { reason });
  add(
    'volcano_unschedule_job_count',
    'Jobs that wait.',
    [...reasons.values()].reduce((a, b) => a + b, 0),
  );
  add('rota_pending_pods', 'Pods that wait for a node.', pods);
  add(
    'rota_longest_wait_seconds',
    'The age of the oldest job with nothing bound.',
    (session.now - oldest) / 1000,
  );
  for (const path of ['cached', 'scanned'] as const)
    add(
      'rota_placement_searches',
      'Searches for a node since the config was loaded, by path.',
      engine.placement[path],
      { path },
    );
  for (const lane of ['decisions', 'groups', 'pods'] as const)
    add('rota_write_backlog', 'Writes that are queued or in flight, by lane.', outbox.backlog(lane), {
      lane,
    });
  for (const hook of session.tiers.all('metrics'))
    samples.push(...(session.guard(() => hook(session)) ?? []));
  return samples;
}

/** Makes each scrape show the samples. Their names are not known ahead, since plugins add their own. */
export function exposeSamples(
  registry: Registry,
  sample: () => Sample[],
  onError: (error: unknown) => void,
): void {
  const gauges = new Map<string, Gauge>();
  const scrape = registry.metrics.bind(registry);
  registry.metrics = () => {
    for (const gauge of gauges.values()) gauge.reset();
    for (const { name, help, labels = {}, value } of sample()) {
      try {
        if (!gauges.has(name))
          gauges.set(name, new Gauge({ name, help, labelNames: Object.keys(labels), registers: [registry] }));
        gauges.get(name)!.set(labels, value);
      } catch (error) {
        onError(error);
      }
    }
    return scrape();
  };
}
