/** Packs some resources and spreads others, and keeps pods that do not need scarce hardware away from it. */
import { z } from 'zod';
import { STRATEGY_TYPE, STRATEGY_WEIGHTS } from '../api/names.ts';
import { boolean, definePlugin, names } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import type { Filter, Scorer } from '../placement/rules.ts';
import { jsonEntries, reportUnreadable } from './annotations.ts';
import { oneOf, section, weight } from './arguments.ts';
import { fullness } from './binpack.ts';

const type = oneOf('type', ['LeastAllocated', 'MostAllocated']);
const strategy = section({ type: type.prefault('LeastAllocated'), weight: weight.prefault(1) });
const weights = z.record(z.string(), weight).prefault({});
const common = { enable: boolean.prefault(false), resources: names.prefault('') };

const args = z.strictObject({
  resourceStrategyFitWeight: weight.prefault(10).describe('The weight of the scores of resources.'),
  resources: z
    .record(z.string(), strategy)
    .prefault({ cpu: {}, memory: {} })
    .describe(
      'For each name, which may end in *: type (LeastAllocated or MostAllocated) and weight (1). By default, cpu and memory are LeastAllocated.',
    ),
  sra: section({ ...common, weight: weight.prefault(0), resourceWeight: weights }).describe(
    'Steers pods off nodes that have scarce resources: enable, resources, weight, and resourceWeight by name (1).',
  ),
  proportional: section({ ...common, resourceProportion: weights }).describe(
    'Keeps cores and GB idle for each idle unit of a resource: enable, resources, and resourceProportion by NAME.cpu and NAME.memory (1).',
  ),
});
type Arguments = z.output<typeof args>;

function checkNames({ resources, sra, proportional }: Arguments, warn: (message: string) => void): void {
  for (const name of Object.keys(resources)) {
    if (name.includes('*') && !/^[^*]+\*$/.test(name))
      warn(`resources: "${name}" matches nothing: a name may only end in *, as nvidia.com/* does`);
  }
  for (const [name, { enable, resources }] of Object.entries({ sra, proportional }))
    if (enable && resources.length === 0) warn(`${name} has no effect without resources`);
  if (sra.enable && sra.weight === 0) warn('sra has no effect without a weight');
  const parts = proportional.resources.flatMap((name) => [`${name}.cpu`, `${name}.memory`]);
  for (const key of Object.keys(sra.resourceWeight).filter((each) => !sra.resources.includes(each)))
    warn(`sra.resourceWeight: "${key}" has no effect: it is not among sra.resources`);
  for (const key of Object.keys(proportional.resourceProportion).filter((each) => !parts.includes(each)))
    warn(
      `proportional.resourceProportion: "${key}" has no effect: it is not NAME.cpu or NAME.memory of proportional.resources`,
    );
}

/** What the pod's annotations say, where they can be read. */
function overridesOf({ annotations }: Shape) {
  const entries = jsonEntries(annotations[STRATEGY_WEIGHTS] ?? '');
  const byName = entries && weights.safeParse(Object.fromEntries(entries)).data;
  return {
    type: type.safeParse(annotations[STRATEGY_TYPE]).data,
    weights: byName && new Map(Object.entries(byName)),
  };
}

function reportOverrides(task: Task, session: Session): undefined {
  const { [STRATEGY_TYPE]: typeText, [STRATEGY_WEIGHTS]: weightsText } = task.shape.annotations;
  if (typeText === undefined && weightsText === undefined) return;
  const read = overridesOf(task.shape);
  if (typeText !== undefined && !read.type)
    reportUnreadable(session, task, STRATEGY_TYPE, typeText, 'LeastAllocated or MostAllocated');
  if (weightsText !== undefined && !read.weights)
    reportUnreadable(session, task, STRATEGY_WEIGHTS, weightsText, 'JSON such as {"cpu": 2}');
}

/** The exact name, else the longest prefix. */
function strategyFor(resource: string, configured: Arguments['resources']) {
  if (Object.hasOwn(configured, resource)) return configured[resource];
  const [longest] = Object.keys(configured)
    .filter((name) => /.\*$/.test(name) && resource.startsWith(name.slice(0, -1)))
    .sort((a, b) => b.length - a.length);
  return longest === undefined ? undefined : configured[longest];
}

function strategyScorers(shape: Shape, { resources, resourceStrategyFitWeight }: Arguments): Scorer[] {
  const own = overridesOf(shape);
  const parts = [...shape.requests].flatMap(([resource, amount]) => {
    const configured = strategyFor(resource, resources);
    const weight = own.weights ? own.weights.get(resource) : configured?.weight;
    return weight
      ? [{ resource, amount, weight, packs: (own.type ?? configured?.type) === 'MostAllocated' }]
      : [];
  });
  const scale = (100 * resourceStrategyFitWeight) / parts.reduce((sum, part) => sum + part.weight, 0);
  // To prefer the emptiest node is to count fullness against it.
  return parts.map(({ resource, amount, weight, packs }) =>
    fullness(resource, amount, (packs ? 1 : -1) * weight * scale),
  );
}

function scarcityScorers({ enable, resources, weight, resourceWeight }: Arguments['sra']): Scorer[] {
  const weigh = (some: readonly string[]): number =>
    some.reduce((sum, name) => sum + (resourceWeight[name] ?? 1), 0);
  const total = weigh(resources);
  const score = (node: NodeInfo): number =>
    100 * weight * (1 - weigh(resources.filter((name) => node.meter(name).offered > 0)) / total);
  return enable && total > 0 ? [{ score, mask: 'scarce resources' }] : [];
}

function proportionFilters(
  shape: Shape,
  { enable, resources, resourceProportion }: Arguments['proportional'],
): Filter[] {
  if (!enable || resources.some((name) => shape.requests.has(name))) return [];
  return resources.map((name) => {
    const cpu = 1000 * (resourceProportion[`${name}.cpu`] ?? 1);
    const memory = 1e9 * (resourceProportion[`${name}.memory`] ?? 1);
    return {
      reason: `keeping cpu and memory for idle ${name}`,
      retryOn: ['pods'],
      allows(node) {
        const idle = node.meter(name).free;
        const leaves = (asked: number, free: number, kept: number): boolean =>
          asked === 0 || free - asked >= idle * kept;
        return (
          idle <= 0 ||
          (leaves(shape.cpu, node.cpu.free, cpu) && leaves(shape.memory, node.memory.free, memory))
        );
      },
    };
  });
}

export const resourceStrategyFit = definePlugin({
  name: 'resource-strategy-fit',
  description:
    'Packs some resources and spreads others, and keeps pods that need no scarce hardware away from it.',
  args,
  create(given, { warn }) {
    checkNames(given, warn);
    return {
      shapeScorers: (shape) => [...strategyScorers(shape, given), ...scarcityScorers(given.sra)],
      taskScorers: reportOverrides,
      taskFilters: ({ shape }) => proportionFilters(shape, given.proportional),
    };
  },
});
