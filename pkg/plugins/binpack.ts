import { z } from 'zod';
import { definePlugin, names, number } from '../framework/plugin.ts';
import { unknownWord } from '../framework/suggest.ts';
import type { NodeInfo } from '../model/node.ts';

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

const args = z.looseObject(known).superRefine((given, context) => {
  const keys = [...Object.keys(known), ...given['binpack.resources'].map((resource) => PREFIX + resource)];
  for (const key of Object.keys(given).filter((each) => !(each in known))) {
    const unlisted =
      key.startsWith(PREFIX) &&
      `"${key.slice(PREFIX.length)}" is not listed in binpack.resources; add it there`;
    const problem = keys.includes(key)
      ? weight.safeParse(given[key]).error?.issues[0]?.message
      : unlisted || unknownWord('argument of binpack', key, keys);
    if (problem) context.addIssue({ code: 'custom', path: [key], message: problem });
  }
});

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
        const score = (node: NodeInfo): number => {
          let sum = 0;
          for (const part of parts) {
            const { used, offered } = node.meter(part.resource);
            sum += (part.weight * (used + part.amount)) / offered;
          }
          return sum * scale;
        };
        return parts.length > 0 && scale > 0 ? [{ score }] : [];
      },
    };
  },
});
