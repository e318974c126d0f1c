/** `rota simulate`: tries configs on a workload, without a cluster. */
import { accessSync, constants, readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Nodes } from '../api/core.ts';
import { catalogWith } from '../scheduler/catalog.ts';
import { readConfig } from '../scheduler/config-file.ts';
import { readInput } from '../simulator/input.ts';
import { durationArgument, pluginOption, repeatable, schedulerNameOption } from './flags.ts';
import { examples, type Format, outputOption, print, table, warn } from './output.ts';
import { readText } from './read-text.ts';

interface Options {
  filename: string[];
  schedulerConf?: string[];
  schedulerName?: string[];
  plugin?: string[];
  duration: number;
  runTime?: number;
  compress: number;
  gpuFractions?: boolean;
  userLabel?: string;
  report?: string;
  output?: Format;
}

const MAX_FILE_MIB = 500;
const MAX_WARNINGS = 40;
const PROGRESS_EVERY = process.stderr.isTTY ? 500 : 5000;

function* readFiles(names: string[]): Generator<{ name: string; text: string }> {
  for (const name of names) {
    const stats = name === '-' ? undefined : statSync(name);
    if (stats?.isDirectory()) {
      const files = readdirSync(name).filter((file) => /\.(ya?ml|json|[ct]sv)$/i.test(file));
      yield* readFiles(files.sort().map((file) => join(name, file)));
    } else yield { name: stats ? name : 'stdin', text: readText(name, MAX_FILE_MIB) };
  }
}

/** Silent for a short run. On a terminal it keeps to one line. */
function progressOf(config: string): (part: number) => void {
  let due = performance.now() + PROGRESS_EVERY;
  return (part) => {
    if (part === 1 && process.stderr.isTTY) process.stderr.write('\r\x1b[K');
    if (part === 1 || performance.now() < due) return;
    due = performance.now() + PROGRESS_EVERY;
    const line = `simulating ${config}: ${Math.floor(100 * part)}%`;
    process.stderr.write(process.stderr.isTTY ? `\r${line}` : `${line}\n`);
  };
}

async function run(options: Options): Promise<void> {
  if (options.duration === 0) throw new Error('--duration must be more than 0');
  if (options.report) accessSync(dirname(options.report), constants.W_OK);
  const catalog = await catalogWith(options.plugin ?? []);
  const configs = (options.schedulerConf ?? [undefined]).map(
    (file) => [file ?? 'default', readConfig(file, catalog)] as const,
  );
  for (const [name, { tiers }] of options.gpuFractions ? configs : [])
    if (!tiers.owners('deviceKind').includes('deviceshare'))
      throw new Error(
        `--gpu-fractions needs the plugin deviceshare with deviceshare.VGPUEnable, which the config ${name} lacks; give one with --scheduler-conf`,
      );
  const input = readInput(readFiles(options.filename), options);
  const warnings = new Set<string>();
  const note = (message: string): void => {
    if (warnings.has(message) || warnings.size >= MAX_WARNINGS) return;
    warnings.add(message);
    warn(warnings.size < MAX_WARNINGS ? message : `${message} (further warnings are left out)`);
  };
  [...configs.flatMap(([, config]) => config.warnings), ...input.warnings].forEach(note);
  if (!input.objects.some(({ kind }) => kind === Nodes))
    throw new Error(`${options.filename.join(', ')}: the input has no Node; add some with another -f`);
  // Loaded only now, so that bad input is refused without that wait.
  const { simulate } = await import('../simulator/simulate.ts');
  const { compare } = await import('../simulator/comparison.ts');
  const { renderReport } = await import('../simulator/report.ts');
  const settings = { ...options, schedulerNames: options.schedulerName, warn: note };
  const runs = configs.map(([name, config]) =>
    simulate(input, name, config, { ...settings, progress: progressOf(name) }),
  );
  const data = runs.map(({ config, summary, jobs }) => ({
    config,
    summary,
    jobs: jobs.map(({ spans: _, ...job }) => job),
  }));
  print(options.output, { runs: data }, () =>
    table(
      compare(runs)
        .flatMap((rows) => [[], ...rows])
        .slice(1),
    ),
  );
  if (options.report) writeFileSync(options.report, renderReport(runs, [...warnings]));
}

function factor(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Expected a number above 0, such as 100.');
}

export const command = new Command('simulate')
  .description('Run the scheduler on a virtual clock, with no cluster, and compare configs.')
  .requiredOption(
    '-f, --filename <file...>',
    'manifests, a kubectl dump or a CSV trace; a directory of them; - for standard input',
  )
  .addOption(repeatable('--scheduler-conf <file>', "a config to try (default: Volcano's default)"))
  .addOption(
    new Option('--duration <duration>', 'how much time to simulate')
      .argParser(durationArgument)
      .default(3_600_000, '1h'),
  )
  .option(
    '--run-time <duration>',
    'for pods without rota.sh/run-time (default: they never end)',
    durationArgument,
  )
  .option('--compress <factor>', 'divide arrival times by this; run times stay', factor, 1)
  .option('--gpu-fractions', "read a trace's gpu_milli as parts of GPUs; the config needs deviceshare")
  .option('--user-label <key>', "the PodGroup label that names a job's user (default: its namespace)")
  .option('--report <file>', 'also write an HTML page with charts')
  .addOption(schedulerNameOption())
  .addOption(pluginOption())
  .addOption(outputOption())
  .addHelpText(
    'after',
    examples(
      'rota simulate -f nodes.yaml jobs.yaml --scheduler-conf now.yaml --scheduler-conf next.yaml --report out.html',
      'kubectl get nodes,pods,podgroups,queues,vcjob,priorityclasses -A -o yaml | rota simulate -f - --run-time 20m',
      'rota simulate -f nodes.csv pods.csv --compress 1000 --duration 6h -o json',
    ),
  )
  .action(run);
