import { z } from 'zod';
import type { LabelSelector } from '../core.ts';
import { age, builtIn, column, type Definition, rules, text, timestamp, wide } from './fields.ts';

/** The API server needs these bounds to admit the rules below. */
const MAX_MEMBERS = 10_000;
const MAX_PATTERN = 256;

const selector = z
  .object({
    exactMatch: z
      .object({ name: z.string().min(1).max(253).describe('The name of a node or a HyperNode.') })
      .optional()
      .describe('Selects one by its name.'),
    regexMatch: z
      .object({
        pattern: z
          .string()
          .min(1)
          .max(MAX_PATTERN)
          .meta({
            description: 'An RE2 expression. Without ^ and $, it may match any part of a name.',
            ...rules(["''.matches(self) in [true, false]", 'must be an RE2 expression']),
          }),
      })
      .optional()
      .describe('Selects by a pattern of names.'),
    labelMatch: builtIn<LabelSelector>('Selects by labels. An empty selector selects nothing.').optional(),
  })
  .meta({
    description: 'Of HyperNodes, a pattern or labels select only those of lower tiers.',
    ...rules([
      '(has(self.exactMatch) ? 1 : 0) + (has(self.regexMatch) ? 1 : 0) + (has(self.labelMatch) ? 1 : 0) == 1',
      'set exactly one of exactMatch, regexMatch and labelMatch',
    ]),
  });

const spec = z.object({
  tier: z.int32().min(0).describe('The lower the tier, the closer its nodes are to each other.'),
  tierName: z.string().max(253).optional().describe('A name for the tier, such as rack, which jobs can use.'),
  members: z
    .array(
      z.object({
        type: z.enum(['Node', 'HyperNode']).describe('What the selector selects.'),
        selector: selector.optional(),
      }),
    )
    .min(1)
    .max(MAX_MEMBERS)
    .describe('The nodes and HyperNodes in it.'),
});

const condition = z.object({
  type: text('Valid.'),
  status: text('True or False.'),
  observedGeneration: z.int().optional().describe('The generation that was judged.'),
  lastTransitionTime: timestamp('When the status last changed.'),
  reason: text('The cause, in one word.'),
  message: text('The cause, for people.'),
});

export const hyperNode = {
  schema: z
    .object({
      spec: spec.describe('Its place in the tree.'),
      status: z
        .object({
          nodeCount: z.int().min(0).optional().describe('The nodes in it, at any depth.'),
          conditions: z.array(condition).optional().describe('Whether gangs can be placed by it.'),
        })
        .optional()
        .describe('Written by the controller.'),
    })
    .describe(
      'A domain of the network, such as a rack: nodes or smaller domains that are close to each other.',
    ),
  shortNames: ['hn'],
  statusSubresource: true,
  columns: [
    column('Tier', 'string', '.spec.tier'),
    column('TierName', 'string', '.spec.tierName'),
    column('NodeCount', 'integer', '.status.nodeCount'),
    age,
    wide('Reason', 'string', '.status.conditions[?(@.type=="Valid")].reason'),
  ],
} satisfies Definition;
