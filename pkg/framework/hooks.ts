/** What a plugin can do. Every hook is optional and synchronous, and does no I/O. */

import type { Grouping } from '../model/account.ts';
import type { Amounts } from '../model/amounts.ts';
import type { CardOrder } from '../model/cards.ts';
import type { DeviceKind } from '../model/devices.ts';
import type { FlavorSettings } from '../model/flavors.ts';
import type { Job } from '../model/job.ts';
import type { NodeInfo } from '../model/node.ts';
import type { Pool } from '../model/pool.ts';
import type { QueueInfo } from '../model/queue.ts';
import type { Shape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import type { GangRetry } from '../placement/domains.ts';
import type { Neighbours } from '../placement/neighbours.ts';
import type { Filter, Scorer } from '../placement/rules.ts';
import type { Search } from '../placement/search.ts';
import type { Hold, Limit } from '../quota/ledger.ts';
import type { Domain } from '../topology/tree.ts';
import type { Session } from './session.ts';
import type { Transaction } from './transaction.ts';
import type { Permit, Vote } from './votes.ts';

/** @internal What a hook that outlives a session may read. */
export type Scene = Pick<Session, 'cluster' | 'tiers'>;

/** One value of a gauge. The name starts with `rota_`, and labels must have few values. */
export interface Sample {
  name: string;
  help: string;
  labels?: Record<string, string>;
  value: number;
}

export interface Hooks {
  sessionOpen?(session: Session): void;
  sessionClose?(session: Session): void;
  /** Called for each scrape. */
  metrics?(session: Session): Sample[];
  /** Lines for `rota explain` and `rota get`: what the plugin makes of a job or a queue. */
  explain?(about: Job | QueueInfo, session: Session): string[];

  /** Negative if `a` goes first. The first plugin that does not tie decides; then age, then name. */
  queueOrder?(a: QueueInfo, b: QueueInfo, session: Session): number;
  /** @internal Orders two queues by their next jobs, ahead of every `queueOrder`. */
  queueTurn?(a: Job, b: Job, session: Session): number;
  /** @internal What each queue now uses beyond its share, for the record of past use. The first answer counts. */
  queuesBorrow?(session: Session): ReadonlyMap<QueueInfo, Amounts>;
  /** @internal True if what one queue gets can change the order of two others, as in a tree. */
  queueOrderShifts?(): boolean;
  /** May depend on what the two jobs use, and on what their lanes use. */
  jobOrder?(a: Job, b: Job, session: Session): number;
  taskOrder?(a: Task, b: Task, session: Session): number;
  /** Splits a queue's jobs into lanes, such as users, that take turns by `jobOrder`. */
  jobLane?(job: Job, session: Session): string;
  /** Orders two lanes of a queue by their next jobs, ahead of every `jobOrder`. */
  laneOrder?(a: Job, b: Job, session: Session): number;
  /** How many jobs of this job's lane one action may examine in this session. */
  laneBudget?(job: Job, session: Session): number;
  /** `ahead` came up first, in this queue or another, but its lane has spent its budget. True ends the pass of the job's lane too. */
  jobYields?(job: Job, ahead: Job, session: Session): boolean;

  /** Tiered: may this Pending job be admitted? If all abstain, yes. */
  jobEnqueueable?(job: Job, session: Session): Vote;
  /** Tiered: should this job hand back its admission? If all abstain, no. It must change nothing. */
  jobRequeueable?(job: Job, session: Session): Vote;
  /** Runs for a job that was voted out. A throw undoes the job's requeue. */
  jobRequeue?(job: Job, requeue: { vote: Permit; transaction: Transaction }, session: Session): void;
  /** Tiered: may a gang that fits in part keep that room for the rest of the session? If all abstain, no. */
  jobPipelined?(job: Job, session: Session): Vote;
  /** Unanimous: may the job be charged this much more? A gang asks once, for its whole minimum. */
  allocatable?(job: Job, charge: Amounts, session: Session): Vote;
  /** Unanimous, asked with `allocatable`: reject if the job's queue has had its share. */
  overused?(job: Job, charge: Amounts, session: Session): Vote;
  /** @internal The limits behind the plugin's votes on the job. Undefined if it can never serve the job's queue. */
  limits?(job: Job, session: Session): readonly Limit[] | undefined;
  /** A queue's cap, in place of `spec.capability`. The first answer counts. */
  queueCapability?(queue: QueueInfo, session: Session): Amounts | undefined;
  /** What a queue can count on while other queues want the rest. The first answer counts. */
  queueShare?(queue: QueueInfo, session: Session): Amounts | undefined;
  /** The part of the cluster that a queue is confined to. The first answer counts. */
  queuePool?(queue: QueueInfo, session: Session): Pool | undefined;
  /** Resources of a node that are not capacity, since no pod placed there is charged them. It reads the Node object alone. */
  nodeWithholds?(node: NodeInfo): readonly string[] | undefined;
  /** @internal The resources that are also charged by the GPU model of the node. The first answer counts. */
  flavors?(): FlavorSettings;
  /** @internal Accounts that the plugin will ask for. They then fill as jobs are taken in, and not in one session. */
  grouping?(): Grouping;
  /** @internal The annotations of nodes that a built-in plugin reads. A change of any other wakes nobody. */
  nodeAnnotations?(): readonly string[];
  /** Jobs with a hold are admitted whatever quota they lack, and are not requeued. The first answer counts. */
  holds?(session: Session): ReadonlyMap<Job, Hold>;

  /**
   * May this job, whose gang is placed, evict for more members? All of the first tier that has this hook must agree.
   * They are `entitled` within its `minResources` for `preempt`, and within its queue's share for `reclaim`.
   * Without a hook, that decides.
   */
  jobStarving?(job: Job, session: Session, entitled?: boolean): boolean;
  /** Unanimous, whatever the tiers: may `preempt` evict this pod? It can only narrow the core's rules. */
  preemptable?(victim: Task, preemptor: Job, session: Session): boolean;
  /** The same, for `reclaim`. */
  reclaimable?(victim: Task, preemptor: Job, session: Session): boolean;
  /** What `reclaim` restores a queue to. A resource that is missing is not judged. The first answer counts. */
  queueDeserved?(queue: QueueInfo, session: Session): Amounts | undefined;

  /** Unanimous: can this task be placed at all, whatever the node? */
  taskValid?(task: Task, session: Session): Vote;
  /** @internal The pods that the task's rules are about. The first answer counts. */
  neighbours?(task: Task, scene: Scene): Neighbours | undefined;
  /** @internal A kind of device that the plugin hands out. */
  deviceKind?(scene: Scene): DeviceKind | undefined;
  /** @internal Which of a node's shared GPUs a pod takes, unless `deviceshare` has a policy. The first answer counts. */
  cardOrder?(task: Task, node: NodeInfo, scene: Scene): CardOrder;
  /** @internal How much the node's room is wanted, where 1 is usual. A reservation spares nodes that are wanted more. */
  nodeDemand?(node: NodeInfo, scene: Scene): number;
  /** Rules that read the shape and one node, with its pods. Their answers are kept until that node changes. */
  shapeFilters?(shape: Shape): Filter[];
  shapeScorers?(shape: Shape, /** @internal */ scene: Scene): Scorer[];
  /** Rules that read a Queue object and one Node object. Each must have a mask. */
  queueFilters?(queue: QueueInfo): Filter[];
  queueScorers?(queue: QueueInfo): Scorer[];
  /** Rules that may read anything. They are asked anew for each task, so return none where none apply. */
  taskFilters?(task: Task, session: Session): Filter[] | undefined;
  taskScorers?(task: Task, session: Session): Scorer[] | undefined;
  /** A preference that outranks scores. A node that does not fit, or a throw, counts as no preference. */
  bestNode?(task: Task, search: Search, session: Session): NodeInfo | undefined;
  /** @internal Of two domains with equal room for pods of this shape, a gang takes the one with the higher score. */
  domainScorer?(shape: Shape, session: Session): (domain: Domain) => number;
  /** For a gang that did not fit: other orders, and parts of the cluster, in which to try it again. */
  gangScopes?(tasks: readonly Task[], session: Session): GangRetry[] | undefined;
  /** Runs after each placement, trials included. What it changes must go through the transaction. */
  taskPlaced?(task: Task, transaction: Transaction, session: Session): void;
}

export type HookName = keyof Hooks;

/** The compiler checks that it is whole. */
const AUDIENCES = {
  sessionOpen: 'public',
  sessionClose: 'public',
  metrics: 'public',
  explain: 'public',
  queueOrder: 'public',
  queueTurn: 'internal',
  queuesBorrow: 'internal',
  queueOrderShifts: 'internal',
  jobOrder: 'public',
  taskOrder: 'public',
  jobLane: 'public',
  laneOrder: 'public',
  laneBudget: 'public',
  jobYields: 'public',
  jobEnqueueable: 'public',
  jobRequeueable: 'public',
  jobRequeue: 'public',
  jobPipelined: 'public',
  allocatable: 'public',
  overused: 'public',
  limits: 'internal',
  queueCapability: 'public',
  queueShare: 'public',
  queuePool: 'public',
  nodeWithholds: 'public',
  flavors: 'internal',
  grouping: 'internal',
  nodeAnnotations: 'internal',
  holds: 'public',
  jobStarving: 'public',
  preemptable: 'public',
  reclaimable: 'public',
  queueDeserved: 'public',
  taskValid: 'public',
  neighbours: 'internal',
  deviceKind: 'internal',
  cardOrder: 'internal',
  nodeDemand: 'internal',
  shapeFilters: 'public',
  shapeScorers: 'public',
  queueFilters: 'public',
  queueScorers: 'public',
  taskFilters: 'public',
  taskScorers: 'public',
  bestNode: 'public',
  domainScorer: 'internal',
  gangScopes: 'public',
  taskPlaced: 'public',
} satisfies Record<HookName, 'public' | 'internal'>;

/** @internal A plugin of the admin's own may have a helper that is named like an internal hook. */
export const hookNames = (builtIn: boolean | undefined): HookName[] =>
  (Object.keys(AUDIENCES) as HookName[]).filter((name) => builtIn || AUDIENCES[name] === 'public');
