/** Runs side by side, as rows of text for the terminal and for the report. */
import { formatDuration } from '../api/time.ts';
import { byName, type Run, type Summary, type Waits } from './results.ts';

/** Of queues or users, those with the longest waits. */
const MAX_GROUPS = 20;

const keysOf = (runs: Run[], table: 'utilisation' | 'waiting' | 'domains'): string[] =>
  [...new Set(runs.flatMap(({ summary }) => Object.keys(summary[table] ?? {})))].sort();

export const resourcesOf = (runs: Run[]): string[] => keysOf(runs, 'utilisation');

const percent = (part = 0): string => `${(100 * part).toFixed(1)}%`;

/** To the minute, once it is hours. */
function time(seconds: number | null): string {
  if (seconds === null) return '-';
  return formatDuration(1000 * (seconds < 3600 ? Math.round(seconds) : 60 * Math.round(seconds / 60)));
}

function describeWaits(waits: Waits | undefined): string {
  if (!waits) return '-';
  const { median, p95, longest, neverStarted } = waits;
  return (
    [median, p95, longest].map(time).join(' / ') + (neverStarted > 0 ? ` (${neverStarted} not started)` : '')
  );
}

/** Two tables, each with its header row. */
export function compare(runs: Run[]): string[][][] {
  const row = (label: string, cell: (summary: Summary) => string | number) => [
    label,
    ...runs.map((run) => `${cell(run.summary)}`),
  ];
  const configs = runs.map((run) => run.config);
  const groups = (word: string, key: 'byQueue' | 'byUser' | 'bySize'): string[][] => {
    const tables = runs.map(({ summary }) => new Map(Object.entries(summary.waits[key])));
    const longest = (name: string) => Math.max(...tables.map((table) => table.get(name)?.longest ?? 0));
    const names = [...new Set(tables.flatMap((table) => [...table.keys()]))].sort(
      (a, b) => longest(b) - longest(a),
    );
    const rest = names.splice(MAX_GROUPS).length;
    return [
      ...names
        .sort(byName)
        .map((name) => [`${word} ${name}`, ...tables.map((table) => describeWaits(table.get(name)))]),
      ...(rest > 0 ? [[`${rest} more ${word}s in -o json`]] : []),
    ];
  };
  return [
    [
      [`OVER ${time(runs[0]!.duration)}`, ...configs],
      row('jobs submitted', ({ jobs }) => jobs),
      row('jobs started', ({ started }) => started),
      row('jobs finished', ({ finished }) => finished),
      ...resourcesOf(runs).map((name) =>
        row(`utilisation of ${name}`, (each) => percent(each.utilisation[name])),
      ),
      ...resourcesOf(runs).map((name) =>
        row(`quota held idle, ${name}`, (each) => percent(each.heldIdle[name])),
      ),
      ...keysOf(runs, 'domains').map((tier) =>
        row(`domains of ${tier} that a gang spans`, ({ domains }) => {
          const { mean, most, inOne = 0, gangs = 0 } = domains?.[tier] ?? {};
          return mean ? `mean ${mean.toFixed(2)}, most ${most}; ${inOne} of ${gangs} in one` : '-';
        }),
      ),
      row('requeues', ({ requeues }) => requeues),
      row('evictions', ({ evictions }) => evictions),
      ...keysOf(runs, 'waiting').map((reason) =>
        row(`waiting at the end: ${reason}`, (each) => each.waiting[reason] ?? 0),
      ),
    ],
    [
      ['WAIT: MEDIAN / P95 / LONGEST', ...configs],
      row('all jobs', ({ waits }) => describeWaits(waits.all)),
      ...groups('queue', 'byQueue'),
      ...groups('user', 'byUser'),
      ...groups('size', 'bySize'),
    ],
  ];
}
