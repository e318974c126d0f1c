/** Resource-hours from spans of use, in total and over time. */
import { addTo, clip, type Span } from '../model/past-use.ts';
import { compareText } from '../model/task.ts';

export const DIMENSIONS = ['queue', 'user', 'namespace', 'model'] as const;
export type Dimension = (typeof DIMENSIONS)[number];

/** Resource names to hours of a core, a byte or a unit. */
export type Hours = Record<string, number>;

export interface UsageQuery {
  readonly by: readonly Dimension[];
  readonly from: number;
  readonly to: number;
  /** The length of each period of `series`. Without it, there is one period. */
  readonly step?: number;
}

export interface UsageItem extends Partial<Record<Dimension, string>> {
  hours: Hours;
  /** The hours in each period, counted from `from`. */
  series: Hours[];
}

/** The scheduler counts CPU in thousandths. */
export const inUnits = (resource: string, amount: number): number =>
  resource === 'cpu' ? amount / 1000 : amount;

const toHours = (seconds: Iterable<[string, number]>): Hours =>
  Object.fromEntries(
    [...seconds]
      .sort(([a], [b]) => compareText(a, b))
      .map(([resource, amount]) => [resource, inUnits(resource, amount) / 3600]),
  );

/** One item for each combination of the dimensions that has any use, sorted by them. */
export function usageOverTime(
  spans: Iterable<Span>,
  { by, from, to, step = to - from }: UsageQuery,
): UsageItem[] {
  const periods = Math.ceil((to - from) / step);
  const groups = new Map<string, Map<string, number>[]>();
  for (const span of clip(spans, from, to)) {
    if (span.consumer.borrowed) continue;
    const key = by.map((each) => span.consumer[each]).join('\n');
    const series = groups.get(key) ?? Array.from({ length: periods }, () => new Map<string, number>());
    groups.set(key, series);
    for (
      let index = Math.floor((span.from - from) / step);
      index < periods && from + index * step < span.to;
      index++
    ) {
      const overlap = Math.min(span.to, from + (index + 1) * step) - Math.max(span.from, from + index * step);
      addTo(series[index]!, span.seconds, overlap / (span.to - span.from));
    }
  }
  return [...groups]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, series]) => ({
      ...Object.fromEntries(key.split('\n').map((name, index) => [by[index], name])),
      hours: toHours(series.reduce((sum, each) => addTo(sum, each), new Map())),
      series: series.map(toHours),
    }));
}
