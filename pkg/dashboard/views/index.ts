/** The views, by the path of their stream. Each is a function of the cluster, the filters and the time. */
import type { Source } from '../live.ts';
import type { Query } from '../protocol.ts';
import { jobView } from './job.ts';
import { jobsView } from './jobs.ts';
import { nodesView } from './nodes.ts';
import { queuesView } from './queues.ts';
import { usageView } from './usage.ts';

export { Unavailable } from './common.ts';
export { queueNames } from './queues.ts';

export type View = (source: Source, query: Query, now: number) => unknown;

export const VIEWS = new Map<string, View>([
  ['/api/queues', queuesView],
  ['/api/nodes', nodesView],
  ['/api/jobs', jobsView],
  ['/api/job', jobView],
  ['/api/usage', usageView],
]);
