/** Writes docs/reference.md from the schemas of the actions and plugins. */
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defaultOf, type Entry, entriesOf } from '../pkg/cli/reference.ts';
import { FLAG_HOOKS } from '../pkg/framework/flags.ts';
import { CATALOG } from '../pkg/scheduler/catalog.ts';

const code = (word: string): string => `\`${word}\``;
const plain = (text: string): string => text.replace(/[<|*]/g, '\\$&');
const table = (header: string[], rows: string[][]): string =>
  [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function section({ name, description, arguments: args }: Entry): string {
  const idle = args.filter((each) => each.description.startsWith('No effect:'));
  const rows = args
    .filter((each) => !idle.includes(each))
    .map((each) => [code(each.name), each.type, defaultOf(each), plain(each.description)]);
  const parts = [
    `### ${name}`,
    plain(description),
    rows.length > 0 && table(['Argument', 'Type', 'Default', 'Meaning'], rows),
    idle.length > 0 && `No effect: ${idle.map((each) => code(each.name)).join(', ')}.`,
  ];
  return parts.filter(Boolean).join('\n\n');
}

export function renderReference(): string {
  const sections = (kind: Entry['kind']) =>
    entriesOf(CATALOG)
      .filter((entry) => entry.kind === kind)
      .map(section);
  const flags: [string, string[]][] = Object.entries(FLAG_HOOKS);
  const unused = flags.filter(([, hooks]) => hooks.length === 0).map(([flag]) => code(flag));
  const parts = [
    '<!-- Generated from the schemas by `npm run generate`. Do not edit. -->\n# Actions and plugins',
    '[The config](configuration.md) names these. `rota plugins` prints the same, and says why an argument has no effect. ' +
      'A duration is written like `90s` or `1h30m`, and a list has commas between its names.',
    "## Actions\n\nAn action's arguments go under `configurations`.",
    ...sections('action'),
    '## Plugins',
    ...sections('plugin'),
    "## Switches\n\nSet to `false` beside a plugin's name, a switch turns off these hooks of that plugin. " +
      '`enableHierarchy` is the exception: set it to `true` for `drf` or `nodegroup`.',
    table(
      ['Switch', 'Hooks'],
      flags
        .filter(([, hooks]) => hooks.length > 0)
        .map(([flag, hooks]) => [code(flag), hooks.map(code).join(', ')]),
    ),
    `These are accepted, and turn off no hook: ${unused.join(', ')}.`,
    "## What Rota lacks of Volcano's",
    table(
      ['Name', 'What to do'],
      Object.entries(CATALOG.lacking).map(([name, advice]) => [code(name), plain(advice)]),
    ),
  ];
  return `${parts.join('\n\n')}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync(new URL('../docs/reference.md', import.meta.url), renderReference());
