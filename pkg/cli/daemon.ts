/** What `rota scheduler` and `rota controller` share: flags, election, telemetry and a clean stop. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Registry } from 'prom-client';
import { DEFAULT_SCHEDULER_NAMES } from '../api/names.ts';
import { formatDuration, parseDuration } from '../api/time.ts';
import { KubeClient } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import { Election } from '../kube/lease.ts';
import { createLogger, LOG_LEVELS, type Logger, type LogLevel } from '../telemetry/log.ts';
import { createMetrics } from '../telemetry/metrics.ts';
import { type ListenAddress, parseListenAddress, serveTelemetry } from '../telemetry/server.ts';
import { addConnectionOptions, type ConnectionOptions } from './connection.ts';
import { type FeatureGates, featureGatesOption, featureGateWarnings } from './feature-gates.ts';
import { addVolcanoFlags, volcanoFlagWarnings } from './volcano-flags.ts';

export interface DaemonOptions extends ConnectionOptions {
  schedulerName: string[];
  listenAddress: ListenAddress;
  healthzAddress?: ListenAddress;
  logLevel: LogLevel;
  featureGates?: FeatureGates;
  leaderElect: boolean;
  leaderElectResourceNamespace: string;
  leaderElectResourceName?: string;
  leaderElectLeaseDuration: number;
  leaderElectRenewDeadline: number;
  leaderElectRetryPeriod: number;
}

export interface Daemon {
  /** Names the process in its log and as the source of its events. */
  name: string;
  /** The Lease's name, unless a flag gives another. */
  lease: string;
  /** Writes nothing, and so takes no part in the election. */
  readOnly?: boolean;
}

export interface DaemonContext {
  client: KubeClient;
  log: Logger;
  registry: Registry;
  events: EventRecorder;
  /** Aborted when the process is asked to stop, which can be before `start` has resolved. */
  signal: AbortSignal;
}

export interface Service {
  stop(): Promise<void>;
}

/** Volcano's lease names, so that Rota and Volcano never run at once where both elect. */
export const CONTROLLER_LEASE = 'vc-controller-manager';
export const schedulerLease = (names: string[]): string => (names.length === 1 ? names[0]! : 'volcano');

/** For each step of a stop. Together they stay well within a pod's default grace period. */
const STOP_STEP_TIMEOUT = 5000;

function parser<T>(parse: (text: string) => T | undefined, expected: string): (text: string) => T {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new InvalidArgumentError(`Expected ${expected}.`);
    return value;
  };
}

/** Adds the connection flags and Volcano's too. */
export function addDaemonOptions(command: Command): Command {
  const word = (text: string) => text.trim().toLowerCase();
  const boolean = parser(
    (text) => (/^(true|false)$/.test(word(text)) ? word(text) === 'true' : undefined),
    'true or false',
  );
  const level = parser((text) => LOG_LEVELS.find((each) => each === word(text)), LOG_LEVELS.join(', '));
  const names = parser((text) => {
    const list = text.split(',').map((name) => name.trim());
    return list.includes('') ? undefined : list;
  }, 'a name');
  const duration = (flag: string, description: string, ms: number) =>
    new Option(`--leader-elect-${flag} <duration>`, description)
      .argParser(parser(parseDuration, 'a duration such as 15s'))
      .default(ms, formatDuration(ms));
  const address = parser(parseListenAddress, 'host:port or :port');
  return addVolcanoFlags(addConnectionOptions(command))
    .option(
      '--scheduler-name <name>',
      'serve pods with this schedulerName; repeatable',
      (text, before) => [...new Set([...(before === DEFAULT_SCHEDULER_NAMES ? [] : before), ...names(text)])],
      DEFAULT_SCHEDULER_NAMES,
    )
    .addOption(
      new Option('--listen-address <address>', 'where to serve /metrics, /healthz and /readyz')
        .argParser(address)
        .default({ port: 8080 }, ':8080'),
    )
    .option('--healthz-address <address>', 'a second address that serves the same', address)
    .addOption(featureGatesOption())
    .option('--log-level <level>', LOG_LEVELS.join(', '), level, 'info')
    .option('--leader-elect [true|false]', 'act only while holding a Lease', boolean, true)
    .option('--leader-elect-resource-namespace <name>', "the Lease's namespace", 'volcano-system')
    .option('--leader-elect-resource-name <name>', "the Lease's name (default: the one that Volcano uses)")
    .addOption(duration('lease-duration', 'how long a standby waits for a silent leader', 15_000))
    .addOption(duration('renew-deadline', 'how long a leader carries on without a renewal', 10_000))
    .addOption(duration('retry-period', 'time between attempts to take or renew the Lease', 2000));
}

