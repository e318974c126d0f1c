/** The tree of queues, from what `rota get queues` lists. */
import { ROOT_QUEUE } from '../../api/names.ts';
import { fromUnits, type QueueUsage, type Units } from '../../api/overview.ts';
import { describeAmount } from '../../api/quantity.ts';
import { queueUsages } from '../../scheduler/overview.ts';
import type { Source } from '../live.ts';
import type { Amount, Loan, Query, QueuesView } from '../protocol.ts';
import { byName, inOrderOfInterest, perVersion, titleOf, Unavailable } from './common.ts';
import { allJobs } from './jobs.ts';

const MOST_SHOWN = 4;

const usages = perVersion((source, now): QueueUsage[] | undefined => {
  const snapshot = source.snapshot();
  return snapshot ? queueUsages(snapshot.scheduler.engine.preview(now)) : source.overview?.queues;
});

export function queueNames(source: Source): string[] {
  const known = source.cluster?.queues.list.map(({ name, path }) => ({ name, parent: path[1]?.name }));
  const queues = known ?? source.overview?.queues ?? [];
  const parents = new Set([ROOT_QUEUE, ...queues.map(({ parent }) => parent)]);
  return queues
    .map(({ name }) => name)
    .filter((name) => !parents.has(name))
    .sort(byName);
}

const textOf = (resource: string, value: number): string =>
  describeAmount(resource, fromUnits({ [resource]: value }).get(resource)!);

/** Each queue that uses more than it is entitled to, with those that leave some of theirs unused. */
function loansOf(all: readonly QueueUsage[], resource: string): Loan[] {
  // A queue with a share of all GPUs, and none of this model, may have it in any model.
  const leaves = all.filter(({ entitled }) => entitled?.[resource] !== undefined);
  const beyond = ({ used, entitled }: QueueUsage): number => (used[resource] ?? 0) - entitled![resource]!;
  const lenders = leaves
    .filter((queue) => beyond(queue) < 0)
    .sort((a, b) => beyond(a) - beyond(b))
    .map((queue) => ({ queue: queue.name, idle: textOf(resource, -beyond(queue)) }));
  return leaves
    .filter((queue) => beyond(queue) > 0)
    .map((queue) => ({
      queue: queue.name,
      resource: titleOf(resource),
      amount: textOf(resource, beyond(queue)),
      lenders,
    }));
}

export function queuesView(source: Source, query: Query, now: number): QueuesView {
  const queues = usages(source, now);
  if (!queues)
    throw new Unavailable('You may not list queues, and the scheduler has published no overview of them.');
  const named = (pick: (queue: QueueUsage) => (Units | undefined)[]) =>
    inOrderOfInterest(queues.flatMap((queue) => pick(queue).flatMap((units) => Object.keys(units ?? {}))));
  const inUse = named(({ demand, cap, entitled }) => [demand, cap, entitled]);
  const all = inOrderOfInterest([
    ...inUse,
    ...named(({ reach }) => [reach]).filter((name) => name.includes('/') || name === 'cpu'),
  ]);
  const scarce = all.filter((name) => name.includes('/'));
  const asked = all.filter((name) => query.resources?.split(',').includes(name));
  const shown = asked.length > 0 ? asked : (scarce.length > 0 ? scarce : all).slice(0, MOST_SHOWN);
  const amount = (resource: string, value = 0): Amount => ({ value, text: textOf(resource, value) });
  const stated = (resource: string, units: Units | undefined) =>
    units?.[resource] === undefined ? undefined : amount(resource, units[resource]);
  const wholeOf = (resource: string): number =>
    queues.reduce((most, { reach }) => Math.max(most, reach[resource] ?? 0), 0);

  const parents = new Set([ROOT_QUEUE, ...queues.map(({ parent }) => parent)]);
  const own = new Set(source.namespace ? allJobs(source, now).map(({ queue }) => queue) : []);
  const depths = new Map<string | undefined, number>();
  return {
    resources: all.map((name) => ({
      name,
      title: titleOf(name),
      shown: shown.includes(name),
      whole: amount(name, wholeOf(name)),
    })),
    queues: queues.map(({ name, parent, state, pending, inqueue, running, used, held, entitled, cap }) => ({
      name,
      depth: depths.set(name, (depths.get(parent) ?? -1) + 1).get(name)!,
      state,
      isParent: parents.has(name),
      isOwn: own.has(name),
      waiting: pending + inqueue,
      running,
      meters: shown.map((resource) => ({
        used: amount(resource, used[resource]),
        held: amount(resource, held[resource]),
        deserved: name === ROOT_QUEUE ? undefined : stated(resource, entitled),
        cap: stated(resource, cap),
      })),
    })),
    loans: shown.flatMap((resource) =>
      loansOf(
        queues.filter(({ name }) => !parents.has(name)),
        resource,
      ),
    ),
  };
}
