/** Confines a queue to the nodes that its selector names, and caps it at what they offer now. */
import { parseSelector, type Requirement } from '../api/label-selector.ts';
import type { Sample } from '../framework/hooks.ts';
import { definePlugin } from '../framework/plugin.ts';
import type { Session } from '../framework/session.ts';
import { reject, type Vote } from '../framework/votes.ts';
import type { Account } from '../model/account.ts';
import { type Amounts, describeAmounts, Total } from '../model/amounts.ts';
import type { Cluster } from '../model/cluster.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Pool } from '../model/pool.ts';
import { QueueInfo } from '../model/queue.ts';
import { Supply } from '../model/supply.ts';
import type { Task } from '../model/task.ts';
import { matchesSelector } from '../placement/selectors.ts';
import type { Limit } from '../quota/ledger.ts';
import { capLimit } from '../quota/scope.ts';
import { amountSamples, judge, objection } from './limits.ts';

const POOL = 'rota.sh/pool';

interface Selection {
  /** Equal for equal selectors. */
  readonly key: string;
  readonly name: string;
  readonly problem?: string;
  has(node: NodeInfo): boolean;
}

/** A queue runs within the pools of its ancestors too. */
export function selectionOf(queue: QueueInfo): Selection | undefined {
  const texts = queue.path.flatMap(({ annotations }) => annotations[POOL]?.trim() ?? []);
  if (texts.length === 0) return undefined;
  const name = `pool "${texts.join(',').slice(0, 100)}"`;
  try {
    const matchExpressions: Requirement[] = parseSelector(texts.join(','));
    const has = ({ labels }: NodeInfo): boolean => matchesSelector({ matchExpressions }, labels);
    return { key: JSON.stringify(matchExpressions), name, has };
  } catch (error) {
    return { key: name, name, has: () => false, problem: `${POOL}: ${(error as Error).message}` };
  }
}

/** The nodes of one selector. Their offer is summed when a node changes, and their pods as they come and go. */
class NodeSet {
  readonly pods: Supply;
  offer = new Supply();
  registered = 0;
  online = 0;
  #layout = -1;

  constructor(
    readonly selection: Selection,
    { nodes, supply }: Cluster,
  ) {
    this.pods = new Supply(supply.withheld, supply.flavors);
    for (const node of nodes.list.filter(selection.has))
      for (const task of node.tasks) this.count(task, node, 1);
  }

  count(task: Task, node: NodeInfo, sign: 1 | -1): void {
    if (node.uid !== undefined && this.selection.has(node)) this.pods.countTask(task, node, sign);
  }

  refresh({ nodes, supply }: Cluster): void {
    if (this.#layout === nodes.layout) return;
    this.#layout = nodes.layout;
    const members = nodes.list.filter(this.selection.has);
    this.offer = new Supply(supply.withheld, supply.flavors);
    for (const node of members) this.offer.countNode(node, 1);
    this.registered = members.length;
    this.online = members.filter((node) => node.schedulable).length;
  }
}

class NodeSets {
  #queues = new Map<NodeSet, QueueInfo[]>();
  #version = -1;

  constructor(readonly cluster: Cluster) {}

