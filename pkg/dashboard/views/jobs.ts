/** What `rota get jobs` lists: filtered, sorted, and a page at a time. */
import { parseAmounts } from '../../api/requests.ts';
import { isClassResource } from '../../api/resource.ts';
import { listJobs } from '../../cli/listings.ts';
import { age } from '../../cli/output.ts';
import { describePlace, describeStart, readable } from '../../cli/standing.ts';
import { sum } from '../../controllers/objects.ts';
import { compareText } from '../../model/task.ts';
import type { Source } from '../live.ts';
import type { JobsView, Query } from '../protocol.ts';
import { byName, isGpu, isQuotaKey, matcher, paged, perVersion } from './common.ts';

const PAGE_SIZE = 100;
const PHASES = ['Pending', 'Inqueue', 'Starting', 'Unknown', 'Restarting', 'Running', 'Suspended'];

/** Those of its minimum. Claims are no part of that, so without any, what its pods claim counts. */
function gpusOf(source: Source, namespace: string, name = ''): number {
  const total = (amounts: Iterable<[string, number]> = [], counts = isGpu): number =>
    sum([...amounts], ([resource, amount]) => (counts(resource) && !isQuotaKey(resource) ? amount : 0));
  const stated = total(
    readable(() => parseAmounts(source.groups.get({ namespace, name })?.spec?.minResources)),
  );
  const job = source.snapshot()?.scheduler.cluster.jobs.get(`${namespace}/${name}`);
  const isClaimed = (resource: string): boolean => isClassResource(resource) && isGpu(resource);
  return stated || total(job?.allocated, isClaimed) + total(job?.requested, isClaimed);
}

export const allJobs = perVersion((source, now) => {
  const { jobs, groups, overview } = source;
  return listJobs([...jobs.values()], [...groups.values()], now, true, overview).entries.map(({ item }) => ({
    ...item,
    gpus: gpusOf(source, item.namespace, item.podGroup),
    setbacks: sum(Object.values(item.history ?? {}), ({ count }) => count),
  }));
});

type Item = ReturnType<typeof allJobs>[number];
type Order = (a: Item, b: Item) => number;

const rankOf = (phase: string): number => (PHASES.includes(phase) ? PHASES.indexOf(phase) : PHASES.length);
/** Those that lack the value come last. */
const LAST = '~';
const byText =
  (of: (item: Item) => string | undefined): Order =>
  (a, b) =>
    compareText(of(a) ?? LAST, of(b) ?? LAST);
const byNumber =
  (of: (item: Item) => number): Order =>
  (a, b) =>
    of(a) - of(b);
const newest: Order = (a, b) => compareText(b.createdAt ?? '', a.createdAt ?? '');
const byPlace = byNumber(({ place }) => place ?? Number.MAX_SAFE_INTEGER);
const waitingFirst = byNumber(({ phase }) => Math.max(1, rankOf(phase)));

const ORDERS = new Map<string | undefined, Order>([
  ['name', byText(({ name }) => name)],
  ['namespace', byText(({ namespace }) => namespace)],
  ['queue', byText(({ queue }) => queue)],
  ['phase', byNumber(({ phase }) => rankOf(phase))],
  ['pods', byNumber(({ minMember }) => minMember)],
  ['gpus', byNumber(({ gpus }) => gpus)],
  ['age', newest],
  ['place', byPlace],
  ['starts', byText(({ expectedStart }) => expectedStart)],
  ['reason', byText(({ reason }) => reason)],
]);

export function jobsView(source: Source, query: Query, now: number): JobsView {
  const { queue, namespace, phase, sort = '' } = query;
  const all = allJobs(source, now);
  const matches = matcher(query.search);
  const found = all.filter(
    (job) =>
      (!queue || job.queue === queue) &&
      (!namespace || job.namespace === namespace) &&
      matches(job.name, job.namespace, job.queue, job.reason),
  );
  const phases = new Map<string, number>();
  for (const job of found) phases.set(job.phase, (phases.get(job.phase) ?? 0) + 1);
  const chosen = ORDERS.get(sort.replace(/^-/, ''));
  const sign = sort.startsWith('-') ? -1 : 1;
  const order: Order = (a, b) =>
    sign * (chosen?.(a, b) ?? 0) || waitingFirst(a, b) || byPlace(a, b) || newest(a, b);
  const wanted = phase ? found.filter((job) => phase.split(',').includes(job.phase)) : found;
  const { items, ...paging } = paged(wanted.sort(order), query, PAGE_SIZE);
  return {
    ...paging,
    phases: [...phases].sort(([a], [b]) => rankOf(a) - rankOf(b) || compareText(a, b)),
    namespaces: [...new Set(all.map((job) => job.namespace))].sort(byName),
    jobs: items.map((job) => {
      const { namespace, name, podGroup: group, queue, phase, gpus, reason, message, setbacks } = job;
      return {
        ...{ namespace, name, group, queue, phase, gpus, reason, message, setbacks },
        pods: `${job.running}/${job.minMember}`,
        age: age(job.createdAt, now),
        place: describePlace(job),
        starts: describeStart(job, now),
      };
    }),
  };
}
