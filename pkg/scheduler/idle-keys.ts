/** Labels and annotations of Volcano's that would do nothing here, so that each object can be told. */
import type { Meta } from '../api/core.ts';
import {
  COOLDOWN_TIME,
  HIERARCHY,
  HIERARCHY_WEIGHTS,
  NODE_GROUP_LIMITS,
  ROLE_AFFINITY,
  ROLE_ANTI_AFFINITY,
  ROLE_ORDER,
  STRATEGY_TYPE,
  STRATEGY_WEIGHTS,
  TDM_KEYS,
} from '../api/names.ts';
import type { Tiers } from '../framework/tiers.ts';
import type { Context, Reported } from './context.ts';

/** Why a key has no effect under this config, if it has none. */
type Rule = (tiers: Tiers) => string | undefined;

const never = (why: string, ...keys: string[]) => keys.map((key): [string, Rule] => [key, () => why]);
const needs = (plugin: string, ...keys: string[]) =>
  keys.map((key): [string, Rule] => [
    key,
    (tiers) => (tiers.has(plugin) ? undefined : `the plugin ${plugin} is off`),
  ]);
const volcano = (...names: string[]): string[] => names.map((name) => `volcano.sh/${name}`);

const AGENT = "only Volcano's node agent reads it";
const NOWHERE = 'Volcano does not read it either';
const ONE_CLUSTER = 'Rota forwards no job to another cluster';
const WATERMARKS = ['cpu-high', 'cpu-low', 'memory-high', 'memory-low'].map(
  (each) => `evicting-${each}-watermark`,
);
const hierarchy: Rule = (tiers) =>
  tiers.owners('queueOrder').includes('drf') ? undefined : 'the plugin drf with enableHierarchy is off';

const RULES = {
  Pod: new Map([
    ...needs('cdp', COOLDOWN_TIME),
    ...needs('resource-strategy-fit', STRATEGY_TYPE, STRATEGY_WEIGHTS),
    ...never('Rota lacks the plugin tdm', ...TDM_KEYS),
    ...never('Rota lacks the plugin numa-aware', ...volcano('numa-topology-policy')),
    ...never(
      "only Volcano's admission webhook reads it; give the pod a node selector and tolerations",
      ...volcano('resource-group'),
    ),
    ...never(AGENT, ...volcano('qos-level', 'enable-quota-burst', 'quota-burst-time')),
    ...never(ONE_CLUSTER, ...volcano('job-forwarding')),
    ...never(NOWHERE, 'scheduling.volcano.sh/group-min-resources', ...volcano('task-topology')),
  ]),
  PodGroup: new Map([
    ...needs('task-topology', ROLE_AFFINITY, ROLE_ANTI_AFFINITY, ROLE_ORDER),
    ...never('Rota lacks the plugin tdm', ...TDM_KEYS),
    ...never(ONE_CLUSTER, ...volcano('job-forwarding')),
    ...never(NOWHERE, 'scheduling.volcano.sh/group-min-resources', ...volcano('task-topology')),
  ]),
  Queue: new Map([
    ...needs('nodegroup', NODE_GROUP_LIMITS),
    [HIERARCHY, hierarchy],
    [HIERARCHY_WEIGHTS, hierarchy],
    ...never(ONE_CLUSTER, 'spec.extendClusters'),
  ]),
  Node: new Map([
    ...never('Rota lacks the plugin tdm', ...volcano('revocable-zone')),
    ...never(AGENT, ...volcano('colocation', 'oversubscription', 'oversubscription-types', ...WATERMARKS)),
  ]),
  ResourceQuota: new Map(never(NOWHERE, ...volcano('namespace.weight'))),
};

export type MarkedKind = keyof typeof RULES;

export const keysOf = ({ labels, annotations }: Pick<Meta, 'labels' | 'annotations'>): string[] =>
  Object.keys(labels ?? {}).concat(Object.keys(annotations ?? {}));

export function reportIdleKeys(
  context: Context,
  kind: MarkedKind,
  about: Reported,
  keys: readonly string[],
): void {
  for (const key of keys) {
    const why = RULES[kind].get(key)?.(context.engine.config.tiers);
    if (why) context.report(about, 'NoEffect', `${key} has no effect: ${why}`);
  }
}
