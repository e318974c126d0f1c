/** A network for the sandbox's nodes: labels on them, and the settings by which the controller finds those. */
import { stringify } from 'yaml';
import type { StringMap } from '../api/core.ts';
import { LABEL_KEY } from '../api/label-selector.ts';
import { CONFIG_KEY, configMapName } from '../controllers/hypernode/config.ts';
import { HOSTNAME } from '../placement/regions.ts';

const MAX_TIERS = 8;

/** From the widest tier down, with how many domains each has inside one of the tier above. */
export type Tiers = readonly (readonly [label: string, count: number])[];

/** Reads `block=2,rack=4`. Undefined if the text is not such a list. */
export function parseTiers(text: string): Tiers | undefined {
  const tiers = text
    .replace(/\s*[=:]\s*/g, '=')
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map((part) => /^(.+)=([1-9]\d{0,3})$/.exec(part) ?? [])
    .map(([, label = '', count]) => [label, Number(count)] as const);
  const labels = new Set(
    tiers.map(([label]) => label).filter((label) => LABEL_KEY.test(label) && label !== HOSTNAME),
  );
  return tiers.length > 0 && tiers.length <= MAX_TIERS && labels.size === tiers.length ? tiers : undefined;
}

export const leavesOf = (tiers: Tiers): number => tiers.reduce((product, [, count]) => product * count, 1);

/** The nodes are dealt out evenly, in order. A domain is named by its tier's initial and a number: b0, r3. */
export function labelsFor(tiers: Tiers, index: number, nodes: number): StringMap {
  return Object.fromEntries(
    tiers.map(([label], depth) => [
      label,
      label.split('/').at(-1)![0]! + Math.floor((index * leavesOf(tiers.slice(0, depth + 1))) / nodes),
    ]),
  );
}

export function discoverySettings(tiers: Tiers) {
  const sandbox = [...tiers.map(([label]) => label), HOSTNAME].map((nodeLabel) => ({ nodeLabel }));
  const source = { source: 'label', enabled: true, config: { networkTopologyTypes: { sandbox } } };
  return {
    metadata: { namespace: 'volcano-system', name: configMapName() },
    data: { [CONFIG_KEY]: stringify({ networkTopologyDiscovery: [source] }) },
  };
}
