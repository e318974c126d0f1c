/** Evicts lower priorities of the same queue, for a job that then starts. */
import { z } from 'zod';
import { boolean, defineAction, number } from '../framework/plugin.ts';
import { cacheArguments } from './allocate.ts';
import { evictFor } from './eviction/pass.ts';
import { PREEMPT } from './eviction/policies.ts';

const SAMPLING = 'No effect: up to 200 nodes with victims are compared for each pod.';
const count = (initial: number, description: string) =>
  number(z.int().min(0)).prefault(initial).describe(description);

export const preempt = defineAction({
  name: 'preempt',
  description: 'Evicts lower priorities of the same queue, for a job that then starts.',
  args: z.strictObject({
    ...cacheArguments,
    enableTopologyAwarePreemption: boolean
      .prefault(false)
      .describe('No effect: every placement rule is always checked with the victims gone.'),
    topologyAwarePreemptWorkerNum: count(16, 'No effect: a session has one thread.'),
    minCandidateNodesPercentage: count(10, SAMPLING),
    minCandidateNodesAbsolute: count(1, SAMPLING),
    maxCandidateNodesAbsolute: count(100, SAMPLING),
  }),
  create: () => (session) => evictFor(session, PREEMPT),
});
