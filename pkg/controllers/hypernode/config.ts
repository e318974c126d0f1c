/** Reads the discovery settings from the controller's ConfigMap, in Volcano's format. */
import { z } from 'zod';
import { LABEL_KEY } from '../../api/label-selector.ts';
import { ConfigReader, type Path } from '../../framework/config-reader.ts';
import { boolean } from '../../framework/plugin.ts';
import { HOSTNAME } from '../../placement/regions.ts';
import { MAX_DEPTH } from '../../topology/tree.ts';

export const CONFIG_KEY = 'volcano-controller.conf';
export const configMapName = (release = 'volcano'): string => `${release}-controller-configmap`;

const MAX_TYPE_NAME = 20;
const ENTRY_KEYS = ['source', 'enabled', 'interval', 'credentials', 'config'];
const labelKey = z
  .string('expected "nodeLabel: <key>"')
  .trim()
  .regex(LABEL_KEY, 'this is not the key of a label');

export interface Discovery {
  /** For each tree, its node labels from tier 1 upwards. Undefined while discovery is off. */
  readonly types: ReadonlyMap<string, readonly string[]> | undefined;
  readonly warnings: readonly string[];
}

/** Throws a ConfigError that lists every problem. */
export function readDiscovery(text: string, file: string): Discovery {
  const reader = new ConfigReader(text, file);
  const top = 'networkTopologyDiscovery';
  const entries = reader.list(reader.map(reader.root, [], 'key', [top])[top], [top]);
  let types: Map<string, string[]> | undefined;
  for (const [index, value] of entries.entries()) {
    const path = [top, index];
    const entry = reader.map(value, path, 'key', ENTRY_KEYS);
    const source = String(entry.source ?? '')
      .trim()
      .toLowerCase();
    const enabled = reader.parse(boolean, entry.enabled ?? false, [...path, 'enabled']);
    if (entry.enabled === undefined) reader.warn(path, 'has no effect without "enabled: true"');
    if (!enabled) continue;
    if (source === 'ufm' || source === 'roce')
      reader.warn(
        [...path, 'source'],
        `Rota refuses the source "${source}"; label the nodes and use "label", or write HyperNodes`,
      );
    else if (source !== 'label') reader.error([...path, 'source'], 'expected "source: label"');
    else types = readTypes(reader, entry.config, [...path, 'config'], types ?? new Map());
  }
  reader.finish();
  return { types, warnings: reader.warnings };
}

function readTypes(reader: ConfigReader, config: unknown, at: Path, types: Map<string, string[]>) {
  const key = 'networkTopologyTypes';
  const given = Object.entries(reader.map(reader.map(config, at, 'key', [key])[key], [...at, key], 'type'));
  if (given.length === 0) reader.error(at, `expected ${key}, with a list of node labels for each tree`);
  for (const [name, levels] of given) {
    const path = [...at, key, name];
    const labels = reader.list(levels, path).map((level, index) => {
      const { nodeLabel } = reader.map(level, [...path, index], 'key', ['nodeLabel']);
      return reader.parse(labelKey, nodeLabel, [...path, index]) ?? `${index}`;
    });
    const type = name.toLowerCase().replace(/[^a-z\d.-]/g, '-');
    const problems: [boolean, string][] = [
      [name.length > MAX_TYPE_NAME, `the name is longer than the limit of ${MAX_TYPE_NAME} characters`],
      [/(^|[.-])\.|\.(-|$)/.test(type), 'a dot in the name must stand between letters or digits'],
      [types.has(type), `the name "${type}" is given twice`],
      [new Set(labels).size < labels.length, 'a label is given twice'],
      [labels.length < 2, `list the labels from the widest to the narrowest, and then ${HOSTNAME}`],
      [labels.length > MAX_DEPTH + 1, `more than the limit of ${MAX_DEPTH} tiers`],
    ];
    for (const [applies, problem] of problems) if (applies) reader.error(path, problem);
    const last = labels.pop();
    if (last && last !== HOSTNAME)
      reader.warn(
        path,
        `the last label, ${last}, stands for the node and makes no tier; add ${HOSTNAME} after it`,
      );
    types.set(type, labels.reverse());
  }
  return types;
}
