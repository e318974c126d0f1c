/** Works out the overview from the model: for the scheduler to publish, and for `get` and `explain`. */
import TinyQueue from 'tinyqueue';
import { whyNotEvict } from '../actions/eviction/obstacles.ts';
import { idOf, type Overview, type Prospects, type QueueUsage, toUnits } from '../api/overview.ts';
import { formatTime } from '../api/time.ts';
import type { Engine } from '../framework/engine.ts';
import { barred } from '../framework/gates.ts';
import type { Session } from '../framework/session.ts';
import { judgedPart } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import type { QueueInfo } from '../model/queue.ts';
import { compareText } from '../model/task.ts';
import { isModel, reachOf } from '../quota/scope.ts';
import { expectedStarts, inLine } from './forecast.ts';

/** Over all queues: how many jobs get a place, and how many of them get prospects. */
const MAX_PLACES = 10_000;
const MAX_PROSPECTS = 300;
const MAX_NODE_SIZES = 100;

export function countPhases(jobs: readonly Job[] = []) {
  const count = (...phases: Job['phase'][]) => jobs.filter((job) => phases.includes(job.phase)).length;
  return { pending: count('Pending'), inqueue: count('Inqueue'), running: count('Running', 'Unknown') };
}

export function groupJobs<Key>(jobs: Iterable<Job>, keysOf: (job: Job) => readonly Key[]): Map<Key, Job[]> {
  const groups = new Map<Key, Job[]>();
  for (const job of jobs)
    for (const key of job.queue ? keysOf(job) : []) if (!groups.get(key)?.push(job)) groups.set(key, [job]);
  return groups;
}

/** Plugins' notes can name users, so they come only from `notesOn`. */
export function queueUsages(session: Session, notesOn = (_: QueueInfo): string[] => []): QueueUsage[] {
  const { cluster, tiers } = session;
  const jobs = groupJobs(cluster.jobs.values(), (job) => job.queue!.path);
  const lineage = ({ path }: QueueInfo) =>
    path
      .map(({ name }) => name)
      .reverse()
      .join(' ');
  const tree = cluster.queues.list.toSorted((a, b) => compareText(lineage(a), lineage(b)));
  return tree.map((queue) => {
    const { name, state, weight, account, path, problem = queue.tenancy.problem } = queue;
    const deserved = tiers
      .all('queueShare')
      .map((hook) => hook(queue, session))
      .find(Boolean);
    const models = [...session.deserved(queue)].filter(([resource]) => isModel(session, resource));
    return {
      name,
      parent: path[1]?.name,
      state,
      weight,
      ...countPhases(jobs.get(queue)),
      used: toUnits(account.allocated),
      held: toUnits(account.held),
      cap: toUnits(session.capability(queue)),
      deserved: deserved && toUnits(new Map([...deserved, ...models])),
      entitled: toUnits(judgedPart(cluster.supply.flavors, queue.deserved, session.deserved(queue))),
      guarantee: toUnits(queue.guarantee),
      demand: toUnits(account.demand),
      reach: toUnits(reachOf(session, queue)),
      notes: [...(problem ? [problem] : []), ...notesOn(queue)],
    };
  });
}

function nodeSizes({ cluster }: Session): Overview['nodeSizes'] {
  const counts = new Map<string, number>();
  for (const { allocatable } of cluster.nodes.list) {
    const key = JSON.stringify(toUnits(allocatable));
    counts.set(key, (counts.get(key) ?? 0) + 1);
    if (counts.size > MAX_NODE_SIZES) return undefined;
  }
  return [...counts].sort().map(([key, count]) => ({ count, allocatable: JSON.parse(key) }));
}

/** Takes the head of each line in turn, so that a long line does not crowd out the others. */
function heads(session: Session, lines: Job[][]): Job[] {
  const order: Job[] = [];
  let heaps = lines.map((jobs) => new TinyQueue([...jobs], inLine(session)));
  for (; heaps.length > 0 && order.length < MAX_PLACES; heaps = heaps.filter(({ length }) => length > 0))
    for (const heap of heaps) order.push(heap.pop()!);
  return order;
}

/** The same cluster gives the same overview, until a pod outruns its estimate or a backoff ends. */
export const overviewOf = (engine: Engine, now: number): Overview =>
  engine.cluster.unnoticed(() => survey(engine, now));

function survey(engine: Engine, now: number): Overview {
  const session = engine.preview(now);
  const waiting = [...engine.cluster.waiting].filter((job) => !job.ready && !barred(job));
  const byQueue = groupJobs(waiting, (job) => (job.feasible ? [job.queue!.name] : []));
  const names = [...byQueue.keys()].sort();
  const listed = heads(
    session,
    names.map((name) => byQueue.get(name)!),
  );
  const places = groupJobs(listed, (job) => [job.queue!.name]);
  const ids = (jobs: readonly Job[]) => jobs.map(({ uid }) => idOf(uid));

  const first = listed.slice(0, MAX_PROSPECTS);
  // A plugin that throws costs only the part that it was asked for.
  const starts = session.guard(() => expectedStarts(engine, first, now));
  const prospects = first.flatMap((job): [string, Prospects][] => {
    const start = starts?.get(job);
    const found = {
      expectedStart: start === undefined ? undefined : formatTime(start),
      reserved: session.ledger.isGuaranteed(job) || undefined,
      noEviction: session.guard(() => whyNotEvict(session, job)),
    };
    return Object.values(found).some(Boolean) ? [[idOf(job.uid), found]] : [];
  });
  const lineOf = (name: string) => ({
    length: byQueue.get(name)!.length,
    ids: ids(places.get(name)!).join(' '),
  });
  return {
    version: 1,
    queues: queueUsages(session),
    nodeSizes: nodeSizes(session),
    lines: Object.fromEntries(names.map((name) => [name, lineOf(name)])),
    infeasible: ids(waiting.filter((job) => !job.feasible))
      .sort()
      .slice(0, MAX_PLACES)
      .join(' '),
    prospects: Object.fromEntries(prospects),
  };
}
