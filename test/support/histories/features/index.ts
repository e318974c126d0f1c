/** What varies between histories. A new feature is a file here, and a line in this list. */
import type { Arbitrary } from 'fast-check';
import type { Run } from '../run.ts';
import { cards } from './cards.ts';
import { claims } from './claims.ts';
import { classes } from './classes.ts';
import { flakyApi } from './flaky-api.ts';
import { groupEdits } from './group-edits.ts';
import { jobs } from './jobs.ts';
import { models } from './models.ts';
import { nodes } from './nodes.ts';
import { owners } from './owners.ts';
import { peers } from './peers.ts';
import { policies } from './policies.ts';
import { pools } from './pools.ts';
import { queueEdits } from './queue-edits.ts';
import { queues } from './queues.ts';
import { restarts } from './restarts.ts';
import { selectors } from './selectors.ts';
import { stubbornPods } from './stubborn-pods.ts';
import { tenants } from './tenants.ts';
import { topology } from './topology.ts';
import { volcanoPlugins } from './volcano-plugins.ts';
import { volumes } from './volumes.ts';

type Fields = Record<string, Arbitrary<unknown>>;
/** A generated record, a manifest, or the options of a builder in `objects.ts`. */
type Plain = Record<string, unknown>;

export interface Step {
  /** Without one, it occurs only in the families of histories that name it. */
  weight?: number;
  /** `recordOf('node')` generates a node with the fields of every feature. */
  value(recordOf: (part: Part) => Arbitrary<Plain>): Arbitrary<unknown>;
  /** Returns what it did, in words, or nothing if there was nothing to act on. */
  play(run: Run, value: never): string | undefined;
  /** It changes no object, so it is no outside event. */
  internal?: boolean;
}

/** A `member` is one pod of a job. A job has a member's fields too, for the pods that it does not list. */
export type Part = 'settings' | 'node' | 'queue' | 'job' | 'member';

export interface Feature {
  /** Shrinking removes fields and lowers numbers to 1, so each field needs a default. */
  fields?: Partial<Record<Part, Fields>>;
  steps?: Record<string, Step>;
  /** Edits the scheduler's config. */
  configure?(config: Plain, settings: Plain): void;
  /** Each turns generated fields into options for the builder. Maps such as `labels` are merged. */
  options?: Partial<Record<'node' | 'queue' | 'group' | 'pod', (fields: Plain, settings: Plain) => Plain>>;
  /** Creates objects and starts controllers, before the first step. */
  start?(run: Run): void;
  /** Called when the time between two steps has passed. */
  afterWait?(run: Run): void;
  /** Called when outside events stop. */
  stop?(run: Run): void;
  /** For the oracles: whether the pod may be on this node, given the `[pod, node]` pairs of its gang so far. */
  allows?(run: Run, pod: Plain, node: Plain, placed: [Plain, Plain][]): boolean;
  /** For the oracles: whether all these pods of one gang could start, as far as they depend on each other. */
  mayStart?(pods: Plain[]): boolean;
  /** For the oracles: whether this queue's `capability` is not in force. */
  liftsCap?(run: Run, queue: Plain): boolean;
}

export const FEATURES: Feature[] = [
  policies,
  nodes,
  queues,
  jobs,
  owners,
  selectors,
  peers,
  volumes,
  pools,
  volcanoPlugins,
  topology,
  models,
  tenants,
  restarts,
  flakyApi,
  claims,
  cards,
  groupEdits,
  queueEdits,
  classes,
  stubbornPods,
];
