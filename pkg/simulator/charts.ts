/** The report's charts, as plain data for Chart.js. */
import type { ChartConfiguration, ChartDataset } from 'chart.js';
import { busiestQueues, resourcesOf } from './comparison.ts';
import { type JobResult, PHASES, percentile, type Run, sortedWaits, waiters, waitOf } from './results.ts';

type Bar = { x: number[]; y: string };

export interface Section {
  title: string;
  note: string;
  charts: {
    title: string;
    height: number;
    config: ChartConfiguration<'line'> | ChartConfiguration<'bar', Bar[]>;
  }[];
}

/** Okabe and Ito's palette, which people with colour blindness can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#000000'];
const PHASE_COLOURS = { Pending: '#b4bcc4', Inqueue: '#e69f00', Running: '#009e73' };
const TIMELINE_JOBS = 40;

const paint = (colour: string) => ({ borderColor: colour, backgroundColor: colour });
/** The first run is drawn on top. It is dashed, so that the others show where they agree. */
const ofRun = ({ config }: Run, index: number, count: number) => ({
  label: config,
  borderDash: index === 0 && count > 1 ? [5, 3] : [],
  ...paint(COLOURS[index % COLOURS.length]!),
});
const axis = (text: string, more: object = {}) =>
  ({ type: 'linear', min: 0, title: { display: true, text }, ...more }) as const;
const round = (value: number): number => Number(value.toPrecision(5));
const keyOf = ({ namespace, name }: JobResult): string => `${namespace}/${name}`;

function unitFor(seconds: number): [name: string, seconds: number] {
  if (seconds > 4 * 86_400) return ['days', 86_400];
  return seconds > 4 * 3600 ? ['hours', 3600] : seconds > 240 ? ['minutes', 60] : ['seconds', 1];
}

function lines(
  title: string,
  x: object,
  y: object,
  datasets: ChartDataset<'line'>[],
): Section['charts'][number] {
  const elements = { point: { radius: 0 }, line: { borderWidth: 1.5 } };
  const labels = datasets.some(({ fill }) => fill) ? {} : { boxWidth: 24, boxHeight: 0 };
  const interaction = { mode: 'index', intersect: false } as const;
  return {
    title,
    height: 260,
    config: {
      type: 'line',
      data: { datasets },
      options: { scales: { x, y }, elements, interaction, plugins: { legend: { labels } } },
    },
  };
}

