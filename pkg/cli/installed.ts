/** The ConfigMap in which the chart keeps the scheduler's config, and where `explain` and `get` look for it. */
import { readFileSync, unwatchFile, watchFile } from 'node:fs';
import { ConfigMaps } from '../api/core.ts';
import { DEFAULT_CONFIG } from '../framework/config.ts';
import type { KubeClient } from '../kube/client.ts';
import { warn } from './output.ts';

export { ConfigMaps };
export const INSTALLED = { namespace: 'volcano-system', name: 'rota-scheduler', key: 'scheduler.yaml' };

/** Keeps the ConfigMap equal to the file, or to the default config. Resolves to a function that stops it. */
export async function publishConfig(
  client: Pick<KubeClient, 'create' | 'patch'>,
  file: string | undefined,
  interval = 1000,
): Promise<() => void> {
  const { key, ...metadata } = INSTALLED;
  const content = () => ({ data: { [key]: file ? readFileSync(file, 'utf8') : DEFAULT_CONFIG } });
  let written: Promise<unknown> = client.create(ConfigMaps, { metadata, ...content() });
  await written;
  if (!file) return () => {};
  const changed = (): void => {
    written = written
      .then(() => client.patch(ConfigMaps, metadata, content()))
      .catch((error: Error) => warn(`"explain" and "get" keep the last config: ${error.message}`));
  };
  watchFile(file, { interval, persistent: false }, changed);
  return () => unwatchFile(file, changed);
}
