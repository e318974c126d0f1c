/** The least service that runs in the daemon shell: once synced, it writes its pid to a config map, over and over. */
import { Command } from 'commander';
import { defineKind } from '../../dist/pkg/api/core.js';
import { addDaemonOptions, runDaemon } from '../../dist/pkg/cli/daemon.js';
import { Store } from '../../dist/pkg/kube/store.js';

const ConfigMaps = defineKind('v1', 'ConfigMap', 'configmaps', 'Namespaced');
const options = addDaemonOptions(new Command()).option('--dry-run').parse().opts();
const daemon = { name: 'ticker', lease: 'ticker', readOnly: options.dryRun };

await runDaemon(options, daemon, async ({ client, log, events }) => {
  const store = new Store(client, ConfigMaps, { log, namespace: client.namespace });
  await store.synced;
  const map = store.get({ namespace: client.namespace, name: 'ticks' });
  if (!map) throw new Error('nothing to tick on');
  const patch = () => ({ data: { pid: String(process.pid), at: String(Date.now()) } });
  const timer = setInterval(() => client.patch(ConfigMaps, map.metadata, patch()).catch(() => {}), 50);
  return {
    async stop() {
      clearInterval(timer);
      events.record({ apiVersion: 'v1', kind: 'ConfigMap', ...map.metadata }, 'Normal', 'Stopped', 'goodbye');
    },
  };
});
