/** Adds to an explanation what the scheduler's overview knows: quota, place in line and expected start. */
import type { Job } from '../api/batch.ts';
import { ConfigMaps } from '../api/core.ts';
import {
  fromUnits,
  OVERVIEW,
  type Overview,
  type QueueUsage,
  type Standing,
  standings,
} from '../api/overview.ts';
import { describeAmount } from '../api/quantity.ts';
import { parseAmounts, podRequests } from '../api/requests.ts';
import { type PodGroup, Queues } from '../api/scheduling.ts';
import { podSlots } from '../api/slots.ts';
import { recordedQueue } from '../api/tenancy.ts';
import type { KubeClient } from '../kube/client.ts';
import { tolerate } from '../kube/errors.ts';
import { Store } from '../kube/store.ts';
import type { WatchOptions } from '../kube/watch.ts';
import type { Explanation, Quota, Subject } from './explanation.ts';
import { brief } from './output.ts';

/** A start that is later than this has shown the forecast wrong. */
const GRACE = 60_000;

/** What a node's `allocatable` tells the whole of, unlike shared devices. */
const COUNTED = /^(cpu|memory|ephemeral-storage|.+\/gpu)$/;

type Known = Pick<QueueUsage, 'name' | 'parent' | 'state'>;

/** Undefined if the scheduler has published none, or the user may not read it. */
export async function readOverview(client: KubeClient, namespace: string): Promise<Overview | undefined> {
  const map = await client.get(ConfigMaps, { namespace, name: OVERVIEW.name }).catch(tolerate(403));
  return parseOverview(map?.data?.[OVERVIEW.key]);
}

/** A role in one namespace does not reach Queues, so the overview stands in. Undefined without that too. */
export async function knownQueues(client: KubeClient, rotaNamespace: string): Promise<Known[] | undefined> {
  const listed = await client.list(Queues).catch(tolerate(403));
  if (!listed) return (await readOverview(client, rotaNamespace))?.queues;
  return listed.map(({ metadata, spec, status }) => ({
    name: metadata.name,
    parent: spec?.parent,
    state: status?.state ?? 'Open',
  }));
}

export function watchOverview(client: KubeClient, namespace: string, log: WatchOptions['log']) {
  const store = new Store(client, ConfigMaps, {
    namespace,
    fieldSelector: `metadata.name=${OVERVIEW.name}`,
    log,
  });
  return {
    store,
    current: () => parseOverview(store.get({ namespace, name: OVERVIEW.name })?.data?.[OVERVIEW.key]),
  };
}

