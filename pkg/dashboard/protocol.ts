/** What the server sends to the page. The page only draws it. */

/** The filters of a view, as in its URL. */
export type Query = Record<string, string | undefined>;

export interface Status {
  server: string;
  /** Set if the user's rights end at this namespace. */
  namespace?: string;
  /** Why what is shown may be out of date. */
  lost?: string;
  /** What is left out, and why. */
  notes: string[];
  /** The queues that can take jobs, in the order that gives them their colours. */
  queues: string[];
}

/** One event of a stream. It has neither `data` nor `problem` until the cluster has been read. */
export interface Update<Data> {
  status: Status;
  data?: Data;
  problem?: string;
}

export interface Paging {
  /** Counts from 1. */
  page: number;
  pages: number;
  total: number;
}

/** An amount in the units of its bar, and as text. */
export interface Amount {
  value: number;
  text: string;
}

export interface Meter {
  used: Amount;
  held: Amount;
  deserved?: Amount;
  cap?: Amount;
}

export interface Loan {
  queue: string;
  resource: string;
  amount: string;
  /** The queues that leave a part of their share unused. */
  lenders: { queue: string; idle: string }[];
}

export interface QueuesView {
  resources: { name: string; title: string; shown: boolean; whole: Amount }[];
  queues: {
    name: string;
    depth: number;
    state: string;
    isParent: boolean;
    /** The user's namespace has jobs in it. Only for a user who sees no others. */
    isOwn: boolean;
    waiting: number;
    running: number;
    /** One for each resource that is shown. */
    meters: Meter[];
  }[];
  loans: Loan[];
}

export interface JobRef {
  namespace: string;
  name: string;
  group?: string;
}

/** What one job has of a node. Without a queue, it is a pod of another scheduler. */
export interface Holding {
  queue?: string;
  job?: JobRef;
  amount: number;
}

export interface Gauge {
  total: number;
  holdings: Holding[];
}

export interface NodeTile {
  name: string;
  model?: string;
  offline?: 'not ready' | 'cordoned';
  /** The jobs for which room is kept on it. */
  reservedFor: JobRef[];
  /** How many of its free GPUs no pod in the cluster could use. */
  stranded: number;
  /** Amounts are whole GPUs. A shared card counts for its largest tenant. */
  gpus: Gauge;
  cpu: Gauge;
  slots?: Gauge;
}

export interface NodeTotals {
  nodes: number;
  offline: number;
  reserved: number;
  gpus: number;
  free: number;
  stranded: number;
  /** GPUs or, if the nodes have none, cores. */
  use: Gauge;
}

export interface NodeGroup extends NodeTotals {
  name: string;
  /** Left out if there are too many nodes to draw. */
  tiles?: NodeTile[];
}

export interface NodesView extends Paging {
  by: string;
  groupings: { value: string; title: string }[];
  totals: NodeTotals;
  groups: NodeGroup[];
}

export interface JobRow extends JobRef {
  queue: string;
  phase: string;
  pods: string;
  gpus: number;
  age: string;
  place?: string;
  starts?: string;
  reason?: string;
  message?: string;
  setbacks: number;
}

export interface JobsView extends Paging {
  jobs: JobRow[];
  phases: [name: string, count: number][];
  namespaces: string[];
}

export interface JobView {
  job: JobRef;
  phase: string;
  queue?: string;
  title: string;
  lines: [label: string, text: string][];
  history: { at: string; text: string }[];
  pods: { name: string; phase: string; node?: string; reason?: string }[];
  podCount: number;
  /** Left out for a user who may not list nodes. */
  map?: NodeGroup[];
}

export interface UsageView {
  resource: string;
  resources: { name: string; title: string }[];
  unit: string;
  /** The start of each period, and their length, in milliseconds. */
  periods: number[];
  step: number;
  charts: { by: 'queue' | 'user'; series: { name: string; total: number; hours: number[] }[] }[];
}