  count(task: Task, node: NodeInfo, sign: 1 | -1): void {
    for (const set of this.#queues.keys()) set.count(task, node, sign);
  }

  current(): ReadonlyMap<NodeSet, readonly QueueInfo[]> {
    const { cluster } = this;
    if (this.#version !== cluster.queues.version) {
      this.#version = cluster.queues.version;
      const known = new Map([...this.#queues.keys()].map((set) => [set.selection.key, set]));
      this.#queues = new Map();
      for (const queue of cluster.queues.list) {
        const selection = selectionOf(queue);
        if (!selection) continue;
        const set = known.get(selection.key) ?? new NodeSet(selection, cluster);
        known.set(selection.key, set);
        this.#queues.set(set, [...(this.#queues.get(set) ?? []), queue]);
      }
    }
    for (const set of this.#queues.keys()) set.refresh(cluster);
    return this.#queues;
  }
}

interface Standing {
  readonly pool: Pool;
  readonly set: NodeSet;
  readonly capability: Amounts;
}

function survey({ cluster }: Session): Map<QueueInfo, Standing> {
  const standings = new Map<QueueInfo, Standing>();
  for (const [set, queues] of cluster.tally(NodeSets).current()) {
    const { name } = set.selection;
    const doubt = cluster.nodes.stale
      ? 'the node watch is stale'
      : set.registered === 0 && `${name} has no node`;
    const accounts: Account[] = queues.filter(({ path }) => !queues.includes(path[1]!)).map((q) => q.account);
    const pool: Pool = {
      name,
      capacity: new Total().add(set.offer.capacity).add(set.pods.capacity),
      used: set.pods.used,
      foreign: set.pods.foreign,
      accounts,
      live: !doubt,
      figure: doubt ? `spec.capability, since ${doubt}` : `the live figure of ${name}`,
    };
    for (const queue of queues) {
      const capability = pool.live ? liveCap(queue, pool, cluster) : queue.capability;
      standings.set(queue, { pool, set, capability });
    }
  }
  return standings;
}

/** What the pool lacks is capped at zero. A queue keeps a lower cap of its own if it says so, only inherits its pool, or the cap is on a GPU model. */
function liveCap(queue: QueueInfo, pool: Pool, { capacity, supply }: Cluster): Amounts {
  const { annotations, capability } = queue;
  const keepsOwn = !(POOL in annotations) || queue.inherited('poolCap') === 'lower';
  const own = (resource: string): number =>
    (keepsOwn || supply.flavors?.plainOf(resource) ? capability.get(resource) : undefined) ?? Infinity;
  const resources = [...capacity.keys(), ...capability.keys()];
  return new Map(
    resources.map((resource) => [resource, Math.min(pool.capacity.of(resource), own(resource))]),
  );
}

const standingOf = (queue: QueueInfo | undefined, session: Session): Standing | undefined =>
  queue && session.memo(survey).get(queue);

/** Only if no plugin shares the cluster between queues: such a one enforces their caps, and may admit against evictions. */
const limits = ({ queue }: Job, session: Session): Limit[] =>
  standingOf(queue, session) && session.tiers.all('queueShare').length === 0
    ? [capLimit(session, queue!)]
    : [];

function admission(job: Job, session: Session): Vote {
  const queue = job.queue!;
  const problem = standingOf(queue, session)?.set.selection.problem;
  if (problem)
    return reject('InvalidQueue', `queue "${queue.name}" is invalid: ${problem}`, {
      hopeless: true,
      retryOn: [],
    });
  return objection(judge(session, limits(job, session), job, job.unmet, 'admission'));
}

function samples([{ name: queue }, { pool, set, capability }]: [QueueInfo, Standing]): Sample[] {
  return [
    {
      name: 'rota_pool_live',
      help: "1 if a queue's cap is its pool's live figure, 0 if it is spec.capability.",
      labels: { queue },
      value: Number(pool.live),
    },
    ...Object.entries({ online: set.online, offline: set.registered - set.online }).map(([state, value]) => ({
      name: 'rota_pool_nodes',
      help: "The nodes of a queue's pool. Online is Ready and schedulable.",
      labels: { queue, state },
      value,
    })),
    ...amountSamples('rota_pool_capability', 'The cap in force on a queue with a pool', capability, {
      queue,
    }),
  ];
}

export const pools = definePlugin({
  name: 'pools',
  description: `A queue with the annotation ${POOL} runs on those nodes only, and its cap is what they offer now.`,
  create: () => ({
    sessionOpen(session) {
      for (const [queue, { pool, set }] of session.memo(survey)) {
        const { problem } = set.selection;
        if (problem) session.report(queue, 'InvalidAnnotation', problem);
        else if (!pool.live) session.report(queue, 'PoolFallback', `its cap is ${pool.figure}`);
      }
    },
    queuePool: (queue, session) => standingOf(queue, session)?.pool,
    queueCapability: (queue, session) => standingOf(queue, session)?.capability,
    queueFilters(queue) {
      const selection = selectionOf(queue);
      return selection
        ? [{ reason: "outside its queue's pool", allows: selection.has, mask: `pool ${selection.key}` }]
        : [];
    },
    limits: (job, session) =>
      standingOf(job.queue, session)?.set.selection.problem ? undefined : limits(job, session),
    jobEnqueueable: admission,
    allocatable: (job, charge, session) =>
      objection(judge(session, limits(job, session), job, charge, session.placementStage)),
    metrics: (session) => [...session.memo(survey)].flatMap(samples),
    explain(about, session) {
      const queue = about instanceof QueueInfo ? about : about.queue;
      const standing = standingOf(queue, session);
      if (!standing) return [];
      const { pool, set, capability } = standing;
      const cap = capability.size > 0 ? describeAmounts(capability) : 'unlimited';
      const nodes = `${set.online} of ${set.registered} nodes online`;
      return [
        set.selection.problem ?? `the cap of queue "${queue!.name}" is ${pool.figure}: ${cap}; ${nodes}`,
      ];
    },
  }),
});
