/** Kubernetes' soft placement rules. Each gives a node 0 to 100 points, times its weight. */
import { z } from 'zod';
import { definePlugin, number } from '../framework/plugin.ts';
import { type Meter, NOMINAL_CPU, NOMINAL_MEMORY } from '../model/node.ts';
import type { Shape } from '../model/shape.ts';
import type { Scorer } from '../placement/rules.ts';

const weight = (value: number, what: string) =>
  number(z.number().min(0)).prefault(value).describe(`The weight of ${what}.`);

const args = z.strictObject({
  'leastrequested.weight': weight(1, 'free CPU and memory'),
  'mostrequested.weight': weight(0, 'used CPU and memory'),
  'balancedresource.weight': weight(1, 'an even use of CPU and memory'),
  'imagelocality.weight': weight(1, 'images that the node has'),
  'nodeaffinity.weight': weight(2, 'preferred node affinity'),
  'podaffinity.weight': weight(2, 'preferred pod affinity and anti-affinity'),
  'podtopologyspread.weight': weight(2, 'soft topology spread'),
  'tainttoleration.weight': weight(3, 'avoiding PreferNoSchedule taints'),
});

const part = ({ used, offered }: Meter, more: number): number =>
  used + more < offered ? (used + more) / offered : 1;

/** Least requested, most requested and balanced in one, since this runs for every node. */
function resourceScorer({ cpu, memory }: Shape, weights: z.output<typeof args>): Scorer {
  const least = 100 * weights['leastrequested.weight'];
  const most = 100 * weights['mostrequested.weight'];
  const balanced = cpu + memory > 0 ? 100 * weights['balancedresource.weight'] : 0;
  return {
    score(node) {
      const cpuPart = part(node.cpu, (cpu || NOMINAL_CPU) + node.cpu.unsized * NOMINAL_CPU);
      const memoryPart = part(node.memory, (memory || NOMINAL_MEMORY) + node.memory.unsized * NOMINAL_MEMORY);
      const mean = (cpuPart + memoryPart) / 2;
      const skew = Math.abs(part(node.cpu, cpu) - part(node.memory, memory)) / 2;
      return least * (1 - mean) + most * mean + balanced * (1 - skew);
    },
  };
}

export const nodeOrder = definePlugin({
  name: 'nodeorder',
  description: "Kubernetes' soft placement rules.",
  args,
  create: (weights) => ({ shapeScorers: (shape) => [resourceScorer(shape, weights)] }),
});
