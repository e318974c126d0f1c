/**
 * `npm run bench:engine -- [ROW...] [--runs N] [--cpu]`: the built scheduler with no API server.
 * `ROW --size N` makes one run in this process, for a profiler. See docs/performance.md.
 */
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { BACKLOGS } from './engine/backlogs.ts';
import { CHANGE_ROWS } from './engine/changes.ts';
import { NETWORK } from './engine/network.ts';
import { WEEK } from './engine/week.ts';
import { describeMachine, median } from './stage.ts';

/** A row's `run(size)` returns its figures. Its `targets` are the most that each may be at the last of its `sizes`. */
const ROWS = { ...BACKLOGS, ...CHANGE_ROWS, ...NETWORK, ...WEEK };
const LONGEST_STALL = 250;
const UNITS = {
  time: ' ms',
  first: ' ms',
  stall: ' ms',
  growth: '×',
  workGrowth: '×',
  memory: ' MiB',
  heapGrowth: '%',
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { size: { type: 'string' }, runs: { type: 'string' }, cpu: { type: 'boolean' } },
});
const unknown = positionals.find((name) => !ROWS[name]);
if (unknown) throw new Error(`"${unknown}" is not one of ${Object.keys(ROWS).join(', ')}`);

const show = (key, value) =>
  `${key} ${value.toLocaleString('en', { maximumFractionDigits: 1 })}${UNITS[key] ?? ''}`;

function judge(key, value, most) {
  const met = value <= most;
  if (!met) process.exitCode = 1;
  console.log(`  ${met ? 'met   ' : 'MISSED'} ${show(key, value)} (target ≤ ${most})`);
}

/** The median of each figure. Each run has a process of its own, so none inherits warm code or garbage. */
function measure(name, size) {
  const args = [...process.execArgv, '--expose-gc', process.argv[1], name, `--size=${size}`];
  if (values.cpu) args.push('--cpu');
  const runs = Array.from({ length: Number(values.runs ?? ROWS[name].runs ?? 3) }, () =>
    JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' })),
  );
  return Object.fromEntries(Object.keys(runs[0]).map((key) => [key, median(runs.map((run) => run[key]))]));
}

function report(name) {
  const { what, sizes, targets } = ROWS[name];
  console.log(`${name}: ${sizes.map((size) => size.toLocaleString('en')).join(' → ')} ${what}`);
  const results = sizes.map((size) => {
    const result = measure(name, size);
    const figures = Object.entries(result).map(([key, value]) => show(key, value));
    console.log(`  ${String(size).padStart(6)} ${figures.join(', ')}`);
    return result;
  });
  const [small, large] = [results[0], results.at(-1)];
  const figures = { ...large, growth: large.time / small.time, workGrowth: large.work / small.work };
  for (const [key, most] of Object.entries(targets)) judge(key, figures[key], most);
  if ('stall' in large) judge('stall', Math.max(...results.map(({ stall }) => stall)), LONGEST_STALL);
}

if (values.size) console.log(JSON.stringify(ROWS[positionals[0]].run(Number(values.size))));
else {
  console.log(describeMachine());
  for (const name of positionals.length > 0 ? positionals : Object.keys(ROWS)) report(name);
}