export function parseOverview(text: string | undefined): Overview | undefined {
  try {
    const overview = JSON.parse(text ?? '');
    return overview.version === 1 ? overview : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the nodes, were they empty, could not take one of the Job's tasks. The scheduler sees no pod before admission. */
function outgrowsNodes({ spec }: Job, sizes: Overview['nodeSizes'] = []): string | undefined {
  const nodes = sizes.map(({ count, allocatable }) => ({ count, offers: fromUnits(allocatable) }));
  const minimums = spec.tasks.map(({ minAvailable, replicas = 0 }) => minAvailable ?? replicas);
  const total = minimums.reduce((sum, each) => sum + each, 0);
  // Where the Job asks for fewer than its tasks' minimums, the other tasks can make up the number.
  const spare = Math.max(0, total - (spec.minAvailable ?? total));
  for (const [index, { template }] of spec.tasks.entries()) {
    if (podSlots(template.metadata ?? {}).slots > 0) continue;
    const requests = [...podRequests(template.spec)].filter(
      ([resource, amount]) =>
        amount > 0 && COUNTED.test(resource) && nodes.some(({ offers }) => offers.has(resource)),
    );
    const perNode = (offers: Map<string, number>) =>
      Math.min(...requests.map(([resource, amount]) => Math.floor((offers.get(resource) ?? 0) / amount)));
    const room = nodes.reduce((sum, { count, offers }) => sum + count * perNode(offers), 0);
    const needed = minimums[index]! - spare;
    if (requests.length === 0 || room >= needed) continue;
    const asks = requests.map(([resource, amount]) => `${resource} ${describeAmount(resource, amount)}`);
    return `even empty, the nodes have room for ${room} of its ${needed} pods that ask for ${asks.join(', ')}`;
  }
  return undefined;
}

export interface Outlook extends Standing {
  /** Why it is infeasible, where its wait does not say. */
  tooLarge?: string;
}

/** Returns a function that looks up a job. It gives nothing for one that does not wait to start. */
export function outlooks(overview: Overview | undefined, now: number): (subject: Subject) => Outlook {
  if (!overview) return () => ({});
  const standingOf = standings(overview);
  const overdue = Object.values(overview.prospects).some(
    ({ expectedStart = '' }) => Date.parse(expectedStart) + GRACE < now,
  );
  return ({ job, group }) => {
    const phase = group?.status?.phase || 'Pending';
    if (!group || phase === 'Running' || phase === 'Completed') return {};
    const standing = standingOf(group.metadata.uid, recordedQueue(group));
    const tooLarge =
      job &&
      phase === 'Pending' &&
      !standing.infeasible &&
      readable(() => outgrowsNodes(job, overview.nodeSizes));
    if (tooLarge) return { infeasible: true, tooLarge };
    return overdue ? { ...standing, expectedStart: undefined } : standing;
  };
}

/** An amount that is no quantity is reported by the controller or the scheduler. */
export function readable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** The caps on the group's queue and those above it, for the resources that it needs. */
function quotaOf(group: PodGroup, { queues }: Overview): Quota[] {
  const { spec } = group;
  const wanted = readable(() => parseAmounts(spec?.minResources)) ?? [];
  const quota: Quota[] = [];
  const left = new Map(queues.map((each) => [each.name, each]));
  for (let queue = left.get(recordedQueue(group)); queue; queue = left.get(queue.parent ?? '')) {
    left.delete(queue.name);
    const [cap, used, held] = [queue.cap, queue.used, queue.held].map(fromUnits);
    // A cap on a GPU model is named after the resource that pods ask for.
    const capped = [...wanted].flatMap(([plain, amount]) =>
      [...cap!.keys()]
        .filter((each) => `${each}.`.startsWith(`${plain}.`))
        .map((each) => [each, amount] as const),
    );
    for (const [resource, amount] of capped) {
      const text = (amounts?: Map<string, number>) => describeAmount(resource, amounts?.get(resource) ?? 0);
      const figures = {
        cap: text(cap),
        used: text(used),
        held: text(held),
        wanted: describeAmount(resource, amount),
      };
      quota.push({ of: `queue "${queue.name}"`, resource, ...figures, heldBy: [], usedBy: [] });
    }
  }
  return quota;
}

export function withOverview<T extends Explanation>(
  explanation: T,
  subject: Subject,
  overview: Overview | undefined,
  now: number,
): T {
  const { group } = subject;
  if (!overview || !group || !explanation.why) return explanation;
  const quota = explanation.quota.length > 0 ? explanation.quota : quotaOf(group, overview);
  const outlook = outlooks(overview, now)(subject);
  // The model's own findings are the more recent.
  const { noEviction = outlook.noEviction, infeasible = outlook.infeasible } = explanation;
  if (explanation.why.reason === 'CanStart' && !outlook.tooLarge) return explanation;
  if (infeasible)
    return { ...explanation, quota, infeasible, tooLarge: outlook.tooLarge, noEviction: undefined };
  return { ...explanation, ...outlook, noEviction, quota };
}

export const describePlace = ({ place, lineLength }: Standing): string | undefined =>
  lineLength === undefined ? undefined : `${place ?? 'far back'} of ${lineLength}`;

export function describeStart({ expectedStart, infeasible }: Standing, now: number): string | undefined {
  if (infeasible) return 'never';
  const left = Math.ceil((Date.parse(expectedStart ?? '') - now) / 1000);
  return expectedStart && (left > 0 ? `in ${brief(left)}` : 'now');
}