export function sectionsOf(runs: Run[]): Section[] {
  const { duration } = runs[0]!;
  const [unitName, unit] = unitFor(duration);
  const time = axis(`${unitName} from the start`, { max: round(duration / unit) });
  const points = (values: number[] = [], scale = 1) =>
    values.map((value, step) => ({
      x: round(((step + 0.5) * duration) / values.length / unit),
      y: round(value * scale),
    }));
  const parts = (title: string, whole: string, of: (series: Run['series']) => number[] | undefined) => {
    const datasets = runs.map((run, index) => ({
      ...ofRun(run, index, runs.length),
      data: points(of(run.series), 100),
    }));
    return lines(title, time, axis(`% of ${whole}`, { suggestedMax: 100 }), datasets);
  };
  const resources = resourcesOf(runs);
  const [scarcest = ''] = resources;
  const perResource = (key: 'utilisation' | 'heldIdle') =>
    resources.map((resource) => parts(resource, 'the cluster', (series) => series[key][resource]));
  const perGpus = (key: 'byModel' | 'stranded') =>
    Object.keys(runs[0]!.series[key]).map((name) => parts(name, 'the GPUs', (series) => series[key][name]));
  const [queues] = busiestQueues(runs);

  const mostJobs = Math.max(
    ...runs.flatMap(({ series }) =>
      series.phases.Running!.map((_, step) =>
        PHASES.reduce((sum, phase) => sum + series.phases[phase]![step]!, 0),
      ),
    ),
  );
  const phases = runs.map(({ config, series }) => {
    const datasets = PHASES.toReversed().map((phase) => ({
      label: phase,
      ...paint(PHASE_COLOURS[phase]),
      fill: 'stack',
      data: points(series.phases[phase]),
    }));
    return lines(
      config,
      time,
      axis('jobs', { stacked: true, suggestedMax: mostJobs, ticks: { precision: 0 } }),
      datasets,
    );
  });

  const shown = longestWaiting(runs);
  const timelines = runs.map(({ config, jobs }) => {
    const drawn = jobs.filter((job) => shown.includes(keyOf(job)));
    const datasets = PHASES.map((phase) => ({
      label: phase,
      ...paint(PHASE_COLOURS[phase]),
      data: drawn.flatMap((job) =>
        job.spans
          .filter((span) => span.phase === phase)
          .map(({ from, to }) => ({ x: [round(from / unit), round(to / unit)], y: keyOf(job) })),
      ),
    }));
    const y = {
      type: 'category',
      labels: shown,
      ticks: { autoSkip: false, font: { size: 10 } },
      grid: { display: false },
    };
    const options = { indexAxis: 'y', datasets: { bar: { grouped: false } }, scales: { x: time, y } };

    return {
      title: config,
      height: 110 + 16 * shown.length,
      config: { type: 'bar', data: { datasets }, options } as ChartConfiguration<'bar', Bar[]>,
    };
  });

  const distribution = (title: string, wanted: (job: JobResult) => boolean) => {
    const ofRuns = runs.map((run) => sortedWaits(waiters(run.jobs).filter(wanted), duration));
    const [waitUnitName, waitUnit] = unitFor(Math.max(...ofRuns.map((waits) => waits.at(-1) ?? 0)));
    const datasets = runs.map((run, index) => {
      const waits = ofRuns[index]!;
      const data = Array.from({ length: waits.length > 0 ? 201 : 0 }, (_, step) => ({
        x: round(percentile(waits, step / 200)! / waitUnit),
        y: step / 2,
      }));
      return { ...ofRun(run, index, runs.length), data };
    });
    return lines(title, axis(`wait in ${waitUnitName}`), axis('% of jobs', { max: 100 }), datasets);
  };
  const sizes = Object.keys(runs[0]!.summary.waits.bySize);

  const { byQueue, byModel } = runs[0]!.summary.waits;
  const split = (key: 'size' | 'queue' | 'model', names: string[], label = '') =>
    (names.length > 1 ? names : []).map((name) => distribution(label + name, (job) => job[key] === name));

  const sections: Section[] = [
    {
      title: 'Utilisation',
      note: 'What pods request, of what the nodes offer. The scarcest resource comes first.',
      charts: perResource('utilisation'),
    },
    {
      title: 'Use by queue',
      note: 'What each queue has of the scarcest resource.',
      charts: (queues.length > 1 ? queues : []).map((queue) =>
        parts(`${queue}: ${scarcest}`, 'the cluster', (series) => series.byQueue[queue]?.[scarcest]),
      ),
    },
    {
      title: 'Use by GPU model',
      note: "What pods request of each model's GPUs.",
      charts: perGpus('byModel'),
    },
    {
      title: 'Stranded GPUs',
      note: 'Free, and of no use to any kind of pod that runs or waits: their node lacks CPU, memory or more GPUs.',
      charts: perGpus('stranded'),
    },
    {
      title: 'Quota held idle',
      note: 'What admitted jobs hold and do not use.',
      charts: perResource('heldIdle'),
    },
    {
      title: 'Jobs by phase',
      note: 'A Pending job waits for quota. An Inqueue job holds quota, and waits for nodes.',
      charts: phases,
    },
    {
      title: 'Timeline',
      note: `The ${shown.length} jobs that waited longest under any config, in order of arrival.`,
      charts: timelines,
    },
    {
      title: 'Waits',
      note: 'The part of the jobs that waited no longer than this. One that never started counts with its wait so far.',
      charts: [
        distribution('all jobs', () => true),
        ...split(
          'queue',
          queues.filter((queue) => Object.hasOwn(byQueue, queue)),
          'queue ',
        ),
        ...split('model', Object.keys(byModel), 'model '),
        ...split('size', sizes),
      ],
    },
  ];
  return sections.filter(({ charts }) => charts.length > 0);
}

function longestWaiting(runs: Run[]): string[] {
  const jobs = runs
    .flatMap((run) => run.jobs)
    .sort((a, b) => waitOf(b, runs[0]!.duration) - waitOf(a, runs[0]!.duration));
  const distinct = [...new Map(jobs.map((job) => [keyOf(job), job])).values()];
  return distinct
    .slice(0, TIMELINE_JOBS)
    .sort((a, b) => a.submittedAt - b.submittedAt)
    .map(keyOf);
}
