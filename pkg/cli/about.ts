/** The commands that need no cluster: `config`, `plugins`, `crds` and `version`. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { DEFAULT_CONFIG, loadConfig } from '../framework/config.ts';
import { MAX_BYTES } from '../framework/config-reader.ts';
import { unknownWord } from '../framework/suggest.ts';
import { CRDS, ROOT } from '../sandbox/paths.ts';
import { catalogWith } from '../scheduler/catalog.ts';
import { embeddedConfigs } from './config-map.ts';
import { pluginOption } from './flags.ts';
import { examples, type Format, outputOption, print, printable, table, warn } from './output.ts';
import { readText } from './read-text.ts';
import { defaultOf, type Entry, entriesOf } from './reference.ts';

interface Options {
  plugin?: string[];
  output?: Format;
}

export const config = new Command('config')
  .description("Check a scheduler's config, or print one to start from.")
  .addHelpText(
    'afterAll',
    examples('rota config default --recommended > scheduler.yaml', 'rota config check scheduler.yaml'),
  );

config
  .command('check')
  .description('Load a config as the scheduler would, and list its problems.')
  .argument('<file>', 'the config, or a manifest with the ConfigMap that holds it; - is standard input')
  .addOption(pluginOption())
  .action(async (file: string, { plugin = [] }: Options) => {
    const catalog = await catalogWith(plugin);
    const [text, name] = [readText(file, MAX_BYTES / 2 ** 20), file === '-' ? 'stdin' : file];
    const embedded = embeddedConfigs(text, name);
    if (!embedded) {
      loadConfig(text, name, catalog).warnings.forEach(warn);
      return console.log(`${file === '-' ? 'the config' : file} is valid`);
    }
    for (const { name, text, relocate } of embedded) {
      try {
        loadConfig(text, name, catalog).warnings.map(relocate).forEach(warn);
      } catch (error) {
        throw new Error(relocate((error as Error).message));
      }
      console.log(printable(`${name} is valid`));
    }
  });

config
  .command('default')
  .description("Print the config that applies without --scheduler-conf: Volcano's default.")
  .option('--recommended', 'print the one that the chart installs instead')
  .action(({ recommended }: { recommended?: boolean }) => {
    process.stdout.write(
      recommended ? readFileSync(join(ROOT, 'deploy/chart/scheduler.yaml')) : DEFAULT_CONFIG,
    );
  });

function describe({ kind, name, description, arguments: args }: Entry): string {
  const rows = args.map((each) => [`    ${each.name}: ${defaultOf(each)}`, each.type, each.description]);
  return [`${kind} ${name}`, description && `  ${description}`, table(rows)].filter(Boolean).join('\n');
}

export const plugins = new Command('plugins')
  .description('List the actions and plugins, with their arguments and defaults.')
  .argument('[name...]', 'only these')
  .addOption(pluginOption())
  .addOption(outputOption())
  .addHelpText('after', examples('rota plugins', 'rota plugins inqueuetimeout requeue -o yaml'))
  .action(async (wanted: string[], { plugin = [], output }: Options) => {
    const all = entriesOf(await catalogWith(plugin));
    const find = (word: string): Entry => {
      const entry = all.find(({ name }) => name.toLowerCase() === word.toLowerCase());
      if (!entry)
        throw new Error(
          unknownWord(
            'action or plugin',
            word,
            all.map(({ name }) => name),
          ),
        );
      return entry;
    };
    const items = wanted.length > 0 ? wanted.map(find) : all;
    print(output, { items }, () => items.map(describe).join('\n\n'));
  });

export const crds = new Command('crds')
  .description("Print Rota's CustomResourceDefinitions.")
  .addHelpText('after', examples('rota crds | kubectl apply -f -'))
  .action(() => {
    const files = readdirSync(CRDS).sort();
    process.stdout.write(files.map((name) => readFileSync(join(CRDS, name), 'utf8')).join('---\n'));
  });

export const version = new Command('version')
  .description("Print Rota's version.")
  .addOption(outputOption())
  .addHelpText('after', examples('rota version -o json'))
  .action(({ output }: Options) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { version: string };
    print(output, { version, node: process.versions.node }, () => `rota ${version}`);
  });
