/**
 * `npm run bench:requeue -- [--traces DIRECTORY] [--seeds N] [--first SEED] [--scheduler-conf FILE]… [WORKLOAD…]`:
 * simulates the recommended config, or the given ones, beside EASY backfill. With `--parts` it also leaves
 * out the reservation and the requeue. Prints the table of docs/simulate.md.
 */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse, stringify } from 'yaml';
import { GPU } from '../../dist/pkg/api/names.js';
import { loadConfig } from '../../dist/pkg/framework/config.js';
import { ROOT } from '../../dist/pkg/sandbox/paths.js';
import { CATALOG } from '../../dist/pkg/scheduler/catalog.js';
import { readInput } from '../../dist/pkg/simulator/input.js';
import { SUBMIT_AT } from '../../dist/pkg/simulator/manifest.js';
import { percentile, sortedWaits } from '../../dist/pkg/simulator/results.js';
import { simulate } from '../../dist/pkg/simulator/simulate.js';
import { readTrace } from '../../dist/pkg/simulator/trace.js';
import { easy } from './easy.ts';
import { jobsOf, workload } from './workload.ts';

const HOUR = 3_600_000;
const options = {
  traces: { type: 'string', default: '../shared/traces' },
  seeds: { type: 'string', default: '3' },
  first: { type: 'string', default: '1' },
  parts: { type: 'boolean' },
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
  ['Rota', recommendedWithout()],
  ...(flags.parts
    ? [
        ['no reservation', recommendedWithout('reservation')],
        ['neither it nor requeue', recommendedWithout(...VOTERS, 'reservation')],
      ]
    : []),
];

const seeds = Array.from({ length: Number(flags.seeds) }, (_, index) => Number(flags.first) + index);
const seeded = (pinned) => ({
  inputs: (declared) => seeds.map((seed) => [listOf(workload({ seed, pinned, declared }))]),
  yardstick: () => seeds.map((seed) => easy(jobsOf({ seed, pinned }), 86_400)),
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
function figures(runs, seconds) {
  const jobs = runs.flatMap((run) => run.jobs);
  const waits = (wanted) => sortedWaits(jobs.filter(wanted), seconds);
  const isLarge = ({ size, pods, gpu }) => (size ? Number.parseInt(size, 10) : pods * gpu) >= 8;
  return {
    used:
      (100 * runs.reduce((sum, run) => sum + (run.used ?? run.summary.utilisation[GPU]), 0)) / runs.length,
    small: percentile(
      waits((job) => !isLarge(job)),
      0.95,
    ),
    large: percentile(waits(isLarge), 0.95),
    longest: percentile(
      waits(() => true),
      1,
    ),
    waiting: jobs.filter(({ startedAt }) => startedAt === null).length / runs.length,
  };
}

/** How many points of use may be lost against EASY, and how many times its waits may be had. */
const TARGETS = {
  declared: { used: 1, small: 1.25, large: 1.25, longest: 1.25 },
  undeclared: { used: 4, small: 1.5, large: Infinity, longest: 2 },
};

function print(workloadName, name, own, yardstick, target) {
  const cells = ['used', 'small', 'large', 'longest'].map((key) => {
    const text = key === 'used' ? `${own.used.toFixed(1)}%` : `${Math.round(own[key] / 60)} m`;
    if (!yardstick) return text;
    const off = key === 'used' ? yardstick.used - own.used : own[key] / yardstick[key];
    if (off > target[key]) process.exitCode = 1;
    const against = key === 'used' ? (-off).toFixed(1) : `${off.toFixed(2)}×`;
    return `${text} (${against}${off > target[key] ? ', missed' : ''})`;
  });
  console.log(`| \`${workloadName}\` | ${[name, ...cells, Math.round(own.waiting)].join(' | ')} |`);
}

const unknown = chosen.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown) throw new Error(`unknown workload ${unknown}; there are ${Object.keys(WORKLOADS).join(', ')}`);
// A missing trace should not show only after minutes.
const plans = (chosen.length > 0 ? chosen : Object.keys(WORKLOADS)).map((name) => {
  const { inputs, yardstick } = WORKLOADS[name];
  const modes = yardstick ? ['declared', 'undeclared'] : ['undeclared'];
  return [name, modes.map((mode) => [mode, inputs(mode === 'declared')])];
});

console.log(
  '| Workload | Scheduler | GPUs used | p95 wait, under 8 GPUs | p95, 8 or more | Longest | Not started |',
);
console.log(`|${'---|'.repeat(7)}`);
for (const [workloadName, modes] of plans) {
  const settings = WORKLOADS[workloadName];
  const seconds = settings.duration / 1000;
  const yardstick = settings.yardstick && figures(settings.yardstick(), seconds);
  if (yardstick) print(workloadName, 'EASY', yardstick);
  for (const [index, [name, text]] of configs.entries()) {
    const isPart = index > 0 && !flags['scheduler-conf'];
    for (const [mode, files] of isPart ? modes.slice(-1) : modes) {
      const runs = files.map((each) =>
        simulate(readInput(each), name, loadConfig(text, name, CATALOG), settings),
      );
      const label = isPart || !yardstick ? name : `${name}, ${mode}`;
      print(workloadName, label, figures(runs, seconds), isPart ? undefined : yardstick, TARGETS[mode]);
    }
  }
}
