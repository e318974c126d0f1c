/** The scheduler's own model of a cluster, built from one list of each kind. It writes nothing. */
import type { Command } from 'commander';
import { pino } from 'pino';
import type { Kind, KubeObject } from '../api/core.ts';
import { type Config, loadConfig } from '../framework/config.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { KEPT_KINDS } from '../model/kinds.ts';
import { CATALOG, catalogWith } from '../scheduler/catalog.ts';
import { readConfig } from '../scheduler/config-file.ts';
import { Scheduler, WATCHED_KINDS } from '../scheduler/scheduler.ts';
import { addClusterOptions, type ClusterOptions, installOption } from './client.ts';
import { pluginOption, schedulerNameOption } from './flags.ts';
import { ConfigMaps, INSTALLED } from './installed.ts';
import { warn } from './output.ts';

export interface SnapshotOptions extends ClusterOptions {
  schedulerConf?: string;
  schedulerName?: string[];
  plugin?: string[];
  rotaNamespace: string;
}

export interface Snapshot {
  scheduler: Scheduler;
  /** The scheduler's config could not be read, and the default stands in. */
  guessed: boolean;
}

export const addSnapshotOptions = (command: Command): Command =>
  addClusterOptions(command)
    .option('--scheduler-conf <file>', "the scheduler's config (default: the installed ConfigMap)")
    .addOption(schedulerNameOption())
    .addOption(pluginOption())
    .addOption(installOption());

/** Plugins stored in the ConfigMap are never run: they would run with this user's files and credentials. */
async function findConfig(
  client: KubeClient,
  options: SnapshotOptions,
): Promise<{ config: Config; guessed: boolean }> {
  const catalog = await catalogWith(options.plugin ?? []);
  if (options.schedulerConf) return { config: readConfig(options.schedulerConf, catalog), guessed: false };
  const place = `ConfigMap ${options.rotaNamespace}/${INSTALLED.name}`;
  try {
    const map = await client.get(ConfigMaps, { namespace: options.rotaNamespace, name: INSTALLED.name });
    const text = map?.data?.[INSTALLED.key];
    if (text === undefined) throw new Error(`there is no ${place}`);
    return { config: loadConfig(text, place, catalog), guessed: false };
  } catch (error) {
    const cause = isApiError(error, 403)
      ? `you may not read ${place}`
      : (error as Error).message.split('\n')[0];
    warn(`assuming the default config, since ${cause}; --scheduler-conf gives another`);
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
  // Jobs have no entry in the books until then.
  scheduler.cluster.books.settle();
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
  const { config, guessed } = needsConfig
    ? await findConfig(client, options)
    : { config: readConfig(undefined, CATALOG), guessed: false };
  return {
    scheduler: modelOf(config, lists, Date.now(), options.schedulerName),
    guessed: guessed || hidden.length > 0,
  };
}
