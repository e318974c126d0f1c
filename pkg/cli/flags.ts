/** Flags that several commands take. */
import { InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../api/time.ts';

export function durationArgument(text: string): number {
  const duration = parseDuration(text);
  if (duration === undefined) throw new InvalidArgumentError('Expected a duration such as 90s or 1h30m.');
  return duration;
}

export const repeatable = (flags: string, description: string): Option =>
  new Option(flags, `${description}; repeatable`).argParser((value, before: string[] = []) => [
    ...before,
    value,
  ]);

export const pluginOption = (): Option =>
  repeatable('--plugin <file>', 'load plugins from a JavaScript module');

export const schedulerNameOption = (): Option =>
  repeatable('--scheduler-name <name>', 'a schedulerName that Rota serves (default: volcano and rota)');
