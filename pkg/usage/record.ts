/**
 * The stored form of past use: a ring of ConfigMaps, one for each day. Each write is one request to one of
 * them, and says up to when all use is counted, so nothing can be counted twice.
 */
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import type { ConfigMap } from '../api/core.ts';
import { DAY, formatTime, HOUR, parseTime } from '../api/time.ts';
import { addTo, type Consumer, clip, consumerKey, NOBODY, type Span } from '../model/past-use.ts';

export const USAGE_LABEL = 'rota.sh/usage';
export const RETENTION_DAYS = 90;
/** Stands for the smallest consumers, where there are too many to tell apart. No name can look like it. */
export const OTHERS = '(others)';

const VERSION = 1;
const SPANS_KEY = 'spans.json.gz';
const MAX_SPANS = 12_000;
export const MAX_BYTES = 512 * 1024;
const MAX_UNPACKED = 32 * 1024 * 1024;

/** One ConfigMap: the use between two writes that are a day apart. */
export interface Segment {
  readonly name: string;
  readonly from: number;
  readonly through: number;
  /** Gzip, in base64. */
  readonly packed: string;
}

const dayOf = (time: number): number => Math.floor(time / DAY);
export const isSameDay = (a: number, b: number): boolean => dayOf(a) === dayOf(b);
export const segmentName = (time: number): string => `rota-usage-${dayOf(time) % (RETENTION_DAYS + 1)}`;

/** `[from, to, queue, namespace, user, model, borrowed, {resource: amount × seconds}]` */
const rows = z.array(
  z
    .tuple([
      z.number(),
      z.number(),
      z.string(),
      z.string(),
      z.string(),
      z.string(),
      z.boolean(),
      z.record(z.string(), z.number().min(0)),
    ])
    .refine(([from, to]) => to > from),
);

/** Sums the spans of each consumer that begin in the same step and end in the same step. */
function merge(spans: Iterable<Span>, step: number): Span[] {
  const merged = new Map<
    string,
    { consumer: Consumer; from: number; to: number; seconds: Map<string, number> }
  >();
  for (const { consumer, from, to, seconds } of spans) {
    const key = `${Math.floor(from / step)} ${Math.ceil(to / step)} ${consumerKey(consumer)}`;
    const sum = merged.get(key) ?? { consumer, from, to, seconds: new Map() };
    merged.set(key, sum);
    sum.from = Math.min(sum.from, from);
    sum.to = Math.max(sum.to, to);
    addTo(sum.seconds, seconds);
  }
  return [...merged.values()];
}

/** Keeps the larger half of `most` as they are, and gives the rest to `others`. */
function fold(spans: Span[], most: number, others: (consumer: Consumer) => Consumer): Span[] {
  if (spans.length <= most) return spans;
  const totals = spans.reduce((sum, { seconds }) => addTo(sum, seconds), new Map<string, number>());
  const size = ({ seconds }: Span): number =>
    Math.max(0, ...[...seconds].map(([resource, amount]) => amount / totals.get(resource)!));
  const ranked = spans.map((span) => ({ span, size: size(span) })).sort((a, b) => b.size - a.size);
  const folded = ranked.map(({ span }, rank) =>
    rank < most / 2 ? span : { ...span, consumer: others(span.consumer) },
  );
  return merge(folded, Infinity);
}

/** At most about `most` spans with the same totals. Detail in time goes first, and then the smallest users. */
export function compact(spans: Iterable<Span>, most = MAX_SPANS): Span[] {
  let merged = merge(spans, HOUR);
  for (const step of [4 * HOUR, DAY, Infinity]) if (merged.length > most) merged = merge(merged, step);
  merged = fold(merged, most, (each) =>
    each.borrowed ? each : { ...each, namespace: OTHERS, user: OTHERS },
  );
  return fold(merged, most, ({ borrowed }) =>
    borrowed
      ? { ...NOBODY, queue: OTHERS, borrowed }
      : { queue: OTHERS, namespace: OTHERS, user: OTHERS, model: OTHERS, borrowed },
  );
}

export function pack(spans: Iterable<Span>, from: number, through: number): Segment {
  let kept = compact(spans);
  for (;;) {
    const list: z.input<typeof rows> = kept.map(
      ({ consumer: { queue, namespace, user, model, borrowed }, ...span }) => [
        span.from,
        span.to,
        queue,
        namespace,
        user,
        model,
        borrowed,
        Object.fromEntries(span.seconds),
      ],
    );
    const bytes = gzipSync(JSON.stringify(list), { level: 3 });
    if (bytes.length <= MAX_BYTES || kept.length < 8)
      return { name: segmentName(through), from, through, packed: bytes.toString('base64') };
    kept = compact(kept, kept.length >> 1);
  }
}

export const toConfigMap = ({ name, from, through, packed }: Segment) => ({
  metadata: { name, labels: { [USAGE_LABEL]: 'true' } },
  data: { version: String(VERSION), from: formatTime(from), through: formatTime(through) },
  binaryData: { [SPANS_KEY]: packed },
});

export const isOfLaterVersion = ({ data }: ConfigMap): boolean => Number(data?.version) > VERSION;

/** The ConfigMaps that were read. A damaged one goes to `report`, and counts as empty. */
export class UsageRecord {
  #segments: Segment[] = [];
  readonly #report: (problem: string) => void;

  constructor(maps: readonly ConfigMap[], report: (problem: string) => void) {
    this.#report = report;
    for (const { metadata, data = {}, binaryData = {} } of maps) {
      const [from, through] = [parseTime(data.from), parseTime(data.through)];
      if (data.version !== String(VERSION))
        this.#skip(
          metadata.name,
          `its version is "${data.version?.slice(0, 20) ?? ''}", and this Rota reads ${VERSION}`,
        );
      else if (from === undefined || through === undefined)
        this.#skip(metadata.name, 'its times cannot be read');
      else this.put({ name: metadata.name, from, through, packed: binaryData[SPANS_KEY] ?? '' });
    }
  }

  get latest(): Segment | undefined {
    return this.#segments.at(-1);
  }

  /** All use up to this time is counted. */
  get through(): number {
    return this.latest?.through ?? -Infinity;
  }

  put(segment: Segment): void {
    this.#segments = [...this.#segments.filter(({ name }) => name !== segment.name), segment];
    this.#segments.sort((a, b) => a.through - b.through);
  }

  *since(time: number): Generator<Span> {
    for (const [index, segment] of this.#segments.entries()) {
      // A write that was given up on can land after the next day's first, which covers the same time.
      if (segment.through > time) yield* clip(this.spansOf(segment), time, this.#segments[index + 1]?.from);
    }
  }

  spansOf({ name, packed }: Segment): Span[] {
    try {
      const text = gunzipSync(Buffer.from(packed, 'base64'), { maxOutputLength: MAX_UNPACKED }).toString();
      return rows
        .parse(JSON.parse(text))
        .map(([from, to, queue, namespace, user, model, borrowed, seconds]) => ({
          consumer: { queue, namespace, user, model, borrowed },
          from,
          to,
          seconds: new Map(Object.entries(seconds)),
        }));
    } catch {
      this.#skip(name, `${SPANS_KEY} is damaged`);
      return [];
    }
  }

  #skip(name: string, cause: string): void {
    this.#report(`the usage in ConfigMap ${name} is left out: ${cause}`);
  }
}
