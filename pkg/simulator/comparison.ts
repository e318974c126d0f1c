/** Runs side by side, as rows of text for the terminal and for the report. */
import { formatDuration } from '../api/time.ts';
import { byName, type Grouping, type Run, type Summary, type Waits } from './results.ts';

/** Of queues, models or users. */
const MAX_GROUPS = 20;

const keysOf = (runs: Run[], table: 'utilisation' | 'waiting' | 'domains'): string[] =>
  [...new Set(runs.flatMap(({ summary }) => Object.keys(summary[table] ?? {})))].sort();

/** The scarcest first. Of equals, a device goes before CPU and memory. */
export function resourcesOf(runs: Run[]): string[] {
  const most = (name: string): number =>
    Math.max(...runs.map(({ summary }) => summary.utilisation[name] ?? 0));
  const isDevice = (name: string): number => Number(name.includes('/'));
  return keysOf(runs, 'utilisation').sort((a, b) => most(b) - most(a) || isDevice(b) - isDevice(a));
}

/** The names in any run's table: those with the highest `rank` by name, and how many more there are. */
function namesIn<T>(tables: Record<string, T>[], rank: (value: T) => number): [string[], number] {
  const ranks = new Map<string, number>();
  for (const [name, value] of tables.flatMap((table) => Object.entries(table)))
    ranks.set(name, Math.max(ranks.get(name) ?? 0, rank(value)));
  const names = [...ranks.keys()].sort((a, b) => ranks.get(b)! - ranks.get(a)!);
  const rest = names.splice(MAX_GROUPS).length;
  return [names.sort(byName), rest];
}

/** The queues that used the most of the scarcest resource. */
export function busiestQueues(runs: Run[]): [string[], number] {
  const [scarcest = ''] = resourcesOf(runs);
  return namesIn(
    runs.map(({ summary }) => summary.use.byQueue),
    (use) => use[scarcest] ?? 0,
  );
}

const own = <T>(table: Record<string, T>, name: string): T | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined;

const more = (count: number, word: string): string[][] =>
  count > 0 ? [[`${count} more ${word}s in -o json`]] : [];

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
  const groups = (word: string, key: Grouping): string[][] => {
    const [names, rest] = namesIn(
      runs.map(({ summary }) => summary.waits[key]),
      ({ longest }) => longest ?? 0,
    );
    const rows = names.map((name) =>
      row(`${word} ${name}`, ({ waits }) => describeWaits(own(waits[key], name))),
    );
    return [...rows, ...more(rest, word)];
  };
  const resources = resourcesOf(runs);
  const [scarcest = ''] = resources;
  const utilisation = (name: string) =>
    row(`utilisation of ${name}`, (each) => percent(each.utilisation[name]));
  const [queues, moreQueues] = busiestQueues(runs);
  const [models, moreModels] = namesIn(
    runs.map(({ summary }) => summary.use.byModel),
    (use) => use.utilisation,
  );
  const hasGpus = runs.some(({ summary }) => summary.stranded !== undefined);
  return [
    [
      [`OVER ${time(runs[0]!.duration)}`, ...configs],
      ...resources.slice(0, 1).map(utilisation),
      ...queues.map((name) =>
        row(`  by queue ${name}`, ({ use }) => percent(own(use.byQueue, name)?.[scarcest])),
      ),
      ...more(moreQueues, 'queue'),
      ...(hasGpus ? [row('GPUs stranded', ({ stranded }) => percent(stranded))] : []),
      ...models.map((name) =>
        row(`model ${name}, used / stranded`, ({ use }) => {
          const { utilisation, stranded } = own(use.byModel, name) ?? {};
          return `${percent(utilisation)} / ${percent(stranded)}`;
        }),
      ),
      ...more(moreModels, 'model'),
      ...resources.slice(1).map(utilisation),
      ...resources.map((name) => row(`quota held idle, ${name}`, (each) => percent(each.heldIdle[name]))),
      row('jobs submitted', ({ jobs }) => jobs),
      row('jobs started', ({ started }) => started),
      row('jobs finished', ({ finished }) => finished),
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
      ...groups('model', 'byModel'),
      ...groups('user', 'byUser'),
      ...groups('size', 'bySize'),
    ],
  ];
}
