/** Caps on what a queue's pods may request within each group of nodes. */
import { NODE_GROUP, NODE_GROUP_LIMITS } from '../api/names.ts';
import { describeAmount } from '../api/quantity.ts';
import { parseAmounts } from '../api/requests.ts';
import type { Hooks } from '../framework/hooks.ts';
import type { Session } from '../framework/session.ts';
import { abstain, reject, type Vote } from '../framework/votes.ts';
import { type Amounts, describeAmounts, NOTHING, Total } from '../model/amounts.ts';
import type { Tally } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Task } from '../model/task.ts';
import { confinedParts, kindsOf } from '../placement/counting.ts';
import type { Filter } from '../placement/rules.ts';
import { jsonEntries } from './annotations.ts';

export const groupOf = (node: NodeInfo): string => node.labels[NODE_GROUP] ?? '';

type ByGroup = Map<string, Total>;

function add(totals: ByGroup, group: string, amounts: Amounts, sign: number): void {
  const total = (totals.get(group) ?? new Total()).add(amounts, sign);
  if (total.size > 0) totals.set(group, total);
  else totals.delete(group);
}

class GroupUsage implements Tally {
  readonly ofJob = new WeakMap<Job, { queue: QueueInfo | undefined; totals: ByGroup }>();
  readonly ofQueue = new WeakMap<QueueInfo, ByGroup>();

  count({ job, shape }: Task, node: NodeInfo, sign: 1 | -1): void {
    const group = groupOf(node);
    if (!job || !group) return;
    const own = this.ofJob.get(job) ?? this.ofJob.set(job, { queue: job.queue, totals: new Map() }).get(job)!;
    add(own.totals, group, shape.requests, sign);
    this.#post(own.queue, group, shape.requests, sign);
  }

  /** A job can get its queue after its pods, or change it. */
  follow(job: Job): void {
    const own = this.ofJob.get(job);
    if (!own || own.queue === job.queue) return;
    for (const [group, total] of own.totals) {
      this.#post(own.queue, group, total, -1);
      this.#post(job.queue, group, total, 1);
    }
    own.queue = job.queue;
  }

  #post(queue: QueueInfo | undefined, group: string, amounts: Amounts, sign: number): void {
    if (queue)
      add(this.ofQueue.get(queue) ?? this.ofQueue.set(queue, new Map()).get(queue)!, group, amounts, sign);
  }
}

/** The limits by group, or why they cannot be read. */
function readLimits(text: string): Map<string, Amounts> | string {
  const groups = jsonEntries(text);
  if (!groups?.every(([, list]) => list instanceof Object && !Array.isArray(list)))
    return 'it is not JSON such as {"group": {"cpu": "8"}}';
  try {
    return new Map(groups.map(([group, list]) => [group, parseAmounts(list as Record<string, string>)]));
  } catch (error) {
    return (error as Error).message;
  }
}

const parsed = new WeakMap<object, ReturnType<typeof readLimits>>();

function limitsOf({ annotations }: QueueInfo): ReturnType<typeof readLimits> | undefined {
  const text = annotations[NODE_GROUP_LIMITS];
  if (!text?.trim()) return undefined;
  return parsed.get(annotations) ?? parsed.set(annotations, readLimits(text)).get(annotations);
}

const exceeds = (limit: Amounts, asked: Amounts, used: Amounts): boolean =>
  [...limit].some(
    ([resource, most]) => asked.has(resource) && asked.get(resource)! + (used.get(resource) ?? 0) > most,
  );

const commonDivisor = (a: number, b: number): number => (b > 0 ? commonDivisor(b, a % b) : a);

const verdicts = (): Map<Job, Vote> => new Map();

