import { Command } from 'commander';
import type { Config } from '../framework/config.ts';
import { catalogWith } from '../scheduler/catalog.ts';
import { followConfig, readConfig } from '../scheduler/config-file.ts';
import { type SchedulerService, startScheduler } from '../scheduler/service.ts';
import { addDaemonOptions, type DaemonOptions, runDaemon, schedulerLease } from './daemon.ts';
import { liftsQueueGates } from './feature-gates.ts';

interface Options extends DaemonOptions {
  schedulerConf?: string;
  plugin?: string[];
  dryRun?: boolean;
}

async function run(options: Options): Promise<void> {
  const { schedulerConf, schedulerName: schedulerNames, dryRun } = options;
  const catalog = await catalogWith(options.plugin ?? []);
  let config: Config | undefined;
  let broken: Error | undefined;
  let service: SchedulerService | undefined;
  // A standby follows the file too, so that it takes over with the last good config.
  const changed = (next: Config | Error): void => {
    broken = next instanceof Error ? next : undefined;
    if (!(next instanceof Error)) config = next;
    service?.reload(next);
  };
  if (schedulerConf === undefined) changed(readConfig(undefined, catalog));
  else followConfig(schedulerConf, catalog, changed);
  if (broken) throw broken;

  const daemon = { name: 'rota-scheduler', lease: schedulerLease(schedulerNames), readOnly: dryRun };
  await runDaemon(options, daemon, async (connection) => {
    for (const warning of config!.warnings) connection.log.warn(warning);
    service = startScheduler(connection, config!, {
      schedulerNames,
      dryRun,
      usageNamespace: options.leaderElectResourceNamespace,
      queueGates: liftsQueueGates(options.featureGates),
    });
    if (broken) service.reload(broken);
    await service.synced;
    return service;
  });
}

export const command = addDaemonOptions(new Command('scheduler'))
  .description('Admit, place and requeue PodGroups.')
  .option('--scheduler-conf <file>', "actions and plugins, in Volcano's format (default: Volcano's default)")
  .option(
    '--plugin <file>',
    'load plugins from a JavaScript module; repeatable',
    (file, files: string[] = []) => [...files, file],
  )
  .option('--dry-run', 'log each bind, requeue and eviction that it would make, and write nothing')
  .addHelpText('after', '\nExample:\n  rota scheduler --scheduler-conf=scheduler.yaml --leader-elect=false')
  .action(run);
