/** Describes actions and plugins from their schemas, for `rota plugins` and docs/reference.md. */
import { z } from 'zod';
import type { Catalog } from '../framework/config.ts';
import { type Action, boolean, duration, names, type Plugin } from '../framework/plugin.ts';

export interface Entry {
  kind: 'action' | 'plugin';
  name: string;
  description: string;
  arguments: { name: string; type: string; default?: unknown; description: string }[];
}

const TYPES = new Map<z.core.$ZodTypeDef, string>([
  [duration.def, 'duration'],
  [boolean.def, 'boolean'],
  [names.def, 'list'],
]);

function describeArgument(schema: z.ZodType): Omit<Entry['arguments'][number], 'name'> {
  const { def, description = '' } = schema;
  const known = TYPES.get(def);
  if (known) return { type: known, description };
  const { innerType, out, defaultValue } = def as {
    innerType?: z.ZodType;
    out?: z.ZodType;
    defaultValue?: unknown;
  };
  const inner = innerType ?? (out instanceof z.ZodTransform ? (def as z.ZodPipe<z.ZodType>['def']).in : out);
  if (!inner)
    return {
      type:
        schema instanceof z.ZodEnum
          ? schema.options.filter(Boolean).join(' or ')
          : def.type
              .replace('unknown', 'any')
              .replace(/record|object/, 'map')
              .replace('array', 'list'),
      description,
    };
  const within = describeArgument(inner);
  return {
    type: within.type,
    default: defaultValue ?? within.default,
    description: description || within.description,
  };
}

export function entriesOf({ actions, plugins }: Catalog): Entry[] {
  const entry =
    (kind: Entry['kind']) =>
    ({ name, description = '', args }: Action | Plugin): Entry => ({
      kind,
      name,
      description,
      arguments: Object.entries(args?.shape ?? {}).map(([key, schema]) => ({
        name: key,
        ...describeArgument(schema),
      })),
    });
  return [
    ...actions.map(entry('action')),
    ...plugins.map(entry('plugin')).sort((a, b) => (a.name < b.name ? -1 : 1)),
  ];
}

export const defaultOf = (argument: Entry['arguments'][number]): string =>
  argument.default instanceof Object && !Array.isArray(argument.default)
    ? 'by key'
    : `${argument.default ?? ''}` || 'unset';