/** Refuses a gang if its smallest members, or those of a part of it, need more than all their groups allow together. */
function withinAllLimits(job: Job, session: Session): Vote {
  const limits = limitsOf(job.queue!);
  if (!(limits instanceof Map) || job.ready) return abstain;
  const nodesOf = (tasks: readonly Task[]): NodeInfo[] => [
    ...new Set(kindsOf(tasks).flatMap(([task]) => session.search(task!).eligible())),
  ];
  const groupsOf = (tasks: readonly Task[]): string[] => [...new Set(nodesOf(tasks).map(groupOf))];
  const refusalOf = (tasks: readonly Task[]): Vote[] => {
    const nodes = nodesOf(tasks);
    const spare = job.count.pending - job.lacks('placed');
    return [...new Set([...limits.values()].flatMap((limit) => [...limit.keys()]))].flatMap((resource) => {
      const sizes = tasks.map(({ shape }) => shape.requests.get(resource) ?? 0).sort((a, b) => b - a);
      // Pods come whole, so what they take of a node or a group is a multiple of this.
      const unit = sizes.reduce(commonDivisor, 0) || 1;
      const usable = (amount: number): number => unit * Math.floor(amount / unit);
      const offers = new Total();
      for (const node of nodes)
        offers.set(groupOf(node), offers.of(groupOf(node)) + usable(node.meter(resource).offered));
      let [offered, most] = [0, 0];
      for (const [group, offer] of offers) {
        offered += offer;
        most += usable(Math.min(offer, limits.get(group)?.get(resource) ?? Infinity));
      }
      const needed = sizes.slice(Math.max(0, spare)).reduce((sum, size) => sum + size, 0);
      // If the limits take nothing away, placement names the nodes' reasons.
      if (needed <= most || most === offered) return [];
      const message = `the node groups of queue "${job.queue!.name}" allow too little ${resource}: room for ${describeAmount(resource, most)} in whole pods, ${describeAmount(resource, needed)} wanted`;
      return reject('QueueTooSmall', message, { retryOn: [], hopeless: true, unplaceable: true });
    });
  };
  const judge = (): Vote => {
    const pending = job.pendingTasks();
    return [pending, ...confinedParts(kindsOf(pending), groupsOf)].flatMap(refusalOf)[0] ?? abstain;
  };
  const known = session.memo(verdicts);
  return known.get(job) ?? known.set(job, judge()).get(job)!;
}

export const limitHooks: Hooks = {
  taskValid: ({ job }, session) => withinAllLimits(job!, session),
  sessionOpen(session) {
    const { cluster } = session;
    const usage = cluster.tally(GroupUsage);
    for (const job of cluster.changed) usage.follow(job);
    for (const queue of cluster.queues.list) {
      const limits = limitsOf(queue);
      if (typeof limits === 'string')
        session.report(
          queue,
          'InvalidAnnotation',
          `${NODE_GROUP_LIMITS}: ${limits}; the queue's pods wait until that is mended`,
        );
    }
  },
  taskFilters(task, session) {
    const { cluster, stage } = session;
    const [job, queue, { requests }] = [task.job!, task.job!.queue!, task.shape];
    const limits = limitsOf(queue);
    if (typeof limits === 'string')
      return [
        {
          reason: `closed while the queue's ${NODE_GROUP_LIMITS} cannot be read`,
          allows: () => false,
          mask: 'none',
        },
      ];
    if (!limits) return undefined;
    const usage = cluster.tally(GroupUsage);
    // Once running jobs have ended, only the job's own pods are left.
    const totals = stage === 'drained' ? usage.ofJob.get(job)?.totals : usage.ofQueue.get(queue);
    const { binds } = session.fit(task);
    const reserved = [...cluster.reserved].filter((room) => room.job.queue === queue && binds(room));
    return [...limits].flatMap(([group, limit]): Filter[] => {
      const used = new Total().add(totals?.get(group) ?? NOTHING);
      for (const room of reserved) if (groupOf(room.node) === group) used.add(room.shape.requests);
      if (!exceeds(limit, requests, used)) return [];
      const reason = `in the node group ${group}, where its queue is limited to ${describeAmounts(limit)}`;
      const mask = exceeds(limit, requests, NOTHING) ? `not in node group ${group}` : undefined;
      return [{ reason, mask, allows: (node) => groupOf(node) !== group, retryOn: ['quota'] }];
    });
  },
};