/**
 * Runs a service until SIGTERM or SIGINT, then exits the process. `start` is called only once this
 * process leads, and resolves once it has synced. Throws only if the process cannot be set up.
 */
export async function runDaemon(
  options: DaemonOptions,
  { name, lease, readOnly }: Daemon,
  start: (context: DaemonContext) => Promise<Service>,
): Promise<never> {
  const log = createLogger(name, options.logLevel);
  for (const warning of [...volcanoFlagWarnings(options), ...featureGateWarnings(options.featureGates)])
    log.warn(warning);
  const metrics = createMetrics(() => client.fence());
  const { kubeconfig, context, master } = options;
  const connect = () =>
    KubeClient.connect({ kubeconfig, context, master, readOnly, metrics: metrics.client });
  const client = await connect();
  const events = new EventRecorder(client, {
    component: name,
    log,
    onDrop: () => metrics.droppedEvents.inc(),
  });
  let election: Election | undefined;
  if (options.leaderElect && !readOnly) {
    election = new Election(await connect(), {
      namespace: options.leaderElectResourceNamespace,
      name: options.leaderElectResourceName ?? lease,
      leaseDuration: options.leaderElectLeaseDuration,
      renewDeadline: options.leaderElectRenewDeadline,
      retryPeriod: options.leaderElectRetryPeriod,
      log,
    });
    client.fence = election.leads;
  }

  const stopping = new AbortController();
  const { signal } = stopping;
  const asked = once(signal, 'abort');
  for (const each of ['SIGTERM', 'SIGINT']) process.on(each, () => stopping.abort());

  let service: Service | undefined;
  const notReady = () => {
    if (signal.aborted) return 'stopping';
    if (client.fence()) return service ? undefined : 'syncing';
    // A standby is ready, or a rolling update would wait for it for ever.
    return election?.contending ? undefined : 'the lease is out of reach';
  };
  for (const address of [options.listenAddress, options.healthzAddress ?? []].flat()) {
    const { url } = await serveTelemetry(address, metrics.registry, notReady);
    log.info({ url, server: client.server }, 'listening');
  }

  const lead = async () => {
    if (election && !(await election.acquire())) return;
    election?.hold().catch((error: Error) => {
      log.fatal(error.message);
      process.exit(1);
    });
    if (signal.aborted) return;
    service = await start({ client, log, registry: metrics.registry, events, signal });
    log.info('ready');
    await asked;
  };
  let status = 0;
  await Promise.race([asked, lead()]).catch((err: Error) => {
    log.fatal({ err }, err.message);
    status = 1;
  });

  log.info('stopping');
  stopping.abort();
  await bounded(log, 'finish the writes in flight', async () => service?.stop());
  await bounded(log, 'write the remaining events', () => events.flush());
  await bounded(log, 'release the lease', async () => election?.release());
  process.exit(status);
}

async function bounded(log: Logger, what: string, step: () => Promise<unknown>): Promise<void> {
  const timeout = sleep(STOP_STEP_TIMEOUT).then(() => {
    throw new Error(`gave up after ${formatDuration(STOP_STEP_TIMEOUT)}`);
  });
  await Promise.race([step(), timeout]).catch((error: Error) => log.warn(`cannot ${what}: ${error.message}`));
}
