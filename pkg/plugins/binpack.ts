import { z } from 'zod';
import { definePlugin, names, number } from '../framework/plugin.ts';
import type { Scorer } from '../placement/rules.ts';
import { withResourceWeights } from './resource-weights.ts';

const weight = number(z.number().min(0));
const PREFIX = 'binpack.resources.';

const known = {
  'binpack.weight': weight.prefault(1).describe('The weight of this plugin.'),
  'binpack.cpu': weight.prefault(1).describe('The weight of CPU.'),
  'binpack.memory': weight.prefault(1).describe('The weight of memory.'),
  'binpack.resources': names
    .prefault('')
    .describe(`Further resources. Each has the weight ${PREFIX}<name>, by default 1.`),
};

const args = withResourceWeights('binpack', known, 'binpack.resources', weight);

/** `max` for a node that the pod would fill. */
export function fullness(resource: string, amount: number, max: number): Scorer {
  return {
    score: (node) => (max * (node.meter(resource).used + amount)) / node.meter(resource).offered,
    addScores(columns, scores) {
      const { used, offered } = columns.meters(resource);
      for (let index = 0; index < scores.length; index++)
        scores[index]! += (max * (used[index]! + amount)) / offered[index]!;
    },
  };
}

export const binpack = definePlugin({
  name: 'binpack',
  description: 'Prefers the nodes that would be fullest, to keep others free for large pods.',
  args,
  create(given) {
    const weights = new Map([
      ['cpu', given['binpack.cpu']],
      ['memory', given['binpack.memory']],
      ...given['binpack.resources'].map(
        (resource) => [resource, weight.parse(given[PREFIX + resource] ?? 1)] as const,
      ),
    ]);
    return {
      shapeScorers({ requests }) {
        const parts = [...requests]
          .map(([resource, amount]) => ({ resource, amount, weight: weights.get(resource) ?? 0 }))
          .filter((part) => part.weight > 0);
        const scale = (100 * given['binpack.weight']) / parts.reduce((sum, part) => sum + part.weight, 0);
        return parts.map(({ resource, amount, weight }) => fullness(resource, amount, weight * scale));
      },
    };
  },
});
