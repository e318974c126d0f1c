import { Command } from 'commander';
import { startControllers } from '../controllers/start.ts';
import { addDaemonOptions, CONTROLLER_LEASE, type DaemonOptions, runDaemon } from './daemon.ts';

export const command = addDaemonOptions(new Command('controller'))
  .description('Run Jobs, CronJobs and JobFlows, give pods a PodGroup, and keep the status of Queues.')
  .addHelpText('after', '\nExample:\n  rota controller --leader-elect=false --listen-address=:8081')
  .action((options: DaemonOptions) =>
    runDaemon(options, { name: 'rota-controller', lease: CONTROLLER_LEASE }, (connection) =>
      startControllers(connection, {
        schedulerNames: options.schedulerName,
        namespace: options.leaderElectResourceNamespace,
      }),
    ),
  );
