/** A Scheduler on a real API server: watches in, requests out, with metrics. */
import type { Registry } from 'prom-client';
import { type ConfigMap, Nodes } from '../api/core.ts';
import type { Config } from '../framework/config.ts';
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import { watch } from '../kube/watch.ts';
import type { Logger } from '../telemetry/log.ts';
import { usageCounter } from '../usage/counters.ts';
import type { Host } from './context.ts';
import { followLoad } from './follow-load.ts';
import { Loop, send } from './loop.ts';
import { createCounters, exposeSamples, sampleCluster } from './metrics.ts';
import { Publisher } from './publisher.ts';
import { Scheduler, type SchedulerOptions, WATCHED_KINDS } from './scheduler.ts';
import { createTimings } from './timings.ts';

interface Connection {
  client: KubeClient;
  log: Logger;
  registry: Registry;
  events: EventRecorder;
}

export interface SchedulerService {
  /** Takes the config file's new content, or its error. */
  reload(config: Config | Error): void;
  /** Resolves once every kind has been listed. Nothing is written before. */
  readonly synced: Promise<void>;
  stop(): Promise<void>;
}

export function startScheduler(
  { client, log, registry, events }: Connection,
  config: Config,
  options: SchedulerOptions,
): SchedulerService {
  const counters = createCounters(registry);
  const timings = createTimings(registry, Date.now);
  const host: Host = {
    now: Date.now,
    log,
    event: (...event) => events.record(...event),
    bound(task) {
      counters.binds.inc({ result: 'bound' });
      timings.bound(task);
    },
    bindRefused: () => counters.binds.inc({ result: 'refused' }),
    evicted: ({ reason }) => counters.evictions.inc({ reason }),
    used: usageCounter(registry, () => scheduler.cluster.past.close(Date.now())),
  };
  const scheduler = new Scheduler(config, host, options);
  for (const result of ['bound', 'refused']) counters.binds.inc({ result }, 0);
  counters.configValid.set(1);
  exposeSamples(
    registry,
    () => (scheduler.synced ? sampleCluster(scheduler) : []),
    (err) => log.error({ err }, "cannot expose a plugin's metric"),
  );

  const { usageNamespace: namespace, dryRun } = options;
  const publisher = namespace && !dryRun ? new Publisher(scheduler, client, namespace) : undefined;
  const cycle = (): void => {
    const { requeues, faults } = timings.cycle((...timers) => scheduler.cycle(...timers));
    for (const { job, reason } of requeues) counters.requeues.inc({ queue: job.queue?.name ?? '', reason });
    for (const { plugin } of faults) counters.faults.inc({ plugin });
    publisher?.poke();
  };
  const loop = new Loop(scheduler, client, events, cycle);
  const measureFrom = followLoad(scheduler, client, loop.poke);
  measureFrom(config.loadSource);

  const watches = WATCHED_KINDS.map((kind) => {
    const onStale = (stale: boolean): void => {
      if (kind === Nodes) scheduler.setNodesStale(stale);
      loop.poke();
    };
    const upsert: Parameters<typeof watch>[2]['upsert'] = (object) => {
      loop.poke();
      scheduler.upsert(kind, object);
    };
    const remove: Parameters<typeof watch>[2]['remove'] = (ref) => {
      loop.poke();
      scheduler.remove(kind, ref);
    };
    return watch(client, kind, { upsert, remove }, { log, onStale });
  });

  const { usageLog } = scheduler;
  // If the record cannot be read now, the first write reads it, and reports what is wrong.
  const usageRead =
    usageLog &&
    send(client, usageLog.listing).then(
      (maps) => usageLog.load(maps as ConfigMap[]),
      (err) => log.debug({ err }, 'cannot read the record of usage'),
    );

  return {
    synced: Promise.all([usageRead, ...watches.map((each) => each.synced)]).then(() => loop.start()),
    reload(next) {
      const failed = next instanceof Error;
      counters.reloads.inc({ result: failed ? 'failed' : 'ok' });
      counters.configValid.set(Number(!failed));
      if (failed) return log.error(`the config has an error, so the last good one stays: ${next.message}`);
      scheduler.configure(next);
      measureFrom(next.loadSource);
      log.info('reloaded the config');
      for (const warning of next.warnings) log.warn(warning);
      loop.poke();
    },
    async stop() {
      publisher?.stop();
      measureFrom(undefined);
      await Promise.all([loop.stop(), scheduler.synced && loop.run(scheduler.finishUsage())]);
      for (const each of watches) each.stop();
    },
  };
}
