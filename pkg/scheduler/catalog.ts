/** The actions and plugins that a config can name. */
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { actions } from '../actions/index.ts';
import type { Catalog } from '../framework/config.ts';
import type { Plugin } from '../framework/plugin.ts';
import { plugins } from '../plugins/index.ts';

const REMOVE = 'remove it from the config';
const VGPU = `${REMOVE}; "deviceshare" with deviceshare.VGPUEnable shares NVIDIA GPUs`;

export const CATALOG: Catalog = {
  actions,
  plugins,
  lacking: {
    shuffle: `${REMOVE}; it only evicts for "rescheduling" and "tdm", which Rota lacks too`,
    extender: 'write a plugin, and load it with --plugin',
    'numa-aware': `${REMOVE}; the kubelet's topology manager aligns CPUs, and a node selector can choose its policy`,
    rescheduling: `${REMOVE}; "usage" keeps new pods off busy nodes, and the Kubernetes descheduler moves running ones`,
    tdm: `${REMOVE}; taint the nodes with NoExecute while they are not on loan, from a CronJob for example`,
    'predicate.GPUSharingEnable': VGPU,
    'predicate.GPUNumberEnable': VGPU,
    'predicate.VGPUEnable': VGPU,
    'predicate.ProportionalEnable': `${REMOVE} with predicate.resources; "resource-strategy-fit" has it as proportional`,
  },
};

/** Adds the plugins of these modules. The default export of each is a plugin, or a list of them. */
export async function catalogWith(files: readonly string[]): Promise<Catalog> {
  const all = [...CATALOG.plugins];
  for (const file of files) {
    const module = await import(pathToFileURL(resolve(file)).href).catch((error: Error) => {
      throw new Error(`cannot load the plugin ${file}: ${error.message}`);
    });
    for (const plugin of [module.default].flat() as (Partial<Plugin> | undefined)[]) {
      if (typeof plugin?.name !== 'string' || typeof plugin.create !== 'function')
        throw new Error(`${file}: the default export must be what definePlugin returns`);
      if (all.some(({ name }) => name.toLowerCase() === plugin.name!.toLowerCase()))
        throw new Error(`${file}: there is a plugin called "${plugin.name}" already`);
      all.push(plugin as Plugin);
    }
  }
  return { ...CATALOG, plugins: all };
}
