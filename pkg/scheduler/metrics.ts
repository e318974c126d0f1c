/** The scheduler's metrics. Those that mean the same as Volcano's keep its names. */
import { Counter, Gauge, type Registry } from 'prom-client';
import type { Sample } from '../framework/hooks.ts';
import { type Amounts, dominantShare } from '../model/amounts.ts';
import type { QueueInfo } from '../model/queue.ts';
import { queueSamples } from '../plugins/limits.ts';
import type { Scheduler } from './scheduler.ts';

const PHASES = ['Pending', 'Inqueue', 'Running', 'Unknown', 'Completed'];

export function createCounters(registry: Registry) {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers });
  return {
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
  const addAmounts = (what: string, help: string, queue: QueueInfo, amounts: Amounts, always = true): void =>
    void samples.push(...queueSamples(cluster, what, help, queue, amounts, always));

  const session = engine.view(host.now());
  const counts = new Map(cluster.queues.list.map((queue) => [queue, new Map<string, number>()]));
  const tally = <Key>(map: Map<Key, number> | undefined, key: Key) => map?.set(key, (map.get(key) ?? 0) + 1);
  for (const { queue, phase } of cluster.jobs.values()) if (queue) tally(counts.get(queue), phase);
  for (const [queue, phases] of counts) {
    const { name, account } = queue;
    addAmounts('allocated', "What the queue's pods on nodes are charged.", queue, account.allocated);
    addAmounts('inqueue', "What the queue's admitted jobs hold and do not use.", queue, account.held);
    addAmounts('request', "What the queue's jobs would use if all could start.", queue, account.demand);
    addAmounts(
      'capacity',
      "The queue's cap.",
      queue,
      session.guard(() => session.capability(queue)) ?? queue.capability,
      false,
    );
    const deserved = session.guard(() => session.deserved(queue));
    if (deserved) addAmounts('deserved', "The queue's share.", queue, deserved);
    const judged = [...account.allocated].filter(([resource]) => deserved?.has(resource));
    add(
      'volcano_queue_share',
      'The largest part of its deserved amounts that the queue uses. Without any, 1 while it uses something.',
      deserved?.size ? dominantShare(new Map(judged), deserved) : Number(account.allocated.size > 0),
      { queue_name: name },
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
