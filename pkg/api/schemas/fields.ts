/** Building blocks of the CRD schemas. `.meta()` carries what zod has no word for into the OpenAPI schema. */
import { z } from 'zod';

/** A CEL expression, what to say when it is false, and whether it sees `oldSelf` as an optional. */
export type Rule = [rule: string, message: string, optionalOldSelf?: true];

/** CEL rules, as metadata. */
export const rules = (...list: Rule[]) => ({
  'x-kubernetes-validations': list.map(([rule, message, optionalOldSelf]) => ({
    rule: rule.replace(/\s+/g, ' '),
    message,
    optionalOldSelf,
  })),
});

/** CEL: the same expression, of the object as it was before the update. */
export const before = (expression: string): string => expression.replace(/\bself\b/g, 'oldSelf');

/** CEL: a list of values of any type. The API server can bound the cost of comparing lists, but not optionals. */
export const tuple = (...values: string[]): string =>
  `[${values.map((value) => `dyn(${value})`).join(', ')}]`;

/** CEL: an update leaves the values as they were. */
export const unchanged = (...values: string[]): string =>
  `${tuple(...values)} == ${before(tuple(...values))}`;

/**
 * A rule that Volcano lacks, and so spares a stored object that already breaks it. It takes two rules
 * because the API server cannot bound the cost of reading through an optional `oldSelf`.
 */
export const sparingStored = (rule: string, message: string, spared = `!(${before(rule)})`): Rule[] => [
  [`oldSelf.hasValue() || (${rule})`, message, true],
  [`(${rule}) || ${spared}`, message],
];

export const text = (description: string) => z.string().optional().describe(description);
export const count = (description: string, least = 0) =>
  z.int32().min(least).optional().describe(description);
export const timestamp = (description: string) => text(description).meta({ format: 'date-time' });

export const duration = (description: string) =>
  text(`${description} For example 90s or 1h30m.`).meta({
    pattern: '^(0|(([0-9]+(\\.[0-9]*)?|\\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$',
  });

const quantity = z.custom<string | number>().meta({
  anyOf: [{ type: 'integer' }, { type: 'string' }],
  'x-kubernetes-int-or-string': true,
  pattern: '^\\+?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$',
  minimum: 0,
});

export const resourceList = (description: string) =>
  z.record(z.string(), quantity).optional().describe(description);

/** A built-in type. The API server checks it when an object is made from it, which keeps the CRD small. */
export const builtIn = <T>(description: string) =>
  z.custom<T>().meta({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true, description });

const strings = (description: string) => z.record(z.string(), z.string()).optional().describe(description);

export const templateMetadata = z
  .object({
    name: text('Has no effect: the controller chooses the name.'),
    namespace: text("Has no effect: the owner's namespace is used."),
    labels: strings('Labels to set.'),
    annotations: strings('Annotations to set.'),
    finalizers: z.array(z.string()).optional().describe('Finalizers to set.'),
    creationTimestamp: z
      .string()
      .nullable()
      .optional()
      .describe('Has no effect. Go clients send it as null.'),
  })
  .optional()
  .describe('Metadata of what is made from the template.');

export const networkTopology = z
  .object({
    mode: z.enum(['hard', 'soft']).default('hard').describe('Whether the limit is required or preferred.'),
    highestTierAllowed: count('The highest network tier that the pods may span.'),
    highestTierName: text('The same, by the name of the tier.'),
  })
  .optional()
  .meta({
    description: 'Keeps the pods close in the network, within one HyperNode.',
    ...rules([
      '!has(self.highestTierAllowed) || !has(self.highestTierName)',
      'set highestTierAllowed or highestTierName, not both',
    ]),
  });

export interface Column {
  name: string;
  type: 'string' | 'integer' | 'boolean' | 'date';
  jsonPath: string;
  priority?: number;
}

export const column = (name: string, type: Column['type'], jsonPath: string): Column => ({
  name,
  type,
  jsonPath,
});
/** A column that only `-o wide` shows. */
export const wide = (...args: Parameters<typeof column>): Column => ({ ...column(...args), priority: 1 });
export const age = column('Age', 'date', '.metadata.creationTimestamp');

/** What a CRD says beyond the names in its `Kind`. */
export interface Definition {
  schema: z.ZodObject;
  shortNames: string[];
  statusSubresource: boolean;
  columns: Column[];
}
