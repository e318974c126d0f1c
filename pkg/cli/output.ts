/** Prints as kubectl does: plain columns, or `-o json` and `-o yaml`. */
import { Option } from 'commander';
import { pino } from 'pino';
import { stringify } from 'yaml';
import { formatDuration, parseTime } from '../api/time.ts';

export type Format = 'wide' | 'json' | 'yaml';

export const outputOption = (...more: 'wide'[]): Option =>
  new Option('-o, --output <format>', 'output format').choices([...more, 'json', 'yaml']);

/** Names and messages come from other users, and must not steer the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]/gu, '\ufffd');

export function print(format: Format | undefined, data: unknown, text: () => string): void {
  if (format === 'json') console.log(JSON.stringify(data, null, 2));
  else if (format === 'yaml')
    process.stdout.write(stringify(data, { version: '1.1', aliasDuplicateObjects: false }));
  else console.log(printable(text()));
}

export function warn(message: string): void {
  console.error(printable(`warning: ${message}`));
}

/** A logger for watches, whose warnings go to the terminal as plain lines. */
export const warnings = pino({ level: 'warn' }, { write: (line) => warn(JSON.parse(line).msg) });

/** Pass the same `widths` again to line later rows up with these. */
export function table(rows: readonly (readonly (string | number)[])[], widths: number[] = []): string {
  const lines = rows.map((row) => row.map((cell) => `${cell}`.replaceAll('\n', ' ')));
  for (const cells of lines)
    for (const [column, cell] of cells.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  return lines
    .map((cells) =>
      cells
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;

/** The two largest units, as in `3d4h` or `5m12s`. */
export function brief(seconds: number): string {
  if (seconds >= 172_800) return `${Math.floor(seconds / 86_400)}d${Math.floor(seconds / 3600) % 24}h`;
  return formatDuration(1000 * Math.max(0, seconds - (seconds % (seconds < 3600 ? 1 : 60))));
}

export const age = (since: string | undefined, now: number): string =>
  brief((now - (parseTime(since) ?? now)) / 1000);
