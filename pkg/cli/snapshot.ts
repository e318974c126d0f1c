/** The scheduler's own model of a cluster, built from one list of each kind. It writes nothing. */
import type { Command } from 'commander';
import { pino } from 'pino';
import { z } from 'zod';
import { ConfigMaps, type Kind, type KubeObject } from '../api/core.ts';
import { type Catalog, type Config, loadConfig } from '../framework/config.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { KEPT_KINDS } from '../model/kinds.ts';
import { CATALOG, catalogWith } from '../scheduler/catalog.ts';
import { readConfig } from '../scheduler/config-file.ts';
import { Scheduler, WATCHED_KINDS } from '../scheduler/scheduler.ts';
import { addClusterOptions, type ClusterOptions, installOption } from './client.ts';
import { pluginOption, schedulerNameOption } from './flags.ts';
import { INSTALLED } from './installed.ts';
import { warn } from './output.ts';

export interface SnapshotOptions extends ClusterOptions {
  schedulerConf?: string;
  schedulerName?: string[];
  plugin?: string[];
  rotaNamespace: string;
}

export interface Snapshot {
  scheduler: Scheduler;
  /** A part of the scheduler's config or of the cluster is missing, so what the scheduler recorded counts for more. */
  guessed: boolean;
  /** The plugins of the config that were not given with `--plugin`. */
  unevaluated?: string[];
  /** The model goes on following the cluster, so no cycle may run on it. */
  live?: boolean;
}

export const addSnapshotOptions = (command: Command): Command =>
  addClusterOptions(command)
    .option('--scheduler-conf <file>', "the scheduler's config (default: the installed ConfigMap)")
    .addOption(schedulerNameOption())
    .addOption(pluginOption())
    .addOption(installOption());

export type Setup = { config: Config } & Omit<Snapshot, 'scheduler'>;

/** Loads all of the config but the plugins that the catalog lacks. */
export function loadKnown(text: string, place: string, catalog: Catalog): Setup {
  const unevaluated: string[] = [];
  const standIn = (name: string) => {
    unevaluated.push(name);
    return { name, description: '', args: z.looseObject({}), create: () => ({}) };
  };
  const config = loadConfig(text, place, { ...catalog, standIn });
  return unevaluated.length > 0 ? { config, guessed: true, unevaluated } : { config, guessed: false };
}

/** Plugins stored in the ConfigMap are never run: they would run with this user's files and credentials. */
export async function findConfig(
  client: KubeClient,
  options: SnapshotOptions,
  report = warn,
): Promise<Setup> {
  const catalog = await catalogWith(options.plugin ?? []);
  if (options.schedulerConf) return { config: readConfig(options.schedulerConf, catalog), guessed: false };
  const place = `ConfigMap ${options.rotaNamespace}/${INSTALLED.name}`;
  try {
    const map = await client.get(ConfigMaps, { namespace: options.rotaNamespace, name: INSTALLED.name });
    const text = map?.data?.[INSTALLED.key];
    if (text === undefined) throw new Error(`there is no ${place}`);
    return loadKnown(text, place, catalog);
  } catch (error) {
    const cause = isApiError(error, 403)
      ? `you may not read ${place}`
      : (error as Error).message.split('\n')[0];
    report(`assuming the default config, since ${cause}; --scheduler-conf gives another`);
    return { config: readConfig(undefined, catalog), guessed: true };
  }
}

export function modelOf(
  config: Config,
  lists: [Kind, KubeObject[]][],
  now: number,
  schedulerNames?: string[],
): Scheduler {
  const host = { now: () => now, log: pino({ level: 'silent' }), event() {} };
  const scheduler = new Scheduler(config, host, { schedulerNames, dryRun: true });
  for (const [kind, objects] of lists) for (const object of objects) scheduler.upsert(kind, object);
  scheduler.countDevices();
  scheduler.engine.survey(now);
  return scheduler;
}

/** Throws the API server's 403 to a user who may not list nodes, queues, and all PodGroups and pods. */
export async function takeSnapshot(
  client: KubeClient,
  options: SnapshotOptions,
  needsConfig = true,
): Promise<Snapshot> {
  const hidden: string[] = [];
  const list = async (kind: Kind): Promise<[Kind, KubeObject[]]> => {
    try {
      return [kind, await client.list(kind)];
    } catch (error) {
      if (kind.optional && isApiError(error, 404)) return [kind, []];
      if (!isApiError(error, 403) || !(kind.optional || KEPT_KINDS.has(kind))) throw error;
      hidden.push(kind.plural);
      return [kind, []];
    }
  };
  const lists = await Promise.all(WATCHED_KINDS.map(list));
  if (hidden.length > 0) warn(`you may not list ${hidden.sort().join(', ')}, so they are left out`);
  const { config, guessed, unevaluated }: Setup = needsConfig
    ? await findConfig(client, options)
    : { config: readConfig(undefined, CATALOG), guessed: false };
  return {
    scheduler: modelOf(config, lists, Date.now(), options.schedulerName),
    guessed: guessed || hidden.length > 0,
    unevaluated,
  };
}
