import { z } from 'zod';
import { SLOTS } from '../names.ts';
import {
  age,
  before,
  column,
  count,
  type Definition,
  type Rule,
  resourceList,
  rules,
  sparingStored,
  text,
  unchanged,
  wide,
} from './fields.ts';

/** The API server accepts a CEL rule over a map only if the map is bounded. */
const quota = (description: string) => resourceList(description).meta({ maxProperties: 128 });

/** CEL: the map at this path is there. */
const present = (path: string) => `${path.replace('.', '.?')}.hasValue()`;

/**
 * CEL: the comparison holds for each resource that both maps name. Before Kubernetes 1.34 the cost limit allows
 * only a few quantities per rule, so other resources are compared only where both are plain integers.
 */
function compare(left: string, operator: '<=' | '==', right: string): string {
  const [a, b] = [`${left}[name]`, `${right}[name]`];
  return `!${present(left)} || !${present(right)} ||
    ['cpu', 'memory', 'pods', 'nvidia.com/gpu', '${SLOTS}'].all(name, !(name in ${left}) ||
      !(name in ${right}) || quantity(string(${a})).compareTo(quantity(string(${b}))) ${operator} 0) &&
    ${left}.all(name, !(name in ${right}) ||
      type(${a}) != int || type(${b}) != int || int(${a}) ${operator} int(${b}))`;
}

const atMost = (small: string, large: string): Rule[] =>
  sparingStored(
    compare(`self.${small}`, '<=', `self.${large}`),
    `${small.split('.')[0]} must not exceed ${large}`,
    unchanged(`self.?${small}`, `self.?${large}`),
  );

/** By value, since a Go client rewrites quantities and adds or drops empty maps. */
function fixedForRoot(path: string): Rule {
  const within = (a: string, b: string) =>
    `(!${present(a)} || ${a}.all(name, ${present(b)} && name in ${b}))`;
  const old = before(path);
  return [
    `self.metadata.name != 'root' || ${within(path, old)} && ${within(old, path)} && (${compare(path, '==', old)})`,
    'the root queue stands for the whole cluster: its resources cannot be changed',
  ];
}

const nodeGroups = (description: string) =>
  z
    .object({
      requiredDuringSchedulingIgnoredDuringExecution: z
        .array(z.string())
        .optional()
        .describe('A requirement.'),
      preferredDuringSchedulingIgnoredDuringExecution: z
        .array(z.string())
        .optional()
        .describe('A preference.'),
    })
    .optional()
    .describe(description);

const spec = z
  .object({
    weight: z.int32().min(1).max(65535).default(1).describe("The queue's share under the proportion plugin."),
    capability: quota('The most that the queue may use. A resource that is not named is not capped.'),
    deserved: quota(
      "The queue's share under the capacity plugin. What it uses beyond this can be reclaimed.",
    ),
    guarantee: z
      .object({ resource: quota('The amounts.') })
      .optional()
      .describe('What no other queue may use, even while this one is idle.'),
    reclaimable: z
      .boolean()
      .default(true)
      .describe('Whether other queues may take back what this one borrowed.'),
    priority: count('Queues with a higher priority are served first.'),
    parent: text('The parent under the capacity plugin. Without one, it is root.'),
    dequeueStrategy: z
      .enum(['fifo', 'traverse'])
      .default('traverse')
      .describe('With fifo, a job that cannot start blocks those behind it. With traverse, they may pass.'),
    affinity: z
      .object({
        nodeGroupAffinity: nodeGroups('Groups to run on.'),
        nodeGroupAntiAffinity: nodeGroups('Groups to avoid.'),
      })
      .optional()
      .describe('Node groups, by the node label volcano.sh/nodegroup-name.'),
    type: text('For multi-cluster set-ups. Rota does not act on it.'),
    extendClusters: z
      .array(
        z.object({
          name: text('The cluster.'),
          weight: z.int32().optional().describe('Its weight.'),
          capacity: resourceList('Its capacity.'),
        }),
      )
      .optional()
      .describe('For multi-cluster set-ups. Rota does not act on it.'),
  })
  .meta({
    description: "The queue's quota and share.",
    default: {},
    ...rules(
      ...atMost('guarantee.resource', 'deserved'),
      ...atMost('guarantee.resource', 'capability'),
      ...atMost('deserved', 'capability'),
    ),
  });

const status = z.object({
  state: z
    .enum(['Open', 'Closing', 'Closed', 'Unknown'])
    .optional()
    .describe('Only an Open queue admits jobs. A queue is Closing until its last job has gone.'),
  allocated: resourceList('What the bound pods of this queue and its descendants request.'),
  pending: count('PodGroups that wait for quota.'),
  inqueue: count('PodGroups that hold quota and wait for nodes.'),
  running: count('PodGroups that run.'),
  unknown: count('PodGroups of which only a part runs.'),
  completed: count('PodGroups that have finished.'),
  reservation: z
    .object({ nodes: z.array(z.string()).optional().describe('Nodes.'), resource: resourceList('Amounts.') })
    .optional()
    .describe('Rota does not write it.'),
});

export const queue = {
  schema: z
    .object({ spec: spec.optional(), status: status.optional().describe('Written by the controller.') })
    .meta({
      description: 'A quota and a share of the cluster, which PodGroups wait for.',
      ...rules(
        ...['capability', 'deserved', 'guarantee.resource'].map((field) =>
          fixedForRoot(`self.spec.${field}`),
        ),
      ),
    }),
  shortNames: ['q', 'queue-v1beta1'],
  statusSubresource: true,
  columns: [
    column('Parent', 'string', '.spec.parent'),
    column('State', 'string', '.status.state'),
    column('Pending', 'integer', '.status.pending'),
    column('Inqueue', 'integer', '.status.inqueue'),
    column('Running', 'integer', '.status.running'),
    column('CPU', 'string', '.status.allocated.cpu'),
    column('Memory', 'string', '.status.allocated.memory'),
    age,
    wide('Weight', 'integer', '.spec.weight'),
    wide('Allocated', 'string', '.status.allocated'),
    wide('Capability', 'string', '.spec.capability'),
  ],
} satisfies Definition;
