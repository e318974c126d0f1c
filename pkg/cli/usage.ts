/** `rota usage`: resource-hours, from the scheduler's record and the pods that it has yet to add to it. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { type ConfigMap, ConfigMaps } from '../api/core.ts';
import { DAY, formatTime, parseDuration, parseTime } from '../api/time.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { clip, type Span } from '../model/past-use.ts';
import { RETENTION_DAYS, USAGE_LABEL, UsageRecord } from '../usage/record.ts';
import { DIMENSIONS, type Dimension, type UsageItem, usageOverTime } from '../usage/report.ts';
import { withClient } from './client.ts';
import { examples, print, table, warn } from './output.ts';
import { addSnapshotOptions, type SnapshotOptions, takeSnapshot } from './snapshot.ts';

interface Options extends SnapshotOptions {
  by: Dimension[];
  since: number;
  until?: number;
  output?: 'csv' | 'json' | 'yaml';
}

/** All use that is known from `since` on. `unrecorded` is what pods tell: see `Scheduler.earlierUse`. */
export function* knownUse(record: UsageRecord, unrecorded: Iterable<Span>, since: number): Generator<Span> {
  yield* record.since(since);
  // Only the scheduler knows whose a pod was that has outlived its PodGroup, and it will record that.
  for (const span of clip(unrecorded, Math.max(since, record.through))) if (span.consumer.queue) yield span;
}

export async function readRecord(client: KubeClient, namespace: string): Promise<UsageRecord> {
  try {
    const maps: ConfigMap[] = await client.list(ConfigMaps, { namespace, labelSelector: USAGE_LABEL });
    return new UsageRecord(maps, warn);
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    throw new Error(`usage is recorded in ConfigMaps in the namespace ${namespace}: ${error.message}`);
  }
}

async function unrecordedUse(client: KubeClient, options: Options, record: UsageRecord): Promise<Span[]> {
  try {
    return (await takeSnapshot(client, options)).scheduler.earlierUse();
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    if (record.latest)
      warn(`you may not list all pods, so use after ${formatTime(record.through)} is left out`);
    return [];
  }
}

function dimensions(text: string): Dimension[] {
  const words = text
    .toLowerCase()
    .split(/[\s,;]+/)
    .filter(Boolean);
  const found = words.flatMap((word) => DIMENSIONS.find((each) => [each, `${each}s`].includes(word)) ?? []);
  if (found.length > 0 && found.length === words.length) return [...new Set(found)];
  throw new InvalidArgumentError(`Expected ${DIMENSIONS.join(', ')}, or several with commas between them.`);
}

function moment(text: string): number {
  const ago = parseDuration(text);
  const time =
    ago === undefined ? (/^\d{4}-\d\d-\d\d/.test(text) ? parseTime(text) : undefined) : Date.now() - ago;
  if (time !== undefined) return time;
  throw new InvalidArgumentError('Expected a duration such as 7d or 12h, or a date such as 2026-03-01.');
}

const resourcesOf = (items: readonly UsageItem[]): string[] =>
  [...new Set(items.flatMap(({ hours }) => Object.keys(hours)))].sort();

export const isBytes = (resource: string): boolean =>
  /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);

export function toTable(items: readonly UsageItem[], by: readonly Dimension[]): string {
  const resources = resourcesOf(items);
  const cell = (resource: string, hours: number | undefined): string => {
    if (!hours) return '-';
    const text = (hours / (isBytes(resource) ? 2 ** 30 : 1)).toFixed(2);
    return text === '0.00' ? '<0.01' : text;
  };
  return table([
    [
      ...by.map((each) => each.toUpperCase()),
      ...resources.map((each) => `${each} (${isBytes(each) ? 'GiB-h' : 'h'})`),
    ],
    ...items.map((item) => [
      ...by.map((each) => item[each] || '-'),
      ...resources.map((each) => cell(each, item.hours[each])),
    ]),
  ]);
}

export function toCsv(items: readonly UsageItem[], by: readonly Dimension[]): string {
  const resources = resourcesOf(items);
  const field = (text = ''): string => {
    // A spreadsheet would run such a text as a formula.
    const inert = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
    return /[",;\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  const lines = items.map((item) => [
    ...by.map((each) => field(item[each])),
    ...resources.map((each) => item.hours[each] ?? 0),
  ]);
  return [[...by, ...resources.map((each) => field(each))], ...lines].map((cells) => cells.join()).join('\n');
}

export const command = addSnapshotOptions(new Command('usage'))
  .description('Sum up the resource-hours that queues, users, namespaces or GPU models have used.')
  .addOption(
    new Option('--by <what>', `${DIMENSIONS.join(', ')}, or several with commas between them`)
      .argParser(dimensions)
      .default(['queue'], 'queue'),
  )
  .addOption(
    new Option(
      '--since <time>',
      `a duration back from now, or a date; the record keeps ${RETENTION_DAYS} days`,
    )
      .argParser(moment)
      .default(Date.now() - 7 * DAY, '7d'),
  )
  .option('--until <time>', 'likewise (default: now)', moment)
  .addOption(new Option('-o, --output <format>', 'output format').choices(['csv', 'json', 'yaml']))
  .addHelpText(
    'after',
    examples(
      'rota usage --by user --since 30d',
      'rota usage --by queue,model --since 2026-03-01 --until 2026-04-01 -o csv',
    ),
  )
  .action((options: Options) =>
    withClient(options, async (client) => {
      const { by, since, until, output, namespace, rotaNamespace } = options;
      if (since >= (until ?? Date.now()))
        throw new Error(`--since must be before ${until ? '--until' : 'now'}`);
      const record = await readRecord(client, rotaNamespace);
      const unrecorded = await unrecordedUse(client, options, record);
      const now = Date.now();
      const from = Math.max(since, now - RETENTION_DAYS * DAY);
      if (since < from - DAY)
        warn(`the record keeps ${RETENTION_DAYS} days, so use before ${formatTime(from)} is left out`);
      const to = Math.max(from, Math.min(until ?? now, now));
      const spans = [...knownUse(record, unrecorded, from)].filter(
        ({ consumer }) => !namespace || consumer.namespace === namespace,
      );
      const items = usageOverTime(spans, { by, from, to });
      if (items.length === 0 && !output)
        return console.error(
          `No usage found since ${formatTime(from)} in the record of namespace ${rotaNamespace}.`,
        );
      const data = {
        from: formatTime(from),
        to: formatTime(to),
        items: items.map(({ series: _, ...item }) => item),
      };
      if (output === 'csv') print(undefined, data, () => toCsv(items, by));
      else print(output, data, () => toTable(items, by));
    }),
  );
