/**
 * `npm run bench:requeue -- [--traces DIRECTORY] [--seeds N] [--scheduler-conf FILE]… [WORKLOAD…]`: simulates the
 * recommended config with and without its requeue and its reservation, or else the given configs.
 * Prints the tables of docs/simulate.md.
 */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse, stringify } from 'yaml';
import { GPU } from '../../pkg/api/names.ts';
import { brief } from '../../pkg/cli/output.ts';
import { loadConfig } from '../../pkg/framework/config.ts';
import { ROOT } from '../../pkg/sandbox/paths.ts';
import { CATALOG } from '../../pkg/scheduler/catalog.ts';
import { readInput } from '../../pkg/simulator/input.ts';
import { SUBMIT_AT } from '../../pkg/simulator/manifest.ts';
import { percentile, sortedWaits } from '../../pkg/simulator/results.ts';
import { simulate } from '../../pkg/simulator/simulate.ts';
import { readTrace } from '../../pkg/simulator/trace.ts';
import { workload } from './workload.ts';

const HOUR = 3_600_000;
const options = {
  traces: { type: 'string', default: '../shared/traces' },
  seeds: { type: 'string', default: '3' },
  'scheduler-conf': { type: 'string', multiple: true },
};
const { values: flags, positionals: chosen } = parseArgs({ options, allowPositionals: true });

const read = (...path) => readFileSync(join(...path), 'utf8');
const listOf = (objects) => ({ name: 'list.json', text: JSON.stringify(objects) });

function recommendedWithout(...names) {
  const config = parse(read(ROOT, 'deploy/chart/scheduler.yaml'));
  for (const tier of config.tiers) tier.plugins = tier.plugins.filter(({ name }) => !names.includes(name));
  return stringify(config);
}

// The action requeue does nothing unless a plugin votes for it.
const VOTERS = ['inqueuetimeout', 'unplaceable'];
const configs = flags['scheduler-conf']?.map((file) => [basename(file), read(file)]) ?? [
  ['no requeue', recommendedWithout(...VOTERS, 'reservation')],
  ['requeue', recommendedWithout('reservation')],
  ['requeue, reservation', recommendedWithout()],
];

const seeded = (pinned) => ({
  inputs: () =>
    Array.from({ length: Number(flags.seeds) }, (_, index) => [
      listOf(workload({ seed: index + 1, pinned })),
    ]),
  duration: 24 * HOUR,
});

/** Only 58 of the trace's pods come in its first 10 million seconds. They arrive at the start instead. */
const QUIET_SECONDS = 10_000_000;

/** `every` keeps one node in so many. */
function trace(every, compress, hours) {
  const objects = (name) => readTrace(read(flags.traces, name), name).map(({ manifest }) => manifest);
  const files = () => {
    const jobs = objects('openb_pod_list_gpuspec33.csv');
    for (const { annotations } of jobs.map(({ metadata }) => metadata))
      if (annotations[SUBMIT_AT])
        annotations[SUBMIT_AT] =
          `${Math.max(0, Number.parseInt(annotations[SUBMIT_AT], 10) - QUIET_SECONDS)}s`;
    const nodes = objects('openb_node_list_all_node.csv').filter((_, index) => index % every === 0);
    return [listOf([...nodes, ...jobs])];
  };
  return { inputs: () => [files()], duration: hours * HOUR, compress };
}

const WORKLOADS = {
  'pinned-0': seeded(0),
  'pinned-10': seeded(0.1),
  'pinned-25': seeded(0.25),
  trace: trace(1, 1000, 2),
  'trace-quarter': trace(4, 200, 5),
};

/** The waits of all seeds are pooled. The other figures are means. */
function figures(runs) {
  const mean = (of) => runs.reduce((sum, { summary }) => sum + of(summary), 0) / runs.length;
  const percent = (key) => `${(100 * mean((summary) => summary[key][GPU])).toFixed(1)}%`;
  const jobs = runs.flatMap((run) => run.jobs);
  const waits = (wanted) => {
    const sorted = sortedWaits(jobs.filter(wanted), runs[0].duration);
    return [0.5, 0.95, 1].map((part) => brief(Math.round(percentile(sorted, part)))).join(' / ');
  };
  const isLarge = ({ size }) => Number.parseInt(size, 10) >= 8;
  return {
    'GPUs used': percent('utilisation'),
    'Held idle': percent('heldIdle'),
    'Wait, under 8 GPUs': waits((job) => !isLarge(job)),
    'Wait, 8 GPUs or more': waits(isLarge),
    'Not started': Math.round(mean((summary) => summary.jobs - summary.started)),
    Requeues: Math.round(mean((summary) => summary.requeues)),
  };
}

const unknown = chosen.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown) throw new Error(`unknown workload ${unknown}; there are ${Object.keys(WORKLOADS).join(', ')}`);
// A missing trace should not show only after minutes.
const plans = (chosen.length > 0 ? chosen : Object.keys(WORKLOADS)).map((name) => [
  name,
  WORKLOADS[name].inputs(),
]);

let headed = false;
for (const [workloadName, files] of plans) {
  const inputs = files.map(readInput);
  for (const [name, text] of configs) {
    const runs = inputs.map((input) =>
      simulate(input, name, loadConfig(text, name, CATALOG), WORKLOADS[workloadName]),
    );
    const row = { Workload: `\`${workloadName}\``, Config: name, ...figures(runs) };
    const columns = Object.keys(row);
    if (!headed) console.log(`| ${columns.join(' | ')} |\n|${'---|'.repeat(columns.length)}`);
    headed = true;
    console.log(`| ${Object.values(row).join(' | ')} |`);
  }
}
