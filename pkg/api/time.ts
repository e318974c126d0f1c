/** Durations and timestamps as Kubernetes writes them. In the program both are milliseconds. */

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: HOUR,
  d: DAY,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)/gy;
/** The longest duration that Go can hold, about 292 years. */
const MAX_DURATION = 2 ** 63 / 1e6;

/** Reads a Go duration such as `90s` or `1h30m`, or days as in `7d`, in any letter case. Undefined if it is not one. */
export function parseDuration(text: string): number | undefined {
  const compact = text.replaceAll(' ', '').toLowerCase();
  if (compact === '0') return 0;
  let total = 0;
  let length = 0;
  for (const [part, count, unit] of compact.matchAll(PART)) {
    total += Number(count) * UNITS[unit!]!;
    length += part.length;
  }
  return length > 0 && length === compact.length && total <= MAX_DURATION ? Math.ceil(total) : undefined;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return ms > 0 ? `${Math.round(ms)}ms` : '0s';
  const seconds = Math.round(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, count]) => (count > 0 ? `${count}${unit}` : ''))
    .join('');
}

export function parseTime(text: string | undefined): number | undefined {
  const time = Date.parse(text ?? '');
  return Number.isNaN(time) ? undefined : time;
}

/** RFC 3339, with milliseconds only where there are some. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace('.000Z', 'Z');
}
