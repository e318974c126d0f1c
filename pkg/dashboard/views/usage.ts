/** What `rota usage` sums up, over time. */
import { DAY, HOUR } from '../../api/time.ts';
import { isBytes, knownUse } from '../../cli/usage.ts';
import type { Span } from '../../model/past-use.ts';
import { UsageMeter } from '../../scheduler/usage-meter.ts';
import { OTHERS, UsageRecord } from '../../usage/record.ts';
import { type UsageItem, usageOverTime } from '../../usage/report.ts';
import type { Source } from '../live.ts';
import type { Query, UsageView } from '../protocol.ts';
import { inOrderOfInterest, titleOf, Unavailable } from './common.ts';

/** The length of each range, and of its periods. */
const RANGES = new Map([
  ['24h', [DAY, HOUR]],
  ['7d', [7 * DAY, 6 * HOUR]],
  ['30d', [30 * DAY, DAY]],
  ['90d', [90 * DAY, DAY]],
]);
/** A chart with more series than colours cannot be read. */
const MOST_SERIES = 8;

const unpacked = new WeakMap<object, Span[]>();

/** Keeps what it has unpacked of each ConfigMap, as only the newest ever changes. */
class CachedRecord extends UsageRecord {
  constructor(private readonly maps: ConstructorParameters<typeof UsageRecord>[0]) {
    super(maps, () => {});
  }

  override spansOf(segment: Parameters<UsageRecord['spansOf']>[0]): Span[] {
    const map = this.maps.find(({ metadata }) => metadata.name === segment.name)!;
    return unpacked.get(map) ?? unpacked.set(map, super.spansOf(segment)).get(map)!;
  }
}

/** What the pods tell, which the record has yet to catch up with. */
function unrecorded(source: Source, now: number): Span[] {
  const session = source.snapshot()?.scheduler.engine.preview(now);
  const meter = new UsageMeter();
  for (const pod of session ? source.pods.values() : []) {
    const task = session!.cluster.tasks.get(pod.metadata.uid);
    if (task?.job) meter.remember(task, pod);
  }
  return session ? meter.catchUp(session) : [];
}

function seriesOf(
  items: readonly UsageItem[],
  by: 'queue' | 'user',
  hoursOf: (hours: UsageItem['hours']) => number,
) {
  const all = items
    .map((item) => ({
      name: item[by] || '(none)',
      total: hoursOf(item.hours),
      hours: item.series.map(hoursOf),
    }))
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total);
  if (all.length <= MOST_SERIES) return all;
  const [named, rest] = [
    all.filter(({ name }) => name !== OTHERS),
    all.filter(({ name }) => name === OTHERS),
  ];
  const others = [...named.splice(MOST_SERIES - 1), ...rest].reduce((a, b) => ({
    name: OTHERS,
    total: a.total + b.total,
    hours: a.hours.map((each, index) => each + b.hours[index]!),
  }));
  return [...named, others];
}

export function usageView(source: Source, query: Query, now: number): UsageView {
  if (!source.usage)
    throw new Unavailable("Usage is recorded in ConfigMaps in Rota's own namespace, which you may not list.");
  const [length = 0, step = 0] = RANGES.get(query.range ?? '') ?? RANGES.get('7d')!;
  // Periods begin on the hours and days of this machine's clock.
  const offset = new Date(now).getTimezoneOffset() * 60_000;
  const to = (Math.floor((now - offset) / step) + 1) * step + offset;
  const from = to - length;
  const spans = [
    ...knownUse(new CachedRecord([...source.usage.values()]), unrecorded(source, now), from),
  ].filter(({ consumer }) => !query.queue || consumer.queue === query.queue);
  const [byQueue = [], byUser = []] = (['queue', 'user'] as const).map((by) =>
    usageOverTime(spans, { by: [by], from, to, step }),
  );
  const resources = inOrderOfInterest(byQueue.flatMap(({ hours }) => Object.keys(hours)));
  const resource = resources.find((name) => name === query.resource) ?? resources[0] ?? 'cpu';
  const inBytes = isBytes(resource);
  const hoursOf = (hours: UsageItem['hours']): number =>
    Number(((hours[resource] ?? 0) / (inBytes ? 2 ** 30 : 1)).toFixed(2));
  return {
    resource,
    resources: resources.map((name) => ({ name, title: titleOf(name) })),
    unit: `${inBytes ? 'GiB' : titleOf(resource).replace(/^(GPU|Slot)s$/, '$1')}-hours`,
    periods: Array.from({ length: length / step }, (_, index) => from + index * step),
    step,
    charts: [
      { by: 'queue', series: seriesOf(byQueue, 'queue', hoursOf) },
      { by: 'user', series: seriesOf(byUser, 'user', hoursOf) },
    ],
  };
}
