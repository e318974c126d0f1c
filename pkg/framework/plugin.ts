/** How plugins and actions are declared, and the types of their arguments. */
import { z } from 'zod';
import { parseDuration } from '../api/time.ts';
import type { Flags } from './flags.ts';
import type { Hooks } from './hooks.ts';
import type { Session } from './session.ts';

/** What is known while a config is being loaded. */
export interface Setup {
  readonly flags: Flags;
  /** For a plugin: the names of the configured actions. */
  readonly actions?: readonly string[];
  /** Tells the admin of something in the config that has no effect. */
  warn(message: string): void;
}

interface Definition<Arguments extends z.ZodObject, Made> {
  readonly name: string;
  readonly description?: string;
  /** @internal For an action: the one whose work it does, and under whose name it runs. */
  readonly standsFor?: string;
  /** The keys of `arguments`. Any other key is an error. */
  readonly args?: Arguments;
  /** Called once for each config. A throw refuses the config. */
  create(args: z.output<Arguments>, setup: Setup): Made;
}

export type Plugin<Arguments extends z.ZodObject = z.ZodObject> = Definition<Arguments, Hooks> & {
  /** @internal It tells jobs apart only by what `cohortKey` covers. */
  readonly builtIn?: boolean;
};
export type Action<Arguments extends z.ZodObject = z.ZodObject> = Definition<
  Arguments,
  (session: Session) => void
>;

export const definePlugin = <Arguments extends z.ZodObject>(plugin: Plugin<Arguments>): Plugin =>
  plugin as Plugin;
export const defineAction = <Arguments extends z.ZodObject>(action: Action<Arguments>): Action =>
  action as Action;

const quoted = (value: unknown): string => JSON.stringify(value) ?? 'nothing';

/** Milliseconds, written like `90s` or `1h30m`. Give it a default with `.prefault('5m')`. */
export const duration = z.unknown().transform((value, context) => {
  const parsed = typeof value === 'object' ? undefined : parseDuration(String(value));
  if (parsed === undefined)
    context.addIssue(`${quoted(value)} is not a duration; write it like 30s, 5m or 1h30m`);
  return parsed ?? z.NEVER;
});

/** A number, quoted or not, that must also meet `rule`. */
export const number = (rule: z.ZodNumber = z.number()) =>
  z
    .unknown()
    .transform((value, context) => {
      const parsed = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
      if (typeof parsed === 'number' && Number.isFinite(parsed)) return parsed;
      context.addIssue(`${quoted(value)} is not a number; write it like 2 or 1.5`);
      return z.NEVER;
    })
    .pipe(rule);

/** True or false, in any of the spellings that YAML has had, quoted or not. */
export const boolean = z.unknown().transform((value, context) => {
  const word = String(value).trim();
  if (!/^(true|yes|on|false|no|off)$/i.test(word))
    context.addIssue(`${quoted(value)} is neither true nor false`);
  return /^(true|yes|on)$/i.test(word);
});

/** A list of names: a YAML list, or one string with commas, semicolons or spaces between them. */
export const names = z
  .union([z.string(), z.array(z.string())], 'expected names with commas between them')
  .transform((value) => [value].flat().flatMap((text) => text.split(/[\s,;]+/).filter(Boolean)));
