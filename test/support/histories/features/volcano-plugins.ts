/** Volcano's further plugins and the queue-allocation gate, on top of any config. */
import { Nodes } from '../../../../pkg/api/core.ts';
import { NODE_GROUP, NODE_GROUP_LIMITS, QUEUE_GATE } from '../../../../pkg/api/names.ts';
import { between, oneIn, oneOf, pick, position } from '../arbitraries.ts';
import { excess, nameOf, queuesOf } from '../cluster.ts';

const isHot = ({ loads }, node) => loads?.get(nameOf(node))?.cpu > 0.8;
export const isTree = ({ volcano, hierarchy, custom }) => volcano && hierarchy && !custom?.pools;

function withinZoneLimit({ world }, pod, node, placed) {
  const limits = queuesOf(world, pod)[0]?.metadata.annotations?.[NODE_GROUP_LIMITS];
  const isInA = (each) => each.metadata.labels[NODE_GROUP] === 'a';
  const others = placed.filter(([, each]) => isInA(each)).map(([each]) => each);
  return !limits || !isInA(node) || !excess([...others, pod], JSON.parse(limits).a, pod, Infinity);
}

export const volcanoPlugins = {
  fields: {
    settings: { volcano: oneIn(4), hierarchy: oneIn(3) },
    queue: { zoneLimit: oneIn(3, between(2, 8)) },
    job: {
      cooldown: oneIn(3, oneOf('30s', '8m')),
      topology: oneIn(3, oneOf('affinity', 'anti-affinity')),
      queueGate: oneIn(4),
    },
  },
  configure(config, settings) {
    if (!settings.volcano) return;
    const sra = { enable: true, resources: 'nvidia.com/gpu', weight: 1 };
    config.metrics = { type: 'prometheus_adaptor' };
    config.tiers[1].plugins.push(
      { name: 'cdp' },
      { name: 'usage' },
      { name: 'task-topology' },
      { name: 'resource-strategy-fit', arguments: { sra } },
      { name: 'nodegroup' },
    );
    if (!isTree(settings)) return;
    config.tiers[1].plugins = config.tiers[1].plugins
      .filter(({ name }) => name !== 'proportion' && name !== 'capacity')
      .map((each) => (each.name === 'drf' ? { ...each, enableHierarchy: true } : each));
  },
  options: {
    node: ({ zone = 'a' }) => ({ labels: { [NODE_GROUP]: zone } }),
    queue: ({ zoneLimit, nested, weight = 1 }, { volcano }) =>
      volcano && {
        affinity: { nodeGroupAffinity: { requiredDuringSchedulingIgnoredDuringExecution: ['a', 'b'] } },
        annotations: {
          [NODE_GROUP_LIMITS]: zoneLimit && JSON.stringify({ a: { cpu: `${zoneLimit}` } }),
          'volcano.sh/hierarchy': `root/${nested ? 'team' : 'rest'}/w${weight}`,
          'volcano.sh/hierarchy-weights': `1/1/${weight}`,
        },
      },
    group: ({ topology }, { volcano }) =>
      volcano && topology ? { annotations: { [`volcano.sh/task-topology-${topology}`]: 'w' } } : {},
    pod: ({ cooldown, topology, queueGate, pods }, { volcano }) =>
      volcano && {
        role: topology && 'w',
        annotations: { 'volcano.sh/cooldown-time': cooldown, [QUEUE_GATE]: 'true' },
        schedulingGates: queueGate && !pods ? [{ name: QUEUE_GATE }] : undefined,
      },
  },
  steps: {
    measure: {
      weight: 2,
      value: () => position,
      play({ world, settings }, index) {
        const nodes = world.list(Nodes).map(nameOf);
        if (!settings.volcano) return undefined;
        const hot = pick([...nodes, undefined], index);
        world.measure(Object.fromEntries(nodes.map((name) => [name, [name === hot ? 0.9 : 0.2, 0.2]])));
        return `${hot ?? 'no node'} is overloaded`;
      },
    },
  },
  stop: ({ world }) => world.loads && world.measure({}),
  allows: (run, pod, node, placed) => !isHot(run.world, node) && withinZoneLimit(run, pod, node, placed),
  liftsCap: ({ settings }) => isTree(settings),
};
