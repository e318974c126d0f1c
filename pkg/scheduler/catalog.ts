/** The actions and plugins that a config can name. */
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { actions } from '../actions/index.ts';
import type { Catalog } from '../framework/config.ts';
import type { Plugin } from '../framework/plugin.ts';
import { plugins } from '../plugins/index.ts';

const REMOVE = 'remove it from the config';

export const CATALOG: Catalog = {
  actions,
  plugins,
  lacking: {
    gangpreempt: 'use "preempt", which evicts whole gangs',
    gangreclaim: 'use "reclaim", which evicts whole gangs',
    shuffle: REMOVE,
    cdp: `${REMOVE}; the annotation volcano.sh/preemptable: "false" protects a pod`,
    deviceshare: `${REMOVE}; "slots" can share a node between small pods`,
    extender: 'write a plugin, and load it with --plugin',
    'network-topology-aware': `${REMOVE}; pod affinity keeps a gang within one domain`,
    'numa-aware': REMOVE,
    rescheduling: REMOVE,
    'resource-strategy-fit': 'use "binpack" or the weights of "nodeorder"',
    'task-topology': `${REMOVE}; pod affinity and anti-affinity do the same`,
    tdm: REMOVE,
    usage: REMOVE,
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
