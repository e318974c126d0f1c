/** Flags that several commands take. */
import { InvalidArgumentError, Option } from 'commander';
import { parseQuantity } from '../api/quantity.ts';
import { parseDuration } from '../api/time.ts';

export function durationArgument(text: string): number {
  const duration = parseDuration(text);
  if (duration === undefined) throw new InvalidArgumentError('Expected a duration such as 90s or 1h30m.');
  return duration;
}

export const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
};

export const quantityArgument = (resource: string) => (text: string) => {
  try {
    parseQuantity(resource, text);
    return text;
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
};

/** Collects `key=value` words into a map. */
export const pairOption = (flags: string, description: string): Option =>
  new Option(flags, `${description}; repeatable`).argParser((text, before: object = {}) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
    if (!key) throw new InvalidArgumentError('Expected a name, "=" and a value.');
    return { ...before, [key]: value };
  });

export const repeatable = (flags: string, description: string): Option =>
  new Option(flags, `${description}; repeatable`).argParser((value, before: string[] = []) => [
    ...before,
    value,
  ]);

export const pluginOption = (): Option =>
  repeatable('--plugin <file>', 'load plugins from a JavaScript module');

export const schedulerNameOption = (): Option =>
  repeatable('--scheduler-name <name>', 'a schedulerName that Rota serves (default: volcano and rota)');
